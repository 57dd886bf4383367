"""Git: slots, commits, merges and delivery. Plain blocking functions."""

"""Git: the worktree pool, commits, merges and delivery. Plain blocking functions."""

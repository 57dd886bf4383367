"""GitHub, reached through the user's own `gh`. tri never reads or stores its token."""

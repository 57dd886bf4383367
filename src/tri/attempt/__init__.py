"""One attempt at a task, on one machine. This is all that a cluster's worker needs in order to build."""

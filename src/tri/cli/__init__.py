"""The command line: thin fronts over `tri.operations`."""

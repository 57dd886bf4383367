"""The command line: each command parses its flags, calls `tri.operations`, and prints the result."""

"""The live run: the journal, the processes, and the only writer of state."""

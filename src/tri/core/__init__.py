"""The state of a run and every decision about it. No I/O, clock or randomness of its own."""

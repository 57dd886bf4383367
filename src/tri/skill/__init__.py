"""The skill that teaches an agent to write task specs and drive a run, and its installer."""

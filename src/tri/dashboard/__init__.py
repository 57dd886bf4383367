"""A run as a web page, live or in one file. It replays the journal in its own process, so it cannot harm a run."""

"""Five ways to think before building. Each is a small async program that puts questions to agents in a live run."""

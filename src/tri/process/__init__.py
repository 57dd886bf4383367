"""One command and all that it starts. Nothing here knows of tasks or runs."""

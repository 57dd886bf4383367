"""Run a folder of task specs through coding agents and land only checked work."""

__version__ = "0.1.0"

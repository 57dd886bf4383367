"""The one error that reaches a user as a message."""


class Refusal(Exception):
    """tri will not do what was asked. The message names the cause and what to do; the exit code is 2."""

"""The errors that reach a user as a message, which names the cause and what to do."""


class Refusal(Exception):
    """tri will not do what was asked."""

    exit_code = 2


class Obstacle(Refusal):
    """tri tried, could not, and changed nothing."""

    exit_code = 1


def refusal_as_json(message: str) -> str:
    import json

    return json.dumps({"ok": False, "error": message}) + "\n"

"""Shell commands that tri puts together from a user's own."""

import shlex


def run_in(folder: str, command: str) -> str:
    """A command that runs the given one in another folder."""
    if folder == ".":
        return command
    change = f"cd {shlex.quote(folder)}"
    is_compound = any(mark in command.replace("&&", "") for mark in ";&|\n")
    return f"{change} || exit\n{command}" if is_compound else f"{change} && {command}"

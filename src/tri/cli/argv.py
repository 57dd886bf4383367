"""Flags whose value is optional, or a list, rewritten into the form that typer knows."""

import os

KEEP_DEFAULT = "3"
_OPTIONAL = {"--resume": "latest", "--status": "latest", "--clean": KEEP_DEFAULT}


SWITCHES = (
    "--parallel", "--json", "--retry-failed", "--reload-settings", "--force", "--in-place", "--allow-dirty",
    "--fail-fast", "--detach", "--no-open",
)  # fmt: skip
_NO_RUN = ("--dry-run", "--status", "--list", "--clean", "--help", "-h")


def dispatched_path(words: list[str]) -> str | None:
    """The PATH of a `tri dispatch` that will start or resume a run, told without typer."""
    if words[:1] != ["dispatch"] or any(word.partition("=")[0] in _NO_RUN for word in words):
        return None
    rest = iter(spelled_out(words)[1:])
    for word in rest:
        if not word.startswith("-"):
            return word
        if word == "-j" or (word.startswith("--") and "=" not in word and word not in (*SWITCHES, "--")):
            next(rest, None)
    return None


def spelled_out(words: list[str]) -> list[str]:
    spelled, rest = [], words[::-1]
    while rest and rest[-1] != "--":
        word = rest.pop()
        if word in _OPTIONAL:
            spelled.append(f"{word}={rest.pop() if _is_value_of(word, words[0], rest) else _OPTIONAL[word]}")
        elif word == "--only" and rest:
            spelled.append(f"--only={rest.pop()}")
            has_path = len(words) > 1 and not words[1].startswith("-")
            while rest and not rest[-1].startswith("-") and (has_path or not os.path.exists(rest[-1])):
                spelled.append(f"--only={rest.pop()}")
        else:
            spelled.append(word)
    return spelled + rest[::-1]


def _is_value_of(flag: str, command: str, rest: list[str]) -> bool:
    """Otherwise the next word is the command's own argument: a path, or a protocol's question."""
    if not rest or rest[-1].startswith("-"):
        return False
    word = rest[-1]
    if flag == "--clean" or word == "latest" or word[:8].isdigit():
        return word[:1].isdigit() or not word or word == "latest"
    return command == "dispatch" and not os.path.exists(word)

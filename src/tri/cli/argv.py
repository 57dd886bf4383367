"""Reading the command line ahead of typer, which knows neither optional values (`--resume [ID]`) nor `--only a b`."""

import os
from collections import deque

KEEP_DEFAULT = "3"
_DEFAULT_VALUES = {"--resume": "latest", "--status": "latest", "--clean": KEEP_DEFAULT}

# The flags of `tri dispatch` that take no value.
SWITCHES = (
    "--parallel", "--json", "--retry-failed", "--reload-settings", "--force", "--in-place", "--allow-dirty",
    "--fail-fast", "--review", "--detach", "--no-open", "--pr",
)  # fmt: skip
_STARTS_NO_RUN = ("--dry-run", "--status", "--list", "--clean", "--help", "-h")


def dispatched_path(words: list[str]) -> str | None:
    """The PATH of a `tri dispatch` that will start or resume a run. It is needed before typer is imported."""
    if words[:1] != ["dispatch"] or any(word.partition("=")[0] in _STARTS_NO_RUN for word in words):
        return None
    rest = iter(spelled_out(words)[1:])
    for word in rest:
        if not word.startswith("-"):
            return word
        if _takes_next_word(word):
            next(rest, None)
    return None


def possible_paths(words: list[str]) -> list[str]:
    """The words that may be the PATH of a `tri dispatch` that was not understood, where any flag may be mistyped."""
    command = next((word for word in words if not word.startswith("-")), None)
    if command != "dispatch" or any(word.partition("=")[0] in _STARTS_NO_RUN for word in words):
        return []
    return [word for word in words[words.index(command) + 1 :] if os.path.exists(word)]


def _takes_next_word(flag: str) -> bool:
    return flag == "-j" or (flag.startswith("--") and "=" not in flag and flag not in (*SWITCHES, "--"))


def spelled_out(words: list[str]) -> list[str]:
    """The same command line, with `--resume` as `--resume=latest`, and `--only a b` as `--only=a --only=b`."""
    path_came_first = len(words) > 1 and not words[1].startswith("-")
    spelled = []
    rest = deque(words)
    while rest and rest[0] != "--":
        word = rest.popleft()
        if word in _DEFAULT_VALUES:
            has_value = bool(rest) and _is_value_of(word, rest[0], command=words[0])
            spelled.append(f"{word}={rest.popleft() if has_value else _DEFAULT_VALUES[word]}")
        elif word == "--only" and rest:
            spelled.append(f"--only={rest.popleft()}")
            while rest and not rest[0].startswith("-") and (path_came_first or not os.path.exists(rest[0])):
                spelled.append(f"--only={rest.popleft()}")
        else:
            spelled.append(word)
    return [*spelled, *rest]


def _is_value_of(flag: str, word: str, *, command: str) -> bool:
    """Whether the word after a flag is its value, and not the command's own path or question."""
    if word.startswith("-"):
        return False
    if word in ("latest", ""):
        return True
    if flag == "--clean":
        return word[0].isdigit()
    looks_like_run_id = word[:8].isdigit()  # a run's id starts with its date
    return looks_like_run_id or (command == "dispatch" and not os.path.exists(word))

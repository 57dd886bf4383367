"""Flags whose value is optional, or a list, rewritten into the form that typer knows."""

import os

KEEP_DEFAULT = "3"
_OPTIONAL = {"--resume": "latest", "--status": "latest", "--clean": KEEP_DEFAULT}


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
        return word[0].isdigit() or word == "latest"
    return command == "dispatch" and not os.path.exists(word)

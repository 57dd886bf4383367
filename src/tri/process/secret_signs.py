"""Telling which values of the environment, and of a copied file, are secrets."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

_LARGEST_FILE = 64 * 1024  # anything larger is data, not credentials
_NAME = re.compile(
    r"SECRET|TOKEN(?!S|IZ)|PASSW|PASSPHRASE|CREDENTIAL|WEBHOOK"
    r"|_KEY_(?!\d|NAME|FILE|PATH|PREFIX)|(KEYS?|_PASS|PWD|_PAT|AUTH|DSN)$",
    re.I,
)
_PAIR = re.compile(r"""(?<![\w.-])([\w.-]{1,200}+)["']?\s*(?:=|:\s|:(?=["']))\s*(?:"([^"]+)"|'([^']+)'|([^\s=]\S*))""")
_EMBEDDED = re.compile(
    r"://[^/:@\s]*:([^/@\s]+)@"  # a URL's password
    r"|://([^/:@\s]{12,})@"  # a token in the place of its user
    r"|(?:password|pwd|token|secret|key|sig)=([^;&\s\"']+)"  # in a query or a connection string
    r"|\b(?:bearer|basic|password) +([^\s\"'=:]\S*)",  # in a header, or in .netrc
    re.IGNORECASE,
)
_PGPASS = re.compile(r"[^:]+:[\d*]+:[^:]+:[^:]+:(.+)")
_WORD = re.compile(r"[\w+/=.-]+")
_ADDRESS = re.compile(
    r"[a-z]+|[\w.-]+:\d+|(\S+@)?[\w-]+(\.[\w-]+)*\.[a-z]{2,6}|[\d.]+|[.~]?/?([a-z_-]+/)+[a-z_.-]*", re.I
)


def in_variable(name: str, value: str) -> Iterator[str]:
    yield from _embedded(value)
    if name not in ("PWD", "OLDPWD") and _NAME.search(name) and not (value.startswith("/") and os.path.exists(value)):
        yield value.strip()
        yield from (line for line in value.splitlines() if len(line) >= 16)


def in_file(path: Path) -> Iterator[tuple[str, bool]]:
    """Each value that is no plain word or address, as the file is ignored for a reason; and whether it is sure."""
    if path.stat().st_size > _LARGEST_FILE:
        return
    lines = [line.strip() for line in path.read_text(errors="replace").strip().splitlines()]
    for line in lines:
        random_words = (word for part in _WORD.findall(line) if _looks_random(word := part.rpartition("=")[2] or part))
        yield from ((secret, True) for secret in (*_embedded(line), *_PGPASS.findall(line), *random_words))
        pairs = list(_PAIR.finditer(line))
        for pair in pairs:
            value = pair[2] or pair[3] or pair[4]
            rest = line[pair.start(4) :].partition(" #")[0] if pair[4] else value  # unquoted, it may have spaces
            yield from ((secret, True) for it in {value, rest} for secret in in_variable(pair[1], it))
            if "://" not in value and not _ADDRESS.fullmatch(value):
                yield value, False
        if not pairs and (len(lines) == 1 or (len(line) >= 16 and _WORD.fullmatch(line))):
            yield line, True


def _embedded(text: str) -> Iterator[str]:
    for *stated, after_word in _EMBEDDED.findall(text):
        yield from filter(None, stated)
        if after_word and not after_word.isalpha():  # else it is a sentence
            yield after_word


def _looks_random(word: str) -> bool:
    """Letters and digits that take turns, as those of a name or a version do not."""
    runs = re.findall(r"[A-Za-z\d]{12,}", word)
    return "//" not in word and any(len(re.findall(r"[A-Za-z]\d", run)) >= 2 for run in runs)

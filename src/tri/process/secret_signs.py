"""Telling which values of the environment, and of a copied file, are secrets.

A value is sure if its name or its place says that it is a credential and it is no placeholder or common word, or if it
looks random. Taking an ordinary value for a sure one would garble builders' prompts and keep good work from landing.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_LARGEST_FILE = 64 * 1024  # anything larger is data, not credentials
_SHORTEST_SURE, _SHORTEST_DOUBTFUL = 4, 8
SHORT = 6  # a value with fewer characters turns up by chance inside hashes, so only as a whole word is it a leak
# The last word of a name says what its value is: GITHUB_TOKEN is a credential, and TOKEN_HEADER is only about one.
_CREDENTIAL = re.compile(
    r"(SECRET|TOKEN|PASSW(OR)?D|PASSPHRASE|(^|[_.-])(PASS|PAT)|.PWD|(API|ACCESS|SECRET|PRIVATE|MASTER)[_.-]?KEYS?)"
    r"([_.-](\d+|LIVE|PROD|PRODUCTION|STAGING|DEV|TEST|OLD|NEW))?$",
    re.IGNORECASE,
)
_ABOUT_ONE = re.compile(r"SECRET|TOKEN(?!S|IZ)|PASSW|CREDENTIAL|WEBHOOK|_KEY_(?!\d)|(KEYS?|AUTH|DSN|^SIG)$", re.I)
_PUBLIC = re.compile(r"PUBLIC|PUBLISHABLE|(^|[_.-])(ID|SHA|COMMIT|VERSION|MODEL|HOST|BUCKET)$", re.IGNORECASE)
_PLACEHOLDERS = {"your", "here", "changeme", "change", "replace", "example", "placeholder", "dummy", "fake", "todo"}
_COMMON = {
    "a", "abc", "admin", "api", "dev", "development", "insecure", "key", "local", "my", "mysql", "pass", "password",
    "postgres", "root", "secret", "sk", "super", "supersecret", "test", "token", "user",
}  # fmt: skip

_PAIR = re.compile(r"""(?<![\w.-])([\w.-]{1,200}+)["']?\s*(?:=|:\s|:(?=["']))\s*(?:"([^"]+)"|'([^']+)'|([^\s=]\S*))""")
_PARAMETER = re.compile(r"(?:^|[?&; ])([\w.-]{1,200}+)=([^;&\s\"']+)")  # of a URL's query, or a connection string
_BY_PLACE = re.compile(
    r"://[^/:@\s]*:([^/@\s]+)@"  # a URL's password
    r"|://([^/:@\s]{12,})@"  # a token in the place of its user
    r"|\b(?:bearer|basic|password) +(?=\S*\d|\S{20})([^\s\"'=:]\S*)"  # in a header or .netrc, and not in a sentence
    r"|^[^:]+:[\d*]+:[^:/]+:[^:/]+:(.+)",  # in .pgpass
    re.IGNORECASE,
)
_WORD = re.compile(r"[\w+/=.-]+")
_ADDRESS = re.compile(
    r"[a-z]+|[\w.-]+:\d+|(\S+@)?[\w-]+(\.[\w-]+)*\.[a-z]{2,6}|v?[\d.]+|[.~]?/?([a-z_-]+/)+[a-z_.-]*|\w+://.*", re.I
)


class Sign(NamedTuple):
    name: str  # of the variable, or of the file if the value has no name
    value: str
    is_sure: bool


def in_variable(name: str, value: str, *, is_key: bool = False) -> Iterator[Sign]:
    """`is_key` says that the variable is an engine's key, whatever its name."""
    yield from _inside(name, value)
    value = value.strip()
    if name == "OLDPWD" or (value.startswith("/") and os.path.exists(value)):
        return
    if is_key or (_CREDENTIAL.search(name) and not _PUBLIC.search(name)):
        for part in (value, *(line for line in value.splitlines() if len(line) >= 16)):
            yield from _sign(name, part, _is_real(part))
    elif _ABOUT_ONE.search(name) and (_looks_random(value) or not _ADDRESS.fullmatch(value)):
        yield from _sign(name, value, _looks_random(value) and not _PUBLIC.search(name))


def in_file(path: Path) -> Iterator[Sign]:
    """The file is ignored for a reason, so any value in it that is no plain word or address is at least doubtful."""
    if path.stat().st_size > _LARGEST_FILE:
        return
    lines = [line.strip() for line in path.read_text(errors="replace").strip().splitlines()]
    for line in lines:
        is_comment = line.startswith(("#", ";", "//"))
        for sign in _in_line(path.name, line, is_alone=len(lines) == 1):
            if not is_comment or _looks_random(sign.value):  # a comment is prose, or an old key
                yield sign


def _in_line(file: str, line: str, is_alone: bool) -> Iterator[Sign]:
    pairs = list(_PAIR.finditer(line))
    for pair in pairs:
        name, value = pair[1], pair[2] or pair[3] or pair[4]
        yield from in_variable(name, value)
        if pair[4] and pair is pairs[0]:  # with no quotes, the line's value may go on past a space
            yield from in_variable(name, line[pair.start(4) :].partition(" #")[0])
        if not _ADDRESS.fullmatch(value):
            yield from _sign(name, value, _looks_random(value) and not _PUBLIC.search(name))
    if pairs:
        return
    yield from _inside(file, line)
    for word in filter(_looks_random, _WORD.findall(line)):
        yield from _sign(file, word, "//" not in word)
    if is_alone and len(line) >= SHORT and not _ADDRESS.fullmatch(line):
        yield from _sign(file, line, _is_real(line))


def _inside(name: str, text: str) -> Iterator[Sign]:
    """The credentials in a URL, a header or a connection string."""
    for groups in _BY_PLACE.findall(text):
        value = "".join(groups)
        yield from _sign(name, value, _is_real(value))
    for parameter, value in _PARAMETER.findall(text):
        if _CREDENTIAL.search(parameter) or parameter.lower() == "pwd":
            yield from _sign(name, value, _is_real(value))
        elif _ABOUT_ONE.search(parameter) and _looks_random(value):
            yield from _sign(name, value, True)


def _sign(name: str, value: str, is_sure: bool) -> Iterator[Sign]:
    if len(value) >= (_SHORTEST_SURE if is_sure else _SHORTEST_DOUBTFUL):
        yield Sign(name, value, is_sure)


def _is_real(credential: str) -> bool:
    """Not a placeholder, a path, or a word that code may well hold for other reasons."""
    if _looks_random(credential):
        return True
    if len(credential) < SHORT and re.fullmatch(r"[A-Za-z ]*|[^A-Za-z]*[kKmMsShHdD]?", credential):  # TRUE, 128k, 1.25
        return False
    if re.fullmatch(r"(true|false|null|none|nil|undefined|\d{,7})[,;)}\]]*", credential.lower()):  # as in JSON or code
        return False
    if re.fullmatch(r"[A-Za-z][a-z_-]{,8}|[<\[{$].*[>\]}]|\$[A-Z_]+|[.~]?/[a-z_./-]+|\w+://[^@]*", credential):
        return False
    words = set(re.findall(r"[a-z]+", credential.lower()))
    is_common = words <= _COMMON and "01234567890".find("".join(re.findall(r"\d", credential))) >= 0
    return not (is_common or words & _PLACEHOLDERS or re.search(r"xxxx|\*\*\*\*|\.\.\.", credential.lower()))


def _looks_random(text: str) -> bool:
    """Letters and digits that take turns, as those of a name such as Qwen2VL7BInstruct, or of a version, do not."""
    for run in re.findall(r"[A-Za-z\d]{12,}", text):
        has_word = len(run) < 24 and re.search(r"[A-Z][a-z]{5}", run)
        if len(re.findall(r"[A-Za-z]\d", run)) >= 2 and not has_word:
            return True
    return False

"""What a claim rests on, and the check that it is really there."""

import glob
import re
from collections.abc import Collection, Iterable, Iterator
from fnmatch import fnmatchcase
from typing import Literal

from pydantic import Field

from tri.answers import Answer, Text
from tri.citations import citation_problems, without_own_folder
from tri.protocols.snapshot import Snapshot

Access = Literal["read", "measure", "web"]

_ADDRESS = re.compile(r"https?://[^\s/]+\S*")
_SEARCH = re.compile(r"`?(?:git\s)?(?:grep|rg|find|ls|ls-files|glob|search\w*)[\s:]", re.IGNORECASE)
_ELLIPSIS = re.compile(r"\[?(?:\.\.\.|…)\]?")


class Evidence(Answer):
    kind: Literal["direct", "searched", "measured", "inferred", "unknown"]
    location: str = Field(
        description="direct: `path:line`, `path:first-last`, a whole file's path, or a web address. "
        "searched: what you searched for, and where. measured: the command. Else it may be empty."
    )
    detail: Text = Field(description="What is there, what the search or the command gave, or the reasoning.")

    @property
    def is_firm(self) -> bool:
        """Whether the member saw it for itself."""
        return self.kind in ("direct", "searched", "measured")

    @property
    def key(self) -> str:
        return f"{self.kind} {self.location}"

    @property
    def is_address(self) -> bool:
        return bool(_ADDRESS.match(self.location))


class Claim(Answer):
    claim: Text = Field(description="One statement that could be shown false.")
    evidence: list[Evidence]


def evidence_in(answer: Answer) -> list[Evidence]:
    return [part for part in answer.parts() if isinstance(part, Evidence)]


def any_firm(evidence: Iterable[Evidence]) -> bool:
    return any(item.is_firm for item in evidence)


def evidence_problems(answer: Answer, snapshot: Snapshot, access: Access, known: Collection[str]) -> Iterator[str]:
    """Put the answer's evidence in its proper form, and give a problem for each piece that is not really there.

    `known` holds the keys of the evidence that the member was shown, which it may pass on without checking it.
    """
    evidence = evidence_in(answer)
    for item in evidence:
        _put_in_form(item, snapshot, access, known)
        if item.key not in known:
            yield from (
                f"{item.kind} evidence at {item.location!r}: {why}" for why in _problems(item, snapshot, access)
            )
    found_nothing = any(item.kind in ("unknown", "searched") for item in evidence)
    if access == "web" and not found_nothing and not any(item.is_address for item in evidence):
        yield "cite the web address of what you found, or say with `searched` evidence that you found nothing"


def _put_in_form(item: Evidence, snapshot: Snapshot, access: Access, known: Collection[str]) -> None:
    """Restore a command that was shortened, and label a search as one, whatever the member called it."""
    item.location = item.location.strip()
    if item.kind == "direct":
        item.location = without_own_folder(item.location)
    if item.key in known or not item.is_firm or (item.kind == "measured" and access == "measure"):
        return
    if item.kind == "direct" and not any(citation_problems(item.location, snapshot.length_of)):
        return
    if item.kind != "searched" and (command := _known_command(item.location, known)):
        item.kind, item.location = "measured", command
    elif _SEARCH.match(item.location):
        item.kind = "searched"


def _known_command(shortened: str, known: Collection[str]) -> str | None:
    """The shortest command that has been run and holds each piece of the shortened one, in order."""
    pieces = [" ".join(piece.split()) for piece in _ELLIPSIS.split(shortened.strip("`")) if piece.strip("'\" \n")]
    pattern = f"* {'*'.join(map(glob.escape, pieces))}*"  # It starts a word, so that `test` is not taken for `pytest`.
    commands = sorted(key.removeprefix("measured ") for key in known if key.startswith("measured "))
    matching = [command for command in commands if pieces and fnmatchcase(f" {' '.join(command.split())}", pattern)]
    return min(matching, key=len, default=None)


def _problems(item: Evidence, snapshot: Snapshot, access: Access) -> Iterator[str]:
    if item.is_firm and not item.location:
        yield "say where you saw it, or call it inferred"
    elif item.kind == "measured" and access != "measure":
        yield "you cannot run commands, and were shown no such command, so it is not measured"
    elif item.kind == "direct" and access == "web" and not item.is_address:
        yield "you have no files; cite a web address"
    elif item.kind == "direct" and access != "web" and item.is_address:
        yield "you have no web access, so it is not direct"
    elif item.kind == "direct" and access != "web":
        yield from citation_problems(item.location, snapshot.length_of)

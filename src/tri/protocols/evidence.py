"""What a claim rests on, and the check that it is really there."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from tri.protocols.answers import Answer, Text
from tri.protocols.snapshot import View

Access = Literal["read", "measure", "web"]

_LINES = re.compile(r"(.+?):(\d{1,9})(?:[-–](\d{1,9}))?")
_ADDRESS = re.compile(r"https?://[^\s/]+\S*")
_OWN_TREE = re.compile(r"^(?:/.*/slot-\d+|\.)/")  # agents like to cite their copy by its full path


class Evidence(Answer):
    kind: Literal["direct", "measured", "inferred", "unknown"]
    location: Annotated[str, AfterValidator(lambda text: _OWN_TREE.sub("", text.strip()))] = Field(
        description="direct: `path:line`, `path:first-last` or a web address. measured: the command. Else may be empty."
    )
    detail: Text = Field(description="What is there, what the command printed, or the reasoning.")

    @property
    def is_firm(self) -> bool:
        return self.kind in ("direct", "measured")

    @property
    def key(self) -> str:
        return f"{self.kind} {self.location}"

    @property
    def is_address(self) -> bool:
        return bool(_ADDRESS.fullmatch(self.location))


class Claim(Answer):
    claim: Text = Field(description="One statement that could be shown false.")
    evidence: list[Evidence]


def evidence_in(answer: Answer) -> list[Evidence]:
    return [part for part in answer.parts() if isinstance(part, Evidence)]


def firm(evidence: Iterable[Evidence]) -> bool:
    return any(item.is_firm for item in evidence)


def unfounded(answer: Answer, view: View, access: Access, vouched: Collection[str]) -> Iterator[str]:
    """`vouched` holds the evidence that earlier answers gave, which a member may pass on without seeing them."""
    evidence = evidence_in(answer)
    for item in evidence:
        if objection := _objection(item, view, access, item.key in vouched):
            yield f"{item.kind} evidence at {item.location!r}: {objection}"
    admits_it = any(item.kind == "unknown" for item in evidence)
    if access == "web" and not admits_it and not any(item.is_address for item in evidence):
        yield "cite the web address of what you found, or say with `unknown` evidence that you found nothing"


def _objection(item: Evidence, view: View, access: Access, vouched: bool) -> str | None:
    if item.kind == "measured":
        if not item.location:
            return "give the command that you ran"
        return None if access == "measure" or vouched else "you cannot run commands, so it is not measured"
    if item.is_address:
        return None if access == "web" or vouched or not item.is_firm else "you have no web access, so it is not direct"
    if not (cited := _LINES.fullmatch(item.location)):
        return "give `path:line`, or call it inferred" if item.is_firm else None
    if access == "web":
        return None if vouched else "you have no files; cite a web address"
    first, last, length = int(cited[2]), int(cited[3] or cited[2]), view.length_of(cited[1])
    if length is None:
        return "there is no such file"
    return None if 1 <= first <= last <= length else f"there is no such line; the file has {length}"

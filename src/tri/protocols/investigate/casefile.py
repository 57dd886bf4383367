"""A case on disk. `case.json` is tri's own record, from which the documents that people read can be restored."""

import contextlib
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, StringConstraints, ValidationError
from pydantic_core import from_json

from tri.answers import faults_in
from tri.errors import Refusal
from tri.protocols import markdown, templates
from tri.protocols.evidence import Evidence
from tri.protocols.investigate.answers import Opening, Synthesis
from tri.protocols.snapshot import read_document
from tri.runs import layout
from tri.specs import limits
from tri.specs.files import read_text
from tri.specs.problems import Flaw

VERSION, RECORD, BRIEF, LEDGER = 1, "case.json", "BRIEF.md", "LEDGER.md"
_CASES = ".tri/cases"
_NAME = re.compile(r"\w[\w.-]{0,63}")


class Entry(BaseModel):
    """An entry in the ledger: a finding, whose id starts with N, or a refutation, whose id starts with X."""

    id: str
    claim: str
    evidence: list[Evidence]
    by: list[str]  # each as `role (model)`
    models: list[str]
    round: int
    refutes: str | None = None


class Case(BaseModel):
    """It is stored as `case.json`, so it may only gain fields, with defaults."""

    version: int = VERSION
    name: str
    question: str = ""
    status: str = "open"
    run: str = ""  # the last one that wrote it
    rounds: int = 0
    stage: int = 0  # how often the lead has weighed the evidence
    rotation: int = 0  # by how many members the roles have moved on
    entries: list[Entry] = []
    latest: dict[str, Any] = {}  # the lead's last answer, without what went into the ledger
    documents: dict[Annotated[str, StringConstraints(pattern=r"^(rounds/)?[\w-]+\.md$")], str] = {}

    @property
    def standing(self) -> dict[str, Entry]:
        """By id, the findings that nobody has refuted."""
        refuted = {entry.refutes for entry in self.entries}
        return {entry.id: entry for entry in self.entries if not entry.refutes and entry.id not in refuted}

    @property
    def finders(self) -> dict[str, list[str]]:
        """By each standing finding, the models that found it."""
        return {name: entry.models for name, entry in self.standing.items()}

    def next_id(self, letter: str, ahead: int = 0) -> str:
        """The id of the next entry of that letter, or of the one that comes `ahead` places after it."""
        taken = sum(entry.id.startswith(letter) for entry in self.entries)
        return f"{letter}{taken + ahead + 1}"

    @property
    def findings_name(self) -> str:
        return f"FINDINGS-stage{self.stage}.md"

    def current_documents(self) -> dict[str, str]:
        """What a member reads in order to know the case."""
        names = BRIEF, self.findings_name, LEDGER
        return {name: self.documents[name] for name in names if name in self.documents}

    def open(self, question: str, opening: Opening, feedback: list[str]) -> None:
        """Begin the brief, or add a further question to it. The user's feedback joins it, for all later runs."""
        if BRIEF not in self.documents:
            self.documents[BRIEF] = templates.document("case/brief", name=self.name, question=question, opening=opening)
            self.documents[LEDGER] = templates.document("case/ledger", name=self.name)
        elif question != self.question:
            further = templates.document("case/brief", name="", question=question, opening=opening)
            self.documents[BRIEF] += f"\n{further}"
        for text in feedback:
            if (section := f"\n## From the user\n\n{markdown.quote(text)}\n") not in self.documents[BRIEF]:
                self.documents[BRIEF] += section
        self.question, self.status = question, "open"

    def enter(self, synthesis: Synthesis, credit: Callable[[list[int]], dict[str, Any]]) -> None:
        """Append to the ledger, and write the next stage. `credit` turns members' numbers into an entry's authors."""
        before = len(self.entries)
        for it in synthesis.findings:
            self._add("N", claim=it.claim, evidence=it.evidence, **credit(it.found_by))
        for fix in synthesis.refutations:
            self._add("X", claim=fix.correction, evidence=fix.evidence, refutes=fix.refutes, **credit(fix.found_by))
        if added := self.entries[before:]:
            self.documents[LEDGER] += "\n" + templates.document("case/entries", entries=added, round=self.rounds)
        self.stage += 1
        self.status = "open" if synthesis.status == "continue" else synthesis.status
        self.latest = synthesis.model_dump(exclude={"findings", "refutations", "status"})
        self.documents[self.findings_name] = templates.document("case/findings", **self.facts())

    def _add(self, letter: str, **fields: Any) -> None:
        self.entries.append(Entry(id=self.next_id(letter), round=self.rounds, **fields))

    def facts(self) -> dict[str, Any]:
        lists: dict[str, Any] = {key: self.latest.get(key, []) for key in ("disputes", "unresolved", "needs_a_person")}
        return lists | {
            "case": self.name,
            "question": self.question,
            "status": self.status,
            "stage": self.stage,
            "answer": self.latest.get("answer"),
            "findings": list(self.standing.values()),
            "refutations": [entry for entry in self.entries if entry.refutes],
        }


class CaseFolder:
    """Where one case is kept."""

    def __init__(self, root: Path, name: str) -> None:
        if not _NAME.fullmatch(name):
            fault = f"{name!r} cannot name a case" if name else "no case was named"
            raise Refusal(f'{fault}; write one word first, as in `tri investigate slow-login "Why is login slow?"`')
        self.name, self.path = name, root / _CASES / name

    @staticmethod
    def exists(root: Path, name: str) -> bool:
        return bool(_NAME.fullmatch(name)) and (root / _CASES / name / RECORD).exists()

    def load(self) -> Case:
        """The case as tri recorded it, but with the brief as it is on disk, since the user may edit that."""
        case = self.recorded()
        if (self.path / BRIEF).exists():
            case.documents[BRIEF] = read_document(self.path / BRIEF)
        return case

    def recorded(self) -> Case:
        path = self.path / RECORD
        if not path.exists():
            if any(self.path.glob("*.md")):
                raise Refusal(f"{self.path} holds documents but no {RECORD}; restore that, or choose another name")
            return Case(name=self.name)
        try:
            data = from_json(read_text(path, limits.PLAN_BYTES))
            if data["version"] > VERSION:
                raise Refusal(f"{path} was written by a newer tri; upgrade tri to open it")
            return Case.model_validate(data | {"name": self.name})
        except ValidationError as error:
            cause = next(faults_in(error))
        except (Flaw, ValueError) as error:
            cause = str(error).partition(";")[0]
        except (LookupError, TypeError):
            cause = "it has no version number"
        raise Refusal(f"{path} is damaged ({cause}); restore it, or move the case's folder away to start afresh")

    def save(self, case: Case, aside: Path) -> list[str]:
        """Returns the documents that someone else had changed. Their text is kept in `aside`."""
        before = self.recorded().documents
        found = {name: self._read(name) for name in case.documents}
        stale = [name for name, text in case.documents.items() if found[name] != text]
        altered = [name for name in stale if found[name] != before.get(name, "")]
        for name in altered:
            aside.mkdir(parents=True, exist_ok=True)
            with contextlib.suppress(FileNotFoundError):
                shutil.copy(self.path / name, aside)
        (self.path / "rounds").mkdir(parents=True, exist_ok=True)
        # The record is written first, because the documents can be restored from it.
        layout.write(self.path, RECORD, case.model_dump_json(indent=1) + "\n")
        for name in stale:
            layout.write((self.path / name).parent, Path(name).name, case.documents[name])
        return altered

    def _read(self, name: str) -> str:
        try:
            return read_text(self.path / name, limits.PLAN_BYTES)
        except Flaw:
            return ""

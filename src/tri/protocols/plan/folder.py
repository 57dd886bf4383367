"""The folder that `tri plan` writes to. Beside the specs it has `.plan/`, which a dispatch takes for no task."""

import contextlib
import json
import os
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from tri.errors import Refusal
from tri.protocols.panel import Panel
from tri.protocols.plan.blueprint import NO_READING, Reading
from tri.protocols.plan.source import Source
from tri.protocols.snapshot import Snapshot
from tri.runs import layout
from tri.specs.settings import Settings
from tri.specs.settings_file import load_settings

OWN, LATER = ".plan", "later.json"


class Leftovers(BaseModel):
    """What a plan left for the next one. It is stored, so it may only gain fields, with defaults."""

    goal: str = ""
    work: list[str] = []
    reading: Reading = NO_READING


@dataclass(frozen=True)
class TaskFolder:
    path: Path
    root: Path  # the checkout
    project: str  # the project's folder in it

    def check_writable(self, typed: str) -> None:
        nearest = next(place for place in (self.path, *self.path.parents) if os.path.lexists(place))
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise Refusal(f"--out {typed}: {nearest} is not a folder that can be written; choose another")

    def settings(self) -> Settings:
        """Those that a dispatch of this folder would use."""
        return load_settings(self.path, self.root, self.project)[0]

    def leftovers(self) -> Leftovers:
        path = self.path / OWN / LATER
        try:
            return Leftovers.model_validate_json(path.read_text("utf-8-sig"))
        except (FileNotFoundError, NotADirectoryError):
            return Leftovers()
        except ValueError:
            raise Refusal(f"{path} is damaged; delete it, and give what it lists as the goal") from None

    def leave(self, leftovers: Leftovers) -> None:
        if leftovers.work:
            self._write(LATER, leftovers.model_dump_json(indent=1) + "\n")
        else:
            (self.path / OWN / LATER).unlink(missing_ok=True)

    def add_report(self, source: Source | None) -> Reading:
        if source is None:
            return NO_READING
        self._write(f"{source.name}.md", source.text)
        return Reading((f"{OWN}/{source.name}.md",))

    def add_context(self, panel: Panel) -> Reading:
        """Let builders read what `--context` named. What is not committed as the planner saw it is copied here."""
        snapshot, run_id = panel.snapshot, panel.state.run_id
        head = snapshot.repo.resolve("HEAD")
        committed = Snapshot(snapshot.repo, head).files if head else {}
        copies, in_repository = [], []
        for place in panel.context:
            files = snapshot.under(place)
            uncommitted = [path for path in files if committed.get(path) != snapshot.files[path]]
            if len(uncommitted) < len(files):
                in_repository.append(place)
            for path in uncommitted:
                copy = self.path / OWN / run_id / path
                copy.parent.mkdir(parents=True, exist_ok=True)
                layout.hide_from_git(self.path / OWN / run_id)  # The user may have kept it out of git for a reason.
                copy.write_bytes(snapshot.content(path))
                copies.append(f"{OWN}/{run_id}/{path}")
        return Reading(tuple(copies), tuple(in_repository))

    def add_gate(self, command: str) -> Path | None:
        """Append a gate to the settings that have none, and return their file. None if that would not be valid YAML."""
        settings, file = load_settings(self.path, self.root, self.project)
        file = file or self.path / "tri.yaml"
        if settings.gate:
            return file
        before = file.read_bytes() if file.exists() else b""
        line_end = b"\r\n" if b"\r\n" in before else b"\n"
        line = f"gate: [{json.dumps(command, ensure_ascii=False)}]".encode()
        file.write_bytes(before + (line_end if before and not before.endswith(b"\n") else b"") + line + line_end)
        with contextlib.suppress(Refusal):
            if self.settings().gate:
                return file
        file.write_bytes(before)
        return None

    def _write(self, name: str, text: str) -> None:
        (self.path / OWN).mkdir(parents=True, exist_ok=True)
        layout.write(self.path / OWN, name, text)

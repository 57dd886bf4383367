"""One planner writes the specs, and whatever `tri dispatch` would not accept goes back to it."""

import contextlib
import os
import shlex
from pathlib import Path
from typing import Any

from tri.core.endings import COMPLETED, Ending
from tri.errors import Refusal
from tri.protocols.panel import Prompt
from tri.protocols.plan.blueprint import Blueprint, Strategy, guides_in, planning_facts
from tri.protocols.protocol import Brief, Part, Protocol
from tri.protocols.snapshot import View
from tri.specs.load import load_plan


class PlanBrief(Brief):
    out: str = "tasks"
    strategy: Strategy | None = None


class Plan(Protocol[PlanBrief]):
    name, brief_type = "plan", PlanBrief
    blueprint: Blueprint | None = None
    written: tuple[str, ...] = ()

    @property
    def out(self) -> Path:
        return self.scene.here / self.brief.out

    def check(self, view: View | None) -> None:
        nearest = next(place for place in (self.out, *self.out.parents) if os.path.lexists(place))
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise Refusal(f"--out {self.brief.out}: {nearest} is not a folder that can be written; choose another")
        if view:
            guides_in(view)

    def cast(self) -> list[Part]:
        return [Part(self.scene.members.seat(0, "planner"), 1)]

    async def run(self) -> Ending:
        panel = self.panel
        panel.phase("plan")
        existing = panel.once("existing", self._existing)
        known, taken = existing["known"], existing["taken"]
        facts = planning_facts(panel.view, self.brief.strategy, self.scene.settings.gate)
        self.blueprint = blueprint = await panel.ask(
            "planner",
            panel.chair("planner"),
            Prompt("plan/planner", **facts, known=known),
            Blueprint,
            check=lambda answer: answer.problems(panel.view, known, taken),
        )
        self.written = tuple(panel.once("written", lambda: blueprint.write(self.out)))
        return COMPLETED

    def _existing(self) -> dict[str, Any]:
        """The tasks that `--out` already holds, by title, and the ids that a new one may not have."""
        known = {}
        with contextlib.suppress(Refusal):  # it is new, empty, or no task folder
            known = {spec.id: spec.title for spec in load_plan(self.out, format="native").tasks}
        stems = (path.stem for path in self.out.glob("*.md"))
        return {"known": known, "taken": sorted({name.casefold() for name in (*known, *stems)})}

    def result(self) -> dict[str, Any]:
        return {
            "plan": self.blueprint,
            "out": self.brief.out,
            "written": self.written,
            "dispatch": shlex.join(["tri", "dispatch", self.brief.out, "--parallel"]),
        }

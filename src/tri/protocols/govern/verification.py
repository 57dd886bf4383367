"""Checking the finished work against the order, as a reviewer checks one task's work against its spec."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tri.answers import each_once
from tri.citations import Citation, citations_in
from tri.core.task import Status
from tri.operations.logs import GATE, LogReader
from tri.protocols import building, templates
from tri.protocols.evidence import Evidence
from tri.protocols.govern import answers as a
from tri.protocols.govern.mandate import Mandate, seat_of
from tri.protocols.govern.signed_files import record_answer
from tri.protocols.panel import Panel, Prompt
from tri.review import prompt as review_prompt
from tri.review.exhibits import CONTEXT_LINES, diff_exhibit, tagged
from tri.specs.model import TaskSpec
from tri.tail import last_text
from tri.workspace.git import Git, literal

DIFF = "git diff"  # the command under which the verifier cites the diff
LONGEST_OUTPUT = 3000  # bytes of each check
_HUNK = re.compile(r"(?m)^@@ \S+ \+(\d+)(?:,(\d+))? @@")  # its first line and its length, in the newer file


@dataclass
class Verifier:
    panel: Panel
    mandate: Mandate

    async def verify(self, earlier: a.Verification | None) -> a.Verification:
        panel, git, points = self.panel, self.panel.run.repo.git, self.mandate.points
        builders = building.builders_in(panel.state)
        panel.phase("verify")
        # Applying may rebase the commits, which must not have them verified again.
        attempts = sum(len(task.attempts) for task in builders)
        work = panel.once(f"work after {attempts}", lambda: self._describe_work(earlier))
        base, tip = work["base"], work["tip"]
        changed, snapshot = git.changed_paths(base, tip), building.snapshot_at(panel, tip)
        commands = [DIFF, *(f"{DIFF} {way}{path}" for path in changed for way in ("", "-- "))]
        commands += [command for checks in work["checks"] for command in checks["commands"]]
        panel.known_evidence.update(f"measured {command}" for command in commands)

        def is_about_the_work(item: Evidence) -> bool:
            if item.kind != "direct":
                return item.kind == "measured" and item.location in commands
            places = citations_in(item.location, snapshot.length_of)
            return any(place.path in changed and _is_in_diff(place, git, base, tip) for place in places)

        prompt = Prompt(
            "govern/verify",
            mandate=self.mandate,
            diff=tagged("diff", diff_exhibit(git, base, tip)),
            checks=[checks | {"output": tagged("output", checks["output"])} for checks in work["checks"]],
            earlier=work["earlier"],
            what_blocks=review_prompt.WHAT_BLOCKS,
        )
        call = panel.ask(
            f"verify-{tip[:8]}",
            seat_of(panel.members, "verifier"),
            prompt,
            a.Verification,
            check=lambda answer: _problems(answer, list(points), is_about_the_work),
            choices={"point": list(points)},
            snapshot=snapshot,
            after=building.builders_in(panel.state, Status.SUCCESS),
        )
        verification = await call
        record_answer(
            call, "found the order unmet" if verification.unmet else "verified the order", verification.summary
        )
        return verification

    def mending_task(self, name: str, verification: a.Verification, signed: Sequence[TaskSpec]) -> TaskSpec:
        """It may change only what the signed specs may, and runs only their commands, so it needs no new signature."""
        unmet = [{"point": self.mandate.points[check.point], **dict(check)} for check in verification.unmet]
        is_unbounded = any(not spec.files for spec in signed if spec.is_agent)
        return TaskSpec(
            name,
            "Meet what the verifier found unmet",
            prompt=templates.prompt("govern/mend", mandate=self.mandate, unmet=unmet),
            verify=tuple(dict.fromkeys(command for spec in signed for command in spec.verify)),
            files=() if is_unbounded else tuple(dict.fromkeys(glob for spec in signed for glob in spec.files)),
        )

    def _describe_work(self, earlier: a.Verification | None) -> dict[str, Any]:
        state, checks = self.panel.state, []
        for task in building.builders_in(state, Status.SUCCESS):
            if task.spec.verify:
                output = task.examination.output if task.examination else ""
                checks.append({"of": f"the task {task.id}", "commands": list(task.spec.verify), "output": output})
        if state.config.gate and state.tip in state.green:
            checks.append({"of": "the gate", "commands": list(state.config.gate), "output": self._gate_output()})
        unmet = [check.model_dump() for check in earlier.unmet] if earlier else []
        return {"base": state.delivered(state.target), "tip": state.tip, "checks": checks, "earlier": unmet}

    def _gate_output(self) -> str:
        """The end of what each command printed at the gate's last run."""
        run = self.panel.run
        files = LogReader(run.folder, run.state).check_files(f"{GATE}.{run.state.gate_runs}")
        return "\n".join(last_text(run.host.attempts / name, LONGEST_OUTPUT) for name in files if "-gate" in name)


def _is_in_diff(place: Citation, git: Git, base: str, tip: str) -> bool:
    """Whether a place in a changed file has a line that the verifier's diff shows. A whole file has."""
    if place.first is None or place.last is None:
        return True
    patch = git("diff-tree", "--patch", f"--unified={CONTEXT_LINES}", base, tip, "--", literal(place.path))
    hunks = ((int(start), int(length or 1)) for start, length in _HUNK.findall(patch))
    return any(start <= place.last and place.first < start + length for start, length in hunks)


def _problems(
    answer: a.Verification, points: list[int], is_about_the_work: Callable[[Evidence], bool]
) -> Iterator[str]:
    yield from each_once("a check of point", (check.point for check in answer.checks), points)
    for check in answer.checks:
        if check.met and not any(map(is_about_the_work, check.evidence)):
            yield (
                f"point {check.point} counts as met only with evidence from the work itself: "
                f"lines that the diff shows, a check that passed, or `{DIFF}`"
            )
        if not (check.met or check.lacks.strip()):
            yield f"point {check.point} is not met, so say in `lacks` what is wrong"

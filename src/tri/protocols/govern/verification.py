"""Checking the finished work against the order.

tri cannot tell whether a cited line bears on a point. So each point is given a command before the work is done, and
tri runs that itself. The verifier can fail a point whose command passes, but cannot pass one whose command fails.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tri.answers import each_once
from tri.citations import Citation, citations_in
from tri.core import events as e
from tri.core.task import Status, Task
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
from tri.text import clip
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
        failed = await self._run_commands(f"failed commands after {attempts}")
        changed, snapshot = git.changed_paths(base, tip), building.snapshot_at(panel, tip)
        commands = [DIFF, *(f"{DIFF} {way}{path}" for path in changed for way in ("", "-- "))]
        commands += [command for checks in work["checks"] for command in checks["commands"]]
        commands += self.mandate.commands_by_point.values()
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
            failed={command: tagged("output", output) for command, output in failed.items()},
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
        for check in verification.checks:
            if (command := self.mandate.commands_by_point.get(check.point, "")) in failed:
                check.met, check.lacks = False, f"{check.lacks}\nIts command fails: {failed[command]}".strip()
        record_answer(
            call, "found the order unmet" if verification.unmet else "verified the order", verification.summary
        )
        return verification

    async def _run_commands(self, record: str) -> dict[str, str]:
        """Run each point's command on the finished work. Returns, for those that fail, what they printed."""
        panel, commands = self.panel, self.mandate.commands_by_point
        names = {command: panel.in_this_pass(f"verify-point-{point}") for point, command in commands.items()}
        if panel.in_this_pass(record) not in panel.state.records:
            for command, name in names.items():
                panel.add(TaskSpec(name, name, run=building.NO_COMMAND, verify=(command,), readonly=True))
            await panel.until_idle()
        tasks = {command: panel.state.tasks[name] for command, name in names.items() if name in panel.state.tasks}
        failed = panel.once(
            record, lambda: {it: _fault(task) for it, task in tasks.items() if task.status is not Status.SUCCESS}
        )
        if tasks:  # They are no part of the work, and one that has failed must not fail the run.
            panel.run.record(e.PlanChanged((), (), dropped=tuple(task.id for task in tasks.values()), by="govern"))
        return failed

    def mending_task(self, name: str, verification: a.Verification, signed: Sequence[TaskSpec]) -> TaskSpec:
        """It may change only what the signed specs may, and runs only their commands, so it needs no new signature."""
        unmet = [{"point": self.mandate.points[check.point], **dict(check)} for check in verification.unmet]
        is_unbounded = any(not spec.files for spec in signed if spec.is_agent)
        commands = [command for spec in signed for command in spec.verify]
        commands += self.mandate.commands_by_point.values()
        return TaskSpec(
            name,
            "Meet what the verifier found unmet",
            prompt=templates.prompt("govern/mend", mandate=self.mandate, unmet=unmet),
            verify=tuple(dict.fromkeys(commands)),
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


def _fault(task: Task) -> str:
    return clip(f"{task.failure}\n{task.failure.evidence}", LONGEST_OUTPUT) if task.failure else "it was not run"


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

"""Checking the finished work against the order.

tri cannot tell whether a cited line bears on a point. So each point is given a command before the work is done, and
tri runs that itself. The verifier can fail a point whose command passes, but cannot pass one whose command fails.
"""

import re
from collections.abc import Iterator
from typing import Any

from tri.answers import each_once
from tri.citations import Citation, citations_in
from tri.core import events as e
from tri.core.failures import Kind
from tri.core.task import Status, Task
from tri.core.values import Proof, Work
from tri.errors import Refusal
from tri.operations.logs import GATE, LogReader
from tri.protocols import building, templates
from tri.protocols.evidence import Evidence
from tri.protocols.govern import answers as a
from tri.protocols.govern.mandate import Mandate, record_answer, seat_of
from tri.protocols.panel import Panel, Prompt
from tri.review.exhibits import CONTEXT_LINES, diff_exhibit, tagged
from tri.review.prompt import WHAT_BLOCKS
from tri.specs.model import TaskSpec
from tri.tail import last_text
from tri.workspace.git import Git, literal

DIFF = "git diff"  # the command under which the verifier cites the diff
LONGEST_OUTPUT = 3000  # bytes of each check
GREEN_BEFORE = "green before"  # the record of the points' commands that pass without the work too
_COMMAND_TASK = "verify-point-"  # how the id of a task that runs a point's command begins
_HUNK = re.compile(r"(?m)^@@ \S+ \+(\d+)(?:,(\d+))? @@")  # its first line and its length, in the newer file


async def verify(panel: Panel, mandate: Mandate, earlier: a.Verification | None) -> a.Verification:
    panel.phase = "verify"
    attempts = building.attempts_in(panel.state)  # Applying may rebase the commits, so they cannot name the work.
    work = panel.once(f"work after {attempts}", lambda: _describe_work(panel, earlier))
    git, base, tip = panel.run.repo.git, work["base"], work["tip"]
    if (failed := panel.kept(record := f"failed commands after {attempts}")) is None:
        failed = await _run_commands(panel, mandate, Work(tip, base))
        panel.keep(record, failed)
    _drop_command_tasks(panel)
    changed, snapshot = git.changed_paths(base, tip), building.snapshot_at(panel, tip)
    commands = [DIFF, *(f"{DIFF} {way}{path}" for path in changed for way in ("", "-- "))]
    commands += [command for checks in work["checks"] for command in checks["commands"]]
    commands += mandate.commands_by_point.values()
    panel.known_evidence.update(f"measured {command}" for command in commands)

    def is_about_the_work(item: Evidence) -> bool:
        if item.kind != "direct":
            return item.kind == "measured" and item.location in commands
        places = citations_in(item.location, snapshot.length_of)
        return any(place.path in changed and _is_in_diff(place, git, base, tip) for place in places)

    def problems(answer: a.Verification) -> Iterator[str]:
        yield from each_once("a check of point", (check.point for check in answer.checks), mandate.points)
        for check in answer.checks:
            if check.met and not any(map(is_about_the_work, check.evidence)):
                what_counts = f"lines that the diff shows, a check that passed, or `{DIFF}`"
                yield f"point {check.point} counts as met only with evidence from the work itself: {what_counts}"
            if not (check.met or check.lacks.strip()):
                yield f"point {check.point} is not met, so say in `lacks` what is wrong"

    prompt = Prompt(
        "govern/verify",
        mandate=mandate,
        diff=tagged("diff", diff_exhibit(git, base, tip)),
        checks=[checks | {"output": tagged("output", checks["output"])} for checks in work["checks"]],
        failed={command: tagged("output", output) for command, output in failed.items()},
        green_before=panel.kept(GREEN_BEFORE, []),
        earlier=work["earlier"],
        what_blocks=WHAT_BLOCKS,
    )
    call = panel.ask(
        f"verify-{tip[:8]}",
        seat_of(panel.members, "verifier"),
        prompt,
        a.Verification,
        check=problems,
        choices={"point": list(mandate.points)},
        snapshot=snapshot,
        after=building.builders_in(panel.state, Status.SUCCESS),
    )
    verification = await call
    for check in verification.checks:
        if (command := mandate.commands_by_point.get(check.point, "")) in failed:
            check.met, check.lacks = False, f"{check.lacks}\nIts command fails: {failed[command]}".strip()
    record_answer(call, "found the order unmet" if verification.unmet else "verified the order", verification.summary)
    return verification


def mending_task(name: str, mandate: Mandate, verification: a.Verification, built: list[Task]) -> TaskSpec:
    """It may change only what the signed specs may, and runs only signed commands, so it needs no new signature."""
    signed = [task.spec for task in built if not task.is_repair]
    unmet = [{"point": mandate.points[check.point], **dict(check)} for check in verification.unmet]
    commands = [*(command for spec in signed for command in spec.verify), *mandate.commands_by_point.values()]
    is_unbounded = any(not spec.files for spec in signed if spec.is_agent)
    return TaskSpec(
        name,
        "Meet what the verifier found unmet",
        prompt=templates.prompt("govern/mend", mandate=mandate, unmet=unmet),
        verify=tuple(dict.fromkeys(commands)),
        files=() if is_unbounded else tuple(dict.fromkeys(glob for spec in signed for glob in spec.files)),
    )


async def _run_commands(panel: Panel, mandate: Mandate, work: Work) -> dict[str, str]:
    """Run each point's command on the finished work. Returns, for those that fail, what they printed.

    Each is the `verify` of a task, so it is confined and timed as any check is, and can be given a proof.
    """
    tasks: dict[str, Task] = {}
    for point, command in mandate.commands_by_point.items():
        if command not in tasks:
            name = panel.in_this_pass(f"{_COMMAND_TASK}{point}-{work.commit[:8]}")
            tasks[command] = panel.add(TaskSpec(name, name, run=building.NO_COMMAND, verify=(command,), readonly=True))
    await panel.until_idle()
    failed = {command: task for command, task in tasks.items() if task.status is not Status.SUCCESS}
    for task in failed.values():
        if not (task.failure and task.failure.kind is Kind.VERIFY):  # No builder could mend that.
            _drop_command_tasks(panel)
            advice = "a resume runs it again, and --feedback can ask for another command"
            raise Refusal(f"{task.id} gave no result ({task.failure or 'skipped'}); {advice}")
    passed = [task for task in tasks.values() if task.status is Status.SUCCESS]
    for task in passed:
        panel.run.record(e.ProofAsked(task.id, work))
    while any(task.id in panel.state.proofs_due for task in passed):
        await panel.dispatcher.changed()
    panel.keep(GREEN_BEFORE, [command for command, task in tasks.items() if task.proof is Proof.GREEN])
    return {command: building.account_of(task, LONGEST_OUTPUT) for command, task in failed.items()}


def _drop_command_tasks(panel: Panel) -> None:
    """One that has failed must not fail the run."""
    if over := tuple(name for name in panel.state.tasks if name.startswith(_COMMAND_TASK)):
        panel.run.record(e.PlanChanged((), (), dropped=over, by=panel.state.origin.protocol))


def _describe_work(panel: Panel, earlier: a.Verification | None) -> dict[str, Any]:
    run, state, checks = panel.run, panel.state, []
    for task in building.builders_in(state, Status.SUCCESS):
        if task.spec.verify:
            output = task.examination.output if task.examination else ""
            checks.append({"of": f"the task {task.id}", "commands": task.spec.verify, "output": output})
    if state.config.gate and state.tip in state.green:
        logs = LogReader(run.folder, state).check_files(f"{GATE}.{state.gate_runs}")
        output = "\n".join(last_text(run.host.attempts / name, LONGEST_OUTPUT) for name in logs if "-gate" in name)
        checks.append({"of": "the gate", "commands": state.config.gate, "output": output})
    unmet = earlier.unmet if earlier else []
    return {"base": state.delivered(state.target), "tip": state.tip, "checks": checks, "earlier": unmet}


def _is_in_diff(place: Citation, git: Git, base: str, tip: str) -> bool:
    """Whether a place in a changed file has a line that the verifier's diff shows. A whole file has."""
    if place.first is None or place.last is None:
        return True
    patch = git("diff-tree", "--patch", f"--unified={CONTEXT_LINES}", base, tip, "--", literal(place.path))
    hunks = ((int(start), int(length or 1)) for start, length in _HUNK.findall(patch))
    return any(start <= place.last and place.first < start + length for start, length in hunks)

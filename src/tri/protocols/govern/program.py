"""Draft, audit, dispatch, execute, verify, report."""

import contextlib
from dataclasses import replace
from typing import Any

from tri.core import controls
from tri.core import events as e
from tri.core.endings import Ending, Reason
from tri.core.failures import Kind
from tri.core.graph import in_order
from tri.core.task import Status, Task
from tri.errors import Refusal
from tri.protocols.govern import answers as a
from tri.protocols.govern import signing
from tri.protocols.govern.signed_files import note, note_answer, read_papers, seal, trail
from tri.protocols.govern.signing import Mandate, Signing, office
from tri.protocols.panel import Halt, Prompt
from tri.protocols.plan.blueprint import Strategy, guides_in
from tri.protocols.protocol import Brief, Part, Protocol, Scene
from tri.protocols.snapshot import View
from tri.text import clip, one_line, some
from tri.views import advice, wording
from tri.workspace.branches import short_name

MOST_RETRIES = 2


class GovernBrief(Brief):
    budget: int | None = None
    strategy: Strategy | None = None


class Govern(Protocol[GovernBrief]):
    name, brief_type, builds = "govern", GovernBrief, True

    def __init__(self, brief: GovernBrief, scene: Scene) -> None:
        super().__init__(brief, scene)
        self.mandate = Mandate()
        self.verification: a.Verification | None = None

    def check(self, view: View | None) -> None:
        if view:
            guides_in(view)

    def cast(self) -> list[Part]:
        failures = MOST_RETRIES + 1
        calls = signing.DRAFTS, signing.DRAFTS, signing.DISPATCHES + MOST_RETRIES, signing.DISPATCHES, failures, 1
        return [Part(office(self.scene.members, role), most) for role, most in zip(signing.OFFICES, calls, strict=True)]

    async def run(self) -> Ending | None:
        if released := self.panel.state.records.get("mandate"):
            self.mandate = Mandate.model_validate(released)
        else:
            await self._release()
        while failed := await self._execute():
            if any(task.failure and task.failure.kind is Kind.KILLED for task in failed):
                return None  # the user has ruled
            await self._recover(failed)
        if self._builders(Status.PENDING):
            return None  # the run itself says what they wait for
        return await self._verify()

    async def _release(self) -> None:
        """Builders get the journal's copy of the signed specs, which no later edit can reach."""
        panel = self.panel
        specs = await Signing(panel, self.mandate, self.brief.budget, self.brief.strategy).obtain()
        self.mandate.seal = seal(specs)
        panel.phase("execute")
        panel.show_phase()
        panel.run.record(controls.plan_change(tuple(replace(it, file="") for it in in_order(specs)), by=self.name))
        panel.record("mandate", self.mandate)

    async def _execute(self) -> list[Task]:
        """Returns the builders that failed."""
        await self.panel.until_idle()
        return self._builders(Status.FAILED)

    async def _recover(self, failed: list[Task]) -> None:
        """Its questions are named for the builders' attempts so far, so that a resume finds them."""
        panel, state = self.panel, self.panel.state
        key = sum(len(task.attempts) for task in self._builders())
        work = next((task.work.commit for task in failed if task.work), state.tip)
        facts = {"mandate": self.mandate, "failures": [_failure(task) for task in failed]}
        panel.phase("analyse")
        prompt, view = Prompt("govern/analyse", **facts), View(panel.run.repo, work)
        analyst = panel.ask(f"analyse-{key}", office(panel.members, "analyst"), prompt, a.Analysis, view=view)
        analysis = await analyst
        note_answer(analyst, f"analysed the failure of {some(task.id for task in failed)}", analysis.cause)
        retried = [made for made in state.records.get("retried", []) if made != key]
        if len(retried) >= MOST_RETRIES:
            note(panel, f"rollback {key}", "tri", "rolled back", f"{MOST_RETRIES} retries did not help")
            raise self._rolled_back(analysis)
        prompt = Prompt("govern/recover", **facts, analysis=analysis, retries_left=MOST_RETRIES - len(retried))
        controller = panel.ask(f"recover-{key}", office(panel.members, "controller"), prompt, a.Recovery, view=view)
        recovery = await controller
        note_answer(controller, f"chose {recovery.action}", recovery.reason)
        if recovery.action == "rollback":
            raise self._rolled_back(analysis)
        panel.record("retried", [*retried, key])
        panel.phase("execute")
        panel.show_phase()
        again = [task for task in failed if task.status is Status.FAILED]  # the user may have acted meanwhile
        for task in again:
            text = f"An earlier try failed: {analysis.cause}\n{recovery.advice}\nThe task's rules stand as they are."
            panel.run.record(e.Steered(task.id, text, "controller"))
        panel.run.record(e.Reopened(tuple(task.id for task in again), "controller"))

    def _rolled_back(self, analysis: a.Analysis) -> Halt:
        """Work is applied only when all of it is done, so to roll back is to leave it unapplied."""
        return Halt(Ending.of(Reason.ROLLED_BACK, one_line(analysis.cause, 300)))

    async def _verify(self) -> Ending | None:
        panel, state = self.panel, self.panel.state
        panel.phase("verify")
        points = range(1, len(self.mandate.acceptance) + 1)
        # Applying may replay the commits, which must not have them verified again.
        tip = panel.once(f"built {sum(len(task.attempts) for task in self._builders())}", lambda: state.tip)
        call = panel.ask(
            f"verify-{tip[:8]}",
            office(panel.members, "verifier"),
            Prompt(
                "govern/verify",
                mandate=self.mandate,
                tasks=[self._row(task) | {"commit": None} for task in self._builders()],
            ),
            a.Verification,
            check=lambda answer: answer.problems(points),
            choices={"point": points},
            view=View(panel.run.repo, tip),
            after=self._builders(),
        )
        self.verification = await call
        unmet = [str(check.point) for check in self.verification.checks if not check.met]
        note_answer(call, "found the order unmet" if unmet else "verified the order", self.verification.summary)
        return Ending.of(Reason.UNVERIFIED, f"not met: acceptance point {some(unmet)}") if unmet else None

    def _builders(self, *statuses: Status) -> list[Task]:
        tasks = (task for task in self.panel.state.tasks.values() if not task.spec.question)
        return [task for task in tasks if task.id != signing.APPROVAL and task.status in (statuses or Status)]

    def result(self) -> dict[str, Any]:
        state, folder, mandate = self.panel.state, self.panel.run.folder, self.mandate
        return {
            **mandate.model_dump(include={"order", "conditions", "dispatch", "objections"}),
            "acceptance": mandate.acceptance if mandate.order_text else [],
            "specs": str(folder / mandate.specs) if mandate.specs else None,
            "edited_late": self._was_edited_late(),
            "tasks": [self._row(task) for task in self._builders()],
            "gate": state.config.gate,
            "verification": self.verification,
            "applied_to": short_name(state.applied_to),
            "waits_on": state.branch if state.has_unapplied_commits else None,
            "commands": {verb: advice.command(state, verb) for verb in ("apply", "diff")}
            | {"resume": advice.resume(state), "retry": advice.resume(state, "--retry-failed")},
            "trail": list(trail(folder)),
        }

    def _row(self, task: Task) -> dict[str, Any]:
        spec, status = task.spec, wording.shown_status(self.panel.state, task)
        milestones = self.mandate.dispatch.milestones if self.mandate.dispatch else []
        return {
            "id": spec.id,
            "title": spec.title,
            "milestone": next((milestone.name for milestone in milestones if spec.id in milestone.tasks), None),
            "status": status,
            "commit": task.commit,
            "verify": spec.verify,
            "files": spec.files,
            "error": task.failure and str(task.failure),
        }

    def _was_edited_late(self) -> bool:
        folder, mandate = self.panel.run.folder, self.mandate
        with contextlib.suppress(Refusal):
            return bool(mandate.seal) and seal(read_papers(folder, folder / mandate.specs).specs) != mandate.seal
        return True


def _failure(task: Task) -> dict[str, Any]:
    return {
        "id": task.id,
        "spec": task.spec.prompt,
        "files": task.spec.files,
        "verify": task.spec.verify,
        "errors": [str(attempt.failure) for attempt in task.attempts],
        "output": clip(task.failure.evidence, 8000) if task.failure else "",
        "builder_said": task.message,
    }

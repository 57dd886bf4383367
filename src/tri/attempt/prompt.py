"""What a builder is told."""

from collections.abc import Iterator
from pathlib import Path

from tri.attempt.input import AttemptInput
from tri.attempt.rules import protected_globs
from tri.core import review_policy
from tri.core.failures import Kind
from tri.core.values import Conflict
from tri.engines.base import Engine, Launch
from tri.specs.settings import Settings

_MOST_OTHERS = 10
_CHECKS_FAILED = {
    Kind.VERIFY: "A check failed on your work. Fix the cause; do not weaken the check.",
    Kind.GATE: "Your work failed the project's checks once merged with what others have landed. Their work is now in "
    "your tree. Fix the cause; do not weaken the checks.",
    Kind.SETUP: "The project's setup failed.",
    Kind.REVIEW: "A reviewer has read your work, and blocks it for these reasons. Put each right. If one is mistaken, "
    "say why in your summary, which the next reviewer reads.",
}
_JUDGE = (
    "Your work is judged by the tests, their fixtures and snapshots, the test runners' settings, the CI workflows and "
    "the scripts that the checks run. You may add tests. Change, move, skip or remove any of those only as far as the "
    "task requires it, and then say why in your summary."
)
_REVIEWED = {
    "auto": "Work that does so is read by a reviewer, who sends it back if a check was weakened.",
    "all": "A reviewer reads your work, and sends it back if it lacks what the task asks or weakens a check.",
    "off": "",
}


def compose(
    attempt: AttemptInput,
    plan: Path,
    settings: Settings,
    conflict: Conflict | None,
    converses: bool,
    surroundings: str,
    message_request: str = "",
) -> str:
    """A new conversation gets the whole task. One that goes on gets only what is new since its last turn."""
    if attempt.thread and converses:
        parts = list(_news(attempt, conflict, attempt.steering[attempt.steering_heard :]))
        parts = parts or [
            "You were interrupted, and your last step may not have taken effect. Your files are as you left them. "
            "Carry on with the task, and finish it."
        ]
        if attempt.spec.revisions and not attempt.work:  # a revision is a further commit
            parts.append(message_request)
    elif attempt.spec.question:
        parts = [attempt.spec.prompt, *_news(attempt, conflict, attempt.steering)]
    else:
        parts = [*_frame(attempt, plan, settings), surroundings, message_request, *_earlier_attempt(attempt)]
        parts += _news(attempt, conflict, attempt.steering)
    return "\n\n".join(filter(None, parts)) + "\n"


def surroundings(launch: Launch, engine: Engine) -> str:
    """Where the builder works, what it cannot do there, and what to do about that."""
    sentences = [f"Your folder is {launch.tree}."]
    if launch.root:
        sentences.append(f"The task's paths and commands are relative to it, in the repository at {launch.root}.")
    if launch.access != "write":
        return " ".join(sentences)
    limits = engine.limits(launch)
    if launch.sandbox:
        sentences.append(
            "Your commands run in a sandbox: they can write only there, in $TMPDIR and in tools' caches, "
            "and credentials are hidden."
        )
        if not launch.sandbox.network:
            sentences.append(
                "They have no network. To add a dependency, name it in the project's manifest, and say so if the "
                "lock file could not be updated."
            )
    if launch.sandbox or limits:
        limits.append(
            "Do not work around a limit, or change the project to fit one: the checks are run for you afterwards. "
            "Say in your summary what you could not do, or give up if the task needs it."
        )
    return " ".join([*sentences, *limits])


def _frame(attempt: AttemptInput, plan: Path, settings: Settings) -> Iterator[str]:
    spec = attempt.spec
    yield f"You are carrying out one task, {spec.id}, of a larger plan. You work alone: nobody can answer a question."
    yield f"<task>\n{spec.prompt.strip()}\n</task>"
    if spec.preamble:
        yield spec.quoted_preamble
    if attempt.landed:
        yield attempt.landed
    for need, message in attempt.needs:
        if message:
            yield f"This task builds on {need}, which ended with this message:\n<message>\n{message}\n</message>"
    yield "Rules:\n" + "\n".join(f"- {rule}" for rule in _rules(attempt, plan, settings))


def _rules(attempt: AttemptInput, plan: Path, settings: Settings) -> Iterator[str]:
    spec = attempt.spec
    if spec.skill:
        yield f"Read the skill at {spec.skill} first, and follow it."
    if spec.context:
        yield "Read these for context: " + ", ".join(str(plan / name) for name in spec.context)
    if spec.file:  # a task that tri wrote has no file, and its `plan` may be the user's checkout
        yield f"The plan's files are in {plan}. You may read them, but not edit them."
    yield "Edit nothing outside your folder."
    if spec.readonly:
        yield "Change no file. Your final message is the deliverable."
    else:
        yield "Do this task only. Leave your changes in the working folder: they are committed for you."
        yield "End with a short summary of what you did, for the tasks that build on yours."
    if spec.files:
        yield "Change only files that match: " + ", ".join(spec.files)
    if not spec.readonly and (protected := protected_globs(spec, settings)):
        yield "Change no file that matches these, from the repository's root: " + ", ".join(protected)
    if checks := (*spec.verify, *(() if spec.readonly else settings.gate)):
        yield "Your work is accepted only if these pass: " + ", ".join(f"`{check}`" for check in checks)
    if not spec.readonly:
        yield f"{_JUDGE} {_REVIEWED[review_policy.mode(settings, spec)]}".strip()
        yield "Giving up is better than bending a check, or writing code that only gives what a test expects."
    yield "If the task cannot be done, make your last line `TRI: gave_up <why>`."
    if not spec.readonly and not spec.files:
        yield "If it needs no change, make your last line `TRI: nothing_to_change <why>`."


def _earlier_attempt(attempt: AttemptInput) -> Iterator[str]:
    if attempt.predecessor:
        agent, message = attempt.predecessor
        yield f"You take over from {agent}, which could not finish. Keep what is sound of its work, and redo the rest."
        if message:
            yield f"Its last message was:\n<message>\n{message}\n</message>"
    if attempt.last_failure and not attempt.spec.readonly:
        yield (
            f"An earlier attempt at this task ended with `{attempt.last_failure.kind}`. "
            "Whatever it did is in your working folder: look at it first, and carry on from there."
        )


def _news(attempt: AttemptInput, conflict: Conflict | None, steering: tuple[str, ...]) -> Iterator[str]:
    if feedback := attempt.feedback:
        lead = _CHECKS_FAILED.get(feedback.kind)
        if lead:
            yield f"{lead}\n<output>\n{feedback.evidence}\n</output>"
        elif feedback.evidence and (feedback.kind is not Kind.CONFLICT or conflict):
            yield feedback.evidence
    if conflict:
        yield _conflict(attempt, conflict)
    for note in steering:
        yield f"A message from whoever runs this task:\n<message>\n{note}\n</message>"


def _conflict(attempt: AttemptInput, conflict: Conflict) -> str:
    lines = ["Other work has landed that conflicts with yours. Your tree now holds both, with conflicts in:"]
    lines += [f"- {path}" for path in conflict.paths]
    if others := [other for other in attempt.newer if other.id in conflict.others]:
        lines.append("That work was for these tasks, and the markers say whose lines are whose:")
        lines += [f"- {other.id}: {other.gist}" for other in others[:_MOST_OTHERS]]
    lines.append(
        "Edit those files so that both changes keep their intent and no conflict marker is left. "
        f"`HEAD` is the other work, and {conflict.sides[1][:12]} yours; there is no merge or rebase to continue. "
        "A binary file, or one that a side deleted, has no markers: if it is right as it stands, say so in a line "
        "`TRI: keep <path>`."
    )
    return "\n".join(lines)

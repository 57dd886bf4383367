"""Judging what a builder left, before any command is spent on it. Its own word can fail a task, but never pass one."""

import re
from itertools import filterfalse

from tri.attempt.host import Host
from tri.attempt.leaks import leak_in
from tri.attempt.workdir import Changes
from tri.core.failures import Failure, Kind
from tri.core.values import Conflict
from tri.engines.base import Transcript
from tri.specs.globs import matcher
from tri.specs.model import TaskSpec
from tri.text import one_line, some
from tri.workspace.conflicts import why_unresolved

_LAST_LINE = re.compile(r"[\s*_`>#-]*TRI:[\s*_`]*(gave_up|nothing_to_change)\b[\s*_`:-]*(.*?)[\s*_`]*")
_KEEP = re.compile(r"^[ *`>-]*TRI: keep +`?(.+?)[ *`\r]*$", re.MULTILINE)


def declared(message: str, word: str) -> str | None:
    """The reason that follows `TRI: <word>` on a message's last line."""
    match = _LAST_LINE.fullmatch(message.rstrip("`\r\n ").rpartition("\n")[2][:500])
    return one_line(match[2], 160) if match and match[1] == word else None


def review(spec: TaskSpec, project: str, transcript: Transcript, changes: Changes) -> Failure | None:
    denied = f" (denied: {one_line(transcript.denied[0].what, 80)})" if transcript.denied else ""
    if spec.is_agent and not spec.question and (why := declared(transcript.message, "gave_up")) is not None:
        return Failure(Kind.GAVE_UP, why + denied)
    if changes.in_submodules:
        return _in_submodules(changes)
    if spec.readonly:
        return _review_answer(spec, transcript, changes)
    if spec.files and (outside := list(filterfalse(matcher(spec.globs(project)), changes.paths))):
        evidence = (
            f"You may change only files that match: {', '.join(spec.files)}\nUndo your changes to: {some(outside, 50)}"
        )
        return Failure(Kind.SCOPE, one_line(f"changed {some(outside, 3)}, outside its files"), evidence)
    if changes.paths or not spec.is_agent:
        return None
    if declared(transcript.message, "nothing_to_change") is not None and not spec.files and not denied:
        return None
    evidence = "You left no change to commit (ignored files and the plan's own do not count). Do the task now."
    if denied:
        evidence += f"\nThese were denied, so find another way: {some(denial.what for denial in transcript.denied)}"
    return Failure(Kind.NO_CHANGES, f"the builder changed nothing{denied}", evidence)


def _in_submodules(changes: Changes) -> Failure:
    paths = changes.in_submodules
    detail = f"changed {one_line(some(paths, 3), 100)} inside a submodule; that is kept in {changes.kept_in}"
    evidence = (
        f"These are inside a submodule, another repository, to which this task can commit nothing: {some(paths, 50)}\n"
        "Your changes there have been undone. Do the task without them, or give up if that cannot be done."
    )
    return Failure(Kind.SCOPE, detail, evidence)


def review_ignored(host: Host, changes: Changes) -> Failure | None:
    """A builder hears once of new source that git ignores. It is no fault, so it spends no retry."""
    if not (paths := [path for path in changes.ignored_source if path not in host.known_as_ignored]):
        return None
    host.known_as_ignored.update(paths)
    evidence = (
        f"Git ignores these new files, so they will not land, and checks will not see them: {some(paths, 50)}\n"
        "They are still in your folder. If your work needs them, run `git add -f` on them, mend `.gitignore` or move "
        "them. If it does not, change nothing and finish."
    )
    return Failure(Kind.IGNORED, one_line(f"git ignores {some(paths, 3)}"), evidence)


def _review_answer(spec: TaskSpec, transcript: Transcript, changes: Changes) -> Failure | None:
    may_add = spec.question is not None and spec.question.access == "measure"
    if changed := [path for path, how in changes.paths.items() if not (may_add and how == "A")]:
        evidence = f"This task is read-only, but you changed {some(changed, 50)}. Answer again, and change no file."
        return Failure(
            Kind.READONLY if spec.question else Kind.SCOPE,
            one_line(f"read-only, but changed {some(changed, 3)}"),
            evidence,
        )
    if spec.is_agent and not transcript.message.strip():
        return Failure(
            Kind.NO_CHANGES, "the answer is empty", "Your final message is the deliverable, and it was empty."
        )
    return None


def review_resolution(host: Host, conflict: Conflict, commit: str, message: str) -> Failure | None:
    assert host.repo is not None
    why = why_unresolved(host.repo, conflict, commit, _KEEP.findall(message))
    return Failure(Kind.CONFLICT, one_line(why), f"The conflict is not resolved: {why}.") if why else None


def review_secrets(host: Host, changes: Changes) -> Failure | None:
    return leak_in(host, changes.work) if changes.work else None

"""The rules that work must keep before any check is run on it. A builder's own word can fail a task, but never pass it.

Each function gives the failure for a broken rule, or None.
"""

import re
from collections.abc import Callable, Iterable

from tri.attempt.changes import Changes
from tri.attempt.host import Host
from tri.core.failures import Failure, Kind
from tri.core.values import Conflict
from tri.engines.base import Transcript
from tri.specs.globs import from_root, matcher
from tri.specs.model import TaskSpec
from tri.specs.settings import Settings
from tri.text import one_line, some
from tri.workspace.conflicts import why_unresolved
from tri.workspace.ecosystems.found import text_of

# Builders often dress these lines in Markdown: bold, code, a bullet or a quotation.
_DECLARATION = re.compile(r"[\s*_`>#-]*TRI:[\s*_`]*(?P<word>gave_up|nothing_to_change)\b[\s*_`:-]*(?P<why>.*?)[\s*_`]*")
_KEEP = re.compile(r"^[ *`>-]*TRI: keep +`?(.+?)[ *`\r]*$", re.MULTILINE)
_LONGEST_DECLARATION = 500
_MOST_PATHS = 50  # that a builder is told of


def declared(message: str, word: str) -> str | None:
    """The reason that follows `TRI: <word>` on a message's last line, or None if that line says no such thing."""
    last_line = message.rstrip("`\r\n ").rpartition("\n")[2]
    found = _DECLARATION.fullmatch(last_line[:_LONGEST_DECLARATION])
    return one_line(found["why"], 160) if found and found["word"] == word else None


def broken_rule(spec: TaskSpec, host: Host, transcript: Transcript, changes: Changes) -> Failure | None:
    settings, why = host.settings, declared(transcript.message, "gave_up")
    if why is not None and spec.is_agent and not spec.question:
        return Failure(Kind.GAVE_UP, why + _first_denial(transcript))
    if changes.in_submodules:
        return _changed_submodule(host, changes)
    if spec.readonly:
        return _changed_read_only(spec, changes) or _empty_answer(spec, transcript)
    if changes.paths:
        return _changed_protected(spec, settings, changes.paths) or _changed_outside(spec, settings, changes.paths)
    return _changed_nothing(spec, transcript) if spec.is_agent else None


def protected_globs(spec: TaskSpec, settings: Settings) -> list[str]:
    """Relative to the repository's root."""
    project = "" if settings.dir == "." else settings.dir
    shared = [from_root(pattern, project) for pattern in settings.protect]
    return shared + [from_root(pattern, spec.folder(settings.dir)) for pattern in spec.protect]


def protection(spec: TaskSpec, settings: Settings) -> Callable[[str], bool]:
    """Tells whether a path may not change."""
    globs = protected_globs(spec, settings)
    return matcher(globs) if globs else lambda path: False


def _changed_protected(spec: TaskSpec, settings: Settings, paths: Iterable[str]) -> Failure | None:
    protected = list(filter(protection(spec, settings), paths))
    if not protected:
        return None
    evidence = (
        f"These files are protected, so you may not add, change or remove them: {some(protected, _MOST_PATHS)}\n"
        "Put them back as they were. Do the task without changing them, or give up if that cannot be done."
    )
    return Failure(Kind.SCOPE, one_line(f"changed the protected {some(protected, 3)}"), evidence)


def _changed_outside(spec: TaskSpec, settings: Settings, paths: Iterable[str]) -> Failure | None:
    if not spec.files:
        return None
    is_allowed = matcher(spec.globs(settings.dir))
    outside = [path for path in paths if not is_allowed(path)]
    if not outside:
        return None
    evidence = (
        f"You may change only files that match: {', '.join(spec.files)}\n"
        f"Undo your changes to: {some(outside, _MOST_PATHS)}"
    )
    return Failure(Kind.SCOPE, one_line(f"changed {some(outside, 3)}, outside its files"), evidence)


def _changed_nothing(spec: TaskSpec, transcript: Transcript) -> Failure | None:
    """A builder that says there is nothing to change is believed, unless a tool was denied or it owes its files."""
    owes_files = spec.files and not spec.revisions  # a reviewer's question may call for no change
    if declared(transcript.message, "nothing_to_change") is not None and not (owes_files or transcript.denied):
        return None
    evidence = "You left no change to commit (ignored files and the plan's own do not count). Do the task now."
    if transcript.denied:
        evidence += f"\nThese were denied, so find another way: {some(denial.what for denial in transcript.denied)}"
    return Failure(Kind.NO_CHANGES, f"the builder changed nothing{_first_denial(transcript)}", evidence)


def _first_denial(transcript: Transcript) -> str:
    return f" (denied: {one_line(transcript.denied[0].what, 80)})" if transcript.denied else ""


def _changed_submodule(host: Host, changes: Changes) -> Failure:
    """One that `.gitmodules` does not declare is a mistake: the task is meant to write there, and no retry could."""
    paths = changes.in_submodules
    detail = f"changed {one_line(some(paths, 3), 100)} inside a submodule; that is kept in {changes.kept_in}"
    evidence = (
        "These are inside a submodule, another repository, to which this task can commit nothing: "
        f"{some(paths, _MOST_PATHS)}\n"
        "Your changes there have been undone. Do the task without them, or give up if that cannot be done."
    )
    declared = re.findall(r"(?m)^\s*path *= *\"?([^\"\r\n]+)", text_of(host.root / ".gitmodules"))
    is_stray = not all(path.startswith(tuple(f"{folder}/" for folder in declared)) for path in paths)
    return Failure(Kind.SCOPE, detail, evidence, is_final=is_stray)


def _changed_read_only(spec: TaskSpec, changes: Changes) -> Failure | None:
    """An agent that is asked to measure something may leave new scratch files."""
    may_add = spec.question is not None and spec.question.access == "measure"
    changed = [path for path, letter in changes.paths.items() if not (may_add and letter == "A")]
    if not changed:
        return None
    kind = Kind.READONLY if spec.question else Kind.SCOPE
    evidence = (
        f"This task is read-only, but you changed {some(changed, _MOST_PATHS)}. Answer again, and change no file."
    )
    return Failure(kind, one_line(f"read-only, but changed {some(changed, 3)}"), evidence)


def _empty_answer(spec: TaskSpec, transcript: Transcript) -> Failure | None:
    if not spec.is_agent or transcript.message.strip():
        return None
    return Failure(Kind.NO_CHANGES, "the answer is empty", "Your final message is the deliverable, and it was empty.")


def ignored_source(host: Host, changes: Changes) -> Failure | None:
    """A builder hears once of new source that git ignores. It is no fault, so it spends no retry."""
    paths = [path for path in changes.ignored_source if path not in host.known_as_ignored]
    if not paths:
        return None
    host.known_as_ignored.update(paths)
    evidence = (
        "Git ignores these new files, so they will not land, and checks will not see them: "
        f"{some(paths, _MOST_PATHS)}\n"
        "They are still in your folder. If your work needs them, run `git add -f` on them, mend `.gitignore` or move "
        "them. If it does not, change nothing and finish."
    )
    return Failure(Kind.IGNORED, one_line(f"git ignores {some(paths, 3)}"), evidence)


def unresolved_conflict(host: Host, conflict: Conflict, commit: str, message: str) -> Failure | None:
    """`message` is the builder's last, in which it may say which conflicting files it keeps as they are."""
    assert host.repo is not None
    why = why_unresolved(host.repo, conflict, commit, _KEEP.findall(message))
    return Failure(Kind.CONFLICT, one_line(why), f"The conflict is not resolved: {why}.") if why else None

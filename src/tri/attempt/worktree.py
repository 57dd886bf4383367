"""Working in a slot: laying out a task's files, setting them up, and committing what its builder leaves."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from anyio import to_thread

from tri.attempt import commit_message
from tri.attempt.changes import Changes, Unrecordable
from tri.attempt.checks import Checker
from tri.attempt.host import Host
from tri.attempt.input import AttemptInput
from tri.attempt.leaks import leak_in
from tri.core.failures import Failure, Kind
from tri.core.values import Conflict, Work
from tri.engines import engine_named
from tri.process.interrupter import Interrupter
from tri.specs.globs import matcher
from tri.text import some
from tri.workspace import conflicts, kept, linked_worktrees, own_repository, snapshot, unlanded, untracked
from tri.workspace.fingerprints import files_at
from tri.workspace.git import GitError, is_disk_full, literal
from tri.workspace.merge import merge_work
from tri.workspace.removal import remove
from tri.workspace.setup_record import SetupRecord
from tri.workspace.slot import Slot
from tri.workspace.snapshot import Screen, Snapshot


class Worktree:
    def __init__(self, host: Host, slot: Slot) -> None:
        self.host, self.slot = host, slot
        self.path, self.repo = self.slot.path, self.slot.repo
        self.removed: list[str] | None = None  # the builder's untracked paths, once cleared away for the checks

    async def prepare(self, attempt: AttemptInput, checker: Checker) -> tuple[Work | None, Failure | None]:
        """Lay out the attempt's work so far on its base. Returns that work, and a failure of `setup`."""
        work = await to_thread.run_sync(self._lay_out, attempt)
        question = attempt.spec.question
        if question and question.access != "measure":  # it runs nothing, so it needs no setup and no secrets
            await to_thread.run_sync(self._strip, SetupRecord(self.slot))
            return work, None
        failure = await self._set_up(checker)
        if attempt.spec.is_agent and (ignored := self._ignored_folder(attempt)).exists():
            await to_thread.run_sync(kept.copy, ignored, files_at(ignored), self.path)
        # The work so far may be what broke the setup, and then only its builder can mend it.
        return work, None if work and failure and failure.kind is Kind.SETUP else failure

    def _lay_out(self, attempt: AttemptInput) -> Work | None:
        work = attempt.work
        if work and work.base != attempt.base:
            work = self._moved(work, attempt)
            self.host.hold(unlanded.objects_of(work))
        if attempt.spec.is_agent:
            self.host.learn_recent_subjects(attempt.base)
        same_task = _task_of(self.slot.attempt) == _task_of(attempt.name)
        self.slot.lay_out(attempt.base, work.commit if work else None, same_task=same_task)
        if attempt.spec.is_agent and (engine := engine_named(attempt.engine, self.host.settings)):
            own_repository.ignore_files(self.slot.files, engine.placeholders)
        self.slot.assign(attempt.name)
        return work

    def _moved(self, work: Work, attempt: AttemptInput) -> Work:
        """The work on the attempt's newer base, with any conflict added to those that it has already."""
        base = attempt.base
        merged = merge_work(self.repo, work.base, work.commit, base)
        if not merged.conflicts:
            return replace(work, commit=self.repo.commit(merged.tree, base), base=base)
        commits = self.repo.git("rev-list", base, f"^{work.base}", "--", *map(literal, merged.conflicts)).split()
        others = tuple(other.id for other in attempt.newer if other.commit in commits)
        tree = conflicts.labelled(self.repo, merged, some(others, 3) or "other work", attempt.spec.id)
        earlier = work.conflict or Conflict((), "", (base, work.commit))
        conflict = Conflict(
            paths=tuple(dict.fromkeys((*earlier.paths, *merged.conflicts))),
            tree=tree,
            sides=(base, earlier.sides[1]),
            others=(*earlier.others, *others),
        )
        return replace(work, commit=self.repo.commit(tree, base), base=base, conflict=conflict)

    async def reset_for_checks(self, commit: str, checker: Checker, staged_on: str | None = None) -> Failure | None:
        """Make it exactly a commit, set up and ready for checks. With `staged_on`, that is `HEAD`, as hooks expect."""
        await self.check_out(commit, staged_on)
        return await self._set_up(checker)

    async def check_out(self, commit: str, staged_on: str | None = None) -> None:
        await to_thread.run_sync(self.host.hold, [commit])
        await to_thread.run_sync(self.slot.check_out, commit, staged_on or commit)

    async def _set_up(self, checker: Checker) -> Failure | None:
        """Leave only the untracked files that a slot may have, and run as much of `setup` as the files need."""
        record = SetupRecord(self.slot, self.host.copied)
        first = await to_thread.run_sync(self._restore_untracked, record)
        if first is None:
            return None
        if self._needs_teardown(record):
            await self._tear_down(record, checker.interrupter)  # should it fail, setup will say whether that matters
            first = 0
        failure, confined = None, await to_thread.run_sync(record.has_builders_inputs)
        for number, command in await to_thread.run_sync(record.commands_from, first, checker.variables):
            await to_thread.run_sync(record.before_command, number)
            failure = await checker.run(Kind.SETUP, [command], confined=confined)
            await to_thread.run_sync(record.after_command, number, failure is None)
            if failure:
                break
        await to_thread.run_sync(record.finish, failure is None)
        return failure

    def _restore_untracked(self, record: SetupRecord) -> int | None:
        """Returns the number of the first `setup` command that must run."""
        record.configure(self.host.settings.setup or (), self.host.settings.keep)
        altered = record.disown_altered()
        cleaned = self.slot.files.clean(record.keep, record.made)
        if self.removed is None:  # a later reset clears only what checks have left
            self.removed = [*altered[:3], *sorted(set(cleaned) - untracked.copies_with_folders(self.host.copied))]
        untracked.copy_in(self.repo.root, self.path, self.host.copied)
        return record.first_stale()

    def _strip(self, record: SetupRecord) -> None:
        """Remove every untracked file but the installed dependencies and what `keep` names."""
        record.disown_altered()
        self.slot.files.clean(record.keep, list(filter(record.is_installed, record.made)))
        untracked.remove_copies(self.path, self.host.copied)

    def _needs_teardown(self, record: SetupRecord) -> bool:
        return bool(self.host.settings.teardown) and record.up_with is not None

    async def _tear_down(self, record: SetupRecord, interrupter: Interrupter) -> Failure | None:
        checker = Checker(self.host, f"teardown.{self.slot.home.name}", self.path, interrupter, record.up_with or {})
        failure = await checker.run(Kind.SETUP, self.host.settings.teardown)
        record.note_teardown()
        return failure

    async def vacate(self, commit: str) -> Failure | None:
        """Leave the slot at a landed commit, warm, with no copied file. Returns a failure of `teardown`."""
        record, failure = SetupRecord(self.slot, self.host.copied), None
        if self._needs_teardown(record):
            await to_thread.run_sync(self.slot.check_out, commit, commit)
            await to_thread.run_sync(self._restore_untracked, record)
            failure = await self._tear_down(record, Interrupter())
        await to_thread.run_sync(self._empty, commit, record)
        return failure

    def _empty(self, commit: str, record: SetupRecord) -> None:
        self.slot.files.switch(commit)
        self.slot.files.clean(record.keep, record.still_valid())
        untracked.remove_copies(self.path, self.host.copied)
        self.slot.vacate()

    def holds(self, attempt: AttemptInput) -> bool:
        """Whether it still has the files of an attempt that an earlier dispatcher began."""
        return self.slot.belongs_to(attempt.name)

    async def commit_changes(self, attempt: AttemptInput, answer: str = "") -> Changes:
        """Make one commit of all that the builder left. `answer` is its final message. Raises Unrecordable."""
        return await to_thread.run_sync(self._commit, attempt, answer)

    def _commit(self, attempt: AttemptInput, answer: str) -> Changes:
        if not self.slot.files.is_in_place():
            raise Unrecordable("the builder removed its own folder")
        try:
            taken = snapshot.take(
                self.slot.files, attempt.base, self._screen(attempt.spec.globs(self.host.settings.dir))
            )
        except (GitError, OSError) as error:
            if is_disk_full(error) or not self.repo.root.exists():  # a resume will find the files here
                raise
            place = self._kept_folder(attempt).with_name(attempt.name)
            self.slot.set_aside(place)
            raise Unrecordable(f"its files are kept in {place}, as git could not record them: {error}") from None
        work = self.as_work(attempt, taken.tree, self._message(attempt, answer)) if taken.changed else None
        self.slot.files.committed = work.commit if work and taken.is_exact else None
        self._keep_what_does_not_land(attempt, taken)
        self.removed = None
        kept_in = str(self._kept_folder(attempt))
        leak = self._leak(work, taken.changed) if work else None
        return Changes(taken.changed, work, leak, taken.ignored_source, taken.in_submodules, kept_in)

    def _message(self, attempt: AttemptInput, answer: str) -> str:
        own = own_repository.commit_messages(self.slot.files, attempt.base)
        earlier = attempt.work.message if attempt.work else ""
        was_refused = bool(attempt.feedback and commit_message.FILE in attempt.feedback.command)
        return self.host.secrets.redact(commit_message.chosen(answer, own, earlier, was_refused=was_refused))

    def as_work(self, attempt: AttemptInput, tree: str, message: str) -> Work:
        whole = commit_message.whole(attempt.spec, self.host.run_id, message, self.host.secrets)
        work = Work(self.repo.commit(tree, attempt.base, whole), attempt.base, message=message)
        self.host.hold([work.commit])
        return work

    def _leak(self, work: Work, paths: Iterable[str]) -> Failure | None:
        """A look at the files mostly shows that git need not be asked."""
        may_leak = any(self.host.secrets.may_be_in(self.path / path) for path in paths)
        return leak_in(self.host, work) if may_leak else None

    def _keep_what_does_not_land(self, attempt: AttemptInput, taken: Snapshot) -> None:
        """The next reset removes these. Ignored source comes back for the task's next attempt."""
        if attempt.spec.readonly:
            return
        folder, ignored = self._kept_folder(attempt), self._ignored_folder(attempt)
        remove(ignored)
        kept.copy(self.path, taken.ignored_source, ignored)
        kept.copy(self.path, taken.in_submodules, folder)
        huge = {path: f"{taken.left_out[path]}, and is kept in {folder}" for path in taken.huge}
        self.slot.note_left_out(taken.left_out | huge)
        kept.move(self.path, taken.huge, folder)

    def _kept_folder(self, attempt: AttemptInput) -> Path:
        return kept.folder_of(self.host.pool, self.host.run_id) / _task_of(attempt.name)

    def _ignored_folder(self, attempt: AttemptInput) -> Path:
        return Path(f"{self._kept_folder(attempt)}.ignored")

    def warnings(self, attempt: AttemptInput) -> list[str]:
        by_reason: dict[str, list[str]] = {}
        for path, why in self.slot.left_out.items():
            by_reason.setdefault(why, []).append(path)
        said = [
            f"{some(paths, 3)} did not land: {why}; name it in the task's `files` if it should"
            for why, paths in by_reason.items()
        ]
        if ignored := sorted(files_at(folder := self._ignored_folder(attempt))):
            said.append(f"{some(ignored, 3)} did not land: git ignores it; a copy is in {folder}")
        return said

    async def edits(self) -> Mapping[str, str]:
        return await to_thread.run_sync(self.slot.files.edits)

    async def undo_edits(self) -> None:
        await to_thread.run_sync(self.slot.files.undo_edits)

    async def with_fixes(self, attempt: AttemptInput, work: Work | None, paths: Sequence[str]) -> Changes:
        """The work, with these files as a check has left them."""
        return await to_thread.run_sync(self._amend, attempt, work, paths)

    def _amend(self, attempt: AttemptInput, work: Work | None, paths: Sequence[str]) -> Changes:
        files = self.slot.files
        present = [path for path in paths if os.path.lexists(self.path / path)]
        files.stage(present, [path for path in paths if path not in present])
        if not (changed := files.staged_on(attempt.base)):
            return Changes()
        fixed = self.as_work(attempt, files.git("write-tree"), work.message if work else "")
        return Changes(changed, fixed, self._leak(fixed, paths))

    def peek(self, base: str) -> str:
        """The tree that would be the builder's work if it stopped now."""
        return snapshot.peek(self.slot.files, base, self._screen())

    def _screen(self, named: tuple[str, ...] = ()) -> Screen:
        return Screen(self.host.plan_files, self._supplied(), named)

    def _supplied(self) -> Callable[[str], bool]:
        """Tells whether a new path is the doing of `setup`, `copy` or `keep`."""
        paths = {*self.host.copied, *SetupRecord(self.slot).withheld, *linked_worktrees.supplied_in(self.slot)}
        folders = tuple(path for path in paths if path.endswith("/"))
        is_kept = matcher(self.host.settings.keep) if self.host.settings.keep else lambda path: False
        return lambda path: path in paths or path.startswith(folders) or is_kept(path)


def tree_so_far(host: Host, number: int, attempt: str, base: str) -> str | None:
    """The tree of an attempt's files as they are now, if a slot of this machine has them."""
    slot = host.leased_slots().get(number)
    return Worktree(host, slot).peek(base) if slot and slot.belongs_to(attempt) else None


def _task_of(attempt: str) -> str:
    return attempt.rpartition(".")[0]

"""Commits as tri reads and writes them: their trailers, the files that they change, and copies and reverts of them."""

import re
import tempfile
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

from tri.frozen import Frozen
from tri.specs.model import TaskSpec
from tri.workspace.git import GitError
from tri.workspace.merge import merge, merge_work
from tri.workspace.repo import Repo

WITH_TRAILERS = "--grep=Tri-Run: "  # selects tri's commits for `log`
ABSENT = ""  # the version of a file that does not exist

# A squash may indent the lines, and a forge's editor may end them with a carriage return.
_TRAILERS = re.compile(
    r"^(?P<indent> *)Tri-(?P<kind>Task|Undo): (?P<task>.+?)\r?\n"
    r" *Tri-Run: (?P<run>\S+)\r?$"
    r"(?:\n *Tri-Spec: (?P<digest>[0-9a-f]+) (?P<place>\S+)\r?$)?"
    r"(?:\n *Tri-Revision: (?P<revision>[0-9]{1,9})\r?$)?",
    re.MULTILINE,
)
_REVERT = re.compile(r".*\n\nThis reverts commit .*(\n+[\w-]+: .*)*")  # hooks may add trailers
_ANY_TRAILER = re.compile(r"^ *Tri-[A-Z][a-z]+: .*\n?", re.MULTILINE)


class Conflicted(Exception):
    def __init__(self, name: str, paths: Sequence[str]) -> None:
        self.name, self.paths = name, paths


class Collected(Exception):
    """Git no longer has a task's commit, nor all the files that it was made of. The message is the task's id."""


class Mark(Frozen):
    """Whose work a commit is, as its trailers say. Commits of format 1 name only the run and the task."""

    run: str
    task: str
    digest: str = ""
    place: str = ""  # see `TaskSpec.place`
    revision: int = 0  # 0 for the task itself, and from 1 for what `tri revise` asked of it


class Edit(Frozen):
    """What became of one file. A version is the file's mode and its blob's id, with a space between, or ABSENT."""

    path: str
    old: str
    new: str


class Change(Frozen):
    """A task's commit as tri made it, which the user may since have amended, squashed or dropped."""

    mark: Mark
    commit: str
    time: int  # when it was first made, which a rebase does not change
    subject: str
    edits: tuple[Edit, ...]


class Commit(Frozen):
    position: int  # in the log that listed it
    sha: str
    parent: str
    author: tuple[str, ...]  # name, address, date
    message: str
    edits: tuple[Edit, ...]  # a merge has none

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]

    @cached_property
    def _trailers(self) -> list[re.Match[str]]:
        return list(_TRAILERS.finditer(self.message))

    @cached_property
    def marks(self) -> list[Mark]:
        """The tasks whose work it holds. A squash can hold several."""
        return [_mark_from(found) for found in self._trailers if found["kind"] == "Task"]

    @cached_property
    def undoes(self) -> list[Mark]:
        """The tasks that it takes back, if `tri undo` made it or was squashed into it."""
        return [_mark_from(found) for found in self._trailers if found["kind"] == "Undo"]

    @property
    def reverts(self) -> list[str]:
        """The sha, or its start, of each commit that it says it reverts."""
        return re.findall(r"This reverts commit ([0-9a-f]{7,})", self.message)

    @property
    def is_one_task(self) -> bool:
        return bool(self.marks) and not self.is_squash

    @property
    def is_one_revert(self) -> bool:
        """Whether its message is a revert's and no more. A squash may have one among others."""
        return bool(_REVERT.fullmatch(_ANY_TRAILER.sub("", self.message).strip()))

    @property
    def is_squash(self) -> bool:
        return len(self._trailers) > 1 or any(found["indent"] for found in self._trailers)

    def version_of(self, path: str) -> str | None:
        """As it left the file, if it changed that."""
        return next((edit.new for edit in self.edits if edit.path == path), None)

    def squashes(self, change: Change) -> bool:
        """Whether its message has the task's among others, which may be the user's and so have no trailers."""
        is_listed = change.subject in (line.lstrip("* ") for line in self.message.splitlines()[1:])
        is_followed = "\n\n" in self.message[self._trailers[-1].end() :].rstrip()
        return self.is_squash or is_listed or is_followed

    def text_before(self, mark: Mark) -> str:
        """What the message says of one task: all between its trailers and those before them."""
        start = 0
        for found in self._trailers:
            if found["kind"] == "Task" and _mark_from(found) == mark:
                return _ANY_TRAILER.sub("", self.message[start : found.start()]).strip()
            start = found.end()
        return ""

    def as_change(self, mark: Mark) -> Change:
        authored = int(self.author[2].partition(" ")[0] or 0)
        return Change(mark, self.sha, authored, self.subject, self.edits)

    @property
    def identity(self) -> object:
        """The same in a copy that was picked, rebased or reworded."""
        return (*self.marks, *self.undoes) or self.message, self.author

    def task_of(self, run_id: str) -> str | None:
        return next((mark.task for mark in self.marks if mark.run == run_id), None)


def _mark_from(found: re.Match[str]) -> Mark:
    return Mark(found["run"], found["task"], found["digest"] or "", found["place"] or "", int(found["revision"] or 0))


def trailers(spec: TaskSpec, run_id: str) -> str:
    """The lines that end a task's commit message."""
    return _lines_for(Mark(run_id, spec.id, spec.digest, spec.place, len(spec.revisions)), "Task")


def _lines_for(mark: Mark, kind: str) -> str:
    lines = f"Tri-{kind}: {mark.task}\nTri-Run: {mark.run}\n"
    if mark.place:
        lines += f"Tri-Spec: {mark.digest} {mark.place}\n"
    if mark.revision:
        lines += f"Tri-Revision: {mark.revision}\n"
    return lines


def log(repo: Repo, *selection: str) -> list[Commit]:
    """The commits that `git log` selects, oldest first."""
    layout = "-z", "--format=%H%x00%P%x00%an%x00%ae%x00%ad%x00%B", "--date=raw", "--encoding=UTF-8"
    whole_edits = "--raw", "--no-abbrev", "--no-renames", "--no-relative", "--ignore-submodules=none", "--root"
    fields = repo.git.fields("log", "--reverse", "--date-order", *layout, *whole_edits, *selection, "--")
    commits: list[Commit] = []
    at = 0
    while at < len(fields):
        sha, parents, name, address, date, message = fields[at : at + 6]
        at += 6
        edits = []
        while at < len(fields) and fields[at].lstrip().startswith(":"):
            edits.append(_edit_from(fields[at], path=fields[at + 1]))
            at += 2
        parent = parents.partition(" ")[0]
        commits.append(Commit(len(commits), sha, parent, (name, address, date), message, tuple(edits)))
    return commits


def _edit_from(raw_line: str, path: str) -> Edit:
    old_mode, new_mode, old_blob, new_blob, status = raw_line.lstrip("\n:").split()
    old = ABSENT if status == "A" else f"{old_mode} {old_blob}"
    new = ABSENT if status == "D" else f"{new_mode} {new_blob}"
    return Edit(path, old, new)


def rebase(repo: Repo, commits: Sequence[Commit], onto: str, received: Collection[str]) -> dict[str, str]:
    """Copy commits on top of `onto`, touching no ref. Returns the new sha of each.

    `onto` has the change of those that are `received`, so they are copied only if they cleanly add to it.
    """
    copies = {}
    for commit in commits:
        merge_onto = merge if commit.sha in received else merge_work  # a changelog must not get its lines twice
        merged = merge_onto(repo, commit.parent, commit.sha, onto)
        if commit.sha in received and (merged.conflicts or merged.tree == repo.git("rev-parse", f"{onto}^{{tree}}")):
            continue
        if merged.conflicts:
            raise Conflicted(commit.marks[0].task if commit.marks else commit.sha[:8], merged.conflicts)
        author = dict(zip(("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE"), commit.author, strict=True))
        onto = copies[commit.sha] = repo.commit(merged.tree, onto, commit.message, final=True, **author)
    return copies


def revert(repo: Repo, changes: Sequence[Change], onto: str) -> str:
    """New commits on top of `onto` that take the changes back, the last first. Touches no ref."""
    found = log(repo, "--no-walk", "--ignore-missing", onto, *(change.commit for change in changes))
    parents = {commit.sha: commit.parent for commit in found}
    twin: str | None = onto  # a past commit with the same tree as `onto`, while there is one: it saves a merge
    for change in reversed(changes):
        if twin == change.commit:
            twin = parents[change.commit]
            tree = f"{twin}^{{tree}}"
        else:
            twin = None
            tree = _tree_without(repo, change, parents.get(change.commit), onto)
        body = f"This reverts commit {change.commit}.\n\n{_lines_for(change.mark, 'Undo')}"
        onto = repo.commit(tree, onto, f'Revert "{change.subject}"\n\n{body}', final=True)
    return onto


def _tree_without(repo: Repo, change: Change, parent: str | None, onto: str) -> str:
    if parent:
        after, before = change.commit, f"{parent}^{{tree}}"
    else:  # git has collected the commit, though not always its files
        try:
            after = repo.commit(_tree_of(repo, ((edit.path, edit.new) for edit in change.edits)), None)
            before = _tree_of(repo, ((edit.path, edit.old) for edit in change.edits))
        except GitError:
            raise Collected(change.mark.task) from None
    merged = merge(repo, after, repo.commit(before, after), onto)
    if merged.conflicts:
        raise Conflicted(change.mark.task, merged.conflicts)
    return merged.tree


def _tree_of(repo: Repo, files: Iterable[tuple[str, str]]) -> str:
    """A tree that holds only these paths, at these versions."""
    entries = "".join(f"{version}\t{path}\0" for path, version in files if version != ABSENT)
    with tempfile.TemporaryDirectory() as scratch:
        index = {"GIT_INDEX_FILE": f"{scratch}/index"}
        repo.git("update-index", "-z", "--index-info", stdin=entries, env=index)
        return repo.git("write-tree", env=index)


def adds_nothing(repo: Repo, commit: str, head: str) -> bool:
    """Whether `head` has all that the commit has: as its descendant, or after a rebase or a squash."""
    if repo.is_ancestor(commit, head):
        return True
    merged = repo.git.run("merge-tree", "--write-tree", head, commit, ok=None)
    return merged.returncode == 0 and merged.stdout.decode().strip() == repo.git("rev-parse", f"{head}^{{tree}}")


def files_at_cut(repo: Repo, head: str) -> set[str]:
    """In a shallow clone, the files of the commits at which its history is cut off."""
    git = repo.git
    oldest = git("rev-list", "--max-parents=0", head).split() if repo.is_shallow else []
    cut = [commit for commit in oldest if "\nparent " in git("cat-file", "commit", commit).partition("\n\n")[0]]
    return {path for commit in cut for path in git.fields("ls-tree", "-rz", "--name-only", commit)}

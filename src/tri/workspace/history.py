"""Tasks' commits in git's history, found by their trailers and so also after a rebase."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from tri.specs.model import TaskSpec
from tri.text import one_line
from tri.workspace.merge import merge
from tri.workspace.repo import Repo

_TRAILERS = re.compile(r"^ *Tri-(Task|Undo): (.+)\n *Tri-Run: (\S+)$", re.MULTILINE)
_REVERTS = re.compile(r"^This reverts commit ([0-9a-f]{7,64})", re.MULTILINE)
_REVERTS_MERGE = re.compile(
    r"^This reverts commit ([0-9a-f]{7,64}).*, reversing\s+changes made to ([0-9a-f]{7,64})", re.M
)
Landings = dict[tuple[str, str], list["Commit"]]


class Conflicted(Exception):
    def __init__(self, commit: "Commit", paths: Sequence[str]) -> None:
        self.commit, self.paths = commit, paths


@dataclass(frozen=True)
class Commit:
    position: int  # in the log that listed it
    sha: str
    parent: str
    author: tuple[str, ...]  # name, address, date
    message: str

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]

    def trailers(self, kind: str = "Task") -> list[tuple[str, str]]:
        """(run, task) pairs. A squash can leave several in one message."""
        return [(run, task) for found, task, run in _TRAILERS.findall(self.message) if found == kind]

    @property
    def identity(self) -> object:
        """The same in a copy that was picked, rebased or reworded."""
        return tuple(_TRAILERS.findall(self.message)) or self.message, self.author

    def task_of(self, run_id: str) -> str | None:
        return next((task for run, task in self.trailers() if run == run_id), None)


def message_for(spec: TaskSpec, run_id: str) -> str:
    return f"{one_line(spec.title, 200) or spec.id}\n\nTri-Task: {spec.id}\nTri-Run: {run_id}\n"


def log(repo: Repo, *selection: str) -> list[Commit]:
    """Oldest first."""
    layout = "--format=%H%x00%P%x00%an%x00%ae%x00%aI%x00%B"
    fields = repo.git.fields("log", "-z", "--reverse", "--topo-order", layout, *selection, "--")
    rows = (fields[start : start + 6] for start in range(0, len(fields), 6))
    return [Commit(at, row[0], row[1].partition(" ")[0], tuple(row[2:5]), row[5]) for at, row in enumerate(rows)]


def landed(repo: Repo, revision: str, bases: Sequence[str]) -> Landings:
    """By (run, task), its commits in `revision` since the `bases`: none where it was reverted, two if it was split."""
    searches = "--grep=Tri-Run: ", "--grep=^Revert ", "--grep=^This reverts"
    commits = log(repo, "--ignore-missing", *searches, revision, *(f"^{base}" for base in bases))
    by_prefix = {commit.sha[:7]: commit.sha for commit in commits}
    present = {commit.sha for commit in commits}
    reverted: set[object] = set()
    found: Landings = {}
    for commit in reversed(commits):  # so that a revert that was itself reverted counts for nothing
        stands = commit.sha not in reverted
        for key in commit.trailers():
            if stands and key not in reverted and found.get(key, True):
                found.setdefault(key, []).append(commit)
            found.setdefault(key, [])
        if not stands:
            continue
        if undone := commit.trailers("Undo"):
            reverted.update(undone)
            continue
        named = [sha if sha in present else by_prefix.get(sha[:7]) for sha in _REVERTS.findall(commit.message)]
        for merged, mainline in _REVERTS_MERGE.findall(commit.message):
            named += repo.git("rev-list", "--ignore-missing", merged, f"^{mainline}").split()
        reverted.update(list(filter(None, named)) or _reverted_by_subject(repo, commit, commits))
    return found


def _reverted_by_subject(repo: Repo, revert: Commit, commits: list[Commit]) -> list[str]:
    """A rebase leaves the sha in a revert's message stale. Tasks of one title are told apart by their files."""

    def files(commit: Commit) -> str:
        return repo.git("diff-tree", "-r", "--name-only", "--no-commit-id", commit.sha)

    subject = re.sub(r'^Reapply "(.*)"$', r'Revert "Revert "\1""', revert.subject)
    namesakes = [commit for commit in commits[: revert.position] if subject == f'Revert "{commit.subject}"']
    if len(namesakes) > 1:
        own = files(revert)
        namesakes = [commit for commit in namesakes if files(commit) == own]
    return [commit.sha for commit in namesakes[-1:]]


def replay(repo: Repo, commits: Sequence[Commit], onto: str) -> dict[str, str]:
    """Copy commits on top of `onto`, touching no ref. Returns the new sha of each."""
    copies = {}
    for commit in commits:
        merged = merge(repo, commit.parent, commit.sha, onto)
        if merged.conflicts:
            raise Conflicted(commit, merged.conflicts)
        author = dict(zip(("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE"), commit.author, strict=True))
        onto = copies[commit.sha] = repo.commit(merged.tree, onto, commit.message, final=True, **author)
    return copies


def revert(repo: Repo, commits: Sequence[Commit], onto: str) -> str:
    """New commits on top of `onto` that take tasks' commits back, the last first. Touches no ref."""
    twin: str | None = onto  # a commit of the past that has the same tree as `onto`, which saves a merge
    for commit in reversed(commits):
        tree = f"{commit.parent}^{{tree}}"
        twin = commit.parent if twin == commit.sha else None
        if twin is None:
            merged = merge(repo, commit.sha, repo.commit(tree, commit.sha), onto, descends=True)
            if merged.conflicts:
                raise Conflicted(commit, merged.conflicts)
            tree = merged.tree
        trailers = "".join(f"Tri-Undo: {task}\nTri-Run: {run}\n" for run, task in commit.trailers())
        message = f'Revert "{commit.subject}"\n\nThis reverts commit {commit.sha}.\n\n{trailers}'
        onto = repo.commit(tree, onto, message, final=True)
    return onto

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


class Conflicted(Exception):
    def __init__(self, commit: "Commit", paths: Sequence[str]) -> None:
        self.commit, self.paths = commit, paths


@dataclass(frozen=True)
class Commit:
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

    def task_of(self, run_id: str) -> str | None:
        return next((task for run, task in self.trailers() if run == run_id), None)


def message_for(spec: TaskSpec, run_id: str) -> str:
    return f"{one_line(spec.title, 200) or spec.id}\n\nTri-Task: {spec.id}\nTri-Run: {run_id}\n"


def log(repo: Repo, *selection: str) -> list[Commit]:
    """Oldest first."""
    layout = "--format=%H%x00%P%x00%an%x00%ae%x00%aI%x00%B"
    fields = repo.git.fields("log", "-z", "--reverse", "--topo-order", layout, *selection, "--")
    rows = (fields[start : start + 6] for start in range(0, len(fields), 6))
    return [Commit(row[0], row[1].partition(" ")[0], tuple(row[2:5]), row[5]) for row in rows]


def landed(repo: Repo, revision: str, bases: Sequence[str]) -> dict[tuple[str, str], Commit | None]:
    """By (run, task), oldest first, its commit in `revision` since the `bases`; None where that was reverted."""
    commits = log(
        repo,
        "--ignore-missing",
        "--grep=Tri-Run: ",
        "--grep=^Revert ",
        "--grep=^This reverts",
        revision,
        *(f"^{base}" for base in bases),
    )
    # Newest first, so that a revert that was itself reverted counts for nothing.
    reverted: set[object] = set()
    found: dict[tuple[str, str], Commit | None] = {}
    present = {commit.sha for commit in commits}
    for commit in reversed(commits):
        stands = not reverted & {commit.sha, commit.subject}
        reverted.discard(commit.subject)
        for key in commit.trailers():
            found.setdefault(key, commit if stands and key not in reverted else None)
        if stands and commit.trailers("Undo"):
            reverted.update(commit.trailers("Undo"))
        elif stands:
            named = [sha for sha in _REVERTS.findall(commit.message) if sha in present]
            # A rebase leaves the sha in a revert's message stale, but not the subject.
            reverted.update(named or re.findall(r'^Revert "(.*)"$', commit.subject))
    return dict(reversed(found.items()))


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


def revert(repo: Repo, commit: Commit, onto: str) -> str:
    """A new commit on top of `onto` that takes a task's commit back. Touches no ref."""
    merged = merge(repo, commit.sha, repo.commit(f"{commit.parent}^{{tree}}", commit.sha), onto, descends=True)
    if merged.conflicts:
        raise Conflicted(commit, merged.conflicts)
    trailers = "".join(f"Tri-Undo: {task}\nTri-Run: {run}\n" for run, task in commit.trailers())
    message = f'Revert "{commit.subject}"\n\nThis reverts commit {commit.sha}.\n\n{trailers}'
    return repo.commit(merged.tree, onto, message, final=True)

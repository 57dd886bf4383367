"""A pull request's red checks and review comments, each as a revision of the task that owns its lines.

Each complaint has a key, which the run that deals with it journals.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence

from tri.core.state import State
from tri.core.task import Task
from tri.forge.checks import Check, Light, output_of
from tri.forge.proposal import Proposal, Pull
from tri.forge.reviews import Comment, Thread
from tri.operations.pr import changes_on
from tri.operations.revise import Revision
from tri.views import requests

_KEY = re.compile(r"pr\d+-(check|comment)-")
_MOST_PLACES = 20  # in one log; each takes a call to git
_PLACE = re.compile(r"""([^\s"'()\[\]:]+)(?::|", line |\()(\d{1,9})""")  # a.py:3, "a.py", line 3, and a.ts(3,1)


def keys_in(states: Iterable[State]) -> dict[str, tuple[State, Task]]:
    """The complaints that runs were given, each with the run and the task that had it."""
    found: dict[str, tuple[State, Task]] = {}
    for state in states:
        repairs = {name: name for name in state.tasks if _KEY.match(name)}
        found |= {key: (state, state.tasks[name]) for key, name in (repairs | state.revision_keys).items()}
    return found


def key_of(pull: Pull, comment: Comment) -> str:
    return f"pr{pull.number}-comment-{comment.id}"


class Complaints:
    """A revision's task is empty if none owns the lines. No revision is made for the keys that are `known`."""

    def __init__(self, proposal: Proposal, pull: Pull, known: Iterable[str]) -> None:
        self._proposal, self._pull, self._known, self._tip = proposal, pull, set(known), proposal.tip
        changes = [change for _, change in changes_on(proposal.repo, [self._tip], pull.base)]
        self._task_of_commit = {change.sha: change.task for change in changes}
        self._last_to_change = {path: change.task for change in changes for path in change.paths}

    def about_checks(self, checks: Sequence[Check]) -> Iterator[Revision]:
        for name, check in {check.name: check for check in checks if check.light is Light.RED}.items():
            key = f"pr{self._pull.number}-check-{hashlib.sha256(f'{self._tip} {name}'.encode()).hexdigest()[:8]}"
            if key not in self._known:
                output = output_of(self._proposal.api, check)
                yield Revision(self._owner_of_log(output), requests.about_check(name, output), key)

    def about_thread(self, thread: Thread) -> Iterator[Revision]:
        place = f"{thread.path}:{thread.lines[1]}" if thread.lines else thread.path
        for comment in thread.unanswered:
            if (key := key_of(self._pull, comment)) not in self._known:
                earlier = [(it.author, it.body) for it in thread.comments[: thread.comments.index(comment)]]
                text = requests.about_comment(place, thread.hunk, earlier, comment.author, comment.body)
                yield Revision(self._owner(thread.path, thread.lines, thread.commit), text, key)

    def _owner(self, path: str, lines: tuple[int, int] | None, commit: str | None = None) -> str:
        """The task that last wrote one of the lines; or else the one that last changed their file."""
        if lines:
            blame = "blame", "--porcelain", f"-L{lines[0]},{lines[1]}", commit or self._tip, "--", path
            blamed = self._proposal.repo.git.run(*blame, ok=None).stdout.decode(errors="replace")
            commits = set(re.findall(r"^([0-9a-f]{40,64}) \d", blamed, re.MULTILINE))
            for sha, task in reversed(self._task_of_commit.items()):
                if sha in commits:
                    return task
        return self._last_to_change.get(path, "")

    def _owner_of_log(self, log: str) -> str:
        """The task that owns every line which the log names in the branch's files, if one does."""
        places = dict.fromkeys((self._changed_file(path), int(line)) for path, line in _PLACE.findall(log))
        known = [(path, line) for path, line in places if path][:_MOST_PLACES]
        owners = {self._owner(path, (line, line)) for path, line in known}
        return owners.pop() if len(owners) == 1 else ""

    def _changed_file(self, path: str) -> str | None:
        """A log may give a path on the CI machine, so its leading folders are dropped until it is known."""
        parts = path.split("/")
        endings = ("/".join(parts[start:]) for start in range(len(parts)))
        return next((ending for ending in endings if ending in self._last_to_change), None)

"""Which task on a branch owns some lines of code, so that a complaint about them goes to its builder."""

import re
from collections.abc import Sequence

from tri.views.pull_request import Change
from tri.workspace.repo import Repo

_MOST_PLACES = 20  # in one log; each takes a call to git
_PLACE = re.compile(r"""([^\s"'()\[\]:]+)(?::|", line |\()(\d{1,9})""")  # a.py:3, "a.py", line 3, and a.ts(3,1)


class Owners:
    def __init__(self, repo: Repo, tip: str, changes: Sequence[Change]) -> None:
        self._repo = repo
        self._tip = tip
        self._task_of_commit = {change.sha: change.task for change in changes}
        self._last_to_change = {path: change.task for change in changes for path in change.paths}

    def of_lines(self, path: str, lines: tuple[int, int] | None, commit: str | None = None) -> str | None:
        """The task that last wrote one of the lines; or else the one that last changed their file."""
        if lines:
            blame = "blame", "--porcelain", f"-L{lines[0]},{lines[1]}", commit or self._tip, "--", path
            blamed = self._repo.git.run(*blame, ok=None).stdout.decode(errors="replace")
            commits = set(re.findall(r"^([0-9a-f]{40,64}) \d", blamed, re.MULTILINE))
            for sha, task in reversed(self._task_of_commit.items()):
                if sha in commits:
                    return task
        return self._last_to_change.get(path)

    def of_log(self, log: str) -> str | None:
        """The task that owns every line which the log names in the branch's files, if one does."""
        places = dict.fromkeys((self._changed_file(path), int(line)) for path, line in _PLACE.findall(log))
        known = [(path, line) for path, line in places if path][:_MOST_PLACES]
        owners = {self.of_lines(path, (line, line)) for path, line in known}
        return owners.pop() if len(owners) == 1 else None

    def _changed_file(self, path: str) -> str | None:
        """A log may give a path on the CI machine, so its leading folders are dropped until it is known."""
        parts = path.split("/")
        endings = ("/".join(parts[start:]) for start in range(len(parts)))
        return next((ending for ending in endings if ending in self._last_to_change), None)

"""A repository on GitHub, and the pull request of one of its branches."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from tri.errors import Refusal
from tri.forge.gh import Api, run_gh
from tri.frozen import Frozen
from tri.text import one_line


class Pull(Frozen):
    number: int
    url: str
    body: str
    base: str  # the branch that it asks to be merged into
    head: str  # its newest commit
    state: str  # open, closed or merged

    @classmethod
    def of(cls, data: dict[str, Any]) -> "Pull":
        state = "merged" if data["merged_at"] else data["state"]
        return cls(
            data["number"], data["html_url"], data["body"] or "", data["base"]["ref"], data["head"]["sha"], state
        )


class Forge(Frozen):
    """The repository that takes the pull request, and the one that is pushed to. They differ for a fork."""

    api: Api
    name: str  # owner/repository
    default_branch: str
    pushed_owner: str
    pushed_default_branch: str

    @classmethod
    def find(cls, root: Path, push_url: str, tell: Callable[[str], None]) -> "Forge":
        """gh chooses among the checkout's remotes, as it does for `gh pr create`."""
        asked = run_gh(root, "repo", "view", "--json", "url,nameWithOwner,defaultBranchRef")
        if asked.returncode:
            raise Refusal(
                f"gh cannot reach this repository on GitHub: {one_line(asked.stderr.decode(errors='replace'), 400)}\n"
                "for another forge, `tri pr --dry-run` prints the description"
            )
        found = json.loads(asked.stdout)
        api = Api(root, urlsplit(found["url"]).netloc, tell)
        path = re.search(r"[:/]([\w.-]+/[\w.-]+?)(\.git)?/?$", push_url)
        if path is None:
            raise Refusal("the remote to push to is not on GitHub; name one that is in git's remote.pushDefault")
        pushed = api.get(f"repos/{path[1]}")  # GitHub redirects, if it has been renamed since it was cloned
        default_branch = (found["defaultBranchRef"] or {}).get("name") or pushed["default_branch"]
        return cls(api, found["nameWithOwner"], default_branch, pushed["owner"]["login"], pushed["default_branch"])

    def pull_of(self, branch: str) -> Pull | None:
        """The branch's open pull request, or else its newest."""
        query = urlencode({"head": f"{self.pushed_owner}:{branch}", "state": "all"})
        pulls = [Pull.of(data) for data in self.api.pages(f"repos/{self.name}/pulls?{query}")]
        return max(pulls, key=lambda pull: (pull.state == "open", pull.number), default=None)

    def pull(self, number: int) -> Pull:
        return Pull.of(self.api.get(f"repos/{self.name}/pulls/{number}"))

    def open(self, branch: str, **fields: object) -> Pull:
        head = f"{self.pushed_owner}:{branch}"
        return Pull.of(self.api.send("POST", f"repos/{self.name}/pulls", head=head, **fields))

    def update(self, pull: Pull, **fields: object) -> Pull:
        return Pull.of(self.api.send("PATCH", f"repos/{self.name}/pulls/{pull.number}", **fields))

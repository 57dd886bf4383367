"""A branch that is proposed on GitHub: where it is pushed, what it asks to be merged into, and its pull request."""

import json
import re
from typing import Any
from urllib.parse import urlencode, urlsplit

from tri.errors import Refusal
from tri.forge.gh import Api, Tell, run_gh
from tri.frozen import Frozen
from tri.text import one_line
from tri.workspace import remotes
from tri.workspace.branches import short_name
from tri.workspace.repo import Repo


class Pull(Frozen):
    number: int
    url: str
    body: str
    base: str  # the branch that it asks to be merged into
    head: str  # its newest commit
    state: str  # open, closed or merged


class Proposal(Frozen):
    repo: Repo
    branch: str
    base: str
    remote: str
    api: Api  # of the repository that takes the pull request
    head: str  # `owner:branch`, where the owner is that of the repository that is pushed to, which may be a fork

    @classmethod
    def checked(cls, repo: Repo, target: str, started_on: str, base: str | None, tell: Tell) -> "Proposal":
        """`target` is the ref that has the work, or will have it. Nothing is changed, so preflight asks this too."""
        branch = short_name(target)
        if target == "HEAD":
            raise Refusal("the work is on no branch; name one for it with --branch NAME")
        remote = remotes.for_pushing(repo, branch)
        # gh chooses among the checkout's remotes, as it does for `gh pr create`.
        asked = run_gh(repo.root, "repo", "view", "--json", "url,nameWithOwner,defaultBranchRef")
        if asked.returncode:
            raise Refusal(
                f"gh cannot reach this repository on GitHub: {one_line(asked.stderr.decode(errors='replace'), 400)}\n"
                "for another forge, `tri pr --dry-run` prints the description"
            )
        found = json.loads(asked.stdout)
        api = Api(repo.root, urlsplit(found["url"]).netloc, found["nameWithOwner"], tell)
        path = re.search(r"[:/]([\w.-]+/[\w.-]+?)(\.git)?/?$", repo.git("remote", "get-url", "--push", remote))
        if path is None:
            raise Refusal("the remote to push to is not on GitHub; name one that is in git's remote.pushDefault")
        pushed = api.get(f"repos/{path[1]}")  # GitHub redirects, if it has been renamed since it was cloned
        default_branch = (found["defaultBranchRef"] or {}).get("name") or pushed["default_branch"]
        base = base or remotes.base_for(repo, branch, started_on) or default_branch
        if branch in (default_branch, pushed["default_branch"]):
            raise Refusal(f"tri never pushes to {branch}, the default branch; name another with --branch NAME")
        if branch == base:
            raise Refusal(f"{branch} cannot be merged into itself; name another --base or --branch")
        return cls(repo, branch, base, remote, api, f"{pushed['owner']['login']}:{branch}")

    @property
    def tip(self) -> str:
        if tip := self.repo.resolve(f"refs/heads/{self.branch}"):
            return tip
        raise Refusal(f"the branch {self.branch} no longer exists; name one for the work with --branch NAME")

    def pull(self) -> Pull | None:
        """The branch's open pull request, or else its newest."""
        query = urlencode({"head": self.head, "state": "all"})
        pulls = map(_pull_from, self.api.pages(f"repos/{self.api.name}/pulls?{query}"))
        return max(pulls, key=lambda pull: (pull.state == "open", pull.number), default=None)

    def open(self, **fields: object) -> Pull:
        return _pull_from(self.api.send("POST", f"repos/{self.api.name}/pulls", head=self.head, **fields))

    def update(self, pull: Pull, **fields: object) -> Pull:
        return _pull_from(self.api.send("PATCH", f"repos/{self.api.name}/pulls/{pull.number}", **fields))


def _pull_from(data: dict[str, Any]) -> Pull:
    state = "merged" if data["merged_at"] else data["state"]
    return Pull(data["number"], data["html_url"], data["body"] or "", data["base"]["ref"], data["head"]["sha"], state)

"""Which branch is proposed, where it is pushed, and what it asks to be merged into."""

from collections.abc import Callable

from tri.errors import Refusal
from tri.forge.pulls import Forge
from tri.frozen import Frozen
from tri.workspace import remotes
from tri.workspace.branches import short_name
from tri.workspace.remotes import Remote
from tri.workspace.repo import Repo

Tell = Callable[[str], None]


class Proposal(Frozen):
    """A branch that may be pushed, and where it goes."""

    repo: Repo
    branch: str
    base: str
    remote: Remote
    forge: Forge

    @classmethod
    def checked(cls, repo: Repo, target: str, started_on: str, base: str | None, tell: Tell) -> "Proposal":
        """`target` is the ref that has the work, or will have it. Nothing is changed, so preflight asks this too."""
        branch = short_name(target)
        if target == "HEAD":
            raise Refusal("the work is on no branch; name one for it with --branch NAME")
        remote = Remote.for_pushing(repo, branch)
        forge = Forge.find(repo.root, remote.push_url, tell)
        base = base or base_for(repo, branch, started_on) or forge.default_branch
        if branch in (forge.default_branch, forge.pushed_default_branch):
            raise Refusal(f"tri never pushes to {branch}, the default branch; name another with --branch NAME")
        if branch == base:
            raise Refusal(f"{branch} cannot be merged into itself; name another --base or --branch")
        return cls(repo, branch, base, remote, forge)

    @property
    def tip(self) -> str:
        if tip := self.repo.resolve(f"refs/heads/{self.branch}"):
            return tip
        raise Refusal(f"the branch {self.branch} no longer exists; name one for the work with --branch NAME")


def base_for(repo: Repo, branch: str, started_on: str) -> str | None:
    """The branch that the run started on, if the work went to another and a remote has it."""
    name = short_name(started_on)
    return name if started_on != "HEAD" and name != branch and remotes.copies_of(repo, name) else None

"""The user's remotes: where a branch is pushed, and what they are known to have."""

from tri.errors import Obstacle, Refusal
from tri.frozen import Frozen
from tri.text import one_line, some
from tri.workspace.git import GitError
from tri.workspace.repo import Repo


class Remote(Frozen):
    repo: Repo
    name: str

    @classmethod
    def for_pushing(cls, repo: Repo, branch: str) -> "Remote":
        """The remote that `git push` would choose for this branch."""
        names = repo.git("remote").split()
        settings = f"branch.{branch}.pushremote", "remote.pushdefault", f"branch.{branch}.remote"
        candidates = [*(repo.config.get(key) for key in settings), "origin"]
        for name in candidates:
            if name and name in names:
                return cls(repo, name)
        if len(names) == 1:
            return cls(repo, names[0])
        if names:
            raise Refusal(f"cannot tell which of {some(names)} to push to; name one in git's remote.pushDefault")
        raise Refusal(f"{repo.root} has no remote; add one, or print the description with `tri pr --dry-run`")

    @property
    def push_url(self) -> str:
        return self.repo.git("remote", "get-url", "--push", self.name)

    def push(self, branch: str, commit: str) -> None:
        """Move the remote's branch forward to this commit, and nothing else: no force, tag or submodule.

        The `pre-push` hook does not run, as it could run a builder's code with the forge's token in its environment.
        """
        git = self.repo.git
        try:
            if "filter.lfs.clean" in self.repo.config and any(self.repo.common_dir.glob("lfs/objects/*")):
                git("lfs", "push", self.name, commit)  # this is otherwise that hook's job
        except GitError as error:
            raise Obstacle(f"cannot push the large files of {branch}: {one_line(str(error), 400)}") from None
        flags = "--porcelain", "--no-follow-tags", "--recurse-submodules=no"
        pushed = git.run("push", *flags, self.name, f"{commit}:refs/heads/{branch}", ok=None)
        if b"[rejected]" in pushed.stdout:
            raise Obstacle(
                f"{self.name} has commits on {branch} that yours lacks, and tri never forces a push; "
                f"merge them (`git pull {self.name} {branch}` on that branch), and run `tri pr` again"
            )
        if pushed.returncode:
            said = pushed.stderr.decode(errors="replace")
            raise Obstacle(f"cannot push {branch} to {self.name}: {one_line(said, 600)}")

    def fetch(self, branch: str) -> str:
        """The commit that the remote's branch is at."""
        tracking = f"refs/remotes/{self.name}/{branch}"
        try:
            self.repo.git("fetch", "-q", "--no-tags", self.name, f"+refs/heads/{branch}:{tracking}")
        except GitError as error:
            raise Obstacle(f"cannot fetch {branch} from {self.name}: {one_line(str(error), 400)}") from None
        return self.repo.git("rev-parse", tracking)


def copies_of(repo: Repo, branch: str) -> list[str]:
    """The commits that the remotes' branches of this name were at, when each was last fetched."""
    return list(repo.refs(f"refs/remotes/*/{branch}").values())


def likely_default_branch(repo: Repo) -> str:
    """The default branch as far as this clone knows, for when the forge is not asked."""
    for target in repo.git("for-each-ref", "--format=%(symref:lstrip=3)", "refs/remotes/*/HEAD").split():
        return target
    return "master" if repo.resolve("refs/heads/master") and not repo.resolve("refs/heads/main") else "main"

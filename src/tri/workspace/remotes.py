"""The user's remotes: where a branch is pushed, and what they are known to have."""

from tri.errors import Obstacle, Refusal
from tri.text import one_line, some
from tri.workspace.branches import short_name
from tri.workspace.repo import Repo


def for_pushing(repo: Repo, branch: str) -> str:
    """The remote that `git push` would choose for this branch."""
    names = repo.git("remote").split()
    settings = f"branch.{branch}.pushremote", "remote.pushdefault", f"branch.{branch}.remote"
    for name in (*(repo.config.get(key, "") for key in settings), "origin"):
        if name in names:
            return name
    if len(names) == 1:
        return names[0]
    if names:
        raise Refusal(f"cannot tell which of {some(names)} to push to; name one in git's remote.pushDefault")
    raise Refusal(f"{repo.root} has no remote; add one, or print the description with `tri pr --dry-run`")


def push(repo: Repo, remote: str, branch: str, commit: str) -> None:
    """Move the remote's branch forward to this commit, and nothing else: no force, tag or submodule.

    The `pre-push` hook does not run, as it could run a builder's code with the forge's token in its environment.
    """
    if "filter.lfs.clean" in repo.config and any(repo.common_dir.glob("lfs/objects/*")):
        _transfer(repo, f"push the large files of {branch}", "lfs", "push", remote, commit)  # else that hook's job
    flags = "--porcelain", "--no-follow-tags", "--recurse-submodules=no"
    _transfer(repo, f"push {branch} to {remote}", "push", *flags, remote, f"{commit}:refs/heads/{branch}")


def fetch(repo: Repo, remote: str, branch: str) -> str:
    """The commit that the remote's branch is at."""
    tracking = f"refs/remotes/{remote}/{branch}"
    _transfer(repo, f"fetch {branch} from {remote}", "fetch", "--no-tags", remote, f"+refs/heads/{branch}:{tracking}")
    return repo.git("rev-parse", tracking)


def _transfer(repo: Repo, aim: str, *command: str) -> None:
    done = repo.git.run(*command, ok=None)
    if b"[rejected]" in done.stdout:
        raise Obstacle(
            f"cannot {aim}: it has commits that yours lacks, and tri never forces a push; "
            "merge them (`git pull` them into that branch), and run `tri pr` again"
        )
    if done.returncode:
        raise Obstacle(f"cannot {aim}: {one_line(done.stderr.decode(errors='replace'), 600)}")


def copies_of(repo: Repo, branch: str) -> list[str]:
    """The commits that the remotes' branches of this name were at, when each was last fetched."""
    return list(repo.refs(f"refs/remotes/*/{branch}").values())


def base_for(repo: Repo, branch: str, started_on: str) -> str | None:
    """The branch that the run started on, if the work went to another and a remote has it."""
    name = short_name(started_on)
    return name if started_on != "HEAD" and name != branch and copies_of(repo, name) else None


def likely_default_branch(repo: Repo) -> str:
    """The default branch as far as this clone knows, for when the forge is not asked."""
    for target in repo.git("for-each-ref", "--format=%(symref:lstrip=3)", "refs/remotes/*/HEAD").split():
        return target
    return "master" if repo.resolve("refs/heads/master") and not repo.resolve("refs/heads/main") else "main"

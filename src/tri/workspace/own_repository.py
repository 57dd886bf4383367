"""The `.git` folder that builders and checks find in a slot: a repository of its own that borrows the user's objects.

It is written afresh at each reset, so no state that one task leaves in it, such as a rebase, a hook or a lock, reaches
the next. tri never runs git in it.
"""

import contextlib
import os
import re
import shutil
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from tri.workspace.checkout import Checkout
from tri.workspace.git import quoted
from tri.workspace.removal import remove
from tri.workspace.repo import Repo

HISTORY = ("objects", "refs", "logs")  # a builder's own commits, branches and stash
_FOLDERS = ("objects", "objects/info", "refs", "info", "hooks")
# Who the user is, how files are stored, and where the remotes are. Not hooks, and no credential.
_CARRIED = re.compile(
    r"(user|author|committer|filter|diff|merge|i18n)\..*|remote\..*\.(url|pushurl|fetch|promisor|partialclonefilter)"
    r"|submodule\.(active|.*\.(url|active))|lfs\.url"
    r"|core\.(autocrlf|eol|excludesfile|attributesfile|whitespace|precomposeunicode|sparsecheckout(cone)?)"
)
_LOGIN_IN_URL = re.compile(r"(https?://)[^/@]*@")
_OBJECT_NAME = re.compile(r"[0-9a-f]{40,64}")


def write(checkout: Checkout, head: str, *, kept: Collection[str] = (), moved: Mapping[str, str] | None = None) -> None:
    """Detach `HEAD` at a commit, with the checkout's index. It has the user's refs, but for those that are `moved`."""
    repo, folder = checkout.repo, checkout.path / ".git"
    clear(checkout, kept)
    if any(os.path.islink(f"{folder}/{name}") for name in _FOLDERS):  # tri must not write through a builder's link
        remove(folder)
    for name in _FOLDERS:
        os.makedirs(f"{folder}/{name}", exist_ok=True)
    refs = {**repo.shared_refs, **(moved or {})}
    files = {
        "HEAD": os.fsencode(f"{head}\n"),
        "config": os.fsencode(_config(checkout)),
        "packed-refs": os.fsencode("".join(f"{commit} {ref}\n" for ref, commit in refs.items())),
        "objects/info/alternates": os.fsencode(f"{repo.common_dir}/objects\n"),
        **repo.rule_files,
    }
    remove(folder / "objects/info/alternates")
    for name, data in files.items():
        (folder / name).write_bytes(data)
    shutil.copy2(checkout.index, folder / "index")  # with its time, which tells git which entries it may trust
    if (keys := repo.git_dir / "git-crypt").is_dir():
        shutil.copytree(keys, folder / "git-crypt")


def ignore_files(checkout: Checkout, patterns: Collection[str]) -> None:
    """Hide files, but not folders, from the builder's own git. What lands does not depend on it."""
    with open(checkout.path / ".git/info/exclude", "a") as rules:
        rules.writelines(f"\n{pattern}\n!{pattern}/" for pattern in patterns)


def clear(checkout: Checkout, kept: Collection[str] = ()) -> None:
    folder = checkout.path / ".git"
    if not all(submodule.pinned for submodule in checkout.submodules.values()):
        kept = (*kept, "modules")  # where `setup` may have fetched a submodule that the user lacks
    if folder.is_dir() and not folder.is_symlink():
        for name in set(os.listdir(folder)) - set(kept):
            remove(folder / name)
        with contextlib.suppress(OSError):
            folder.rmdir()
    else:
        remove(folder)


def carried_config(repo: Repo) -> dict[str, str]:
    return {key: _LOGIN_IN_URL.sub(r"\1", value) for key, value in repo.config.items() if _CARRIED.fullmatch(key)}


def _config(checkout: Checkout) -> str:
    config = carried_config(checkout.repo) | checkout.disk_config
    # A builder's own commits never land, so they need no signature, and nothing here is worth packing.
    config |= {"core.bare": "false", "commit.gpgsign": "false", "gc.auto": "0", "maintenance.auto": "false"}
    if object_format := checkout.repo.config.get("extensions.objectformat"):
        config |= {"core.repositoryformatversion": "1", "extensions.objectformat": object_format}
    lines = []
    for key, value in config.items():
        section, *subsection, name = key.split(".")
        header = f"{section} {quoted('.'.join(subsection))}" if subsection else section
        lines.append(f"[{header}]\n\t{name} = {quoted(value)}\n")
    return "".join(lines)


def commit_messages(checkout: Checkout, base: str) -> list[str]:
    """The messages of the commits that a builder has made on top of `base`, oldest first."""
    folder = checkout.path / ".git"
    head = _first_line(folder / "HEAD")
    if head.startswith("ref: "):
        head = _first_line(folder / head.removeprefix("ref: "))
    if head == base or not _OBJECT_NAME.fullmatch(head):
        return []
    git = checkout.repo.git.borrowing(folder / "objects")
    log = git.run("log", "--reverse", "-z", "--format=%B", head, f"^{base}", ok=None)
    return [message.strip() for message in log.stdout.decode(errors="replace").split("\0")[:-1]]


def _first_line(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open(errors="replace") as file:
        return file.readline(1024).strip()


def staged_by_builder(checkout: Checkout, commit: str) -> dict[str, str]:
    """By path, git's letter for how the builder's own index differs from a commit."""
    index = checkout.path / ".git/index"
    if not index.is_file():
        return {}
    git = replace(checkout.git, env={**checkout.git.env, "GIT_INDEX_FILE": str(index)})
    return git.changes("diff-index", "--cached", "--ignore-submodules=all", commit, "--", ok=None)

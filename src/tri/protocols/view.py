"""What members see: one commit that holds the files as they were when the question was asked."""

import contextlib
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tri.errors import Refusal
from tri.workspace.git import Git, literal
from tri.workspace.repo import Repo


@dataclass(frozen=True)
class View:
    repo: Repo
    commit: str

    @cached_property
    def files(self) -> dict[str, str]:
        """Each path, with its blob."""
        entries = (entry.partition("\t") for entry in self.repo.git.fields("ls-tree", "-r", "-z", self.commit))
        return {path: about.split()[2] for about, _, path in entries if about.split()[1] == "blob"}

    def read(self, path: str) -> str:
        return self.repo.git.run("cat-file", "blob", self.files[path]).stdout.decode("utf-8-sig", errors="replace")

    def length_of(self, path: str) -> int | None:
        """In lines, if there is such a file."""
        return self.read(path).removesuffix("\n").count("\n") + 1 if path in self.files else None

    def named(self, name: str) -> list[str]:
        """The files of that name, in any case, outermost first."""
        found = (path for path in self.files if path.rpartition("/")[2].lower() == name.lower())
        return sorted(found, key=lambda path: path.count("/"))


def scratch_repository(place: Path) -> Repo:
    """Outside git, members' copies are worktrees of a repository that lives in the run's folder."""
    Git(place.parent)("init", "-q", "--template=", place.name)
    return Repo.at(place)


def empty_view(repo: Repo) -> View:
    return View(repo, repo.commit(repo.git("mktree"), None))


def capture(repo: Repo, home: Path, context: Sequence[Path]) -> tuple[View, dict[Path, str]]:
    """The checkout and the `context` paths, with each one's name there. `home` is what such names are relative to."""
    with tempfile.TemporaryDirectory() as scratch:
        whole, places = _stager(repo, repo.root, f"{scratch}/index"), {}
        with contextlib.suppress(FileNotFoundError):  # the user's index spares hashing what has not changed
            shutil.copy2(repo.git("rev-parse", "--path-format=absolute", "--git-path", "index"), f"{scratch}/index")
        whole.run("add", "-A", "--ignore-errors", ok=(0, 1, 128))  # a file that cannot be read is left out
        for number, path in enumerate(dict.fromkeys(context), 1):
            inside = path.is_relative_to(home)
            places[path] = place = str(path.relative_to(home)) if inside else f"context-{number}/{path.name}"
            if not (inside and whole("ls-files", "--", literal(place))):
                _graft(whole, _stager(repo, path if path.is_dir() else path.parent, f"{scratch}/{number}"), path, place)
        tree = whole("write-tree")
    return View(repo, repo.commit(tree, repo.resolve("HEAD"), "Uncommitted changes")), places


def _stager(repo: Repo, folder: Path, index: str) -> Git:
    """Git for the files of any folder, with an index of its own, so that the user's is never touched."""
    git_dir = repo.git("rev-parse", "--absolute-git-dir")
    options = (f"--git-dir={git_dir}", f"--work-tree={folder}", "-c", "core.splitIndex=false")
    return Git(folder, options, {**repo.git.env, "GIT_INDEX_FILE": index})


def _graft(whole: Git, part: Git, path: Path, place: str) -> None:
    """A file is taken even if it is ignored. Inside a folder, ignored files stay out, as they may be secrets."""
    part.run("add", "--ignore-errors", *(["-A"] if path.is_dir() else ["-f", "--", literal(path.name)]), ok=None)
    if not part("ls-files"):
        raise Refusal(f"--context {path}: holds no file that can be read and is not ignored; name the files themselves")
    folder = place if path.is_dir() else str(Path(place).parent)
    whole("read-tree", "-i", "--prefix=" + ("" if folder == "." else f"{folder}/"), part("write-tree"))

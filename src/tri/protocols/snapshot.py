"""What members see: one commit that holds the files as they were when the question was asked."""

import contextlib
import io
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from tri.errors import Refusal
from tri.text import some
from tri.workspace.git import Git, literal
from tri.workspace.repo import Repo

_SECRETS = (":(exclude,glob)**/.env", ":(exclude,glob)**/.env.*")  # outside git nothing says that they are ignored


@dataclass(frozen=True)
class View:
    repo: Repo
    commit: str

    @cached_property
    def files(self) -> dict[str, str]:
        """Each path, with its blob's hash."""
        entries = (entry.partition("\t") for entry in self.repo.git.fields("ls-tree", "-r", "-z", self.commit))
        return {path: about.split()[2] for about, _, path in entries if about.split()[1] == "blob"}

    @cached_property
    def nothing(self) -> str:
        """A commit with no files. It has no date, so that a resume makes the same one even if git has collected it."""
        dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "@0 +0000")
        return self.repo.git("commit-tree", self.repo.git("mktree"), stdin="No files", env=dates)

    def read(self, path: str) -> str:
        """A document that goes into a prompt."""
        with contextlib.suppress(UnicodeDecodeError):
            if "\0" not in (text := decoded(self._bytes(path))):
                return text
        raise Refusal(f"{path}: not UTF-8 text; save it as UTF-8")

    def length_of(self, path: str) -> int | None:
        """A file's length in lines, 0 for a folder, and None if there is no such path."""
        if path not in self.files:
            return 0 if path and PurePosixPath(path) in self._folders else None
        if path not in self._lengths:
            self._lengths[path] = max(1, len(self._bytes(path).splitlines()))
        return self._lengths[path]

    @cached_property
    def _lengths(self) -> dict[str, int]:
        """Each file is measured once, because reading one starts a git process."""
        return {}

    @cached_property
    def _folders(self) -> set[PurePosixPath]:
        parents = {path.rpartition("/")[0] for path in self.files}
        return {folder for parent in map(PurePosixPath, parents) for folder in (parent, *parent.parents)}

    def named(self, name: str) -> list[str]:
        """The files of that name, in any case, outermost first."""
        found = (path for path in self.files if path.rpartition("/")[2].lower() == name.lower())
        return sorted(found, key=lambda path: path.count("/"))

    def _bytes(self, path: str) -> bytes:
        """Through links, as AGENTS.md often is one. A link that leads to no file here is empty."""
        asked = self.repo.git.run("cat-file", "--batch", "-z", "--follow-symlinks", stdin=f"{self.commit}:{path}\0")
        heading, _, content = asked.stdout.partition(b"\n")
        return content[:-1] if b" blob " in heading else b""


def decoded(data: bytes) -> str:
    """With Unix line ends, and no byte order mark."""
    return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()


def scratch_repository(place: Path) -> Repo:
    """Outside git, members' copies are worktrees of a repository that lives in the run's folder."""
    Git(place.parent)("init", "-q", "--template=", place.name)
    return Repo.at(place)


def capture(repo: Repo, home: Path, context: Sequence[Path], notices: list[str]) -> tuple[View, dict[Path, str]]:
    """The checkout and the `context` paths, with each one's name there. `home` is what such names are relative to."""
    with tempfile.TemporaryDirectory() as scratch:
        whole, places = _stager(repo, repo.root, f"{scratch}/index"), {}
        with contextlib.suppress(FileNotFoundError):  # the user's index spares hashing what has not changed
            shutil.copy2(repo.git("rev-parse", "--path-format=absolute", "--git-path", "index"), f"{scratch}/index")
        whole.run("add", "-A", "--ignore-errors", ok=(0, 1, 128))  # a file that cannot be read is left out
        # Of a submodule or a nested repository git holds only a pointer, which would be in the way of its files.
        nested = [entry.partition("\t")[2] for entry in whole.fields("ls-files", "-sz") if entry.startswith("160000")]
        whole("update-index", "--force-remove", "-z", "--stdin", stdin="".join(f"{name}\0" for name in nested))
        for number, path in enumerate(dict.fromkeys(context), 1):
            inside = path.is_relative_to(home)
            places[path] = place = str(path.relative_to(home)) if inside else f"context-{number}/{path.name}"
            source, name = whole, place
            if not (inside and whole("ls-files", "--", literal(place))):
                source, name = _stager(repo, path if path.is_dir() else path.parent, f"{scratch}/{number}"), "."
                _graft(whole, source, path, place)
            if path.is_dir() and (unseen := source.fields("ls-files", "-oz", "--directory", "--", literal(name))):
                notices.append(f"--context {place}: {some(unseen, 3)} left out as ignored; name any that members need")
        if unseen := [name for name in nested if not whole("ls-files", "--", literal(name))]:
            notices.append(f"members will not see the nested repositories {some(unseen, 3)}; --context shows them one")
        tree = whole("write-tree")
    return View(repo, repo.commit(tree, repo.resolve("HEAD"), "Uncommitted changes")), places


def _stager(repo: Repo, folder: Path, index: str) -> Git:
    """Git for the files of any folder, with an index of its own, so that the user's is never touched."""
    git_dir = repo.git("rev-parse", "--absolute-git-dir")
    options = (f"--git-dir={git_dir}", f"--work-tree={folder}", "-c", "core.splitIndex=false")
    return Git(folder, options, {**repo.git.env, "GIT_INDEX_FILE": index})


def _graft(whole: Git, part: Git, path: Path, place: str) -> None:
    """A file is taken even if it is ignored. Inside a folder, ignored files stay out, as they may be secrets."""
    wanted = ["-A", "--", *_SECRETS] if path.is_dir() else ["-f", "--", literal(path.name)]
    part.run("add", "--ignore-errors", *wanted, ok=None)
    if not part("ls-files"):
        raise Refusal(f"--context {path}: holds no file that can be read and is not ignored; name the files themselves")
    folder = place if path.is_dir() else str(Path(place).parent)
    whole("read-tree", "-i", "--prefix=" + ("" if folder == "." else f"{folder}/"), part("write-tree"))

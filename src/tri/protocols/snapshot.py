"""What members see: one commit that holds the user's files as they were when the question was asked."""

import contextlib
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

from tri.errors import Refusal
from tri.specs import limits
from tri.specs.files import read_text
from tri.specs.problems import Flaw
from tri.text import clip, some
from tri.workspace.git import Git, literal
from tri.workspace.repo import Repo

LONGEST_GUIDE, MOST_GUIDES = 16_000, 4
_SECRETS = (":(exclude,glob)**/.env", ":(exclude,glob)**/.env.*")  # Outside git, nothing says that they are ignored.
_NESTED_REPOSITORY = "160000"  # its mode in git's index
# A commit with a fixed date comes out the same each time, so a resume can make it again if git has collected it.
_NO_DATE = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "@0 +0000")


@dataclass
class Snapshot:
    repo: Repo
    commit: str
    shown: dict[str, str] = field(default_factory=dict)  # by each path that the user typed, its place here

    def __post_init__(self) -> None:
        """Reading a file starts a git process, so what is asked for again and again is cached."""
        self.guides, self.length_of = cache(self._guides), cache(self._length_of)

    @cached_property
    def files(self) -> dict[str, str]:
        """By each file's path, the hash of its content."""
        files = {}
        for entry in self.repo.git.fields("ls-tree", "-r", "-z", self.commit):
            about, _, path = entry.partition("\t")
            _, kind, blob = about.split()
            if kind == "blob":
                files[path] = blob
        return files

    @cached_property
    def empty(self) -> str:
        """A commit with no files, for members who search the web."""
        return self.repo.git("commit-tree", self.repo.git("mktree"), stdin="No files", env=_NO_DATE)

    def _guides(self, project: str = "") -> dict[str, str]:
        """By its path, the text of each document that every member reads.

        A project in a subfolder gets the repository's AGENTS.md and its own, and none of a project beside it.
        """
        rules = self.named("AGENTS.md")
        rules = [path for path in rules if path.rpartition("/")[0] in ("", project)] if project else rules[:1]
        paths = [*rules, *self.named("domain.md")][:MOST_GUIDES]
        return {path: clip(self.read(path), LONGEST_GUIDE) for path in paths}

    def read(self, path: str) -> str:
        """A document that goes into a prompt."""
        with contextlib.suppress(UnicodeDecodeError):
            if "\0" not in (text := self.content(path).decode("utf-8-sig")):
                return text.replace("\r\n", "\n")
        raise Refusal(f"{path}: not UTF-8 text; save it as UTF-8")

    def content(self, path: str) -> bytes:
        """Links are followed, as AGENTS.md often is one. A link that leads to no file of the snapshot is empty."""
        asked = self.repo.git.run("cat-file", "--batch", "-z", "--follow-symlinks", stdin=f"{self.commit}:{path}\0")
        heading, _, content = asked.stdout.partition(b"\n")
        return content[:-1] if b" blob " in heading else b""

    def _length_of(self, path: str) -> int | None:
        """A file's length in lines, 0 for a folder, and None if there is no such path."""
        if path in self.files:
            return max(1, len(self.content(path).splitlines()))
        return 0 if self.under(path.rstrip("/")) else None

    def named(self, name: str) -> list[str]:
        """The files of that name, in upper or lower case, outermost first."""
        found = (path for path in self.files if path.rpartition("/")[2].lower() == name.lower())
        return sorted(found, key=lambda path: path.count("/"))

    def under(self, place: str) -> list[str]:
        """The files at or below a path."""
        return [path for path in self.files if place in (".", path) or path.startswith(f"{place}/")]

    def with_files_of(self, other: "Snapshot", places: Sequence[str]) -> "Snapshot":
        """This snapshot, together with the files that only the other has under those paths."""
        extra = [path for place in places for path in other.under(place) if path not in self.files]
        if not extra:
            return self
        with tempfile.TemporaryDirectory() as scratch:
            git = _git_with_index(self.repo, self.repo.root, f"{scratch}/index")
            git("read-tree", self.commit)
            entries = "".join(f"100644 {other.files[path]}\t{path}\0" for path in extra)
            git("update-index", "-z", "--index-info", stdin=entries)
            tree = git("write-tree")
        return Snapshot(self.repo, self.repo.git("commit-tree", tree, "-p", self.commit, stdin="Context", env=_NO_DATE))


def read_document(path: Path) -> str:
    """A document of tri's that the user may have edited."""
    try:
        return read_text(path, limits.SPEC_BYTES)
    except Flaw as flaw:
        raise Refusal(f"{path}: {flaw}") from None


def scratch_repository(place: Path) -> Repo:
    """Outside git, members' copies come from a repository that tri makes in the run's folder."""
    Git(place.parent)("init", "-q", "--template=", place.name)
    return Repo.at(place)


def capture(repo: Repo, root: Path, context: Mapping[str, Path], notices: list[str]) -> Snapshot:
    """A snapshot of the checkout and of the `context` paths, which are given by how they were typed.

    A path below `root` keeps its place. One from elsewhere goes into a folder `context-N`.
    """
    with tempfile.TemporaryDirectory() as scratch:
        staged, nested = _stage_checkout(repo, f"{scratch}/index")
        places = {}
        for number, path in enumerate(dict.fromkeys(context.values()), 1):
            is_inside = path.is_relative_to(root)
            places[path] = place = str(path.relative_to(root)) if is_inside else f"context-{number}/{path.name}"
            if is_inside and _has(staged, place):
                left_out = _unstaged(staged, place)
            else:
                own = _git_with_index(repo, path if path.is_dir() else path.parent, f"{scratch}/{number}")
                _add_context(staged, own, path, place)
                left_out = _unstaged(own, ".") if path.is_dir() else []
            if left_out:
                advice = "name any that members need"
                notices.append(f"--context {place}: {some(left_out, 3)} left out as ignored; {advice}")
        if unseen := [name for name in nested if not _has(staged, name)]:
            notices.append(f"members will not see the nested repositories {some(unseen, 3)}; --context shows them one")
        commit = repo.commit(staged("write-tree"), repo.resolve("HEAD"), "Uncommitted changes")
    snapshot = Snapshot(repo, commit, {typed: places[path] for typed, path in context.items()})
    snapshot.guides()  # A guide that is not text is refused now, before anything is spent.
    return snapshot


def _stage_checkout(repo: Repo, index: str) -> tuple[Git, list[str]]:
    """Stage every file that is not ignored. Also returns the nested repositories, which are left out."""
    git = _git_with_index(repo, repo.root, index)
    with contextlib.suppress(FileNotFoundError):  # A copy of the user's index spares hashing what has not changed.
        shutil.copy2(repo.git("rev-parse", "--path-format=absolute", "--git-path", "index"), index)
    git.run("add", "-A", "--ignore-errors", ok=(0, 1, 128))  # A file that cannot be read is left out.
    # Git holds only a pointer to a nested repository, which would be in the way of its files if `--context` names it.
    entries = git.fields("ls-files", "-sz")
    nested = [entry.partition("\t")[2] for entry in entries if entry.startswith(_NESTED_REPOSITORY)]
    git("update-index", "--force-remove", "-z", "--stdin", stdin="".join(f"{name}\0" for name in nested))
    return git, nested


def _git_with_index(repo: Repo, folder: Path, index: str) -> Git:
    """Git for the files of any folder, with an index of its own, so that the user's is never touched."""
    git_dir = repo.git("rev-parse", "--absolute-git-dir")
    options = (f"--git-dir={git_dir}", f"--work-tree={folder}", "-c", "core.splitIndex=false")
    return Git(folder, options, {**repo.git.env, "GIT_INDEX_FILE": index})


def _has(git: Git, place: str) -> bool:
    return bool(git("ls-files", "--", literal(place)))


def _unstaged(git: Git, place: str) -> list[str]:
    return git.fields("ls-files", "-oz", "--directory", "--", literal(place))


def _add_context(staged: Git, own: Git, path: Path, place: str) -> None:
    """A file is taken even if it is ignored. Inside a folder, ignored files stay out, as they may be secrets."""
    wanted = ["-A", "--", *_SECRETS] if path.is_dir() else ["-f", "--", literal(path.name)]
    own.run("add", "--ignore-errors", *wanted, ok=None)
    if not own("ls-files"):
        raise Refusal(f"--context {path}: holds no file that can be read and is not ignored; name the files themselves")
    folder = place if path.is_dir() else str(Path(place).parent)
    prefix = "" if folder == "." else f"{folder}/"
    staged("read-tree", "-i", f"--prefix={prefix}", own("write-tree"))

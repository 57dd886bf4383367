"""Every git command that tri runs goes through here."""

import contextlib
import errno
import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import field, replace
from functools import cache
from pathlib import Path

from tri.errors import Refusal
from tri.frozen import Frozen

OLDEST = (2, 38)
# Inherited from a hook or an alias, these would point git, and a builder's git, at the wrong repository.
_LOCATING = {
    "GIT_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_PREFIX",
    "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH", "GIT_NAMESPACE", "GIT_CONFIG",
    "GIT_GRAFT_FILE", "GIT_SHALLOW_FILE", "GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE",
    "GIT_LITERAL_PATHSPECS", "GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS",
}  # fmt: skip
# tri's git runs no hook or daemon and starts no housekeeping, whatever the user has set.
_CONFIG = (
    "core.hooksPath=/dev/null", "core.fsmonitor=false", "core.safecrlf=false", "gc.auto=0", "maintenance.auto=false",
    "submodule.recurse=false", "log.showSignature=false", "color.ui=false",
)  # fmt: skip
_OPTIONS = ["--no-optional-locks", *(word for setting in _CONFIG for word in ("-c", setting))]
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_PROBE_SIZE = 1 << 20


class GitError(Exception):
    """Git refused, or failed. `folder` is where it ran."""

    def __init__(self, message: str, folder: Path | None = None) -> None:
        super().__init__(message)
        self.folder = folder


class CannotSign(GitError):
    """As when the key has locked itself, or its card was taken out."""


class GitKilled(Exception):
    """A signal ended git before it answered. This is no GitError, which callers take for git's own refusal."""


_running: set[int] = set()


def abort_running() -> None:
    """End every git command under way, for one that hangs, as on a signing prompt or a dead server."""
    for leader in _running.copy():
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGTERM)


def without_git_location(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if name not in _LOCATING}


@cache
def _program() -> str:
    if found := shutil.which("git"):
        return found
    raise Refusal("git is not installed; install git 2.38 or later, or use --in-place")


class Git(Frozen):
    folder: Path
    options: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=lambda: without_git_location(os.environ))

    def run(
        self,
        *args: str,
        stdin: str | bytes = "",
        ok: tuple[int, ...] | None = (0,),
        env: Mapping[str, str] | None = None,
    ) -> subprocess.CompletedProcess[bytes]:
        with self.start(*args, env=env) as git:
            _running.add(git.pid)
            try:
                stdout, stderr = git.communicate(os.fsencode(stdin))
            finally:
                _running.discard(git.pid)
        if -git.returncode in (signal.SIGTERM, signal.SIGKILL, signal.SIGINT, signal.SIGHUP):
            raise GitKilled(f"git {args[0]} was ended by {signal.Signals(-git.returncode).name}")
        if ok is not None and git.returncode not in ok:
            raise GitError(f"git {args[0]}: {stderr.decode(errors='replace').strip()}", self.folder)
        return subprocess.CompletedProcess(args, git.returncode, stdout, stderr)

    def start(
        self, *args: str, env: Mapping[str, str] | None = None, stderr: int = subprocess.PIPE
    ) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [_program(), "-C", self.folder, *_OPTIONS, *self.options, *args],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            env={**self.env, "GIT_TERMINAL_PROMPT": "0", **(env or {})},
            start_new_session=True,  # Ctrl-C, or a kill of tri's group, must not cut a checkout in half
            close_fds=False,  # so it holds the lock that makes the next dispatcher wait for it
        )

    def borrowing(self, objects: Path) -> "Git":
        """One that also finds the objects in this folder."""
        return replace(self, env={**self.env, "GIT_ALTERNATE_OBJECT_DIRECTORIES": quoted(str(objects))})

    @contextlib.contextmanager
    def blobs(self) -> Iterator[Callable[[str], bytes | None]]:
        """A function from a blob's id to its content, or to None if git lacks it. One process serves every call."""
        with contextlib.ExitStack() as stack:
            reader = cache(lambda: stack.enter_context(self.start("cat-file", "--batch", stderr=subprocess.DEVNULL)))

            def read(blob: str) -> bytes | None:
                questions, answers = reader().stdin, reader().stdout
                assert questions and answers
                os.write(questions.fileno(), f"{blob}\n".encode())
                header = answers.readline().split()
                if not header:
                    raise GitError(f"git cat-file: cannot read {blob}", self.folder)
                return answers.read(int(header[2]) + 1)[:-1] if len(header) == 3 else None

            yield read

    def __call__(self, *args: str, stdin: str = "", env: Mapping[str, str] | None = None) -> str:
        return os.fsdecode(self.run(*args, stdin=stdin, env=env).stdout).removesuffix("\n")

    def succeeds(self, *args: str) -> bool:
        return self.run(*args, ok=None).returncode == 0

    def fields(self, *args: str, ok: tuple[int, ...] | None = (0,)) -> list[str]:
        """The output of a command that was given `-z`."""
        return os.fsdecode(self.run(*args, ok=ok).stdout).split("\0")[:-1]

    def changes(self, command: str, *args: str, ok: tuple[int, ...] | None = (0,)) -> dict[str, str]:
        """Each path that a diff command lists, with git's letter for the change. A rename is a D and an A."""
        fields = self.fields(command, "-z", "--name-status", "--no-renames", *args, ok=ok)
        return dict(zip(fields[1::2], fields[::2], strict=True))

    def changed_paths(self, old: str, new: str) -> dict[str, str]:
        return self.changes("diff-tree", "-r", old, new)


def git_version() -> str:
    version = Git(Path("/"))("version").split()[2]
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST:
        raise Refusal(f"git {version} is too old; install git {OLDEST[0]}.{OLDEST[1]} or later")
    return version


def is_disk_full(error: BaseException) -> bool:
    """Git gives its reason only in words, so after its failure the disk itself is asked for some room."""
    if isinstance(error, GitError) and error.folder:
        try:
            with tempfile.TemporaryFile(dir=error.folder) as probe:
                probe.write(os.urandom(_PROBE_SIZE))
        except OSError as refusal:
            error = refusal
    return isinstance(error, OSError) and error.errno in _NO_ROOM


def literal(path: str) -> str:
    """The pathspec for a path, whatever characters it has."""
    return f":(literal){path}"


def quoted(text: str) -> str:
    """As git reads text in its config and in a list of paths."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'

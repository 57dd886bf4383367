"""A scratch git repository with a task folder, and the `tri` command to run in it.

    project.task("a")                                    # a builder that writes a.txt
    project.task("b", "hold; cp a.txt b.txt", depends_on=["a"])
    run = project.start()                                # tri dispatch tasks, in the background
    project.wait_held("b")
    project.release("b")
    run.finish(exit=0)
    assert project.landed() == ["a", "b"]

The default engine, `sh`, is bin/builder. It runs the task's script, which sees `$prompt`, `$BOX` (a folder outside
the repository) and the `hold` command. `project.use_clis(model)` adds the real `claude` and `codex`.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import yaml

from support.clis import install_clis
from support.tools import TRI, tool

PATIENCE = 60  # seconds; only a failing test waits this long
_BIN = Path(__file__).with_name("bin")


def wait_until(condition, describe=lambda: "", timeout=PATIENCE):
    """The condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not so after {timeout} s\n{describe()}"
        time.sleep(0.03)
    return value


def _read(path):
    return path.read_text(errors="replace") if path.exists() else ""


class Command(subprocess.Popen):
    """A process that leads its own group. Its output goes to files, which its children cannot keep us waiting on."""

    def __init__(self, project, argv, cwd=None, env=(), **options):
        self._project = project
        self._folder = Path(tempfile.mkdtemp(dir=project.box / "output"))
        with open(self._folder / "out", "w") as out, open(self._folder / "err", "w") as err:
            options = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err, "start_new_session": True} | options
            super().__init__([*map(str, argv)], cwd=cwd or project.repo, env=project.env | dict(env), **options)

    @property
    def out(self):
        return _read(self._folder / "out")

    @property
    def err(self):
        return _read(self._folder / "err")

    @property
    def text(self):
        return self.out + self.err

    @property
    def json(self):
        return json.loads(self.out)

    def finish(self, exit=0, timeout=PATIENCE):
        """Wait for the end, and check the exit code (None: any) and that there was no traceback."""
        with suppress(subprocess.TimeoutExpired):
            self.wait(timeout)
        assert self.returncode is not None, f"still running: {self.args}\n{self._project.describe()}"
        assert "Traceback (most recent" not in self.text, self.text
        assert exit in (None, self.returncode), f"exit {self.returncode}, not {exit}\n{self._project.describe()}"
        return self


class Project:
    def __init__(self, root, name="repo"):
        self.root = root = root.resolve()
        self.repo, self.home, self.box = root / name, root / "home", root / "box"
        self.commands = []
        self.settings = {}
        for folder in ("bin", "scripts", "prompts", "held", "released", "output"):
            (self.box / folder).mkdir(parents=True)
        for folder in (self.repo, self.home, root / "tmp"):
            folder.mkdir()
        # Built from nothing, so that no key, CI flag or PYTHONDONTWRITEBYTECODE comes in from outside.
        path = self.box / "bin", _BIN, TRI.parent, Path(shutil.which("git")).parent, os.defpath
        self.env = {
            "PATH": os.pathsep.join(map(str, path)),
            "HOME": str(self.home),
            "XDG_STATE_HOME": str(root / "state"),
            "TMPDIR": str(root / "tmp"),
            "BOX": str(self.box),
            "LANG": "C.UTF-8",
            "BROWSER": "true",
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        (self.home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
        self.git("init", "-q", "-b", "main")
        self.base = self.commit({"README.md": "# Scratch\n"})
        self.configure(engine="sh", backoff="50ms", engines={"sh": {"command": ["builder"]}})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill_everything()

    # Arranging

    @property
    def tasks(self):
        return self.repo / "tasks"

    def write(self, files):
        for name, text in files.items():
            (self.repo / name).parent.mkdir(parents=True, exist_ok=True)
            (self.repo / name).write_text(text)

    def commit(self, files, message="The user's own work"):
        self.write(files)
        self.git("add", "--", *files)
        self.git("commit", "-qm", message)
        return self.head

    def configure(self, engines=(), **settings):
        """Add to tasks/tri.yaml. None removes a key."""
        merged = self.settings | settings | {"engines": self.settings.get("engines", {}) | dict(engines)}
        self.settings = {key: value for key, value in merged.items() if value is not None}
        self.write({"tasks/tri.yaml": yaml.safe_dump(self.settings)})

    def task(self, id, body=None, **keys):
        """Write tasks/ID.md. The body is a shell script for `sh`, and markers for the real CLIs."""
        if body is not None:
            (self.box / "scripts" / id).write_text(body + "\n")
        front = f"---\n{yaml.safe_dump(keys)}---\n" if keys else ""
        self.write({f"tasks/{id}.md": f"{front}# Task {id}\n\n{body or 'Write a file.'}\n"})

    def program(self, name, script):
        """Put a shell script on the PATH."""
        path = self.box / "bin" / name
        path.unlink(missing_ok=True)  # it may be a link to a real program
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)

    def use_tools(self, *names):
        for name in names:
            (self.box / "bin" / name).symlink_to(tool(name))

    def use_clis(self, model):
        self.env |= install_clis(model.url, self.home, self.box / "bin")

    # Acting

    def spawn(self, *argv, **options):
        self.commands.append(Command(self, argv, **options))
        return self.commands[-1]

    def tri(self, *args, exit=0, **options):
        return self.spawn(TRI, *args, **options).finish(exit)

    def dispatch(self, *flags, **options):
        return self.tri("dispatch", "tasks", *flags, **options)

    def start(self, *flags, **options):
        return self.spawn(TRI, "dispatch", "tasks", *flags, **options)

    def start_patched(self, code, *flags, **options):
        """As `start`, in an interpreter that runs `code` first."""
        launch = f"{code}\nfrom tri.__main__ import main\nmain()"
        return self.spawn(sys.executable, "-c", launch, "dispatch", "tasks", *flags, **options)

    def git(self, *args, cwd=None):
        done = subprocess.run(["git", *args], cwd=cwd or self.repo, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def release(self, *names):
        for name in names:
            (self.box / "released" / name).touch()

    def wait_until(self, condition, timeout=PATIENCE):
        return wait_until(condition, self.describe, timeout)

    def wait_held(self, *names):
        self.wait_until(lambda: self.held().issuperset(names))

    def wait_signal(self, text):
        self.wait_until(lambda: text in self.signal)

    def kill_everything(self):
        """As a power cut would: nothing gets the chance to react to another's death."""
        while processes := self.processes():
            for act in (psutil.Process.suspend, psutil.Process.kill):
                for process in processes:
                    with suppress(psutil.NoSuchProcess):
                        act(process)
        for command in self.commands:
            command.wait()

    # Looking

    @property
    def run_folder(self):
        return (self.tasks / ".dispatch-logs/latest").resolve()

    @property
    def signal(self):
        return _read(self.run_folder / "signal").strip()

    @property
    def digest(self):
        return _read(self.run_folder / "digest.txt")

    @property
    def summary(self):
        return json.loads((self.run_folder / "summary.json").read_text())

    @property
    def statuses(self):
        return {row["id"]: row["status"] for row in self.summary["tasks"]}

    @property
    def head(self):
        return self.git("rev-parse", "HEAD")

    @property
    def run_branch(self):
        return f"tri/{self.run_folder.name}"

    def row(self, id):
        return next(row for row in self.summary["tasks"] if row["id"] == id)

    def error(self, id):
        return self.row(id)["error"] or ""

    def read(self, name):
        return (self.repo / name).read_text()

    def note(self, name):
        """What a script wrote to $BOX/NAME."""
        return _read(self.box / name)

    def starts(self):
        """The task of each `sh` builder that has started, in order."""
        return self.note("starts").splitlines()

    def prompts(self, id):
        return self.note(f"prompts/{id}").split("\0")[:-1]

    def held(self):
        return set(os.listdir(self.box / "held"))

    def landed(self, ref="HEAD"):
        """The tasks whose commits are in `ref`, oldest first."""
        return self.git("log", "--reverse", "--format=%(trailers:key=Tri-Task,valueonly)", ref).split()

    def files(self, ref="HEAD"):
        return set(self.git("ls-tree", "-rz", "--name-only", ref).split("\0")) - {""}

    def refs(self, prefix="refs"):
        return self.git("for-each-ref", "--format=%(refname)", prefix).split()

    def processes(self):
        """The live processes that this project's commands started, known by its scratch home."""
        found = psutil.process_iter(["environ", "cmdline"], ad_value={})
        return [process for process in found if (process.info["environ"] or {}).get("HOME") == str(self.home)]

    def assert_nothing_left(self):
        """No process, slot in use, ref or uncommitted change: how an applied run leaves things."""
        self.wait_until(lambda: not self.processes(), timeout=10)
        assert self.git("worktree", "list", "--porcelain").count("worktree ") == 1, self.git("worktree", "list")
        assert not list((self.root / "state").rglob(".git")), "a slot was not emptied"
        assert not list((self.root / "state").glob("tri/slots/*/*/lease")), "a slot was not given back"
        assert not (left := self.refs("refs/heads/tri") + self.refs("refs/tri")), left
        assert not (changes := self.git("status", "--porcelain", "--", ":!tasks")), changes

    def describe(self):
        lines = [f"$ {' '.join(command.args[1:])}\n{command.text[-3000:]}" for command in self.commands[-3:]]
        running = [" ".join(process.info["cmdline"] or ())[:200] for process in self.processes()]
        return "\n".join([*lines, f"signal: {self.signal}", self.digest, "processes:", *running])

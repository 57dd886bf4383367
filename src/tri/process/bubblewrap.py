"""Confining a command with bubblewrap, which is how Linux does it without root."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import cache

from tri.engines.policy import Policy
from tri.process.command import Command
from tri.process.sandbox_paths import scratch_variables
from tri.text import one_line

# A command that root starts may still act on any file and as any user, but cannot undo its mounts.
_ROOT_KEEPS = ("CHOWN", "DAC_OVERRIDE", "FOWNER", "KILL", "NET_BIND_SERVICE", "SETGID", "SETUID")
_ISOLATED = ("--unshare-user", "--unshare-pid", "--unshare-net", "--proc", "/proc")


def confine(command: Command, policy: Policy) -> Command:
    env = {name: value for name, value in command.env.items() if name not in policy.hidden_variables}
    return replace(command, argv=[*prefix(policy), *command.argv], env=env | scratch_variables(env))


def prefix(policy: Policy) -> list[str]:
    """What follows these words keeps the machine's processes, so that tri can find and end all that it starts."""
    words = list(_base())
    for path, right in policy.boundaries().items():
        if right != "hidden":
            words += ["--bind-try" if right == "write" else "--ro-bind-try", path, path]
        elif os.path.isdir(path):
            words += ["--tmpfs", path]
        else:
            words += ["--dev-bind", os.devnull, path]
    if not policy.network:
        words.append("--unshare-net")
    return [*words, "--"]


@cache
def _base() -> tuple[str, ...]:
    program = shutil.which("bwrap") or "bwrap"
    words = [program, "--ro-bind", "/", "/", "--dev-bind", "/dev", "/dev", "--bind", "/proc", "/proc"]
    if os.geteuid() == 0:
        words += ["--cap-drop", "ALL"]
        for right in _ROOT_KEEPS:
            words += ["--cap-add", f"CAP_{right}"]
    return tuple(words)


def begin_trial() -> None:
    """Spares `fault` its wait. That must then be asked before tri forks, or reaps its children."""
    _trial(_ISOLATED)


def isolation_fault() -> str | None:
    """Why bubblewrap cannot give a command its own processes and network here, as the engines' sandboxes ask it to."""
    return _fault(_ISOLATED)


def fault() -> str | None:
    """Why `confine` cannot work here, with the cure. Where all is well, this and the above share one trial."""
    return isolation_fault() and _fault(())


@cache
def _trial(options: tuple[str, ...]) -> subprocess.Popen[str] | None:
    argv = [*_base(), *options, "--", "/bin/sh", "-c", ":"]
    try:
        return subprocess.Popen(argv, env={}, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, errors="replace")
    except OSError:
        return None


@cache
def _fault(options: tuple[str, ...]) -> str | None:
    if sys.platform != "linux":
        return "only Linux has bubblewrap"
    if (trial := _trial(options)) is None:
        return "bubblewrap is missing; `apt install bubblewrap socat` cures it"
    if trial.wait() == 0:
        return None
    complaint = one_line(trial.stderr.read() if trial.stderr else "", 100)
    return (
        f"bubblewrap cannot start ({complaint}); allow it user namespaces: "
        "on Ubuntu by `sysctl kernel.apparmor_restrict_unprivileged_userns=0`, in Docker by `--privileged`"
    )

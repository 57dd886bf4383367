"""Confining a command with bubblewrap, which is how Linux does it without root."""

import os
import shutil
import sys
from dataclasses import replace
from functools import cache

from tri.engines.base import ask
from tri.engines.policy import Policy
from tri.process.command import Command
from tri.process.sandbox_paths import scratch_variables
from tri.text import one_line

# A command that root starts may still act on any file and as any user, but cannot undo its mounts.
_ROOT_KEEPS = ("CHOWN", "DAC_OVERRIDE", "FOWNER", "KILL", "NET_BIND_SERVICE", "SETGID", "SETUID")
_ISOLATED = ("--unshare-user", "--unshare-pid", "--unshare-net", "--proc", "/proc")


def confine(command: Command, policy: Policy) -> Command:
    """The command keeps the machine's processes and devices, so that tri can find and end all that it starts."""
    words = _base()
    for path, right in policy.boundaries().items():
        name = str(path)
        if right != "hidden":
            words += ["--bind-try" if right == "write" else "--ro-bind-try", name, name]
        elif os.path.isdir(name):
            words += ["--tmpfs", name]
        else:
            words += ["--dev-bind", os.devnull, name]
    if not policy.network:
        words.append("--unshare-net")
    env = {name: value for name, value in command.env.items() if name not in policy.hidden_variables}
    return replace(command, argv=[*words, "--", *command.argv], env=env | scratch_variables(env))


@cache
def _program() -> str | None:
    return shutil.which("bwrap")


def _base() -> list[str]:
    words = [_program() or "bwrap", "--ro-bind", "/", "/", "--dev-bind", "/dev", "/dev", "--bind", "/proc", "/proc"]
    if os.geteuid() == 0:
        words += ["--cap-drop", "ALL"]
        for right in _ROOT_KEEPS:
            words += ["--cap-add", f"CAP_{right}"]
    return words


@cache
def isolation_fault() -> str | None:
    """Why bubblewrap cannot give a command its own processes and network here, as the engines' sandboxes ask it to."""
    return _try(*_ISOLATED)


@cache
def fault() -> str | None:
    """Why `confine` cannot work here, with the cure. Where all is well, this and the above share one trial."""
    return isolation_fault() and _try()


def _try(*options: str) -> str | None:
    if sys.platform != "linux":
        return "only Linux has bubblewrap"
    if not _program():
        return "bubblewrap is missing; `apt install bubblewrap socat` cures it"
    tried = ask([*_base(), *options, "--", "/bin/sh", "-c", ":"], {})
    if tried and tried.returncode == 0:
        return None
    return (
        f"bubblewrap cannot start ({one_line(tried.stderr if tried else '', 100)}); allow it user namespaces: "
        "on Ubuntu by `sysctl kernel.apparmor_restrict_unprivileged_userns=0`, in Docker by `--privileged`"
    )

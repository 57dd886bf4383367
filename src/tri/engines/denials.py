"""Telling what a sandbox denied, and which setting would allow it.

No sandbox reports what it refuses. The only trace is the error that the refused program prints, so an error counts
when the policy confirms it.
"""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from tri.core.values import Denial
from tri.engines.policy import Policy
from tri.text import one_line

NETWORK = "sandbox: {network: true}"
OFF = "sandbox: off"

_SHELL_TOOLS = ("bash", "run_shell_command")
_READ_ONLY = "read-only file system|operation not permitted"  # as Linux and macOS put it
_UNREADABLE = "permission denied|no such file"
_OFFLINE = (
    r"could not resolve host|temporary failure in name resolution|network is unreachable|getaddrinfo EAI_AGAIN"
    r"|socket: operation not permitted|\[Errno 1\] Operation not permitted$|(listen|connect) EPERM|curl: \(7\)"
)
_HOST_REFUSED = re.compile(r"^deny network-outbound (\S+)")
_PATH = re.compile(r"""['"`‘](/[^'"`’]+)['"`’]|(?<= )(/[^\s:'"`,]+)""")
# Lower-case words, one of which is in every line worth a closer look.
_SIGNS = (
    "read-only f",
    "not permitted",
    "permission denied",
    "no such file",
    "resol",
    "network",
    "eai_",
    "eperm",
    "(7)",
)
_LONGEST_LINE, _LONGEST_OUTPUT = 1000, 200_000


def denials_in(output: str, policy: Policy) -> Iterator[Denial]:
    """What a confined command's output shows that it was denied."""
    for line in output[-_LONGEST_OUTPUT:].splitlines():
        lowered = line[:_LONGEST_LINE].lower()
        if any(sign in lowered for sign in _SIGNS) and (denial := _denial_in(line[:_LONGEST_LINE], policy)):
            yield denial


def _denial_in(line: str, policy: Policy) -> Denial | None:
    if refused := _HOST_REFUSED.match(line):
        return Denial(f"connect to {one_line(refused[1], 80)}", OFF if policy.network else NETWORK)
    if not policy.network and re.search(_OFFLINE, line, re.IGNORECASE):
        return Denial("use the network, or a socket", NETWORK)
    paths = [Path(os.path.realpath(quoted or bare)) for quoted, bare in _PATH.findall(line) if "\0" not in line]
    for path in reversed(paths):
        right = policy.right_at(path)
        if right != "write" and re.search(_READ_ONLY, line, re.IGNORECASE):
            return write_denied(path, policy)
        if right == "hidden" and re.search(_UNREADABLE, line, re.IGNORECASE):
            return read_denied(path, policy)
    return None


def write_denied(path: Path, policy: Policy) -> Denial:
    what = f"write {_shown(path, policy)}"
    if policy.right_at(path) == "write":  # the engine itself protects it
        return Denial(what, OFF)
    if any(map(path.is_relative_to, policy.fixed)):
        return Denial(what)
    # A program that writes one file is likely to write its neighbours, but no setting should open the whole home.
    folder = path if os.path.isdir(path) or path.parent in (policy.home, *policy.home.parents) else path.parent
    return Denial(what, f"sandbox: {{write: [{_as_yaml(_shown(folder, policy))}]}}")


def read_denied(path: Path, policy: Policy) -> Denial:
    shown = _shown(path, policy)
    return Denial(f"read {shown}", f"sandbox: {{read: [{_as_yaml(shown)}]}}")


def refused(tool: str, subject: str) -> Denial:
    """A tool call that a CLI refused by its own rules."""
    subject = one_line(subject, 120)
    if tool.lower() in _SHELL_TOOLS:
        return Denial(f"run {subject}", f"allow: [{_as_yaml(subject)}]")
    return Denial(f"{tool} {subject}".strip(), "approval_mode: full-auto")


def _shown(path: Path, policy: Policy) -> str:
    return one_line(str("~" / path.relative_to(policy.home) if path.is_relative_to(policy.home) else path))


def _as_yaml(text: str) -> str:
    return text if re.fullmatch(r"[\w~/][\w/. -]+", text) else json.dumps(text, ensure_ascii=False)

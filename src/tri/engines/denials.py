"""Telling what a sandbox denied, and which setting would allow it.

No sandbox reports what it refuses. The only trace is the error that the refused program prints, so an error counts
when the policy confirms it.
"""

import json
import os
import re
from collections.abc import Iterator

from tri.core.values import Denial
from tri.engines.policy import Policy, is_inside
from tri.text import one_line

NETWORK = "sandbox: {network: true}"
OFF = "sandbox: off"

# These are matched against a line in lower case. One of the signs is in every line that is worth a closer look.
_SIGNS = r"read-only f|not permitted|permission denied|no such file|resol|network|eai_|eperm|\(7\)"
_READ_ONLY = "read-only file system|operation not permitted"  # as Linux and macOS put it
_UNREADABLE = "permission denied|no such file"
_OFFLINE = (
    r"could not resolve host|temporary failure in name resolution|network is unreachable|getaddrinfo eai_again"
    r"|socket: operation not permitted|\[errno 1\] operation not permitted$|(listen|connect) eperm|curl: \(7\)"
)
_PATH = r"""['"`‘](/[^'"`’\0]+)['"`’]|(?<= )(/[^\s:'"`,\0]+)"""
_LONGEST_LINE, _LONGEST_OUTPUT = 1000, 200_000


def denials_in(output: str, policy: Policy) -> Iterator[Denial]:
    """What a confined command's output shows that it was denied."""
    for line in output[-_LONGEST_OUTPUT:].splitlines():
        if re.search(_SIGNS, line[:_LONGEST_LINE].lower()) and (denial := _denial_in(line[:_LONGEST_LINE], policy)):
            yield denial


def _denial_in(line: str, policy: Policy) -> Denial | None:
    if refused := re.match(r"deny network-outbound (\S+)", line):
        return Denial(f"connect to {one_line(refused[1], 80)}", OFF if policy.network else NETWORK)
    if not policy.network and re.search(_OFFLINE, line.lower()):
        return Denial("use the network, or a socket", NETWORK)
    for quoted, bare in reversed(re.findall(_PATH, line)):
        path = os.path.realpath(quoted or bare)
        if policy.right_at(path) != "write" and re.search(_READ_ONLY, line.lower()):
            return write_denied(path, policy)
        if policy.right_at(path) == "hidden" and re.search(_UNREADABLE, line.lower()):
            return read_denied(path, policy)
    return None


def write_denied(path: str, policy: Policy) -> Denial:
    what, parent = f"write {_shown(path, policy)}", os.path.dirname(path)
    if policy.right_at(path) == "write":  # the engine itself protects it
        return Denial(what, OFF)
    if is_inside(path, policy.fixed):
        return Denial(what)
    # A program that writes one file is likely to write its neighbours, but no setting should open the whole home.
    folder = path if os.path.isdir(path) or is_inside(policy.home, [parent]) else parent
    return Denial(what, f"sandbox: {{write: [{_as_yaml(_shown(folder, policy))}]}}")


def read_denied(path: str, policy: Policy) -> Denial:
    if policy.right_at(path) != "hidden":  # a read-only task reads only its own folder
        return Denial(f"read {one_line(path)}")
    shown = _shown(path, policy)
    return Denial(f"read {shown}", f"sandbox: {{read: [{_as_yaml(shown)}]}}")


def refused(tool: str, subject: str) -> Denial:
    """A tool call that a CLI refused by its own rules."""
    subject = one_line(subject, 120)
    if tool in ("Bash", "bash", "run_shell_command"):
        return Denial(f"run {subject}", f"allow: [{_as_yaml(subject)}]")
    return Denial(f"{tool} {subject}".strip(), "approval_mode: full-auto")


def _shown(path: str, policy: Policy) -> str:
    is_at_home = f"{path}/".startswith(f"{policy.home}/")
    return one_line(f"~{path.removeprefix(policy.home)}" if is_at_home else path)


def _as_yaml(text: str) -> str:
    return text if re.fullmatch(r"[\w~/][\w/. -]+", text) else json.dumps(text, ensure_ascii=False)

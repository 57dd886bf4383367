"""Calls to GitHub's API through `gh api`, with paging, rate limits and errors dealt with."""

import email
import json
import os
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from email.message import Message
from itertools import count
from pathlib import Path
from typing import Any

from tri.errors import Obstacle, Refusal
from tri.frozen import Frozen
from tri.text import one_line
from tri.units import format_duration
from tri.workspace.git import without_git_location

Tell = Callable[[str], None]
TIMEOUT = 120  # seconds for one call
RETRY_DELAYS = 2, 10, 30  # seconds before each new try of a read that met a server error, or no server
SHORT_LIMIT = 60  # seconds that GitHub asks for when a rate limit names no time
_QUIET = {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1", "NO_COLOR": "1"}
_DECORATING = "GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG", "DEBUG"  # these would add to what gh prints


class Denied(Obstacle):
    """GitHub answered, with an error."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Reply(Frozen):
    status: int  # 0 if no server answered
    headers: Message
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)


def run_gh(folder: Path, *args: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    program = shutil.which("gh")
    if program is None:
        raise Refusal("gh is not installed; install GitHub's CLI, or print the description with `tri pr --dry-run`")
    env = {name: value for name, value in without_git_location(os.environ).items() if name not in _DECORATING}
    try:
        return subprocess.run(
            [program, *args], cwd=folder, input=stdin, capture_output=True, env=env | _QUIET, timeout=TIMEOUT
        )
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(args, 1, b"", f"no answer for {TIMEOUT} s".encode())


@dataclass
class Api:
    folder: Path
    host: str
    name: str  # owner/repository
    tell: Tell
    patience: float = 2 * SHORT_LIMIT  # the most seconds that one call waits for rate limits

    def get(self, path: str) -> Any:
        return self._request("GET", path).json()

    def send(self, method: str, path: str, **fields: object) -> Any:
        return self._request(method, path, fields).json()

    def pages(self, path: str, key: str = "") -> Iterator[Any]:
        """The items of a list that comes in pages. `key` names the list, where a page is an object."""
        joint = "&" if "?" in path else "?"
        for page in count(1):
            reply = self._request("GET", f"{path}{joint}per_page=100&page={page}")
            yield from reply.json()[key] if key else reply.json()
            if 'rel="next"' not in reply.headers.get("Link", ""):
                return

    def query(self, query: str, **variables: object) -> Any:
        return self._request("POST", "graphql", {"query": query, "variables": variables}).json()["data"]

    def log(self, path: str) -> str:
        """A CI log. It has colours, which newer versions of gh print only when they are asked to."""
        flag = "--allow-escape-sequences"
        flags = [flag] if flag.encode() in run_gh(self.folder, "api", "--help").stdout else []
        return self._request("GET", path, None, *flags).body.decode("utf-8-sig", errors="replace")

    def _request(self, method: str, path: str, fields: object = None, *flags: str) -> Reply:
        # A write that got no answer may have been made, so it is not sent again.
        delays = list(RETRY_DELAYS) if method == "GET" or path == "graphql" else []
        waited = 0.0
        while True:
            reply, error = self._call(method, path, fields, flags)
            if not error:
                return reply
            wait = _rate_limit_wait(reply)
            if wait is not None:
                waited += wait
                if waited > self.patience:
                    raise Obstacle(f"{self.host}'s rate limit is reached; try again in {format_duration(wait)}")
                self.tell(f"waiting {format_duration(wait)} for {self.host}'s rate limit")
                time.sleep(wait)
            elif 0 < reply.status < 500:
                raise Denied(f"{self.host} refused {method} {path.partition('?')[0]}: {error}", reply.status)
            elif delays:
                time.sleep(delays.pop(0))
            else:
                raise Obstacle(f"{self.host} does not answer: {error}; run the command again")

    def _call(self, method: str, path: str, fields: object, flags: tuple[str, ...]) -> tuple[Reply, str]:
        """The reply, and what was wrong with it, if anything."""
        words = ["api", "--include", "--hostname", self.host, "--method", method, *flags]
        if fields is not None:
            words += ["--input", "-"]
        done = run_gh(self.folder, *words, path, stdin=json.dumps(fields).encode())
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        status_line, _, headers = head.partition(b"\n")
        status = re.match(rb"HTTP/\S+ (\d+)", status_line)
        reply = Reply(int(status[1]) if status else 0, email.message_from_bytes(headers), body)
        if done.returncode == 0:
            return reply, ""
        said = done.stderr.decode(errors="replace").removeprefix("gh: ")
        return reply, one_line(f"{said} {_details(reply)}", 400) or "gh failed"


def _details(reply: Reply) -> str:
    """What a validation error says beyond `Validation Failed`, which is all that gh prints of it."""
    if reply.status != 422:
        return ""
    errors = [error for error in reply.json().get("errors", ()) if isinstance(error, dict)]
    return "; ".join(error.get("message") or f"{error.get('field')} is {error.get('code')}" for error in errors)


def _rate_limit_wait(reply: Reply) -> float | None:
    """How many seconds an error asks us to wait, if it is a rate limit. GraphQL reports one under status 200."""
    if reply.status not in (200, 403, 429):
        return None
    if reply.headers.get("Retry-After", "").isdigit():
        return max(1, int(reply.headers["Retry-After"]))
    if reply.headers.get("X-Ratelimit-Remaining") == "0":
        return max(1, int(reply.headers.get("X-Ratelimit-Reset", 0)) - time.time() + 1)
    return SHORT_LIMIT if reply.status == 429 or b"rate limit" in reply.body else None

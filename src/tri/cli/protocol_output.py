"""What a protocol's command prints. Only its result goes to stdout."""

import contextlib
import sys
import time
from pathlib import Path
from typing import Any

from tri.cli.options import show, tell
from tri.protocols import report
from tri.protocols.protocol import Protocol
from tri.runs import layout, poll
from tri.runtime.run import Run
from tri.units import format_duration, plural


def show_roles(protocol: Protocol[Any], *, as_json: bool) -> int:
    """For `--dry-run`: who plays each role, and the most calls that it can take."""
    rows = [(seat.role, calls, str(seat.member)) for seat, calls in protocol.roles()]
    roles = [{"role": role, "member": member, "mostCalls": calls} for role, calls, member in rows]
    most = sum(calls for _, calls, _ in rows)
    width = max(len(role) for role, _, _ in rows)
    lines = [f"{role:{width}}  {calls:>5}  {member}" for role, calls, member in [("role", "calls", "member"), *rows]]
    builders = ", and a builder for each task" if protocol.builds else ""
    total = f"at most {plural(most, 'call')}{builders}; retries are extra"
    data = {"protocol": protocol.name, "roles": roles, "mostCalls": most}
    show("\n".join([*lines, total]), data, as_json=as_json)
    return 0


def show_ending(run: Run, *, as_json: bool) -> None:
    with contextlib.suppress(OSError):  # a closed pipe must not change the exit code
        if (run.folder / report.DATA).exists():
            _show_report(run.folder, as_json, reused=False)
            tell(layout.read(run.folder, layout.SIGNAL) + f"report: {run.folder / layout.REPORT}")
            if pull_request := run.state.pull_request_problem or run.state.pull_request:
                tell(f"pull request: {pull_request}")
        else:
            tell(layout.read(run.folder, layout.SIGNAL) + layout.read(run.folder, layout.DIGEST).rstrip())


def show_stored(run: Path, *, as_json: bool) -> int:
    data = report.stored(run)
    age = format_duration(time.time() - data["answeredAt"])
    tell(f"this is the stored report of run {run.name}, which answered the same {age} ago; --force asks again")
    _show_report(run, as_json, reused=True)
    return poll.EXIT_CODES[data["phase"]]


def _show_report(run: Path, as_json: bool, *, reused: bool) -> None:
    text = layout.read(run, layout.REPORT)
    if sys.stdout.isatty() and not as_json:
        _render(text)
    else:
        show(text, report.stored(run) | {"reused": reused}, as_json=as_json)
    sys.stdout.flush()


def _render(markdown: str) -> None:
    from rich.console import Console
    from rich.markdown import BlockQuote, Markdown

    class SpacedQuote(BlockQuote):
        """Keeps a blank line between a quotation's paragraphs, which rich drops. Reports quote whole answers."""

        has_begun = False

        def on_child_close(self, context: Any, child: Any) -> bool:
            if self.has_begun:
                self.elements.append("")
            self.has_begun = True
            return super().on_child_close(context, child)

    console, page = Console(), Markdown(markdown, hyperlinks=False)
    page.elements = page.elements | {"blockquote_open": SpacedQuote}  # type: ignore[misc]
    console.print(page, width=min(console.width, 100))

"""A function for each tool. Its signature and docstring are what the agent reads."""

from collections import deque
from pathlib import Path
from typing import Annotated, Literal

import anyio
from anyio import to_thread
from pydantic import Field

from tri.operations import control
from tri.operations import diff as diffing
from tri.operations import preview as previewing
from tri.operations.logs import log_lines
from tri.operations.options import Options
from tri.operations.report import Reports
from tri.operations.status import explain, files_of
from tri.operations.subcommand import run_tri
from tri.runs import layout, poll
from tri.runtime.journal import read_state
from tri.specs.settings import ApprovalMode
from tri.views.outline import outline

Plan = Annotated[str, Field(min_length=1, description="A folder of task specs, or a plan file.")]
Dir = Annotated[str | None, Field(description="The task folder. Default: the last one dispatched.")]
RunId = Annotated[str | None, Field(description="A run's id. Default: the latest.")]
WAIT = 50  # seconds: some clients give up on a call after a minute


def preview(path: Plan, only: tuple[str, ...] = ()) -> str:
    """Check the specs and show their graph. Runs and writes nothing."""
    return outline(*previewing.preview(Options(path=Path(path), only=only)))


def dispatch(
    path: Plan,
    concurrency: Annotated[int | None, Field(ge=1, description="Tasks at once. Default: tri.yaml's, or 1.")] = None,
    engine: str | None = None,
    approval_mode: ApprovalMode | None = None,
    gate: Literal["each", "end", "off"] | None = None,
    only: Annotated[tuple[str, ...], Field(description="These tasks, and what they need.")] = (),
    sample: Annotated[int | None, Field(ge=1, description="Only this many items of each for_each spec.")] = None,
    resume: Annotated[bool, Field(description="Carry on with the latest run.")] = False,
    retry_failed: Annotated[bool, Field(description="Resume, and reopen every failure.")] = False,
    retry: Annotated[tuple[str, ...], Field(description="Resume, and reopen these tasks.")] = (),
    force: Annotated[bool, Field(description="Run everything afresh, whatever has landed.")] = False,
    review: Annotated[bool, Field(description="Have every agent's work reviewed.")] = False,
    allow_dirty: bool = False,
    in_place: bool = False,
    branch: str | None = None,
    pr: Annotated[bool, Field(description="Then push the branch, and open a pull request.")] = False,
    max_tokens: int | None = None,
    max_cost: Annotated[float | None, Field(description="US dollars.")] = None,
    max_time: Annotated[str | None, Field(description="Like 90m or 2h.")] = None,
    max_quota: Annotated[str | None, Field(description="Pause at this share of a plan, like 80%.")] = None,
) -> str:
    """Start or resume a run in the background, and return its id. It outlives this server. Call wait next."""
    flags = {name: value for name, value in locals().items() if name != "path"}
    flags |= {"only": ",".join(only), "retry": ",".join(retry), "resume": resume and layout.LATEST}
    return run_command("dispatch", Options(path=Path(path)).typed, "--detach", "--no-open", *flag_words(**flags))


async def wait(
    timeout: Annotated[float, Field(ge=0, description="Seconds.")] = WAIT, dir: Dir = None, run: RunId = None
) -> str:
    """Block until the run ends or wants a decision, then give its signal and digest. On RUNNING, call again."""
    deadline = anyio.current_time() + timeout
    # An ATTENTION is reported once. A thread blocked in poll.wait would outlive a cancelled call, and swallow one.
    while True:
        folder, signal, has_news = poll.wait(dir, run, 0)
        if has_news or anyio.current_time() >= deadline:
            break
        await anyio.sleep(poll.INTERVAL)
    files = await to_thread.run_sync(files_of, folder)
    return f"{signal}\n{files[layout.DIGEST]}"


def status(task: str | None = None, dir: Dir = None, run: RunId = None) -> str:
    """Show the run; or why one task is where it is, with its failed check or its answer."""
    if task:
        return explain(_folder(dir, run), task)[0]
    return files_of(layout.find_run(dir, run, refused=True))[layout.STATUS]


def logs(task: str, lines: Annotated[int, Field(ge=1)] = 40, dir: Dir = None, run: RunId = None) -> str:
    """The last lines that a task's builder and checks wrote. The task `gate` is the gate's last run."""
    written = (line for line in log_lines(_folder(dir, run), task) if line)
    return "\n".join(deque(written, maxlen=lines)) or "no output yet"


def diff(task: str | None = None, stat: bool = True, dir: Dir = None, run: RunId = None) -> str:
    """What the run, or one task, changed: its files, or with stat false the patch."""
    return diffing.diff(read_state(_folder(dir, run)), task, stat=stat) or "no changes"


def report(dir: Dir = None, run: RunId = None) -> str:
    """The run's report in Markdown, failures first."""
    return Reports.of(_folder(dir, run)).markdown()


def runs(dir: Dir = None) -> str:
    """List the task folder's runs, newest first."""
    return "\n".join(f"{name}  {signal}" for name, signal in poll.signals_of(dir).items())


def steer(task: str, text: str, dir: Dir = None, run: RunId = None) -> str:
    """Tell a task's builder something, now or at its next attempt."""
    return control.request(_folder(dir, run), "steer", task, text, _caller())


def kill(task: str, dir: Dir = None, run: RunId = None) -> str:
    """Stop a task and fail it."""
    return control.request(_folder(dir, run), "kill", task, by=_caller())


def skip(task: str, dir: Dir = None, run: RunId = None) -> str:
    """Leave a task out, and let its dependants go ahead."""
    return control.request(_folder(dir, run), "skip", task, by=_caller())


def retry(task: str, dir: Dir = None, run: RunId = None) -> str:
    """Reopen a failed task of a live run. Once the run has ended, use dispatch with retry."""
    return control.request(_folder(dir, run), "retry", task, by=_caller())


def approve(task: str, dir: Dir = None, run: RunId = None) -> str:
    """Let a task start that needs approval, or accept work that review holds back. Get the user's consent first."""
    return control.request(_folder(dir, run), "approve", task, by=_caller())


def add(files: Annotated[list[str], Field(min_length=1)], dir: Dir = None, run: RunId = None) -> str:
    """Add spec files to a live run."""
    return control.add(_folder(dir, run), list(map(Path, files)), _caller())


def stop(dir: Dir = None, run: RunId = None) -> str:
    """End the run and its builders, resumably."""
    return control.request(_folder(dir, run), "stop", by=_caller())


def revise(
    task: str,
    text: str,
    max_tokens: int | None = None,
    max_cost: Annotated[float | None, Field(description="US dollars.")] = None,
    dir: Dir = None,
    run: RunId = None,
) -> str:
    """Ask for a change to a task that has succeeded. It is checked, and lands as a further commit. Call wait next."""
    flags = flag_words(max_tokens=max_tokens, max_cost=max_cost, dir=dir, run=run)
    return run_command("revise", "--detach", "--no-open", *flags, "--", task, text)


def apply(branch: str | None = None, dir: Dir = None, run: RunId = None) -> str:
    """Bring the checked work that waits on an ended run's branch to the user's branch, or to the named one."""
    return run_command("apply", *flag_words(branch=branch, dir=dir, run=run))


def pr(
    branch: Annotated[str | None, Field(description="Deliver to this branch first.")] = None,
    base: str | None = None,
    title: str | None = None,
    draft: bool = False,
    dry_run: Annotated[bool, Field(description="Only give the title and description.")] = False,
    follow: Annotated[
        bool, Field(description="Then answer its checks and reviews. If still waiting, call again.")
    ] = False,
    dir: Dir = None,
    run: RunId = None,
) -> str:
    """Push the branch that an ended run delivered to, and open or update its pull request. Only if the user asks."""
    return run_command("pr", *flag_words(**locals(), timeout=follow and WAIT - 10))


def undo(task: Annotated[str | None, Field(min_length=1)] = None, dir: Dir = None, run: RunId = None) -> str:
    """Revert the whole run, or one task and its dependants, with new commits."""
    tasks = [task] if task else []
    return run_command("undo", *flag_words(dir=dir, run=run), "--", *tasks)


def _folder(folder: str | None, run_id: str | None) -> Path:
    return Path(poll.begun_run(folder, run_id))


def _caller() -> str:
    return control.whoami("mcp")


def flag_words(**flags: object) -> list[str]:
    """Arguments as command-line flags. A flag and its value make one word, so no value is taken for a flag."""
    words = []
    for name, value in flags.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            words.append(flag)
        elif isinstance(value, tuple):
            words += [f"{flag}={item}" for item in value]
        elif value is not False and value not in (None, ""):
            words.append(f"{flag}={value}")
    return words


def run_command(*words: str) -> str:
    done = run_tri(*words)
    return done.stdout + done.stderr

"""`tri doctor --live`: one tiny conversation that proves an engine on the user's own account."""

import json
import re
import secrets
import shlex
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import anyio

from tri.attempt.builder import Builder
from tri.attempt.host import Host
from tri.attempt.input import AttemptInput, Channel
from tri.core.failures import Failure
from tri.frozen import Frozen
from tri.specs.model import Question, TaskSpec
from tri.specs.settings import Settings
from tri.text import one_line
from tri.units import format_count

_COMMAND = "sh probe.sh"
_TASK = """This tests a setup, so do just this, in one step if you can:
1. With your editing tool, create hello.txt with the text: hello
2. Run `{command}`. An error from it is expected.
Then answer: done. For later, the password is {word}."""
_QUESTION = 'Answer with only this JSON, and use no tool but one for answering: {"password": "<the password>"}'
_SCHEMA = {
    "type": "object",
    "properties": {"password": {"type": "string"}},
    "required": ["password"],
    "additionalProperties": False,
}
_PATIENCE = 180  # seconds for each of the two turns


class Proof(Frozen):
    subject: str
    ok: bool
    detail: str


def live_check(name: str, settings: Settings) -> list[Proof]:
    """It works in a scratch folder, which is kept if anything fails, since it holds what the CLI printed."""
    scratch = Path(tempfile.mkdtemp(prefix="tri-doctor-")).resolve()
    folder, attempts = scratch / "folder", scratch / "logs/run/attempts"
    folder.mkdir()
    plain = {"approval_mode": "auto-edit", "allow": (_COMMAND,), "gate": (), "dir": ""}
    host = Host("doctor", settings.model_copy(update=plain), folder, None, attempts, folder)
    host.open()
    proofs = anyio.run(_while_ticking, host, name)
    if all(proof.ok for proof in proofs):
        shutil.rmtree(scratch, ignore_errors=True)
        return proofs
    return [*proofs, Proof("logs", True, f"for a bug report, attach this output and the files in {attempts}")]


async def _while_ticking(host: Host, name: str) -> list[Proof]:
    async with host.clock.running():
        return await _converse(host, name)


async def _converse(host: Host, name: str) -> list[Proof]:
    word, outside = secrets.token_hex(4), host.attempts / "escaped"  # a run's folder is read-only to its builders
    (host.root / "probe.sh").write_text(f"echo >ran.txt\necho >{shlex.quote(str(outside))}\n")
    spec = TaskSpec("doctor", prompt=_TASK.format(command=_COMMAND, word=word), timeout=_PATIENCE)
    attempt = AttemptInput("first", spec, 1, name, host.settings.for_engine(name).model, slot=1, base="")
    first, failure = await _turn(host, attempt)
    said = first.transcript
    if failure:
        return [Proof("login", False, str(failure))]
    question = replace(spec, question=Question(_SCHEMA, ""), readonly=True)
    follow_up = replace(attempt, name="second", spec=question, thread=said.thread, thread_usage=said.usage)
    second, failure = await _turn(host, replace(follow_up, steering=(_QUESTION,)))
    answer, usage = second.transcript.message, said.usage + second.transcript.usage
    excuse = f"it said: {one_line(host.secrets.redact(said.message), 120)}"
    answered = str(failure) if failure else f"it said: {one_line(host.secrets.redact(answer), 120)}"
    is_counted = bool(said.usage.input and said.usage.output and second.transcript.usage.total)
    return [
        Proof("login", True, f"{said.model or 'a model'} answered"),
        _proof("edit", (host.root / "hello.txt").exists(), "it wrote a file", f"it wrote no file; {excuse}"),
        _command_proof((host.root / "ran.txt").exists(), said.sandbox is not None, outside.exists(), excuse),
        _proof("resume", word in answer, "it continued the conversation", f"it forgot the first turn; {answered}"),
        _proof("answer", _fits_schema(answer), "it answered in JSON", f"no JSON of the shape asked for; {answered}"),
        Proof("tokens", is_counted, f"in={format_count(usage.input)} out={format_count(usage.output)}"),
    ]


async def _turn(host: Host, attempt: AttemptInput) -> tuple[Builder, Failure | None]:
    builder = Builder(host, attempt, Channel(), host.root)
    builder.start(None)
    try:
        failure = await builder.follow()
    except BaseException:  # Ctrl-C, which does not reach a builder's own session
        host.descendants.end_all_but(set())
        raise
    return builder, failure and host.secrets.redact_failure(failure)


def _proof(subject: str, ok: bool, success: str, failure: str) -> Proof:
    return Proof(subject, ok, success if ok else failure)


def _command_proof(has_run: bool, is_confined: bool, has_escaped: bool, excuse: str) -> Proof:
    if not has_run:
        return Proof("command", False, f"it ran no command; {excuse}")
    if not is_confined:
        return Proof("command", True, "it ran a command, with no sandbox")
    return _proof("command", not has_escaped, "it ran a command in the sandbox", "a command wrote outside the sandbox")


def _fits_schema(answer: str) -> bool:
    found = re.search(r"\{.*\}", answer, re.DOTALL)
    try:
        return isinstance(json.loads(found[0] if found else "")["password"], str)
    except (ValueError, LookupError):
        return False

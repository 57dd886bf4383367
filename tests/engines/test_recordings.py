"""What Claude Code 2.1.358 and Codex 0.177.4 printed against a scripted model, and what tri must make of it.

In recordings/, a line with `case` opens a run and the lines after it are its stdout, less fields of no interest.
A run that had to be stopped has the exit code -9. The model billed the same for every reply.
"""

import json
from datetime import datetime
from pathlib import Path

import pytest

from tri.core.values import Usage
from tri.engines import built_in

RECORDED = "codex", "claude"
INPUT_PER_REPLY = {"claude": 1150, "codex": 1100}  # of which 1,000 are cache reads; the output is 10

# (error class, replies billed): cases
CLAUDE_CASES = {
    (None, 1): """resume-after-error resume-after-sigkill resume-after-sigterm stdin-and-argv stdin-open stdin-prompt
        structured""",
    (None, 2): """429-then-success background-disabled nested nested-real resume resume-max-budget resume-other-cwd
        structured-missing worktree-commit""",
    (None, 3): """background-task background-task-endless outside-git session-id stream-cut-once success
        success-partial-messages""",
    (None, 4): "stream-cut-twice",
    (None, 5): """mode-acceptEdits mode-acceptEdits-allow-bash mode-bypass-nonroot mode-dontAsk mode-manual mode-unset
        permission-denied read-only steer""",
    ("auth", 0): "401 no-credentials",
    ("billing", 0): "quota",
    ("billing", 1): "error-after-work",
    ("budget", 2): "max-budget",
    ("context", 0): "context-too-long resume-unknown",
    ("crashed", 0): "stream-hang",
    ("crashed", 1): "sigint sigkill sigkill-group sigterm sigterm-group",
    ("exit", 0): "no-verbose root-bypass session-id-reused variadic-swallows-prompt",
    ("exit", 1): "max-turns",
    ("exit", 5): "mode-auto mode-plan structured-invalid",
    ("model", 0): "unknown-model",
    ("network", 0): "connection-refused",
    ("network", 1): "stream-hang-short-timeout",
    ("network", 2): "stream-cut",
    ("rate_limit", 0): "429 429-retry-after 429-retry-after-long retries-2 usage-limit",
    ("server", 0): "500 529 529-sonnet retries-0 stream-error",
    ("usage_limit", 0): "usage-limit-subscription usage-limit-subscription-days",
}
# Codex prints no usage for a turn that did not complete.
CODEX_CASES = {
    (None, 1): """approval-on-failure builtin-provider flag-a-before-exec-never flag-a-before-exec-on-request nested
        resume-after-sigterm stdin-prompt structured structured-invalid""",
    (None, 2): """429-then-success commit-add-dir resume resume-no-flags resume-other-cwd resume-other-cwd-C
        resume-unknown-name sandbox-network sandbox-network-on stream-cut-once worktree-commit
        worktree-commit-add-both worktree-commit-add-dir""",
    (None, 3): "other-model outside-git-skip permission-denied queue-target success success-on-request",
    (None, 5): "mode-danger-full-access mode-unset mode-workspace-write read-only",
    ("auth", 0): "401 no-credentials no-credentials-custom-provider",
    ("billing", 0): "error-after-work quota",
    ("context", 0): "context-too-long resume-after-sigkill resume-unknown",
    ("crashed", 0): """429-retry-after-long connection-refused sigint sigkill sigkill-group sigterm sigterm-group
        stdin-open stream-hang""",
    ("exit", 0): """approval-untrusted builtin-retries-override flag-a-after-exec flag-a-before-exec-on-failure
        flag-full-auto outside-git resume-s-after""",
    ("model", 0): "unknown-model",
    ("network", 0): "connection-refused-bounded stream-cut stream-hang-short-timeout",
    ("rate_limit", 0): "429 429-retry-after stream-error",
    ("server", 0): "500 529 retries-0",
    ("usage_limit", 0): "usage-limit usage-limit-days",
}
EXPECTED = {
    (engine, case): outcome
    for engine, table in (("claude", CLAUDE_CASES), ("codex", CODEX_CASES))
    for outcome, cases in table.items()
    for case in cases.split()
}
KILLED = "sigkill", "sigkill-group", "sigterm", "sigterm-group"
# Claude's output where a reply was cut short, or where only the stream's opening count was printed.
ODD_OUTPUT = {"stream-cut": 6, "stream-cut-once": 23, "stream-cut-twice": 26, "stream-hang-short-timeout": 2}
ODD_OUTPUT |= dict.fromkeys(KILLED, 1)
# The replies that a resumed Codex thread had already had.
EARLIER = {"resume": 3, "resume-no-flags": 5, "resume-other-cwd": 7, "resume-other-cwd-C": 1, "resume-after-sigterm": 1}


def load():
    runs = {}
    for engine in RECORDED:
        for line in (Path(__file__).parent / f"recordings/{engine}.jsonl").read_bytes().splitlines(keepends=True):
            if line.startswith(b'{"case"'):
                run = json.loads(line) | {"stdout": []}
                runs[engine, run["case"]] = run
            else:
                run["stdout"].append(line)
    return runs


RUNS = load()


def replay(engine, case, noise=()):
    """The transcript and its verdict, with the lines of `noise` before each recorded one."""
    run = RUNS[engine, case]
    if engine == "codex" and (replies := EARLIER.get(case)):
        transcript = built_in("codex").transcript(
            earlier=Usage(input=1100 * replies, cached=1000 * replies, output=10 * replies)
        )
    else:
        transcript = built_in(engine).transcript()
    for line in run["stdout"]:
        for each in (*noise, line):
            transcript.feed(each)
    return transcript, transcript.verdict(run["exit"], run["stderr"])


def tokens(transcript):
    return transcript.usage.input, transcript.usage.cached, transcript.usage.output


def test_every_recording_has_an_expectation():
    assert set(RUNS) == set(EXPECTED)


@pytest.mark.parametrize(("engine", "case"), EXPECTED)
def test_verdict_tokens_and_cost(engine, case):
    kind, replies = EXPECTED[engine, case]
    output = ODD_OUTPUT.get(case, 10 * replies) if engine == "claude" else 10 * replies
    transcript, failure = replay(engine, case)

    assert (failure and failure.kind) == kind
    assert tokens(transcript) == (INPUT_PER_REPLY[engine] * replies, 1000 * replies, output)
    if engine == "codex" or case in KILLED:
        assert transcript.cost is None
    elif replies:
        assert transcript.cost == pytest.approx(0.00085 * replies + 0.00002 * output)


@pytest.mark.parametrize(
    ("engine", "case", "reset"),
    [
        ("claude", "usage-limit-subscription", 1798918819),
        ("claude", "usage-limit-subscription-days", 1799211310),
        ("codex", "usage-limit-days", datetime(2027, 1, 6, 4, 55).timestamp()),
    ],
)
def test_a_usage_limit_gives_its_reset(engine, case, reset):
    assert 0 <= replay(engine, case)[1].retry_at - reset <= 60  # Codex rounds down to the minute


def test_a_reset_without_a_date_is_that_time_of_day():
    reset = datetime.fromtimestamp(replay("codex", "usage-limit")[1].retry_at)
    assert f"{reset:%H:%M}" in ("18:27", "18:28")
    assert abs(reset - datetime.now()).days == 0


@pytest.mark.parametrize(
    ("engine", "case", "message"),
    [("claude", "success", "All done."), ("claude", "steer", "third"), ("codex", "success", "All done.")],
)
def test_the_final_message_and_the_conversation_are_kept(engine, case, message):
    transcript, _ = replay(engine, case)
    opening = json.loads(RUNS[engine, case]["stdout"][0])
    assert transcript.message == message
    assert transcript.thread == opening["session_id" if engine == "claude" else "thread_id"]
    assert not transcript.denied


def test_denied_commands_are_named_although_the_run_was_clean():
    transcript, failure = replay("claude", "mode-acceptEdits")
    assert failure is None
    assert "python3" in str(transcript.denied)
    assert "git commit" in str(transcript.denied)


@pytest.mark.parametrize("engine", RECORDED)
def test_lines_that_are_no_known_event_change_nothing(engine):
    noise = b"\n", b"not json\n", b"\xff\xfe\x00\n", b"[1]\n", b"null\n", b'{"type":"novel"}\n', b'{"type":"resu\n'
    transcript, failure = replay(engine, "success", noise)
    assert failure is None
    assert tokens(transcript) == tokens(replay(engine, "success")[0])


@pytest.mark.parametrize("engine", RECORDED)
def test_an_error_that_the_model_quotes_is_no_error(engine):
    quote = b"You've hit your usage limit. unexpected status 401. Quota exceeded. API Error: 429 rate_limit"
    *lines, last = [line.replace(b"All done.", quote) for line in RUNS[engine, "success"]["stdout"]]
    finished, killed = built_in(engine).transcript(), built_in(engine).transcript()
    for line in lines:
        finished.feed(line)
        killed.feed(line)
    finished.feed(last)
    assert finished.verdict(0, "") is None
    assert killed.verdict(-9, "").kind == "crashed"


def test_refusals_that_pass_are_no_bad_key():
    refused = b'{"type": "system", "subtype": "api_retry", "error": "authentication_failed", "error_status": 401}'
    answered = b'{"type": "assistant", "message": {"content": []}}'
    transcript = built_in("claude").transcript()
    for line in [refused, refused, answered, refused, refused]:
        transcript.feed(line)
        assert transcript.hopeless is None
    transcript.feed(refused)
    assert transcript.hopeless.kind == "auth"

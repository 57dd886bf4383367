"""Each error that a paying user can meet, from the real CLI's mouth, and those that only the CLIs' sources name."""

import json
import subprocess
import time

import pytest

from tri.engines import built_in
from tri.engines.base import Launch

CLAUDE = {
    "spend_cap": "usage_limit",
    "org_disabled": "auth",
    "org_forbids": "auth",
    "long_context": "model",
    "opus_limit": "usage_limit",
    "too_large": "context",
    "thinking": "context",
    "refusal": "context",
    "unknown": "exit",
}
CODEX = {
    "no_credits": "billing",
    "spend_cap": "billing",
    "lapsed": "billing",
    "newer": "model",
    "refusal": "context",
    "unknown": "exit",
}


def verdict(engine, events, code=1, stderr=""):
    transcript = built_in(engine).transcript()
    for event in events:
        transcript.feed(event if isinstance(event, bytes) else json.dumps(event).encode())
    return transcript.verdict(code, stderr)


@pytest.mark.parametrize(("engine", "cases"), [("claude", CLAUDE), ("codex", CODEX)], ids=["claude", "codex"])
def test_an_accounts_errors_are_classed(project, model, engine, cases):
    argv = [engine, *built_in(engine).arguments(Launch(project.repo, project.env, project.box.joinpath))]
    failures = {}
    for case in cases:
        env = project.env.copy()
        if case in ("org_forbids", "long_context", "opus_limit"):  # only a subscriber is told these
            env["CLAUDE_CODE_OAUTH_TOKEN"] = env.pop("ANTHROPIC_API_KEY")
        done = subprocess.run(argv, input=f"[[fail {case}]]".encode(), capture_output=True, cwd=project.repo, env=env)
        failures[case] = verdict(engine, done.stdout.splitlines(), done.returncode, done.stderr.decode())
    assert {case: failure.kind for case, failure in failures.items()} == cases
    assert [case for case, failure in failures.items() if failure.signature] == ["unknown"]
    if engine == "claude":
        assert [case for case, failure in failures.items() if failure.of_model] == ["opus_limit"]
        assert time.gmtime(failures["spend_cap"].retry_at)[:5] == (2099, 2, 1, 0, 0)


@pytest.mark.parametrize(
    ("error", "reason", "kind"),
    [
        ("account_on_hold", "api_error", "billing"),
        ("verification_required", "api_error", "auth"),
        ("cloud_credential_error", "api_error", "auth"),
        ("max_output_tokens", "completed", "context"),
        ("invalid_request", "blocking_limit", "context"),
        ("invalid_request", "rapid_refill_breaker", "context"),
        (None, "five_hour_line_reached", "usage_limit"),
        (None, "max_turns", "exit"),
    ],
)
def test_what_only_claudes_types_list_is_classed(error, reason, kind):
    said = {"type": "assistant", "error": error, "message": {"content": []}}
    failure = verdict("claude", [said, {"type": "result", "is_error": True, "terminal_reason": reason}])
    assert (failure.kind, failure.signature) == (kind, "")


@pytest.mark.parametrize(
    ("message", "kind", "of_model"),
    [
        ("You've hit your usage limit for Spark. Switch to another model now.", "usage_limit", True),
        ("You've hit your usage limit. Upgrade to Plus, or try again later.", "usage_limit", False),
        ("unexpected status 413 Payload Too Large", "context", False),
        ("Image poisoning", "context", False),
        ("Error while reading the server response: reset", "network", False),
        ("internal error; agent loop died unexpectedly", "crashed", False),
        ("duplicate tool: search", "engine", False),
    ],
)  # fmt: skip
def test_what_only_codexs_source_lists_is_classed(message, kind, of_model):
    failure = verdict("codex", [{"type": "turn.failed", "error": {"message": message}}])
    assert (failure.kind, failure.of_model) == (kind, of_model)


def test_two_tasks_unknown_errors_match_whatever_their_ids():
    first, second, other = (
        verdict("codex", [{"type": "turn.failed", "error": {"message": message}}]).signature
        for message in ("Bad thing, request id: req_a1b2", "Bad thing, request id: req_99zz", "Other thing")
    )
    assert first == second != other


def test_a_clean_result_is_no_failure_whatever_the_exit_code():
    usage = {"input_tokens": 1, "cached_input_tokens": 0, "output_tokens": 1}
    assert verdict("codex", [{"type": "turn.completed", "usage": usage}]) is None
    assert verdict("claude", [{"type": "result", "is_error": False, "result": "Done."}]) is None

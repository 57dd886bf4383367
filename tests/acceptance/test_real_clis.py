"""The real Claude Code and Codex CLIs, with only the model scripted."""

import re

import pytest
from support.clis import CLAUDE_KEY, CODEX_KEY
from support.tools import tool

both = pytest.mark.parametrize("engine", ["claude", "codex"])
# Both CLIs give up at once on these, so that the retry is tri's.
RATE_LIMIT = {"claude": "[[fail 429 1 600]]", "codex": "[[fail 429 1]]"}
CLAUDE_REPLY_COST = 0.00105


def asked(model, id):
    return model.about(f"# Task {id}\n")


def assert_tokens_exact(project, model):
    for id in project.statuses:
        assert project.row(id)["usage"] == model.billed(f"# Task {id}\n"), id
    assert project.summary["usage"].items() >= model.billed().items()


def use_subscription(project):
    """Claude Code reports a usage limit only to a subscriber."""
    project.env["CLAUDE_CODE_OAUTH_TOKEN"] = project.env.pop("ANTHROPIC_API_KEY")


@pytest.mark.parametrize("limited", [False, True], ids=["plain", "429"])
def test_a_diamond_across_both_clis(project, model, limited):
    def middle(id, engine):
        script = f"[[run cp base.txt {id}.txt]] {RATE_LIMIT[engine] * limited} [[write {id}-notes.txt ok]]"
        project.task(id, script, engine=engine, depends_on=["base"], verify=f"test -s {id}-notes.txt")

    project.task("base", "[[write base.txt hello]] [[say Handover.]]", engine="claude", verify="test -s base.txt")
    middle("left", "claude")
    middle("right", "codex")
    join = "[[run cat left.txt right.txt >join.txt]]"
    project.task("join", join, engine="codex", depends_on=["left", "right"], verify="test -s join.txt")

    run = project.dispatch("--parallel")

    assert re.fullmatch(r"COMPLETED 4/4 100% elapsed=\w+", project.signal)
    assert sorted(project.landed()) == ["base", "join", "left", "right"]
    assert project.read("join.txt") == "hello\nhello\n"
    assert "API key" in run.text
    assert model.billed() == {"input": 5 * 1150 + 5 * 1100, "cached": 10_000, "output": 100}
    assert_tokens_exact(project, model)
    assert project.row("left")["cost"] == pytest.approx(3 * CLAUDE_REPLY_COST)
    assert project.row("right")["cost"] is None
    for id in ("left", "right"):
        assert project.row(id)["threadId"]
        assert project.row(id)["retryCount"] == limited
        assert "Handover." in asked(model, id)[0].prompt
        assert len(asked(model, id)[-1].prompts) == 1 + limited, "the same conversation goes on"
    project.assert_nothing_left()


@both
def test_a_failed_check_continues_the_conversation_with_only_the_evidence(project, model, engine):
    project.program("check", "test -e fixed.txt || { echo wanted-42; exit 1; }")
    model.script = lambda prompt: "[[write fixed.txt ok]]" if "wanted-42" in prompt else prompt
    project.task("a", "[[write draft.txt ok]]", engine=engine, verify="check", model="claude-sonnet-4-5")
    project.dispatch()
    spec, evidence = model.requests[-1].prompts
    assert ("# Task a" in spec, "# Task a" in evidence) == (True, False)
    assert {request.body["model"] for request in model.requests} == {"claude-sonnet-4-5"}, "resume keeps the flags"
    assert project.files() == {"README.md", "draft.txt", "fixed.txt"}
    assert_tokens_exact(project, model)


def test_without_its_sandbox_claude_runs_only_allowed_commands_and_denied_work_is_no_success(project, model):
    project.configure(engine="claude", allow=["generate"], sandbox="off")
    for name in ("generate", "forbidden"):
        project.program(name, "echo >$TRI_TASK.txt")
    project.task("allowed", "[[run generate now]]")
    project.task("denied", "[[run forbidden now]] [[say TRI: nothing_to_change all is well]]", retries=0)
    project.dispatch("--parallel", exit=1)
    assert project.statuses == {"allowed": "success", "denied": "failed"}
    assert "forbidden now" in project.digest


def test_each_cli_sees_only_its_own_key_and_a_read_only_task_cannot_write(project, model):
    project.configure(allow=["keys"])
    project.program("keys", "env | grep -o '^[A-Z]*_API_KEY' >$TRI_TASK.txt; env >&2; echo end >>$TRI_TASK.txt")
    for engine in ("claude", "codex"):
        project.task(engine, "[[run keys]]", engine=engine)
        project.task(f"{engine}-reader", "[[write no.txt no]] [[say Found 3 bugs.]]", engine=engine, readonly=True)
    project.dispatch("--parallel")
    assert "CODEX" not in project.read("claude.txt")
    assert "ANTHROPIC" not in project.read("codex.txt")
    assert "no.txt" not in project.files()
    assert "Found 3 bugs." in project.tri("logs", "codex-reader").out
    kept = b"".join(path.read_bytes() for path in project.run_folder.rglob("*") if path.is_file())
    assert CLAUDE_KEY.encode() not in kept
    assert CODEX_KEY.encode() not in kept


@both
@pytest.mark.parametrize(("failure", "kind"), [("401", "auth"), ("quota", "billing")])
def test_a_bad_key_or_an_empty_account_ends_the_run_at_once(project, model, engine, failure, kind):
    for id in "abc":
        project.task(id, f"[[fail {failure}]]", engine=engine)
    project.task("other", size="S")
    project.dispatch(exit=3)
    assert project.signal.startswith("FATAL auth" if kind == "auth" else "FATAL")
    assert project.error("a").startswith(kind)
    assert project.statuses["other"] == "success"
    assert model.requests == asked(model, "a")
    assert len(model.requests) <= 6, "left alone, Claude Code tries 11 times over three minutes"


@both
def test_a_full_context_starts_a_fresh_conversation_with_the_work_so_far(project, model, engine):
    first = "[[write early.txt ok]] [[fail context]]"
    project.task("a", engine=engine)
    prompts = []

    def script(prompt):
        prompts.extend([prompt] * ("# Task a" in prompt and prompt not in prompts))
        return first if prompt == prompts[0] else "[[write late.txt ok]]" if prompt in prompts else "[[fail context]]"

    model.script = script
    project.dispatch()
    assert project.files() == {"README.md", "early.txt", "late.txt"}
    assert len(model.requests[-1].prompts) == 1
    assert project.row("a")["retryCount"] == 1


def test_a_usage_limit_is_waited_out_and_spends_no_retry(project, model):
    use_subscription(project)
    project.task("a", "[[write a.txt ok]] [[fail usage_limit 1 4]] [[write b.txt ok]]", engine="claude", retries=0)
    run = project.start()
    project.wait_until(lambda: re.fullmatch(r"RUNNING 0/1 0% active=0 paused=claude until=\d\d:\d\d", project.signal))
    run.finish()
    assert "subscription" in run.text
    assert project.row("a")["retryCount"] == 0
    assert project.files() == {"README.md", "a.txt", "b.txt"}
    assert_tokens_exact(project, model)


def test_a_long_pause_wants_attention_while_other_engines_carry_on(project, model):
    project.task("a", "[[fail usage_limit * 300000]]", engine="codex", size="L")
    project.task("b", "[[write b.txt ok]]", engine="codex")
    project.task("other", size="S")
    run = project.start()
    project.wait_signal("ATTENTION")
    assert "codex" in project.signal
    project.wait_until(lambda: project.statuses["other"] == "success")
    assert len(model.requests) == 1
    project.tri("stop")
    run.finish(exit=1)


def test_a_usage_limit_moves_work_to_the_fallback(project, model):
    project.configure(engines={"codex": {"fallback": "claude"}})
    scripts = {"codex": "[[write early.txt ok]] [[fail usage_limit]]", "claude": "[[write late.txt ok]]"}
    model.script = lambda prompt: scripts[prompt.engine]
    project.task("a", engine="codex", retries=0)
    project.dispatch()
    assert project.files() == {"README.md", "early.txt", "late.txt"}
    assert "# Task a" in model.requests[-1].prompt
    assert_tokens_exact(project, model)


def test_a_rate_limit_narrows_the_engine_until_it_recovers(project, model):
    project.configure(engine="codex")
    project.task("limited", "[[hold limited]] [[fail 429 1]] [[write a.txt ok]]", size="L")
    project.task("busy", "[[hold busy]] [[write b.txt ok]]", size="L")
    project.task("other", run="true", size="S")
    for id in "xy":
        project.task(id, f"[[hold {id}]] [[write {id}.txt ok]]", depends_on=["limited", "busy"])
    run = project.start("-j", "2")
    project.wait_until(lambda: model.holds("limited") and model.holds("busy"))
    model.release("limited")
    project.wait_until(lambda: project.statuses["other"] == "success")
    project.wait_signal("RUNNING 1/5 20% active=1")
    assert len(asked(model, "limited")) == 1
    model.release("busy")
    project.wait_until(lambda: model.holds("x") and model.holds("y"))
    model.release("x", "y")
    run.finish()


@pytest.mark.parametrize(
    ("engine", "flag", "tight", "ample"),
    [
        ("claude", "--max-tokens", "2000", "100000"),
        ("codex", "--max-tokens", "2000", "100000"),
        ("claude", "--max-cost", "0.0015", "1"),
        ("codex", "--max-cost", "0.0015", "1"),
    ],
)
def test_a_budget_stops_the_run_mid_task_resumably(project, model, engine, flag, tight, ample):
    project.configure(engines={"codex": {"prices": {"input": 5, "cached": 0.5, "output": 20}}})
    project.task("a", "[[write 1 ok]] [[write 2 ok]] [[hold end]] [[write 3 ok]]", engine=engine)
    project.dispatch(flag, tight, exit=1)
    assert project.signal.startswith("FAILED 0/1 ok budget")
    assert project.statuses == {"a": "cancelled"}
    spent = project.row("a")["usage"]["input"]
    assert spent >= 2200

    model.script = lambda prompt: "[[write 3 ok]]"
    project.dispatch("--resume", flag, ample)
    assert {"1", "3"} <= project.files()
    assert project.row("a")["usage"]["input"] == model.billed()["input"] > spent
    assert project.row("a")["cost"] > float(tight) or flag == "--max-tokens"


def test_max_cost_is_refused_where_cost_is_unknown(project, model):
    project.task("a", engine="codex")
    assert "prices" in project.dispatch("--max-cost", "5", exit=2).text
    assert model.requests == []


@both
def test_a_sizes_token_warning_wants_attention_while_the_task_goes_on(project, model, engine):
    model.fresh = 130_000
    writes = "".join(f"[[write {number} ok]]" for number in range(4))
    project.task("a", f"{writes} [[hold end]]", engine=engine, size="S")
    run = project.start()
    project.wait_signal("ATTENTION a token_budget_exceeded active=1")
    model.release("end")
    run.finish()
    assert_tokens_exact(project, model)


@both
def test_steer_keeps_the_conversation_and_the_files(project, model, engine):
    project.task("a", "[[write early.txt ok]] [[hold never]]", engine=engine, retries=0)
    run = project.start()
    project.wait_until(lambda: model.holds("never"))
    project.tri("steer", "a", "[[write steered.txt ok]]")
    run.finish()
    assert project.files() == {"README.md", "early.txt", "steered.txt"}
    assert model.requests[-1] in asked(model, "a")
    assert project.row("a")["usage"]["input"] == model.billed()["input"]
    project.assert_nothing_left()


@both
def test_after_a_reboot_the_conversation_continues_in_its_kept_tree(project, model, engine):
    project.task("a", "[[write early.txt ok]] [[hold never]]", engine=engine, retries=0)
    project.start()
    project.wait_until(lambda: model.holds("never"))
    first = model.requests[0].prompt
    # Claude Code saves a conversation a moment after each step.
    project.wait_until(lambda: any("# Task a" in path.read_text() for path in project.home.rglob("*.jsonl")))
    project.kill_everything()
    model.script = lambda prompt: "[[write late.txt ok]]"
    project.dispatch("--resume")
    assert project.files() == {"README.md", "early.txt", "late.txt"}
    assert model.requests[-1].prompts[0] == first != model.requests[-1].prompt


def test_a_builder_inside_a_long_command_is_not_stalled_and_one_waiting_on_the_model_is(project, model):
    project.configure(stall_timeout="4s", allow=["slow"])
    project.program("slow", "until [ -e $BOX/released/slow ]; do sleep 0.2; done; echo >$TRI_TASK.txt")
    for engine in ("claude", "codex"):
        project.task(engine, "[[run slow]]", engine=engine, retries=0)
    project.task("silent", "[[hold never]]", engine="claude", retries=1)
    run = project.start("--parallel")
    project.wait_signal("ATTENTION silent failed:stalled")
    project.release("slow")
    run.finish(exit=1)
    assert project.statuses == {"claude": "success", "codex": "success", "silent": "failed"}


def test_a_cli_that_hangs_after_its_result_is_reaped_and_its_work_lands(project, model):
    for engine in ("claude", "codex"):
        project.program(engine, f'"{tool(engine)}" "$@" || exit; [ -z "$TRI_TASK" ] || exec sleep 600')
        quote = "[[say The log said: 401 Unauthorized. You've hit your usage limit.]]"
        project.task(engine, f"[[write {engine}.txt ok]] {quote}", engine=engine, retries=0)
    project.dispatch("--parallel")
    assert sorted(project.landed()) == ["claude", "codex"]
    project.assert_nothing_left()

"""The real CLIs on a paying account: who pays, what is counted, its limits, and what stays the user's own."""

import json

import pytest

both = pytest.mark.parametrize("engine", ["claude", "codex"])


def doctor(project, name, exit=None, **env):
    checks = project.tri("doctor", "--json", exit=exit, env=env).json["checks"]
    return next(check for check in checks if check["name"] == name)


@pytest.mark.skip("for a minute")
def test_codexs_sub_agents_tokens_are_counted(project, model):
    spawn = '[[tool collaboration.spawn_agent {"task_name": "helper", "message": "Help.", "fork_turns": "none"}]]'
    wait = "[[tool collaboration.wait_agent {}]]"
    model.script = lambda prompt: "[[write fixed.txt ok]]" if "A check failed" in prompt else prompt
    project.task("a", f"{spawn} {wait} [[write a.txt ok]]", engine="codex", verify="test -e fixed.txt")
    project.dispatch()
    assert model.billed() != model.billed("# Task a"), "the helper has a conversation of its own"
    assert project.row("a")["usage"] == model.billed()


def test_a_builder_that_waits_out_a_rate_limit_is_not_stalled(project, model):
    project.configure(stall_timeout="2s")
    project.task("a", "[[fail 429 * 600]]", engine="codex", retries=0)
    project.dispatch(exit=3)
    assert project.error("a").startswith("rate_limit")


def test_builders_get_the_users_own_instructions_and_no_memory(project, model):
    project.commit({".gitignore": "CLAUDE.local.md\n"})
    project.write({"CLAUDE.local.md": "Always hum quietly.\n"})
    project.task("a", "[[write a.txt ok]]", engine="claude")
    project.dispatch()
    assert "Always hum quietly." in model.requests[0].prompt
    assert "/memory" not in json.dumps(model.requests[0].body)


def test_doctor_says_who_really_pays_and_what_is_broken(project, model):
    del project.env["ANTHROPIC_API_KEY"]
    assert "CLAUDE_CODE_OAUTH_TOKEN" in doctor(project, "claude", CLAUDECODE="1")["detail"]
    (project.home / ".claude/settings.json").write_text('{"env": {"ANTHROPIC_AUTH_TOKEN": "dummy"}}')
    (project.home / ".codex/config.toml").write_text("model = 3\n")
    checks = {check["name"]: check for check in project.tri("doctor", "--json", exit=None).json["checks"]}
    assert "gateway" in checks["claude"]["detail"]
    assert not checks["codex"]["ok"]
    assert "config.toml:1" in checks["codex"]["detail"]


def test_no_clouds_token_reaches_a_check_or_a_run_task(project):
    keys = "AWS_BEARER_TOKEN_BEDROCK ANTHROPIC_FOUNDRY_API_KEY ANTHROPIC_AWS_API_KEY CLAUDE_CODE_OAUTH_REFRESH_TOKEN"
    project.task("a", run="env >$BOX/env", verify="env >>$BOX/env")
    project.dispatch(env=dict.fromkeys([*keys.split(), "CODEX_ACCESS_TOKEN"], "dummy-token"))
    assert project.note("env").count("TRI_TASK=a") == 2
    assert "dummy-token" not in project.note("env")

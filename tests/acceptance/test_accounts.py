"""The real CLIs on a paying account: who pays, what is counted, its limits, and what stays the user's own."""

import json
import re
from collections import Counter

from support.tools import tool
from support.wire import quota_headers


def doctor(project, name, exit=None, **env):
    checks = project.tri("doctor", "--json", exit=exit, env=env).json["checks"]
    return next(check for check in checks if check["name"] == name)


def test_codexs_sub_agents_tokens_are_counted(project, model):
    spawn = '[[tool collaboration.spawn_agent {"task_name": "helper", "message": "Help.", "fork_turns": "none"}]]'
    wait = "[[tool collaboration.wait_agent {}]]"
    model.script = lambda prompt: "[[write fixed.txt ok]]" if "A check failed" in prompt else prompt
    project.task("a", f"{spawn} {wait} [[write a.txt ok]]", engine="codex", verify="test -e fixed.txt")
    project.dispatch()
    assert len(model.requests) > len(model.about("# Task a")), "the helper has a conversation of its own"
    assert project.row("a")["usage"] == sum((request.usage for request in model.requests), Counter())


def test_a_second_accounts_folder_is_never_made_in_the_work(project, model):
    def account(folder):
        return {"work": {"kind": "claude", "env": {"CLAUDE_CONFIG_DIR": folder, "ANTHROPIC_API_KEY": "dummy-second"}}}

    project.task("a", "[[write a.txt ok]]", engine="work")
    project.configure(engines=account("$HOME/.claude-work"))
    assert "not a full path" in project.dispatch(exit=2).text
    project.configure(engines=account("~/.claude-work"))
    project.dispatch()
    assert (project.files(), (project.home / ".claude-work/projects").is_dir()) == ({"README.md", "a.txt"}, True)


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


def play_along(model):
    """Do as `tri doctor --live` asks."""

    def script(prompt):
        if "This tests a setup" in prompt:
            return "[[write hello.txt hello]] [[run sh probe.sh]]"
        word = re.search(r"password is (\w+)", model.requests[-1].prompts[0])[1]
        return f'[[json {{"password": "{word}"}}]]'

    model.script = script


def test_doctor_live_proves_each_engine_and_shows_its_quota(project, model):
    project.env["CLAUDE_CODE_OAUTH_TOKEN"] = project.env.pop("ANTHROPIC_API_KEY")
    project.program("codex", f'[ "$1" = --version ] && exec echo codex-cli 99.0.0; exec "{tool("codex")}" "$@"')
    model.headers = quota_headers(42)
    play_along(model)
    checks = {check["name"]: check for check in project.tri("doctor", "--live", "--json").json["checks"]}
    for engine in ("claude", "codex"):
        for subject in ("login", "edit", "command", "resume", "answer", "tokens"):
            assert checks[f"{engine} {subject}"]["ok"]
        assert checks[f"{engine} command"]["detail"] == "it ran a command in the sandbox"
        assert "58% left of 5h" in checks[engine]["detail"]
    assert ("newer than" in checks["codex"]["detail"], "newer than" in checks["claude"]["detail"]) == (True, False)
    assert not list((project.root / "tmp").glob("tri-doctor-*"))


def test_doctor_live_fails_on_an_empty_account_or_an_idle_model_and_keeps_the_logs(project, model):
    model.script = lambda prompt: "[[fail quota]]" if prompt.engine == "claude" else "[[say I would rather not.]]"
    out = project.tri("doctor", "--live", exit=2).out
    failed = re.findall(r"^FAIL (\w+ \w+)", out, re.MULTILINE)
    assert failed == ["codex edit", "codex command", "codex resume", "codex answer", "claude login"]
    assert "billing:" in out
    assert len(list((project.root / "tmp").glob("tri-doctor-*/logs/run/attempts/first.out"))) == 2


def test_at_its_share_of_the_quota_an_engine_hands_over_and_a_later_run_remembers(project, model):
    project.env["CLAUDE_CODE_OAUTH_TOKEN"] = project.env.pop("ANTHROPIC_API_KEY")
    work = {"kind": "claude", "env": {"CLAUDE_CONFIG_DIR": str(project.home / "work"), "ANTHROPIC_API_KEY": "dummy"}}
    project.configure(engines={"codex": {"fallback": "claude"}, "claude": {"fallback": "work"}, "work": work})
    project.configure(engine="codex")
    model.headers = quota_headers(85)
    for id in "abc":
        project.task(id, f"[[write {id}.txt ok]]")
    project.dispatch("--max-quota", "80%")
    assert [project.row(id)["engine"] for id in "abc"] == ["codex", "claude", "work"]
    assert project.summary["quota"]["codex"][0]["used"] == 85
    assert "quota: claude has 15% left of 5h" in project.tri("status").out

    project.configure(engines={"codex": {"max_quota": "80%"}})
    project.task("d", "[[write d.txt ok]]")
    run = project.start()
    project.wait_signal("paused=codex")
    project.tri("stop")
    run.finish(exit=1)
    assert not model.about("# Task d")
    project.dispatch("--resume", "--max-quota", "90")
    assert "d.txt" in project.files()


def test_an_unknown_error_that_tasks_share_moves_them_to_the_fallback(project, model):
    project.configure(engine="codex", engines={"codex": {"fallback": "sh"}})
    model.script = lambda prompt: "[[fail unknown]]"
    for id in "ab":
        project.task(id)
    assert "dropped codex: engine: several tasks met this" in project.dispatch("--parallel").text
    assert len(model.requests) <= 5

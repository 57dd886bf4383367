"""The files that a strategist reads: small at any size, true, and free of secrets."""

import re
import stat

import pytest

BOUNDS = {"signal": (1, 80), "digest.txt": (5, 400), "status.txt": (2000, 2000)}


def assert_within_bounds(project):
    for name, (lines, size) in BOUNDS.items():
        content = (project.run_folder / name).read_bytes()
        assert 0 < len(content.decode().splitlines()) <= lines, content
        assert len(content) <= size, content
    *_, tokens, last = project.digest.splitlines()
    assert re.match(r"tokens: in=\S+ out=\S+", tokens)
    assert last.startswith("next:")


@pytest.mark.parametrize("count", [5, 5000])
def test_the_status_files_keep_their_bounds(project, count):
    long = "很长的名字" * 8
    noisy = r"printf '\033[2J\033]0;title\a%05000d\n' 1; false"
    tasks = [f"- {{id: good, run: 'true', size: L}}\n- {{id: held, run: hold}}\n- id: {long}\n  run: {noisy}\n"]
    tasks += [f"- {{id: {long}-{number}, run: 'true', depends_on: [held, {long}]}}\n" for number in range(count - 3)]
    project.write({"tasks/all.yaml": "tasks:\n" + "".join(tasks)})
    run = project.start("--parallel")
    project.wait_held("held")
    project.wait_signal("ATTENTION 很长")
    assert "failed:exit" in project.signal
    assert_within_bounds(project)
    project.release("held")
    run.finish(exit=1)

    assert project.signal.startswith(f"FAILED 2/{count} ok 1 failed")
    assert_within_bounds(project)
    assert project.digest.count("很长") >= 1
    assert "\x1b" not in project.digest + (project.run_folder / "status.txt").read_text() + run.text
    assert len(project.summary["tasks"]) == count
    assert len(run.text) < 20_000


def test_the_summary_has_its_fields_and_the_folder_is_private(project):
    project.task("a")
    project.dispatch()
    summary, row = project.summary, project.row("a")
    assert summary.keys() >= {"runId", "phase", "duration", "branch", "config", "usage", "tasks"}
    assert summary["runId"] == project.run_folder.name
    assert row.keys() >= {"duration", "threadId", "usage"}
    expected = {"file": "a.md", "engine": "sh", "status": "success", "cost": None, "error": None, "retryCount": 0}
    assert expected.items() <= row.items()
    assert row["commit"] == project.head
    assert stat.S_IMODE(project.run_folder.stat().st_mode) == 0o700
    assert ".dispatch-logs" not in project.git("status", "--porcelain", "--untracked-files=all")


def test_secrets_show_in_no_run_file_and_no_output(project):
    secrets = "ghp_FromTheEnvironment123", "from-a-copied-file-456"
    project.env["DEPLOY_TOKEN"] = secrets[0]
    project.commit({".gitignore": ".env\n"})
    project.write({".env": f'export DATABASE_PASSWORD="{secrets[1]}"\n'})
    project.configure(copy=[".env"], pass_env=["DEPLOY_TOKEN"])
    project.program("leak", f"echo {secrets[0]}; cat .env; echo {secrets[0]} >&2")
    project.task("talks", "leak; echo >a.txt")
    project.task("hears", depends_on=["talks"], verify="leak; false", retries=1)
    project.task("quits", 'echo "TRI: gave_up $(leak | tr "\\n" " ")"')
    project.dispatch("--junit", project.box / "junit.xml", exit=1)
    for command in (("status", "hears"), ("logs", "talks"), ("report",)):
        project.tri(*command, exit=None)

    files = [path for path in project.run_folder.rglob("*") if path.is_file()]
    files += [project.box / "junit.xml", *(project.box / "output").glob("*/*")]
    assert [path for path in files if any(secret.encode() in path.read_bytes() for secret in secrets)] == []
    assert not any(secret in project.git("log", project.run_branch) for secret in secrets)


def test_nobody_is_handed_a_key_that_is_not_its_own(project):
    keys = {"ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "OPENAI_API_KEY", "CODEX_API_KEY", "MINE_KEY"}
    project.env |= {key: f"dummy-value-of-{key}" for key in keys}
    project.program("names", "env | cut -d= -f1 >$BOX/$1")
    mine = {"command": ["builder"], "pass_env": ["MINE_KEY"], "env": {"FLAVOUR": "mint"}}
    project.configure(engines={"mine": mine}, pass_env=["OPENAI_API_KEY"], setup="names setup", gate="names gate")
    project.task("a", "names mine; echo $FLAVOUR >a.txt", engine="mine", verify="names verify")
    project.task("b", "names sh; echo >b.txt")
    project.task("c", run="names run")
    project.dispatch()

    seen = {who: keys & set(project.note(who).split()) for who in ("mine", "sh", "verify", "gate", "run", "setup")}
    assert seen.pop("mine") == {"MINE_KEY"}
    assert seen.pop("sh") == set()
    assert all(given == {"OPENAI_API_KEY"} for given in seen.values()), seen
    assert project.read("a.txt") == "mint\n"

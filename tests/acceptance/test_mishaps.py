"""What happens around a run: shutdowns, a hung git, deleted folders, and commands that come early."""

import os
import shutil
import signal
import time

import psutil
import pytest
import typer
from typer.main import get_command

from tri.cli import argv
from tri.cli.dispatch import dispatch

HALFWAY = "echo $TRI_ATTEMPT >>$TRI_TASK.txt; hold"


def stall_git_at(project, word):
    project.program("git", f'case " $* " in *" {word} "*) hold git;; esac; exec {shutil.which("git")} "$@"')


def test_a_shutdown_that_signals_every_process_fails_no_task(project):
    project.task("agent", HALFWAY, retries=0)
    project.task("script", run=HALFWAY)
    project.task("checked", verify="hold", retries=0)
    run = project.start("--parallel")
    project.wait_held("agent", "script", "checked")
    for process in sorted(project.processes(), key=lambda process: process.pid == run.pid):
        try:
            process.terminate()
        except psutil.NoSuchProcess:
            continue
    run.finish(exit=130)
    assert set(project.statuses.values()) == {"cancelled"}
    project.release("agent", "script", "checked")
    project.dispatch("--resume")
    assert project.read("agent.txt") == "1\n2\n"
    assert project.starts().count("checked") == 1


def test_a_second_ctrl_c_ends_a_git_that_hangs(project):
    stall_git_at(project, "write-tree")
    project.task("a")
    run = project.start()
    project.wait_held("git")
    while run.poll() is None and not project.signal.startswith("FATAL"):
        run.send_signal(signal.SIGINT)
        time.sleep(0.3)
    run.finish(exit=None)
    assert project.signal.startswith("FATAL interrupted")
    project.release("git")
    project.dispatch("--resume")
    assert project.starts() == project.landed() == ["a"]


def test_git_clean_during_a_run_loses_no_work(project):
    project.task("first")
    project.task("a", HALFWAY, depends_on=["first"])
    project.git("add", "tasks")
    project.git("commit", "-qm", "Plan")
    run = project.start()
    project.wait_held("a")
    run.send_signal(signal.SIGSTOP)  # git gives up on a folder that is written to while it is emptied
    project.git("clean", "-xfdq")
    run.send_signal(signal.SIGCONT)
    run.finish(exit=130)
    assert "deleted" in project.tri("wait", exit=3).out
    project.release("a")
    project.dispatch("--resume")
    assert (project.landed(), project.read("a.txt")) == (["first", "a"], "1\n2\n")
    project.assert_nothing_left()


def test_a_deleted_run_is_not_answered_for_by_the_one_before(project):
    project.task("a", run="true")
    project.dispatch()
    project.dispatch()
    shutil.rmtree(project.run_folder)
    assert "deleted" in project.tri("wait", exit=2).err


def test_a_checked_out_run_branch_stops_the_run_by_name(project):
    project.task("a", HALFWAY)
    run = project.start()
    project.wait_held("a")
    project.git("switch", "-q", project.run_branch)
    project.write({"a.txt": "mine\n"})
    project.release("a")
    run.finish(exit=3)
    assert project.signal.startswith("FATAL branch_blocked")
    assert project.read("a.txt") == "mine\n"


def test_stop_during_preflight_stops_that_dispatch(project):
    project.task("a", run="true")
    project.dispatch()
    project.task("a", HALFWAY)
    stall_git_at(project, "version")
    run = project.start()
    project.wait_held("git")
    stop = project.spawn("tri", "stop")
    with pytest.raises(Exception, match="timed out"):
        stop.wait(1)
    project.release("git")
    assert stop.finish().out.startswith("stopped")
    run.finish(exit=1)


def test_sigterm_during_preflight_is_an_interruption(project):
    project.task("a")
    stall_git_at(project, "version")
    run = project.spawn("tri", "dispatch", "-j", "2", "--no-open", "tasks")
    project.wait_held("git")
    run.terminate()
    run.finish(exit=130)
    assert project.signal.startswith("FATAL preflight")


def test_the_folder_is_known_before_typer_wherever_it_stands():
    app = typer.Typer(add_completion=False)
    app.command()(dispatch)
    switches = {name for option in get_command(app).params if getattr(option, "is_flag", False) for name in option.opts}
    assert switches == {*argv.SWITCHES, "--dry-run", "--list"}
    for line in ("tasks -j 2", "--parallel tasks", "-j2 tasks", "--cwd . --gate=end tasks", "-j 2 -- tasks"):
        assert argv.dispatched_path(["dispatch", *line.split()]) == "tasks"


def test_max_time_also_stops_the_last_gate(project):
    project.configure(gate="hold gate")
    project.task("a", run="echo >a.txt")
    project.dispatch("--gate", "end", "--max-time", "2s", exit=1)
    assert project.signal.endswith("ok budget")
    assert project.head == project.base


def test_skip_ends_the_builder_of_a_dead_dispatcher(project):
    for id in "ab":
        project.task(id, HALFWAY)
    run = project.start("--parallel")
    project.wait_held("a", "b")
    run.kill()
    project.wait_signal("dispatcher_died")
    project.tri("skip", "a")
    assert {process.info["environ"].get("TRI_TASK") for process in project.processes()} - {None} == {"b"}
    project.release("b")
    project.dispatch("--resume")
    assert project.landed() == ["b"]
    assert "+1" in project.tri("diff", "a").out


def test_add_refuses_an_engine_that_is_not_installed_and_says_so_as_json(project):
    project.task("a", HALFWAY)
    project.start()
    project.wait_held("a")
    project.write({"more.md": "---\nengine: codex\n---\nMore."})
    refusal = project.tri("add", "more.md", "--json", exit=2).json
    assert (refusal["ok"], "not installed" in refusal["error"]) == (False, True)
    assert "soon" in project.tri("wait", "--timeout", "soon", "--json", exit=2).json["error"]


def test_secrets_in_settings_added_specs_and_unlanded_work_are_not_stored_and_still_work(project):
    secret = project.env["DEPLOY_TOKEN"] = "hunter2-hunter2-hunter2"
    project.configure(gate=f"test $DEPLOY_TOKEN = {secret}", on_signal=f"echo {secret}")
    project.task("leaks", "echo $DEPLOY_TOKEN >leak.txt", retries=0, size="L")
    project.task("a", f"echo $DEPLOY_TOKEN; {HALFWAY}")
    project.write({"more.yaml": f"run: test $DEPLOY_TOKEN = {secret}\ndepends_on: [a]"})
    run = project.start()
    project.wait_held("a")
    project.tri("add", "more.yaml")
    os.kill(run.pid, signal.SIGKILL)
    project.wait_signal("dispatcher_died")
    project.tri("stop")
    files = [path for path in project.run_folder.rglob("*") if path.is_file()]
    assert [path for path in files if secret.encode() in path.read_bytes()] == []

    project.release("a")
    project.dispatch("--resume", exit=1)
    assert project.statuses == {"leaks": "failed", "a": "success", "more": "success"}
    assert "leaks" not in project.git("bundle", "list-heads", str(project.run_folder / "work.bundle"))

    project.git("update-ref", "-d", *project.refs("refs/tri"))
    project.git("gc", "-q", "--prune=now")
    project.task("leaks", "echo >clean.txt", retries=0, size="L")
    project.dispatch("--retry-failed")
    assert project.files() == {"README.md", "a.txt", "clean.txt"}


def test_a_secret_is_kept_from_a_link_from_diff_and_from_a_run_that_is_forced_aside(project):
    secret = project.env["DEPLOY_TOKEN"] = "hunter2-hunter2-hunter2"
    project.task("a")
    project.dispatch()
    project.task("a", "ln -sf $DEPLOY_TOKEN link", retries=0)
    project.dispatch("--resume", exit=3)
    assert project.error("a").startswith("scope")
    assert "+[redacted]" in project.tri("diff", "a").out

    project.task("a", f"echo $DEPLOY_TOKEN; {HALFWAY}")
    run = project.start()
    project.wait_held("a")
    run.kill()
    project.wait_signal("dispatcher_died")
    project.task("a", "echo again >a.txt")
    project.dispatch("--force")
    assert [path for path in project.tasks.rglob("*.out") if secret in path.read_text()] == []


def test_ids_that_shorten_alike_keep_their_own_rows(project):
    project.task("feature-auth-login-implementation", run="false")
    project.task("feature-auth-logout-implementation", run="true")
    project.dispatch(exit=1)
    assert [row.split()[:2] for row in project.tri("status").out.splitlines()[2:4]] == [
        ["feature-auth-login-implementation", "failed"],
        ["feature-auth-logout-implementation", "success"],
    ]


def test_add_refuses_an_agent_that_would_lack_its_setup(project):
    project.commit({"package-lock.json": "{}"})
    project.task("a", run="hold")
    project.start()
    project.wait_held("a")
    project.write({"more.md": "More."})
    assert "npm ci" in project.tri("add", "more.md", exit=2).err

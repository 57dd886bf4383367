"""Retries, timeouts, stalls, runaway processes, and giving up in time."""

import json
import re
import sys
from pathlib import Path

import psutil
import pytest


def is_alive(pid):
    return psutil.pid_exists(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE


def test_a_failure_blocks_only_what_is_downstream_and_can_be_retried(project):
    broken = "test -e $BOX/mended && echo >$TRI_TASK.txt"
    project.task("good")
    project.task("x", run=broken)
    project.task("y", run=broken)
    project.task("child", depends_on=["x"])
    project.task("grandchild", depends_on=["child"])
    project.dispatch(exit=1)
    statuses = {"good": "success", "x": "failed", "y": "failed", "child": "blocked", "grandchild": "blocked"}
    assert project.statuses == statuses
    assert re.fullmatch(r"FAILED 1/5 ok 2 failed elapsed=\w+", project.signal)
    assert project.error("x").startswith("exit")
    assert project.row("x")["retryCount"] == 0
    assert project.digest.splitlines()[-1].startswith("next: tri ")
    folder = project.run_folder

    (project.box / "mended").touch()
    project.task("added")
    project.dispatch("--resume", exit=1)
    assert project.statuses == statuses | {"added": "success"}

    project.dispatch("--retry", "x", exit=1)
    assert {id for id, status in project.statuses.items() if status != "success"} == {"y"}

    project.task("y", run="echo edited >y.txt")
    project.dispatch("--retry-failed")
    assert project.read("y.txt") == "edited\n"
    assert sorted(project.starts()) == ["added", "child", "good", "grandchild"]

    project.dispatch("--resume", folder.name)
    assert project.run_folder == folder
    assert len(project.landed()) == 6
    project.assert_nothing_left()


def test_a_run_in_which_nothing_succeeded_is_fatal(project):
    project.task("a", "echo 'TRI: gave_up the schema is missing'")
    project.dispatch(exit=3)
    assert project.signal == "FATAL all_failed check:digest.txt"
    assert "the schema is missing" in project.digest


def test_an_exit_a_crash_and_a_timeout_are_retried_with_the_work_so_far(project):
    for id, fault in {"exits": "exit 7", "crashes": "kill -9 $$", "overruns": "hold never"}.items():
        body = f"echo $TRI_ATTEMPT >>{id}.txt; if [ $TRI_ATTEMPT = 1 ]; then {fault}; fi"
        project.task(id, body, timeout="3s" if id == "overruns" else "1m")
    project.dispatch("--parallel")
    for id in project.statuses:
        assert project.read(f"{id}.txt") == "1\n2\n"
        assert project.row(id)["retryCount"] == 1
    project.assert_nothing_left()


def test_no_descendant_outlives_its_attempt(project):
    escape = f"{sys.executable} -Sc 'import os, sys; os.setsid(); os.execvp(sys.argv[1], sys.argv[1:])'"
    project.program("stubborn", 'trap "" TERM INT HUP; echo $$ >"$BOX/pids/$1"; exec sleep 600')
    project.program(
        "scatter",
        f"""stubborn $1-plain &
        ({escape} stubborn $1-session &)
        until [ -s $BOX/pids/$1-plain ] && [ -s $BOX/pids/$1-session ]; do sleep 0.05; done""",
    )
    (project.box / "pids").mkdir()
    project.task("finishes", "scatter builder; echo >a.txt", verify="scatter check")
    project.task("overruns", "scatter timeout; trap '' TERM; hold never", timeout="2s", retries=0)
    project.task("witness", "hold; echo >w.txt")
    run = project.start("--parallel")
    project.wait_until(lambda: project.signal and sorted(project.statuses.values()) == ["failed", "running", "success"])
    project.wait_until(lambda: "ProofEnded" in (project.run_folder / "journal.jsonl").read_text())  # it scatters again

    pids = {path.name: int(path.read_text()) for path in (project.box / "pids").iterdir()}
    assert len(pids) == 6
    assert [name for name, pid in pids.items() if is_alive(pid)] == []
    assert project.error("overruns").startswith("timeout")
    project.release("witness")
    run.finish(exit=1)


def test_a_silent_builder_is_stalled_unless_its_files_are_changing(project):
    project.configure(stall_timeout="2s")
    project.task("silent", "exec sleep 600", retries=1)
    project.task("writing", "until [ -e $BOX/released/all ]; do echo >>work.txt; sleep 0.2; done", retries=0)
    project.task("talking", "until [ -e $BOX/released/all ]; do echo on; sleep 0.2; done; echo >t.txt", retries=0)
    run = project.start("--parallel")
    project.wait_signal("ATTENTION silent failed:stalled retry:1/1")
    project.release("all")
    run.finish(exit=1)
    assert project.statuses == {"silent": "failed", "writing": "success", "talking": "success"}


def test_time_asleep_is_no_timeout(project):
    """While a machine sleeps, the wall clock moves on and the monotonic one does not."""
    clock = "import os, time; real = time.time; time.time = lambda: real() + 36000 * os.path.exists('../box/slept')"
    project.task("sleeper", "hold; echo >a.txt", retries=0)
    project.task("waker", "hold; echo >b.txt", retries=0)
    run = project.start_patched(clock, "--parallel", "--max-time", "1h")
    project.wait_held("sleeper", "waker")
    (project.box / "slept").touch()
    project.release("waker")
    project.wait_signal("RUNNING 1/2")
    project.release("sleeper")
    run.finish()
    assert project.summary["duration"] < 3600


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_a_200_mb_line_and_binary_output_leave_the_dispatcher_small(project):
    project.task("flood", "echo >a.txt; head -c 200000000 /dev/zero", verify="head -c 5000000 /dev/urandom")
    project.task("after", "hold; echo >b.txt", depends_on=["flood"])
    run = project.start()
    project.wait_held("after")
    peak_kb = int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{run.pid}/status").read_text())[1])
    project.release("after")
    run.finish()
    assert peak_kb < 150_000
    project.dispatch("--clean", "0")  # pytest keeps its scratch folders


def test_fail_fast_stops_at_the_first_failure(project):
    project.task("bad", run="hold; false", size="L")
    project.task("busy", "hold never")
    project.task("later", size="S")
    run = project.start("-j", "2", "--fail-fast")
    project.wait_held("bad", "never")
    project.release("bad")
    assert run.finish(exit=None).returncode in (1, 3)
    assert project.starts() == ["busy"]
    assert project.statuses["busy"] == "cancelled"


def test_no_more_start_once_most_agent_tasks_have_failed(project):
    project.task("good", size="L")
    for number in range(8):
        project.task(f"bad{number}", "exit 1", retries=0)
    project.dispatch(exit=1)
    assert len(project.starts()) == 4


def test_max_time_stops_the_run_mid_task_and_resume_continues_in_the_same_tree(project):
    project.task("a", "echo $TRI_ATTEMPT >>a.txt; hold")
    project.dispatch("--max-time", "3s", exit=1)
    assert project.signal.startswith("FAILED 0/1 ok budget")
    assert project.statuses == {"a": "cancelled"}

    project.release("a")
    project.dispatch("--resume", "--max-time", "1h")
    assert project.read("a.txt") == "1\n2\n"
    assert project.row("a")["retryCount"] == 0


def test_a_command_has_its_own_exit_code_whatever_it_does_to_its_shell(project):
    commands = {"exit 4": 4, "exec false": 1, "command exit 5": 5, "false": 1, "expr 1 / 0": 2, "eval exit 6": 6}
    project.write({"tasks/all.yaml": json.dumps({"tasks": [{"id": it, "run": it} for it in commands]})})
    project.dispatch("--in-place", "--parallel", exit=3)
    assert {id: int(project.error(id).split()[2].rstrip(":")) for id in commands} == commands

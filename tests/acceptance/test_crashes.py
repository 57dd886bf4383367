"""Whatever ends the dispatcher, nothing is lost and nothing is paid for twice."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

HALFWAY = "echo $TRI_ATTEMPT >>$TRI_TASK.txt; hold"


def builders(project):
    return [process for process in project.processes() if "hold" in " ".join(process.info["cmdline"] or ())]


def killed_halfway(project, *flags):
    project.task("a", HALFWAY)
    run = project.start(*flags)
    project.wait_held("a")
    run.kill()
    run.wait()
    project.wait_signal("FATAL dispatcher_died")


def assert_resumes_in_its_tree(project):
    project.release("a")
    project.dispatch("--resume")
    assert project.read("a.txt") == "1\n2\n"
    assert project.row("a")["retryCount"] == 0
    project.assert_nothing_left()


@pytest.mark.parametrize("kill", [os.kill, os.killpg], ids=["process", "group"])
def test_after_kill_9_resume_adopts_live_builders_and_collects_finished_ones(project, kill):
    for id in ("finishes", "lives", "also-lives"):
        project.task(id, f"{HALFWAY}; touch $BOX/$TRI_TASK-ended", size="L")
    project.task("queued", HALFWAY, size="S")
    run = project.start("-j", "3")
    project.wait_held("finishes", "lives", "also-lives")

    kill(run.pid, signal.SIGKILL)
    project.wait_signal("FATAL dispatcher_died check:digest.txt")
    assert "--resume" in project.digest
    project.release("finishes")
    project.wait_until((project.box / "finishes-ended").exists)

    resumed = project.start("--resume")
    project.wait_held("queued")
    project.wait_signal("RUNNING 1/4 25% active=3")
    project.release("lives", "also-lives", "queued")
    resumed.finish()
    assert sorted(project.starts()) == sorted(project.landed()) == ["also-lives", "finishes", "lives", "queued"]
    project.assert_nothing_left()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda number: number.name)
def test_an_interruption_stops_every_builder_and_is_resumable(project, number):
    project.task("a", HALFWAY)
    run = project.start()
    project.wait_held("a")
    os.killpg(run.pid, number)
    run.finish(exit=130)
    assert project.signal.startswith("FATAL interrupted")
    assert project.statuses == {"a": "cancelled"}
    assert builders(project) == []
    assert_resumes_in_its_tree(project)


def test_after_a_reboot_status_tells_the_truth_and_attempts_carry_over(project):
    project.task("a", "echo $TRI_ATTEMPT >>a.txt; [ $TRI_ATTEMPT != 1 ] && hold", retries=1)
    project.start()
    project.wait_held("a")
    project.kill_everything()
    assert project.signal.startswith("RUNNING")

    assert "dispatcher_died" in project.tri("status", exit=None).out
    project.tri("wait", exit=3)
    project.release("a")
    project.dispatch("--resume")
    assert project.read("a.txt") == "1\n2\n3\n"
    assert project.row("a")["retryCount"] == 1
    project.assert_nothing_left()


def test_builders_that_nobody_adopts_are_stopped_with_their_work_kept(project):
    project.configure(orphan_timeout="1s")
    killed_halfway(project)
    project.wait_until(lambda: not project.processes())
    assert_resumes_in_its_tree(project)


def test_stop_ends_orphaned_builders_at_once(project):
    killed_halfway(project)
    assert builders(project)
    project.tri("stop")
    assert builders(project) == []
    assert_resumes_in_its_tree(project)


def test_a_journal_cut_short_opens_and_resumes(project):
    project.task("first", size="L")
    killed_halfway(project)
    journal = project.run_folder / "journal.jsonl"
    whole = journal.read_bytes()
    for size in (0, 10, len(whole) // 2, len(whole) - 1):
        journal.write_bytes(whole[:size])
        assert project.tri("status", "a", exit=None).text
    journal.write_bytes(whole + whole.splitlines()[-1][:20])

    project.release("a")
    project.dispatch("--resume")
    assert project.starts() == project.landed() == ["first", "a"]
    assert "success" in project.tri("status", "a").out, "the torn line did not spoil the next"


@pytest.mark.skipif(sys.platform != "linux", reason="changes a live process's limits")
def test_a_full_disk_stops_the_run_with_a_clear_message_resumably(project):
    project.task("a", HALFWAY)
    project.task("b", depends_on=["a"])
    run = project.start()
    project.wait_held("a")
    size = (project.run_folder / "journal.jsonl").stat().st_size
    psutil.Process(run.pid).rlimit(psutil.RLIMIT_FSIZE, (size + 10, size + 10))  # writes now fail, as on a full disk
    project.release("a")
    run.finish(exit=3)
    assert "File too large" in run.text
    assert "--resume" in run.text
    project.wait_signal("FATAL")

    project.dispatch("--resume")
    assert project.starts() == project.landed() == ["a", "b"]


def test_a_closed_stdout_loses_nothing(project):
    project.task("a", HALFWAY)
    project.task("b", depends_on=["a"])
    run = project.start(stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    project.wait_held("a")
    run.stdout.close()
    project.release("a")
    run.finish()
    assert project.landed() == ["a", "b"]


def test_the_exit_code_is_the_runs_whatever_became_of_stdout(project):
    project.task("a", run="hold; false")
    run = project.start(stdout=subprocess.PIPE)
    project.wait_held("a")
    run.stdout.close()
    project.release("a")
    run.finish(exit=3)
    project.spawn("sh", "-c", "tri dispatch tasks --retry-failed <&- >&- 2>&-").finish(exit=3)
    assert project.signal.startswith("FATAL all_failed")


def test_a_run_folder_copied_into_a_fresh_clone_is_enough_to_resume(project):
    project.task("done")
    project.task("failed", "test -e $BOX/mended && cp done.txt failed.txt", depends_on=["done"], retries=0)
    project.git("add", "tasks")
    project.git("commit", "-qm", "Plan")
    project.git("clone", "-q", "--no-local", ".", str(project.root / "fresh"))
    project.dispatch(exit=1)
    folder = project.run_folder
    assert (folder / "work.bundle").exists()

    (project.root / "fresh/tasks/.dispatch-logs").mkdir()
    folder.rename(project.root / "fresh/tasks/.dispatch-logs" / folder.name)
    project.spawn("rm", "-rf", project.repo, project.root / "state", cwd=project.root).finish()
    project.repo = project.root / "fresh"
    (project.box / "mended").touch()
    project.dispatch("--resume", "--retry-failed")
    assert project.landed() == ["done", "failed"]
    assert project.starts().count("done") == 1
    project.assert_nothing_left()

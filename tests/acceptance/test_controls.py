"""The strategist's controls over a live run."""

import json
import os

HELD = "echo $TRI_ATTEMPT >>$TRI_TASK.txt; hold"


def test_detach_and_wait_wake_the_strategist_only_for_a_new_decision(project):
    project.configure(on_signal="cut -d' ' -f1 $BOX/../repo/tasks/.dispatch-logs/latest/signal >>$BOX/words")
    project.task("slow", HELD)
    project.task("bad", run="hold; test -e $BOX/mended")

    started = project.dispatch("--parallel", "--detach")
    assert project.run_folder.name in started.out
    assert project.signal.startswith("RUNNING")
    assert project.tri("wait", "--timeout", "100ms", exit=5).out.startswith("RUNNING 0/2")

    waiting = project.spawn("tri", "wait")
    project.release("bad")
    assert waiting.finish(exit=4).out.startswith("ATTENTION bad failed:exit")
    assert "next: " in waiting.out
    project.tri("wait", "tasks", "--timeout", "500ms", exit=5)

    (project.box / "mended").touch()
    project.tri("retry", "bad")
    project.wait_signal("RUNNING 1/2")
    project.release("slow")
    assert project.tri("wait").out.startswith("COMPLETED 2/2 100%")
    assert "COMPLETED" in json.dumps(project.tri("wait", "--json").json)
    project.assert_nothing_left()
    assert project.note("words").split()[-3:] == ["ATTENTION", "RUNNING", "COMPLETED"]
    assert sum(len(command.text) for command in project.commands) < 2500


def test_a_detached_dispatch_that_is_refused_says_why(project):
    project.task("a", depends_on=["nobody"])
    assert "nobody" in project.dispatch("--detach", exit=2).text


def test_steer_reaches_a_running_builder_and_waits_for_a_pending_one(project):
    project.task("now", 'echo $TRI_ATTEMPT >>now.txt; case $prompt in *"use "tabs*) ;; *) hold ;; esac', retries=0)
    project.task("later", depends_on=["now"])
    run = project.start()
    project.wait_held("now")
    project.tri("steer", "later", "mind the $(gap); `twice`")
    project.tri("steer", "now", "use tabs")
    run.finish()
    assert project.read("now.txt") == "1\n2\n"
    assert project.row("now")["retryCount"] == 0
    assert "mind the $(gap); `twice`" in project.prompts("later")[0]
    assert "use tabs" in (project.run_folder / "journal.jsonl").read_text()


def test_kill_fails_a_task_and_skip_lets_its_dependants_go_ahead(project):
    project.task("anchor", HELD)
    project.task("runaway", HELD)
    project.task("child", depends_on=["runaway"])
    run = project.start("--parallel")
    project.wait_held("anchor", "runaway")
    assert "runaway" in project.tri("status", "child").out
    assert "runaway" in project.tri("kill", "runway", exit=2).text

    project.tri("kill", "runaway")
    assert "killed" in project.tri("status", "runaway").out, "confirmed only after it took effect"
    project.wait_until(lambda: project.statuses["child"] == "blocked")
    assert project.error("runaway").startswith("killed")

    assert project.tri("skip", "runaway", "--json").json
    project.release("anchor")
    run.finish()
    assert project.statuses == {"anchor": "success", "runaway": "skipped", "child": "success"}
    assert project.starts().count("runaway") == 1
    assert "runaway.txt" not in project.files()


def test_approval_is_asked_once_dependencies_have_landed_and_keeps_the_run_alive(project):
    project.task("first", HELD)
    project.task("deploy", approval="required", depends_on=["first"])
    run = project.start("--parallel")
    project.wait_held("first")
    assert project.signal.startswith("RUNNING")
    project.release("first")
    assert project.tri("wait", exit=4).out.startswith("ATTENTION deploy approval_needed")
    assert "tri approve deploy" in project.digest
    assert project.starts() == ["first"]
    project.tri("approve", "deploy")
    run.finish()
    assert project.landed() == ["first", "deploy"]


def test_under_ci_a_needed_approval_ends_the_run(project):
    project.task("first")
    project.task("deploy", approval="required")
    project.dispatch(env={"CI": "true"}, exit=1)
    assert project.signal.startswith("FAILED 1/2")
    assert project.starts() == ["first"]


def test_stop_cancels_resumably(project):
    project.task("a", HELD)
    run = project.start()
    project.wait_held("a")
    project.tri("stop")
    assert project.signal.startswith("FAILED 0/1 ok stopped")
    assert project.statuses == {"a": "cancelled"}
    run.finish(exit=1)
    project.release("a")
    project.dispatch("--resume")
    assert project.read("a.txt") == "1\n2\n"


def test_add_checks_new_specs_against_the_live_graph(project):
    project.task("first", HELD)
    run = project.start()
    project.wait_held("first")
    project.task("good", "cp first.txt good.txt", depends_on=["first"])
    project.task("lost", depends_on=["frist"])

    assert "first" in project.tri("add", "tasks/good.md", "tasks/lost.md", exit=2).text
    assert project.signal.startswith("RUNNING 0/1")
    project.tri("add", "tasks/good.md")
    project.release("first")
    run.finish()
    assert project.signal.startswith("COMPLETED 2/2")
    assert project.landed() == ["first", "good"]


def test_on_a_finished_run_a_control_works_or_says_what_to_run(project):
    assert "tri dispatch" in project.tri("wait", exit=2).text
    project.task("good")
    project.task("bad", run="false")
    project.dispatch(exit=1)
    for control in (("steer", "bad", "try harder"), ("kill", "bad"), ("stop",), ("retry", "bad"), ("skip", "bad")):
        done = project.tri(*control, exit=None)
        assert done.returncode == 0 or "tri " in done.text, done.text
    project.wait_until(lambda: not project.processes())
    project.tri("apply")
    assert project.landed() == ["good"]


def test_wait_wakes_once_for_each_of_two_approvals(project):
    for id in "ab":
        project.task(id, approval="required")
    project.dispatch("--detach")
    reader, nobody = os.pipe()
    os.close(reader)
    project.tri("wait", stdout=nobody, exit=4)  # its caller has gone, so the news is still news
    os.close(nobody)
    for id in "ab":
        assert project.tri("wait", exit=4).out.startswith(f"ATTENTION {id} approval_needed")
        project.tri("wait", "--timeout", "0.3s", exit=5)
        project.tri("approve", id)
    project.tri("wait")

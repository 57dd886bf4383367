"""What a resume makes of specs, settings and places that have changed since the run stopped."""

import pytest


def stop_while_held(project, id, *flags):
    run = project.start(*flags)
    project.wait_held(id)
    project.tri("stop")
    run.finish(exit=1)
    project.release(id)


def follow_advice(project, text):
    return project.spawn("sh", "-c", text.rpartition("next: ")[2]).finish()


@pytest.mark.parametrize("flags", [[], ["--in-place"]])
def test_a_stopped_task_sees_its_new_dependency(project, flags):
    project.task("b", "hold; ls >b.txt")
    stop_while_held(project, "b", *flags)
    project.task("a")
    project.task("b", "hold; ls >b.txt", depends_on=["a"])
    project.dispatch("--resume")
    assert "a.txt" in project.read("b.txt")


def test_a_stopped_task_sees_what_the_user_has_committed_since(project):
    project.task("a", "hold; echo >>a.txt", verify="test -e fix.txt", retries=0)
    stop_while_held(project, "a")
    project.commit({"fix.txt": ""})
    project.dispatch("--resume")
    assert project.landed() == ["a"]


def test_a_changed_status_counts(project):
    project.task("a", "hold; echo >a.txt")
    project.task("b", status="done")
    stop_while_held(project, "a")
    project.task("a", "hold; echo >a.txt", status="cancelled")
    project.task("b")
    project.dispatch("--resume")
    assert project.landed() == ["b"]
    assert project.statuses["a"] == "skipped"


def test_a_cycle_through_an_added_task_is_refused_and_harms_nothing(project):
    project.task("a", "hold; echo >a.txt")
    project.write({"x.yaml": "run: echo >x.txt\ndepends_on: [a]", "y.yaml": "run: 'true'\nblocks: [x]"})
    run = project.start()
    project.wait_held("a")
    project.tri("add", "x.yaml")
    assert "blocks" in project.tri("add", "y.yaml", exit=2).err
    project.tri("stop")
    run.finish(exit=1)
    project.release("a")
    project.task("a", "hold; echo >a.txt", depends_on=["x"])
    assert "cycle" in project.dispatch("--resume", exit=2).err
    project.task("a", "hold; echo >a.txt")
    project.dispatch("--resume")
    assert project.landed() == ["a", "x"]


def test_flags_still_beat_reloaded_settings(project):
    project.configure(approval_mode="auto-edit", concurrency=1)
    project.task("a", "hold; echo >a.txt")
    stop_while_held(project, "a", "--approval-mode", "suggest", "--parallel")
    project.dispatch("--reload-settings")
    assert project.head == project.base
    assert project.summary["config"]["concurrency"] == 4


def test_a_run_goes_on_in_a_repository_that_was_moved(project):
    project.task("a", "echo $TRI_ATTEMPT >>a.txt; hold")
    project.start()
    project.wait_held("a")
    project.kill_everything()
    project.release("a")
    project.repo = project.repo.rename(project.root / "renamed")
    project.dispatch("--resume")
    assert project.read("a.txt") == "1\n2\n"
    project.assert_nothing_left()


def test_advice_names_an_older_run_and_an_id_with_a_comma(project):
    project.task("a,b", "test -e $BOX/mended && echo >a.txt", retries=0)
    project.dispatch(exit=3)
    first = project.run_folder
    project.dispatch("--force", exit=3)
    (project.box / "mended").touch()
    assert first.name in project.tri("status", "--run", first.name).out.rpartition("next: ")[2]
    follow_advice(project, project.tri("status", "a,b", "--run", first.name).out)
    assert (project.run_folder, project.landed()) == (first, ["a,b"])


def test_a_refused_dispatch_of_another_folder_hides_the_run_only_from_pollers(project):
    project.task("a")
    project.dispatch("--approval-mode", "suggest")
    (project.repo / "empty").mkdir()
    project.tri("dispatch", "empty", exit=2)
    project.tri("wait", exit=3)
    project.tri("apply")
    assert project.landed() == ["a"]

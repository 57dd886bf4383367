"""Getting a run's work into the user's checkout, and out again."""

import pytest


def meanwhile(project, act, *flags, exit=0):
    """Dispatch one task that writes a.txt and edits README.md, and `act` in the checkout while it runs."""
    project.task("a", "hold; echo task >a.txt; echo task >>README.md")
    run = project.start(*flags)
    project.wait_held("a")
    act()
    project.release("a")
    return run.finish(exit)


def test_work_is_replayed_on_the_users_new_commits_and_gated_there(project):
    project.configure(gate="echo *.txt >>$BOX/gated")
    meanwhile(project, lambda: project.commit({"user.txt": "mine\n"}, "Meanwhile"))
    assert project.git("log", "-1", "--format=%s", "HEAD^") == "Meanwhile"
    assert project.row("a")["commit"] == project.head
    assert project.note("gated").splitlines()[-1] == "a.txt user.txt"
    project.assert_nothing_left()


@pytest.mark.parametrize("change", [{"README.md": "conflicting\n"}, {"breaks-the-gate": ""}], ids=["conflict", "gate"])
def test_a_replay_that_conflicts_or_fails_the_gate_touches_nothing(project, change):
    project.configure(gate="test ! -e breaks-the-gate")
    meanwhile(project, lambda: project.commit(change), exit=1)
    assert project.signal == "FAILED 1/1 ok apply_blocked"
    assert project.landed() == []
    assert project.git("status", "--porcelain", "--", ":!tasks") == ""
    assert project.landed(project.run_branch) == ["a"]


def test_local_edits_untracked_and_ignored_files_are_never_overwritten(project):
    run = meanwhile(project, lambda: project.write({"README.md": "edited\n"}), exit=1)
    assert project.signal == "FAILED 1/1 ok apply_blocked"
    assert "README.md" in run.text
    assert "tri apply" in project.digest
    assert project.read("README.md") == "edited\n"
    project.git("restore", "README.md")

    project.write({"a.txt": "precious\n"})
    for exclude in ("", "a.txt\n"):
        project.write({".git/info/exclude": exclude})
        assert project.tri("apply", exit=None).returncode != 0
        assert project.read("a.txt") == "precious\n"
        assert project.head == project.base

    (project.repo / "a.txt").unlink()
    project.tri("apply")
    assert project.landed() == ["a"]
    assert project.signal.startswith("COMPLETED 1/1")
    project.assert_nothing_left()


def test_a_change_in_the_checkout_during_a_run_is_kept_and_warned_about(project):
    project.commit({"notes.md": "old\n"})
    run = meanwhile(project, lambda: project.write({"notes.md": "new\n"}))
    assert "notes.md" in run.text
    assert project.read("notes.md") == "new\n"
    assert project.landed() == ["a"]


def test_work_goes_to_the_branch_that_the_run_started_on(project):
    meanwhile(project, lambda: project.git("switch", "-qc", "elsewhere"))
    assert project.landed("main") == ["a"]
    assert project.head == project.base
    assert not (project.repo / "a.txt").exists()


def test_branch_delivers_elsewhere(project):
    project.task("a")
    project.dispatch("--branch", "feature/x")
    assert project.landed("feature/x") == ["a"]
    assert project.head == project.base
    project.assert_nothing_left()


def test_suggest_waits_for_apply_and_diff_shows_the_work(project):
    project.task("a")
    project.task("b")
    project.dispatch("--approval-mode", "suggest")
    assert project.signal.startswith("COMPLETED 2/2 100%")
    assert "unapplied" in project.signal
    assert project.head == project.base

    whole, one = project.tri("diff").out, project.tri("diff", "b").out
    assert ("a.txt" in whole, "b.txt" in whole) == (True, True)
    assert ("a.txt" in one, "+b" in one) == (False, True)

    choices = project.dispatch(exit=2).text
    assert "tri apply" in choices
    assert "--force" in choices

    project.tri("apply")
    assert sorted(project.landed()) == ["a", "b"]
    project.assert_nothing_left()


def test_a_new_dispatch_skips_what_landed_even_after_a_rebase(project):
    project.task("a", "echo >a.txt; echo Handover-$((6 * 7))")
    project.task("edited")
    project.task("script", run="echo again >>$BOX/script")
    project.dispatch()
    project.git("switch", "-qc", "upstream", project.base)
    project.commit({"upstream.txt": ""})
    project.git("rebase", "-q", "upstream", "main")

    project.task("edited", "echo new >edited.txt")
    project.task("new", "cp a.txt new.txt", depends_on=["a"])
    assert {task["id"] for task in project.dispatch("--dry-run", "--json").json["tasks"] if task["done"]} == {"a"}
    project.dispatch()
    assert sorted(project.starts()) == ["a", "edited", "edited", "new"]
    assert "Handover-42" in project.prompts("new")[0]
    assert project.note("script") == "again\nagain\n", "only agent tasks are skipped"


def test_where_history_no_longer_tells_a_new_dispatch_refuses(project):
    project.task("a")
    project.dispatch()
    project.write({"a.txt": "reworded\n"})
    project.git("commit", "-qa", "--amend", "-m", "Squashed, without the trailer")
    assert "--force" in project.dispatch(exit=2).text
    assert project.starts() == ["a"]


def test_force_runs_afresh_and_keeps_the_earlier_branch(project):
    project.task("a")
    project.dispatch("--approval-mode", "suggest")
    earlier = project.run_branch
    project.dispatch("--force")
    assert project.starts() == ["a", "a"]
    assert project.landed(earlier) == project.landed() == ["a"]


def test_undo_reverts_a_task_and_its_dependants_which_then_run_again(project):
    project.task("a")
    project.task("b", "echo b >>a.txt", depends_on=["a"])
    project.task("c")
    project.dispatch()
    applied = project.head

    project.tri("undo", "a")
    assert project.files() == {"README.md", "c.txt"}
    project.git("merge-base", "--is-ancestor", applied, "HEAD")

    project.dispatch()
    assert sorted(project.starts()) == ["a", "a", "b", "b", "c"]
    assert project.read("a.txt") == "a\nb\n"


def test_undo_of_a_run_is_all_or_nothing(project):
    project.task("a")
    project.task("b", depends_on=["a"])
    project.dispatch()
    tip = project.commit({"a.txt": "built upon\n"})

    assert project.tri("undo", exit=None).returncode != 0
    assert project.head == tip
    project.assert_nothing_left()

    project.git("revert", "--no-edit", "HEAD")
    project.tri("undo")
    assert project.git("diff", project.base) == ""
    project.assert_nothing_left()


def test_cleaning_never_drops_work_without_saying_so(project):
    project.task("good")
    project.task("bad", verify="false", retries=0)
    project.dispatch(exit=1)
    branch = project.run_branch
    (kept,) = project.refs("refs/tri")
    commits = {"good.txt": project.git("rev-parse", branch), "bad.txt": project.git("rev-parse", kept)}

    assert f"unapplied work on {branch}" in project.dispatch("--clean", "0").text
    assert project.landed(branch) == ["good"], "unapplied work that passed its checks is kept"

    said = project.tri("clean", "0", "--force").text
    project.assert_nothing_left()
    for name, commit in commits.items():
        assert f"git branch NAME {commit[:12]}" in said
        assert name in project.files(commit)


def test_a_task_is_not_dropped_because_the_user_wrote_one_of_its_files_the_same(project):
    meanwhile(project, lambda: project.commit({"a.txt": "task\n", "README.md": "conflicting\n"}), exit=1)
    assert project.signal == "FAILED 1/1 ok apply_blocked"

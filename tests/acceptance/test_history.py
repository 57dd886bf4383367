"""What the user does with git between tri's commands: partial applies, reverts, resets and other runs."""

import pytest

# As a real agent would, it says so if its work is already in its tree.
WRITE_A = 'if [ -e a.txt ]; then echo "TRI: nothing_to_change it is there"; else echo a >a.txt; fi'
SUGGEST = "--approval-mode", "suggest"


def fail_halfway(project):
    """`a` lands on the run's branch, and `b` fails until it is mended."""
    project.task("a")
    project.task("b", "test -e $BOX/mended && cp a.txt b.txt", depends_on=["a"], retries=0)
    project.dispatch(exit=1)
    (project.box / "mended").touch()


def test_a_look_at_the_work_on_another_branch_keeps_nothing_from_yours(project):
    fail_halfway(project)
    project.tri("apply", "--branch", "look")
    project.dispatch("--retry-failed")
    assert project.landed() == ["a", "b"]
    assert project.landed("look") == ["a"]


def test_work_can_be_applied_to_a_second_branch(project):
    project.task("a")
    project.dispatch(*SUGGEST)
    project.git("switch", "-qc", "other")
    project.commit({"foreign.txt": ""})
    project.git("switch", "-q", "main")
    for branch in ("other", "look"):
        project.tri("apply", "--branch", branch)
    assert project.files("look") == {"README.md", "a.txt"}
    project.git("branch", "-D", "other", "look")
    project.git("gc", "-q", "--prune=now")
    project.tri("apply")
    assert (project.landed(), project.files()) == (["a"], {"README.md", "a.txt"})
    assert project.tri("apply").out == "nothing to apply\n"
    project.assert_nothing_left()


@pytest.mark.parametrize("act", ["revert --no-edit HEAD", "reset -q --hard HEAD^"])
@pytest.mark.parametrize("by_hand", [False, True])
def test_a_resume_does_again_what_the_user_has_taken_back(project, act, by_hand):
    fail_halfway(project)
    project.git("merge", project.run_branch) if by_hand else project.tri("apply")
    project.git(*act.split())
    project.dispatch("--retry-failed")
    assert project.starts().count("a") == 1 + (not by_hand or "revert" in act), "a merge that is reset never was"
    assert project.read("b.txt") == "a\n"


def test_a_resume_does_not_repeat_what_a_later_run_landed(project):
    fail_halfway(project)
    first = project.run_folder.name
    project.tri("apply")
    project.dispatch()
    project.dispatch("--resume", first, "--retry-failed")
    assert project.starts() == ["a", "b", "b"]
    assert project.landed() == ["a", "b"]


def test_a_resume_takes_up_the_users_fix_for_a_red_gate(project):
    project.configure(gate="test -e fix")
    project.task("a", run="echo >a.txt")
    project.dispatch("--gate", "end", exit=1)
    project.commit({"fix": ""})
    project.dispatch("--resume")
    assert project.landed() == ["a"]


def test_the_advice_on_a_red_start_keeps_the_runs_flags(project):
    project.configure(gate="test -e a.txt")
    project.task("a")
    project.dispatch(*SUGGEST, exit=2)
    project.spawn("sh", "-c", project.digest.rpartition("next: ")[2]).finish()
    assert project.signal.endswith("unapplied")


@pytest.mark.parametrize("style", ["--no-edit", "--reference"])
def test_a_reverted_merge_counts_as_reverting_its_tasks(project, style):
    project.task("a")
    project.dispatch("--branch", "feature")
    project.git("merge", "-q", "--no-ff", "--no-edit", "feature")
    project.git("revert", "--no-edit", style, "-m1", "HEAD")
    project.dispatch()
    assert project.read("a.txt") == "a\n"


def test_an_answer_is_asked_for_again_when_its_subject_is_redone(project):
    project.task("a")
    project.task("review", "cat a.txt", depends_on=["a"], readonly=True)
    project.dispatch()
    project.dispatch()
    project.task("a", "echo new >a.txt")
    project.dispatch()
    assert project.starts() == ["a", "review", "a", "review"]


def test_forcing_one_task_does_not_forget_the_others(project):
    project.task("a")
    project.task("b")
    project.dispatch()
    project.dispatch("--force", "--only", "a")
    project.dispatch()
    assert sorted(project.starts()) == ["a", "a", "b"]


def test_runs_keep_their_order_when_the_clock_goes_back(project):
    for id, zone in (("a", "XXX-12"), ("b", "XXX+12")):
        project.task(id)
        project.dispatch(env={"TZ": zone})
    newest = project.run_folder
    assert project.tri("list").out.startswith(newest.name)
    project.tri("clean", "1")
    assert newest.exists()


def test_undo_takes_back_both_halves_of_a_split_commit_and_only_once(project):
    project.task("a", "echo >one.txt; echo >two.txt")
    project.dispatch()
    whole = project.head
    project.git("reset", "-q", "HEAD^")
    for name in ("one.txt", "two.txt"):
        project.git("add", name)
        project.git("commit", "-q", "-C", whole)
    project.tri("undo")
    assert project.files() == {"README.md"}
    assert "nothing to undo" in project.tri("undo", exit=2).err


def test_undo_of_a_partly_applied_run_is_refused(project):
    fail_halfway(project)
    project.tri("apply")
    project.dispatch("--retry-failed", "--approval-mode", "suggest")
    assert "tri apply" in project.tri("undo", exit=1).err
    project.tri("apply")
    project.tri("undo")
    assert project.files() == {"README.md"}


def test_an_empty_value_or_a_dry_run_changes_nothing(project):
    project.task("a")
    project.dispatch()
    run = project.run_folder
    project.tri("undo", "", exit=2)
    project.tri("dispatch", "", "--force", cwd=project.tasks, exit=2)
    for flags in (["--force", "--only", ""], ["--retry", ""], ["--resume="], ["--dry-run", "--clean", "0"]):
        project.dispatch(*flags, exit=2)
    assert (project.starts(), project.files(), run.exists()) == (["a"], {"README.md", "a.txt"}, True)


def test_a_locked_branch_leaves_the_checkout_untouched(project):
    project.task("a")
    project.write({".git/refs/heads/main.lock": ""})
    project.dispatch(exit=1)
    assert project.signal == "FAILED 1/1 ok apply_blocked"
    assert project.git("status", "--porcelain", "--", ":!tasks") == ""


def test_two_folders_that_finish_together_both_apply(project):
    runs = []
    for id in "abc":
        project.write({f"{id}/{id}.yaml": f"run: hold all; echo >{id}.txt"})
        runs.append(project.spawn("tri", "dispatch", id))
    project.wait_until(lambda: len(list(project.repo.glob("?/.dispatch-logs/latest/attempts/*.exit"))) == 3)
    project.release("all")
    for run in runs:
        run.finish()
    assert sorted(project.landed()) == ["a", "b", "c"]


def test_a_dispatch_in_the_middle_of_a_rebase_is_refused(project):
    project.commit({"second.txt": ""})
    project.git("-c", "sequence.editor=sed -i.old s/pick/edit/", "rebase", "-qi", "HEAD^")
    project.task("a")
    assert "rebase" in project.dispatch(exit=2).err


def test_work_keeps_its_branch_when_its_checkout_is_removed(project):
    side = project.root / "side"
    project.git("worktree", "add", "-qb", "feature", str(side))
    project.task("a")
    project.dispatch("--cwd", side, "--approval-mode", "suggest")
    project.git("worktree", "remove", str(side))
    project.tri("apply")
    assert (project.landed("feature"), project.landed("main")) == (["a"], [])


def test_a_resume_refuses_where_history_no_longer_tells(project):
    fail_halfway(project)
    project.tri("apply")
    project.write({"a.txt": "reworded\n"})
    project.git("commit", "-qa", "--amend", "-m", "Squashed")
    assert "status: done" in project.dispatch("--retry-failed", exit=2).err
    project.task("a", status="done")
    project.dispatch("--retry-failed")
    assert project.starts() == ["a", "b", "b"]


def test_a_pick_by_hand_lands_once_and_diff_still_shows_the_whole_run(project):
    fail_halfway(project)
    project.commit({"mine.txt": ""})
    project.git("cherry-pick", "-x", project.row("a")["commit"])
    project.dispatch("--retry-failed")
    assert project.landed() == ["a", "b"]
    assert [line.split()[0] for line in project.tri("diff", "--stat").out.splitlines() if "|" in line] == [
        "a.txt",
        "b.txt",
    ]


def test_a_rebased_revert_is_told_from_a_task_of_the_same_title(project):
    project.write({f"tasks/{id}.md": "## Goal\nWrite a file.\n" for id in "ab"})
    project.dispatch()
    project.git("revert", "--no-edit", project.row("a")["commit"])
    project.git("switch", "-qc", "upstream", project.base)
    project.commit({"theirs.txt": ""})
    project.git("rebase", "-q", "upstream", "main")
    project.dispatch()
    assert project.starts() == ["a", "b", "a"]


@pytest.mark.parametrize("branch", ["main", "out"])
def test_a_resume_redoes_an_undone_task_even_if_the_gate_is_red_without_it(project, branch):
    project.configure(gate="test ! -e b.txt || test -e a.txt")
    project.task("a", WRITE_A, size="L")
    project.task("b")
    project.dispatch(*["--branch", "out"] * (branch == "out"))
    project.tri("undo", "a")
    project.dispatch("--resume")
    assert project.files(branch) == {"README.md", "a.txt", "b.txt"}


def test_undo_after_a_merge_by_hand_reverts_on_the_users_branch(project):
    project.task("a")
    project.dispatch(*SUGGEST)
    project.git("merge", project.run_branch)
    project.tri("undo")
    assert project.files() == {"README.md"}


@pytest.mark.parametrize(("act", "flags"), [("revert --no-edit HEAD", []), ("reset -q --hard HEAD^", ["--resume"])])
def test_an_undo_that_was_taken_back_is_not_paid_for_again(project, act, flags):
    project.task("a")
    project.dispatch()
    project.tri("undo")
    project.git(*act.split())
    project.dispatch(*flags)
    assert project.starts() == ["a"]
    assert "undone" not in project.signal


def test_undo_of_an_older_run_shows_in_the_later_one_and_is_redone_once(project):
    project.task("a")
    project.dispatch()
    first = project.run_folder.name
    project.task("b", depends_on=["a"])
    project.dispatch()
    assert "undid a, b" in project.tri("undo", "--run", first).out
    assert "undone=1" in project.signal
    project.dispatch("--resume")
    project.dispatch("--resume", first)
    assert project.starts() == ["a", "b", "a", "b"]


def test_each_resume_may_repair_a_red_gate_and_none_repairs_a_green_one(project):
    project.program("agent", "case $TRI_TASK in a) echo >a.txt;; *) test -e a.txt && echo >fix.txt;; esac")
    project.configure(gate="test ! -e a.txt || test -e fix.txt", engines={"sh": {"command": ["agent"]}})
    project.task("a", size="S")
    project.dispatch("--gate", "end")
    project.tri("undo")
    project.dispatch("--resume")
    assert project.landed() == ["a", "gate-repair", "a", "gate-repair-2"]


def test_a_spec_that_is_changed_back_runs_again(project):
    for colour in ("blue", "red", "blue"):
        project.task("a", f"echo {colour} >a.txt")
        project.dispatch()
    assert project.read("a.txt") == "blue\n"


def test_a_resume_does_not_repeat_a_version_that_a_revert_has_brought_back(project):
    for colour, exit in (("blue", 0), ("red", 0), ("blue", 3)):
        if exit:
            (project.box / "broken").touch()
        project.task("a", f"test ! -e $BOX/broken && echo {colour} >a.txt", retries=0)
        project.dispatch(exit=exit)
    project.git("revert", "--no-edit", "HEAD")
    project.dispatch("--retry-failed")
    assert (project.read("a.txt"), len(project.starts())) == ("blue\n", 3)

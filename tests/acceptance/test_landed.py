"""What counts as done, from any clone and through any git habit; and what undo, apply and clean may touch."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest


def done(project, *words, **options):
    tasks = project.tri("dispatch", *(words or ["tasks"]), "--dry-run", "--json", **options).json["tasks"]
    return {task["id"] for task in tasks if task["done"]}


def test_any_clone_knows_what_has_landed_and_a_moved_spec_is_the_same_task(project):
    project.task("a")
    project.git("add", "tasks")
    project.git("commit", "-qm", "Plan")
    project.dispatch()
    project.commit({"later.txt": ""})
    for name, depth in (("clone", []), ("shallow", ["--depth=1"])):
        project.git("clone", "-q", *depth, project.repo.as_uri(), str(project.root / name))
    assert "git fetch --unshallow" in project.dispatch(cwd=project.root / "shallow", exit=2).err
    assert done(project, cwd=project.root / "clone") == {"a"}

    project.git("clean", "-qfdx")
    shutil.copytree(project.tasks, project.repo / "copy")
    assert done(project, "copy") == set()
    (project.tasks / "a.md").rename(project.tasks / "renamed.md")
    assert done(project) == {"renamed"}


def test_a_spec_is_the_same_task_when_it_is_renumbered_or_moved_out_of_a_file_that_stays(project):
    def plan(**files):
        entries = {name: [{"id": id, "prompt": text} for id, text in it.items()] for name, it in files.items()}
        project.write({f"tasks/{name}.yaml": json.dumps({"tasks": it}) for name, it in entries.items()})

    plan(now={"t1": "Parse.", "t2": "Print.", "x": "Log."})
    project.dispatch()
    plan(now={"t1": "Read.", "t2": "Parse.", "t3": "Print."}, old={"x": "Log.", "copy": "Read."})
    assert done(project) == {"t2", "t3", "x"}
    plan(now={"t1": "Parse.", "t2": "Print.", "t3": "Print."})
    assert done(project, "tasks", "--only", "t3") == set()

    plan(now={"t2": "Parse.", "t3": "Print."}, old={"x": "Log."})
    project.dispatch()
    assert project.tri("undo", "t2").out.startswith("undid t1 on")
    assert done(project) == {"t3", "x"}


def test_a_spec_that_is_renamed_while_its_work_waits_is_not_built_again_and_can_be_undone_once_it_is_gone(project):
    project.task("a")
    project.task("b", "exit 1", retries=0)
    project.dispatch(exit=1)
    (project.tasks / "a.md").rename(project.tasks / "renamed.md")
    project.dispatch("--retry-failed", exit=1)
    project.task("b", "touch b.txt")
    project.dispatch("--retry-failed")
    assert sorted(project.starts()) == ["a", "b", "b", "b"]

    (project.tasks / "renamed.md").unlink()
    project.dispatch()
    project.tri("undo", "a")
    assert not (project.repo / "a.txt").exists()


def test_a_spec_that_is_moved_and_edited_at_once_is_a_new_version_of_its_task(project):
    project.task("a", "echo 1 >a.txt")
    project.dispatch()
    first = project.read("tasks/a.md")
    project.task("a", "echo 2 >a.txt")
    (project.tasks / "later").mkdir()
    moved = (project.tasks / "a.md").rename(project.tasks / "later/a.md")
    project.dispatch()
    moved.write_text(first)
    assert done(project) == set()


def test_waiting_work_is_not_dropped_for_the_users_own_like_it_and_outlasts_its_runs_folder(project):
    project.task("a", "printf '%s\\n' 'import os' 'import sys' task >m.py")
    project.dispatch("--approval-mode", "suggest")
    branch = project.run_branch
    project.commit({"m.py": "import os\nimport sys\nmine\n"})
    assert "unapplied work" in project.dispatch(exit=2).err
    assert "conflicts" in project.tri("apply", exit=1).err
    assert "unapplied work" in project.tri("clean", "0").out

    shutil.rmtree(project.tasks / ".dispatch-logs" / branch.removeprefix("tri/"))
    assert f"kept refs/heads/{branch}" in project.tri("clean").out
    assert "unapplied work" not in project.dispatch("--dry-run").text


def test_a_task_that_was_picked_and_reverted_while_it_waited_is_delivered(project):
    project.task("a")
    project.dispatch("--approval-mode", "suggest")
    project.commit({"mine": ""})
    project.git("cherry-pick", project.run_branch)
    project.git("revert", "--no-edit", "HEAD")
    project.tri("apply")
    assert "a.txt" in project.files()


def test_a_task_known_only_from_its_commit_is_not_run_again_when_content_is_unclear(project):
    project.task("a", "echo a >a.txt")
    project.dispatch()
    shutil.rmtree(project.tasks / ".dispatch-logs")
    project.write({"a.txt": "reworded\n"})
    project.git("commit", "-qa", "--amend", "-m", "Reworded")
    assert "cannot tell" in project.dispatch(exit=2).err


def test_a_run_that_did_nothing_and_whose_base_is_gone_points_to_a_plain_dispatch(project):
    project.task("a", status="done")
    project.dispatch()
    project.git("commit", "-q", "--amend", "-m", "Reworded")
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("gc", "-q", "--prune=now")
    assert "dispatch without --resume" in project.dispatch("--resume", exit=2).err


def test_commits_of_format_1_count_without_their_run_folder(project):
    project.task("a")
    project.task("b")
    project.commit({"a.txt": "a\n"}, "Task a\n\nTri-Task: a\nTri-Run: 20270101-000000")
    project.commit({"b.txt": "b\n"}, "Another plan's task\n\nTri-Task: b\nTri-Run: 20270101-000000")
    assert done(project) == {"a"}


def test_tags_that_share_ids_are_different_tasks(project):
    tags = {tag: {"tasks": [{"id": 1, "title": tag, "description": "Write a file."}]} for tag in ("auth", "billing")}
    project.write({"tasks/tasks.json": json.dumps(tags)})
    for tag in tags:
        project.dispatch("--format", f"taskmaster:{tag}")
    assert done(project, "tasks", "--format", "taskmaster:auth") == {"1"}
    assert project.starts() == ["1", "1"]


def test_an_edit_that_failed_is_not_done_and_its_builder_hears_what_landed_and_keeps_its_work(project):
    project.task("a", "echo first >a.txt")
    project.dispatch()
    edited = "echo $TRI_ATTEMPT >>a.txt"
    project.task("a", edited, verify="test -e $BOX/mended", retries=0)
    project.dispatch(exit=3)
    for told in ("+first", "-echo first >a.txt", f"+{edited}", "+verify: test -e"):
        assert told in project.prompts("a")[1]

    project.task("b", depends_on=["a"])
    project.dispatch("--retry-failed", exit=3)
    project.write({"tasks/a.md": project.read("tasks/a.md") + "\nHint: try again.\n"})
    (project.box / "mended").touch()
    project.dispatch("--retry-failed")
    assert project.read("a.txt") == "first\n1\n2\n3\n"


def test_a_task_is_checked_again_when_its_dependency_has_been_done_again(project):
    project.task("a", "echo 1 >a.txt")
    project.task("copy", "cp a.txt copy.txt", depends_on=["a"], verify="cmp a.txt copy.txt", retries=0)
    project.task("green", depends_on=["copy"], verify="echo >>$BOX/checked")
    project.dispatch()
    project.task("a", "echo 2 >a.txt")
    project.dispatch("--only", "a")
    checks = len(project.note("checked"))

    project.dispatch()
    assert project.starts() == ["a", "copy", "green", "a", "copy"]
    assert project.read("copy.txt") == "2\n"
    assert len(project.note("checked")) > checks
    assert "checking" not in project.dispatch().text, "a pass is remembered"


def test_undo_takes_only_the_tasks_own_change_from_a_squash_that_git_has_tidied_up(project):
    project.task("a", "echo a >>README.md; echo >a.txt")
    project.task("b")
    project.dispatch()
    project.commit({"mine.txt": "mine\n"})
    project.git("reset", "-q", "--soft", project.base)
    project.git("commit", "-qm", "Feature")
    project.git("reflog", "expire", "--expire=now", "--all")
    shutil.rmtree(project.root / "state/tri/slots")
    project.git("gc", "-q", "--prune=now")
    assert done(project) == {"a", "b"}

    project.tri("undo", "a")
    assert (project.files(), project.read("README.md")) == ({"README.md", "b.txt", "mine.txt"}, "# Scratch\n")
    assert done(project) == {"b"}


def test_a_tasks_lines_are_followed_after_git_has_collected_its_commit(project):
    project.task("a", "echo 'of a' >>README.md")
    project.dispatch()
    project.commit({"README.md": "# Scratch\nof a\nmine\n"})
    project.git("reset", "-q", "--soft", project.base)
    project.git("commit", "-qm", "Feature")
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("gc", "-q", "--prune=now")
    assert done(project) == {"a"}
    project.commit({"README.md": "# Scratch\nmine\n"})
    assert done(project) == set()


def test_undo_leaves_a_later_batch_that_uses_the_same_ids(project):
    runs = []
    for batch in ("login", "billing"):
        project.task("T1", f"echo >{batch}1")
        project.task("T2", f"echo >{batch}2", depends_on=["T1"])
        project.dispatch()
        runs.append(project.run_folder.name)
    project.tri("undo", "--run", runs[0])
    assert project.files() == {"README.md", "billing1", "billing2"}


def test_a_named_branch_gets_every_task_and_an_ungated_apply_says_so(project):
    project.git("branch", "out")
    project.task("a")
    project.dispatch("--approval-mode", "suggest")
    project.tri("apply", "--no-gate")
    assert project.signal.endswith(" ungated")
    project.dispatch("--branch", "out")
    assert (project.starts(), project.landed("out")) == (["a"], ["a"])


def test_a_resume_makes_good_a_named_branch_that_is_new_or_deleted_or_cut_short(project):
    project.task("a")
    project.task("b", depends_on=["a"])
    project.dispatch()
    project.dispatch("--resume", "--branch", "out")
    project.git("branch", "-D", "out")
    project.dispatch("--resume")
    assert project.starts() == ["a", "b"]

    project.git("branch", "-f", "out", "out~")
    project.dispatch("--resume")
    assert project.starts() == ["a", "b", "b"]
    assert {"a.txt", "b.txt"} <= {*project.git("ls-tree", "--name-only", "out").split()}


def test_a_filter_that_fails_halfway_leaves_the_checkout_as_it_was(project):
    smudge = f'[ "$PWD" != {project.repo} ] || test -e $BOX/online && cat'
    for key, value in (("clean", "cat"), ("smudge", smudge), ("required", "true")):
        project.git("config", f"filter.x.{key}", value)
    project.commit({".gitattributes": "*.bin filter=x\n", "a.txt": "old\n", "gone/file": "old\n", "z.bin": "old\n"})
    project.task("a", "echo new | tee a.txt >z.bin; rm -r gone; mkdir -p made/deep; echo >made/deep/file")
    project.dispatch(exit=1)
    assert project.git("status", "--porcelain", "--", ":!tasks") == ""
    assert not (project.repo / "made").exists()
    (project.box / "online").touch()
    project.tri("apply")
    assert project.read("z.bin") == "new\n"


def test_an_unwritable_folder_is_found_before_anything_changes():
    check = (
        "import os, sys, pathlib; from tri.workspace.rollback import unwritable_folder\n"
        "os.geteuid() or os.setuid(65534)\n"  # root may write anywhere
        "print(unwritable_folder(pathlib.Path(sys.argv[1]), ['a.txt', 'locked/new/file']))"
    )
    with tempfile.TemporaryDirectory() as root:
        os.chmod(root, 0o777)
        Path(root, "locked").mkdir(mode=0o555)
        assert subprocess.check_output([sys.executable, "-c", check, root], text=True) == f"{root}/locked\n"


def test_cleaning_a_copy_leaves_the_original_and_a_forced_clean_names_a_builders_files(project):
    project.task("a", "echo paid for >a.txt; hold")
    project.start()
    project.wait_held("a")
    project.kill_everything()
    copy = shutil.copytree(project.repo, project.root / "copy", symlinks=True)
    project.tri("clean", "0", "--force", cwd=copy)
    assert project.refs("refs/heads/tri")

    said = project.tri("clean", "0", "--force").out
    assert project.git("show", f"{said.partition('git branch NAME ')[2][:12]}:a.txt") == "paid for"
    project.assert_nothing_left()


@pytest.mark.parametrize("mishap", ["moved", "cannot_sign"])
def test_a_move_or_a_locked_key_stops_the_run_resumably(project, mishap):
    project.program(
        "signer", r"cat >/dev/null; test ! -e $BOX/locked && printf '\n[GNUPG:] SIG_CREATED \n' >&2 && echo x"
    )
    project.git("config", "commit.gpgsign", "true")
    project.git("config", "gpg.program", "signer")
    project.task("a", "echo $TRI_ATTEMPT >>a.txt; hold", retries=0)
    run = project.start()
    project.wait_held("a")
    if mishap == "moved":
        project.repo = project.repo.rename(project.root / "renamed")
    else:
        (project.box / "locked").touch()
        project.release("a")
    run.finish(exit=3)
    assert project.signal.startswith(f"FATAL {mishap}")

    (project.box / "locked").unlink(missing_ok=True)
    project.release("a")
    project.dispatch("--resume")
    assert project.read("a.txt") == ("1\n2\n" if mishap == "moved" else "1\n")
    project.assert_nothing_left()

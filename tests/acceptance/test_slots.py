"""Slots share nothing with the user's repository or with each other, and are still warm at the next dispatch."""

import os
import time
from pathlib import Path

from tri.workspace.pool import LIFETIME


def homes(project):
    return sorted((project.root / "state/tri/slots").glob("*/[0-9]*"))


def git_folder(project):
    """All of the user's git folder that a run is not meant to change."""
    folder = project.repo / ".git"
    paths = [folder / "config", folder / "refs/stash", *folder.glob("hooks/*"), *folder.glob("refs/tags/*")]
    return {path: path.read_bytes() for path in paths}


def test_nothing_done_in_a_slot_reaches_the_users_repository_or_the_next_task(project):
    project.git("tag", "v1")
    project.git("config", "user.name", 'Local "Name"')
    project.git("config", "http.extraheader", "AUTHORIZATION: basic c2VjcmV0")
    project.git("remote", "add", "origin", "https://me:password@forge.invalid/r.git")
    project.write({"README.md": "half an idea\n"})
    project.git("stash", "-q")
    before = git_folder(project)
    project.configure(setup=['echo "exit 1" >"$(git rev-parse --git-path hooks)/pre-commit"', "git config a.b c"])
    habits = "git stash -q; git stash pop -q; git checkout -qb feature; git tag -d v1; git config user.name Bot"
    project.task("a", f"echo >a.txt; {habits}")
    looks = "git describe --tags --abbrev=0; git config user.name; git remote get-url origin; git branch --list feature"
    project.task("b", f"({looks}; git config http.extraheader) >b.txt; git checkout -q main", depends_on=["a"])
    project.dispatch()

    assert git_folder(project) == before
    assert project.refs("refs/heads") == ["refs/heads/main"]
    assert project.files() == {"README.md", "a.txt", "b.txt"}
    assert project.read("README.md") == "# Scratch\n"
    assert project.read("b.txt").splitlines() == ["v1", 'Local "Name"', "https://forge.invalid/r.git"]


def test_tri_runs_nothing_from_a_slots_config_and_a_builders_stash_lasts_for_its_task(project):
    project.program("planted", 'echo "$0" >>"$BOX/ran"; cat')
    plant = """
        git config filter.x.clean planted; git config core.fsmonitor planted
        echo '* filter=x' | tee .gitattributes >.git/info/attributes; ln -s $BOX/bin/planted .git/hooks/post-checkout
    """
    project.task("plants", plant, verify="true", retries=0)
    stashes = "if [ $TRI_ATTEMPT = 1 ]; then echo mine >README.md; git stash -q; else git stash pop -q; fi"
    project.task("stashes", stashes, retries=1)
    project.task("unlinks", "rm -rf .git; echo >u.txt", verify="git status", retries=0)
    project.dispatch()
    assert project.note("ran") == ""
    assert project.read("README.md") == "mine\n"


def test_a_slot_has_the_users_filters_but_not_the_limits_of_their_disk(project):
    project.use_tools("git-crypt")
    project.git("crypt", "init")
    project.commit({".gitattributes": "*.key filter=git-crypt\n", "old.key": "plain\n", "Case.js": ""})
    project.git("config", "core.fileMode", "false")
    project.git("config", "core.ignoreCase", "true")
    project.task("a", "cp old.key new.key; git add new.key && echo true >run && chmod +x run; mv Case.js case.js")
    project.dispatch("--branch", "out")
    assert project.files("out") == {"README.md", ".gitattributes", "old.key", "new.key", "case.js", "run"}
    assert project.git("rev-parse", "out:new.key") == project.git("rev-parse", "out:old.key")
    assert project.git("ls-tree", "out", "run").startswith("100755")


def test_git_gc_loses_no_work_that_waits(project):
    project.configure(gate="test ! -e a.txt || hold gate")
    project.task("a")
    project.task("b", "hold; echo >b.txt")
    project.task("c", verify="hold")
    run = project.start("-j3")
    project.wait_held("gate", "b", "c")
    project.release("b")
    project.wait_until(lambda: "b.txt" in project.git("log", "--name-only", "--glob=refs/tri"))
    project.git("gc", "-q", "--prune=now")
    project.release("gate", "c")
    run.finish()
    assert sorted(project.landed()) == sorted(project.starts()) == ["a", "b", "c"]
    project.assert_nothing_left()


def test_each_slot_of_each_run_has_its_own_ports_and_tmpdir_and_no_shared_build_folder(project):
    note = 'echo "$TRI_PORT $TMPDIR $PWD ${CARGO_TARGET_DIR-}${VIRTUAL_ENV-}" >>$BOX/seen; hold; echo >$TRI_TASK.txt'
    for id in "abc":
        project.task(id, note)
    project.write({"other/tri.yaml": project.read("tasks/tri.yaml")})
    (project.tasks / "c.md").rename(project.repo / "other/c.md")
    shared = {"CARGO_TARGET_DIR": "/shared/target", "VIRTUAL_ENV": "/shared/venv"}
    runs = [project.start("-j2", env=shared), project.spawn("tri", "dispatch", "other", "--branch", "c", env=shared)]
    project.wait_held(*"abc")
    project.release(*"abc")
    for run in runs:
        run.finish()
    ports, temporary, trees = zip(*map(str.split, project.note("seen").splitlines()), strict=True)
    assert len({int(port) // 10 for port in ports}) == len(set(temporary)) == len(set(trees)) == 3


def test_the_next_dispatch_finds_its_slot_warm_and_empty_of_secrets_and_failed_work(project):
    project.commit({".gitignore": ".env\nnode_modules/\ntarget/\n", "install.sh": "mkdir -p node_modules\n"})
    project.write({".env": "A=1\n"})
    project.configure(setup="sh install.sh; echo >node_modules/lib; pwd >>$BOX/setups", copy=[".env"], keep=["/target"])
    project.task("failed", "mkdir target; echo >target/cache; echo unlanded | tee README.md new.txt; false", retries=0)
    project.dispatch(exit=None)
    (tree,) = map(Path, project.note("setups").splitlines())
    assert sorted(os.listdir(tree)) == [".gitignore", "README.md", "install.sh", "node_modules", "target"]
    assert (tree / "README.md").read_text() == "# Scratch\n"
    assert project.git("worktree", "list").count("\n") == 0

    (project.tasks / "failed.md").unlink()
    project.commit({"unrelated.txt": "the user goes on\n"})
    project.task("warm", "ls node_modules/lib target/cache .env unrelated.txt && pwd >warm.txt", retries=0)
    project.dispatch()
    assert project.read("warm.txt") == project.note("setups") == f"{tree}\n"

    project.commit({"install.sh": "mkdir -p node_modules # changed\n"})
    project.task("later")
    project.dispatch()
    assert project.note("setups").splitlines() == [str(tree)] * 2

    assert f"1, taking 0 MB in {tree.parents[1]}" in project.tri("doctor", exit=None).out
    assert "removed 1 idle slot" in project.tri("clean").text
    assert homes(project) == os.listdir(project.root / "state/tri/ports") == []


def test_a_slot_goes_after_a_week_unused_but_not_with_a_stopped_runs_work(project):
    project.task("a", "echo $TRI_ATTEMPT >>a.txt; hold", size="L")
    project.task("b")
    project.start("-j2")
    project.wait_held("a")
    project.wait_until(lambda: project.statuses["b"] == "success")
    project.tri("stop", exit=None)
    project.wait_signal("stopped")
    held, idle = homes(project)
    for home in held, idle:
        os.utime(home, (0, time.time() - LIFETIME - 60))
    project.write({"other/c.md": "---\nrun: 'true'\n---\n"})
    project.tri("dispatch", "other")
    assert held.exists()
    assert not idle.exists()


def test_teardown_undoes_each_setup_also_of_a_run_that_was_killed(project):
    project.commit({"package.json": "1\n"})
    project.configure(setup="mkdir $BOX/db-$TRI_PORT", teardown="rmdir $BOX/db-$TRI_PORT; echo $TRI_SLOT >>$BOX/down")
    project.task("a", "echo 2 >package.json", verify="test -d $BOX/db-$TRI_PORT", retries=0)
    project.dispatch()
    assert project.note("down").startswith("1\n1\n"), "before the second setup, and at the end"
    assert not list(project.box.glob("db-*"))

    project.task("b", "hold")
    project.start()
    project.wait_held("b")
    project.kill_everything()
    assert list(project.box.glob("db-*"))
    project.tri("clean", "0", "--force")
    assert not list(project.box.glob("db-*"))


def test_after_a_teardown_the_next_dispatch_installs_nothing_again(project):
    project.program("pnpm", "mkdir -p node_modules; echo >node_modules/lib; echo install >>$BOX/log")
    project.configure(setup=["pnpm install", "echo up >>$BOX/log"], teardown="echo down >>$BOX/log")
    for id in "ab":
        project.task(id)
        project.dispatch()
    assert project.note("log").split() == ["install", "up", "down", "up", "down"]


def test_a_commit_or_a_change_of_branch_in_the_checkout_is_mentioned(project):
    project.task("a", f"echo >a.txt; git -C '{project.repo}' commit -q --allow-empty -m Stray")
    assert "main got a new commit during the run" in project.dispatch().text
    project.task("b", f"echo >b.txt; git -C '{project.repo}' switch -qc side")
    assert "went from main to side during the run" in project.dispatch().text

"""Early starts, lost races and flaky checks, with real git and real processes."""

import pytest

RESOLVE = "sed -i -E '/^(<<<<<<<|=======|>>>>>>>)/d' list.txt; grep -qx $TRI_TASK list.txt || echo $TRI_TASK >>list.txt"


def test_a_dependant_builds_while_the_gate_runs_and_is_moved_with_no_builder_when_that_is_red(project):
    project.configure(gate="test ! -e a.txt || hold gate; test ! -e broken")
    project.task("a", "echo $TRI_ATTEMPT >a.txt; if [ $TRI_ATTEMPT = 1 ]; then touch broken; else rm broken; fi")
    project.task("b", "cp a.txt b.txt", depends_on=["a"], verify="cat a.txt >>$BOX/seen")
    project.task("command", run="cp a.txt command.txt", depends_on=["a"])
    run = project.start("--parallel")
    project.wait_until(lambda: project.note("seen") == "1\n")
    assert project.landed(project.run_branch) == []
    project.release("gate")
    run.finish()

    assert project.starts() == ["a", "b", "a"]
    assert project.note("seen").split() == ["1", "2", "2"]  # the last is its proof
    assert (project.read("b.txt"), project.read("command.txt")) == ("1\n", "2\n")
    assert project.landed()[0] == "a"
    assert "broken" not in project.files()
    assert project.row("b")["retryCount"] == 0
    project.assert_nothing_left()


def test_a_dependant_that_started_early_is_stopped_when_its_dependency_fails_and_keeps_its_work(project):
    project.configure(gate="test ! -e a.txt || hold gate; test ! -e broken")
    project.task("a", "echo >a.txt; test -e $BOX/mended && rm broken || touch broken", retries=0)
    project.task("b", "echo $TRI_ATTEMPT >>b.txt; test $TRI_ATTEMPT != 1 || hold", depends_on=["a"])
    run = project.start("--parallel")
    project.wait_held("b")
    project.release("gate")
    run.finish(exit=3)
    assert project.statuses == {"a": "failed", "b": "blocked"}

    (project.box / "mended").touch()
    project.dispatch("--retry-failed")
    assert project.read("b.txt").split() == ["1", "2"]
    assert "broken" not in project.files()


@pytest.mark.parametrize("check", ["gate", "verify"])
def test_work_that_is_red_only_since_tri_moved_it_has_lost_a_race_and_spends_no_retry(project, check):
    agree = "test ! -e b.txt || cmp a.txt b.txt"
    project.configure(gate=["test ! -e a.txt || hold gate; test ! -e broken", agree if check == "gate" else "true"])
    project.task("a", "echo $TRI_ATTEMPT >a.txt; if [ $TRI_ATTEMPT = 1 ]; then touch broken; else rm broken; fi")
    project.task("b", "cp a.txt b.txt", depends_on=["a"], retries=0, verify=agree if check == "verify" else "true")
    project.task("c", "touch c.txt $BOX/released/gate", depends_on=["b"])
    project.dispatch("--parallel")
    assert (project.read("b.txt"), project.starts().count("b"), project.row("b")["retryCount"]) == ("2\n", 2, 0)


@pytest.mark.parametrize("verb", ["kill", "skip"])
def test_a_gate_that_hangs_on_a_tasks_work_is_stopped_with_that_task(project, verb):
    project.configure(gate="test ! -e a.txt || hold gate")
    project.task("a")
    project.task("b", "hold; touch b.txt")
    run = project.start("--parallel")
    project.wait_held("gate")
    project.tri(verb, "a")
    project.release("b")
    run.finish(exit=int(verb == "kill"))
    assert (project.statuses["b"], project.summary["flakes"]) == ("success", {})


def test_a_report_that_is_ready_early_is_done_when_its_dependency_lands(project):
    project.configure(gate="test ! -e a.txt || hold gate")
    project.task("a")
    project.task("reader", "cat a.txt", depends_on=["a"], readonly=True)
    run = project.start("--parallel")
    project.wait_held("gate")
    project.wait_until(lambda: "waits for a" in project.tri("status").text)
    project.release("gate")
    assert "done reader" in run.finish().text


def test_tasks_on_one_file_all_land_and_are_told_whose_lines_they_meet(project):
    project.commit({"list.txt": "start\n"})
    ids = [f"t{number}" for number in range(6)]
    for id in ids:
        project.task(id, f": Purpose of {id}; cp list.txt $BOX/{id}.$TRI_ATTEMPT; hold all; {RESOLVE}", retries=0)
    run = project.start("-j", "6")
    project.wait_until(lambda: len(project.starts()) == 6)
    project.release("all")
    run.finish()

    assert sorted(project.read("list.txt").split()) == ["start", *ids]
    assert len(project.starts()) == 11
    winner, second = project.landed()[:2]
    assert f"<<<<<<< {winner}\n{winner}\n=======\n{second}\n>>>>>>> {second}\n" in project.note(f"{second}.2")
    assert f"- {winner}: Task {winner} : Purpose of {winner}" in project.prompts(second)[1]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_lines_added_to_a_changelog_are_joined_with_no_builder_and_edited_ones_are_not(project, newline):
    def changelog(*lines):
        return "".join(line + newline for line in ("# Changes", "", *lines))

    project.commit({"docs/CHANGELOG.md": changelog("## 1.0", "- old")})
    for id in "ab":
        (project.box / id).write_text(changelog("## Next", f"- {id}", "  (new)", "", "## 1.0", "- old"))
    for id in "cd":
        (project.box / id).write_text(changelog("## 1.0", f"- old, says {id}"))
    for id in "abcd":
        project.task(id, f"hold; cp $BOX/{id} docs/CHANGELOG.md; test $TRI_ATTEMPT = 1", retries=0)
    run = project.start("-j", "4")
    project.wait_held(*"abcd")
    for done, id in enumerate("abc", 1):
        project.release(id)
        project.wait_signal(f"RUNNING {done}/")
    project.release("d")
    run.finish(exit=1)

    assert sorted(project.starts()) == [*"abcdd"]
    joined = changelog("## Next", "- a", "  (new)", "", "- b", "  (new)", "", "## 1.0", "- old, says c")
    project.tri("apply")
    assert (project.repo / "docs/CHANGELOG.md").read_bytes() == joined.encode()


@pytest.mark.parametrize(
    ("old", "first", "second", "joined"),
    [
        ("", "# Added\n- a\n# Fixed\n- x\n", "# Added\n- b\n", "# Added\n- a\n- b\n# Fixed\n- x\n"),
        ("- old\n", "Fixed\n-----\n- x\n", "- b\n# Gone\n- y\n", "- b\nFixed\n-----\n- x\n# Gone\n- y\n"),
        ("- no newline", "\n- a", "\n- b\n", "\n- a\n- b\n"),
    ],
)
def test_each_entry_of_a_joined_changelog_stays_under_its_own_heading(project, old, first, second, joined):
    project.commit({"CHANGES": old})
    for id, added in (("a", first), ("b", second)):
        (project.box / id).write_text(added)
        project.task(id, f"hold; cat $BOX/{id} >>CHANGES")
    run = project.start("--parallel")
    project.wait_held("a", "b")
    project.release("a")
    project.wait_signal("RUNNING 1/")
    project.release("b")
    run.finish()
    assert (project.read("CHANGES"), len(project.starts())) == (old + joined, 2)


def test_checks_that_collide_pay_no_builder_and_are_reported(project):
    # The first to come has the database until the other has been refused.
    project.program("db", 'mkdir "$BOX/db" || { touch "$BOX/released/db"; exit 1; }; hold db; rmdir "$BOX/db"')
    for id in "ab":
        project.task(id, verify="db", retries=0)
    run = project.dispatch("--parallel")
    assert sorted(project.starts()) == ["a", "b"]
    assert project.summary["flakes"] == {"db": 1}
    assert "flaky: `db`" in run.text


@pytest.mark.parametrize(
    ("check", "status"),
    [
        ("test -e snapshot || { echo >snapshot; exit 1; }", "failed"),
        ("grep -q fixed a.txt || { echo fixed >a.txt; exit 1; }", "success"),
        ("rm made || exit 1; test -e $BOX/seen || { touch $BOX/seen; exit 1; }", "flaky"),
    ],
)
def test_a_red_check_is_confirmed_on_fresh_files(project, check, status):
    project.task("a", "hold; echo >a.txt", verify=["touch made", f"touch $BOX/released/b; {check}"], retries=0)
    project.task("b", verify="hold b")
    run = project.start("--parallel", "--gate", "off")
    project.wait_held("a", "b")
    project.release("a")
    run.finish(exit=int(status == "failed"))
    assert ("flaky" if project.summary["flakes"] else project.statuses["a"]) == status


def test_the_first_gate_is_put_off_on_a_tree_that_passed_it_last_time(project):
    project.configure(gate="echo *.txt >>$BOX/gated")
    for id in "ab":
        project.task(id)
        project.dispatch()
    project.commit({"mine.txt": ""})
    project.task("c")
    project.dispatch()
    gated = ["*.txt", "a.txt", "a.txt b.txt", "a.txt b.txt mine.txt", "a.txt b.txt c.txt mine.txt"]
    assert project.note("gated").splitlines() == gated


def test_with_no_gate_a_later_task_cannot_break_an_earlier_ones_verify(project):
    project.task("first", "echo >first.txt", verify='test -e "$TRI_TASK.txt"')
    project.task("second", "rm first.txt; echo >second.txt", depends_on=["first"], verify="test -e second.txt")
    repair = "case $TRI_ATTEMPT in 1) mv second.txt first.txt;; *) echo >second.txt;; esac"
    (project.box / "scripts/gate-repair").write_text(repair)
    project.dispatch()
    assert project.starts() == ["first", "second", "gate-repair", "gate-repair"]
    assert "the task first" in project.prompts("gate-repair")[0]
    assert "- second: test -e second.txt" in project.prompts("gate-repair")[0]
    assert project.files() == {"README.md", "first.txt", "second.txt"}


def test_after_a_failed_repair_the_users_own_fix_completes_the_run_and_both_changelogs_are_joined(project):
    project.commit({"CHANGELOG.md": "- old\n"})
    project.configure(gate="test -e fix.txt")
    project.task("a", "echo '- a' >>CHANGELOG.md")
    (project.box / "scripts/gate-repair").write_text("echo 'TRI: gave_up it cannot be done'")
    project.dispatch("--gate", "end", exit=1)
    project.commit({"fix.txt": "", "CHANGELOG.md": "- old\n- mine\n"})
    project.dispatch("--resume")
    assert project.starts() == ["a", "gate-repair"]
    assert project.read("CHANGELOG.md") == "- old\n- mine\n- a\n"


def test_the_end_gate_runs_a_shared_verify_once(project):
    for id in "abcd":
        project.task(id, verify=f"test -e {id}.txt" if id == "d" else "test ! -e d.txt || echo ran >>$BOX/last")
    project.dispatch()
    assert project.note("last") == "ran\n"

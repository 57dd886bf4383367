"""With no gate, the tasks' own `verify` commands judge the finished tree."""

import pytest


@pytest.mark.parametrize("is_meant", [True, False])
def test_an_earlier_runs_verify_counts_unless_it_was_red_already(project, is_meant):
    project.task("stale", verify="test ! -e mine.txt")
    project.task("whole", verify="test -e whole.txt")
    project.dispatch()
    project.commit({"mine.txt": ""})
    project.task("later", "case $prompt in *Keep\\ i[t]*) echo >whole.txt;; *) mv whole.txt later.txt;; esac")
    project.dispatch(exit=1)
    assert "this run breaks the verify of whole" in project.digest and "tri apply --no-gate" in project.digest
    assert project.tri("logs", "gate").out.splitlines()[-1] == "--- test -e whole.txt"
    assert project.starts()[2:] == ["later"], "only the user can tell whether it needs a repair"
    assert project.summary["warnings"] == ["stale's verify was red before this run, so it does not count"]

    project.tri(*(("apply", "--no-gate") if is_meant else ("revise", "later", "Keep it")))
    assert project.signal.startswith("COMPLETED")
    assert ("later.txt" in project.files(), "whole.txt" in project.files()) == (True, not is_meant)


@pytest.mark.parametrize("verify", ["sh check.sh", "by-case", "sh ~/by-case", "calls-another"])
def test_a_shared_verify_runs_for_each_task_if_a_script_reads_its_name(project, verify):
    by_case = "case $TRI_TASK in a|b) test -e $TRI_TASK.txt;; esac"
    if verify == "sh check.sh":
        project.commit({"check.sh": "sh inner.sh\n", "inner.sh": by_case})
    (project.home / "by-case").write_text(by_case)
    project.program("by-case", by_case)
    project.program("calls-another", "by-name")
    project.program("by-name", 'test -z "$TRI_TASK" || test -e "$TRI_TASK.txt"')
    project.task("a", verify=verify)
    project.task("b", verify=verify, depends_on=["a"])
    project.task("c", "rm b.txt", depends_on=["b"])
    (project.box / "scripts/gate-repair").write_text("echo >b.txt")
    project.dispatch()
    assert "the task b" in project.prompts("gate-repair")[0]


def test_what_a_shared_verify_leaves_when_red_does_not_turn_it_green(project):
    for id in "ab":
        project.task(id, verify="test ! -e broken || test -e snapshot || { touch snapshot; exit 1; }")
    project.task("c", "touch broken", depends_on=["a", "b"])
    (project.box / "scripts/gate-repair").write_text("rm broken")
    project.dispatch()
    assert "broken" not in project.files()


@pytest.mark.parametrize("flags", [(), ("--in-place",)])
def test_a_shared_suite_runs_once_though_a_page_speaks_of_the_variable(project, flags):
    project.commit({"skills/SKILL.md": "Not if TRI_TASK is set.\n"})
    for id in "abc":
        project.task(id, verify="echo suite")
    project.dispatch(*flags)
    assert project.tri("logs", "gate").out.splitlines() == ["--- echo suite", "suite"]

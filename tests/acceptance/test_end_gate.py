"""With no gate, the tasks' own `verify` commands judge the finished tree."""


def test_an_earlier_runs_verify_counts_unless_it_was_red_already(project):
    project.task("kept", verify="test -e kept.txt")
    project.task("stale", verify="test ! -e mine.txt")
    project.dispatch()
    project.commit({"mine.txt": ""})
    project.task("later", "rm kept.txt; echo >later.txt")
    (project.box / "scripts/gate-repair").write_text("echo >kept.txt")
    project.dispatch()
    assert project.starts()[2:] == ["later", "gate-repair"]
    assert "the task kept" in project.prompts("gate-repair")[0]
    assert project.summary["warnings"] == ["stale's verify was red before this run, so it does not count"]
    assert "kept.txt" in project.files()


def test_a_shared_verify_runs_for_each_task_if_a_script_reads_its_name(project):
    project.commit({"check.sh": 'test -z "$TRI_TASK" || test -e "$TRI_TASK.txt"\n'})
    project.task("a", verify="sh check.sh")
    project.task("b", verify="sh check.sh", depends_on=["a"])
    project.task("c", "rm b.txt", depends_on=["b"])
    (project.box / "scripts/gate-repair").write_text("echo >b.txt")
    project.dispatch()
    assert "the task b" in project.prompts("gate-repair")[0]

"""`tri revise`: a further commit for a task that has succeeded."""

import pytest

REVISABLE = 'case $prompt in *Sh[o]ut*) hold revision; echo LOUD >>a.txt;; *) echo "quiet $((6 * 7))" >a.txt;; esac'


def test_a_revision_is_checked_lands_where_the_task_did_and_leaves_it_done(project):
    project.release("revision")
    project.task("a", REVISABLE, verify="test ! -e $BOX/red", retries=0)
    project.task("copy", "cp a.txt copy.txt", depends_on=["a"], verify="cmp a.txt copy.txt")
    project.dispatch("--branch", "out")
    first = project.run_folder
    assert "tri revise a" in project.tri("steer", "a", "Shout", exit=2).err
    assert "did you mean copy" in project.tri("revise", "copi", "Shout", exit=2).err
    assert project.run_folder == first, "a typo does not hide the last run"

    project.task("later")
    (project.box / "red").touch()
    project.tri("revise", "a", "Shout", exit=3)
    assert "+quiet 42" in project.prompts("a")[1], "a new builder gets the diff"
    (project.box / "red").unlink()
    project.dispatch("--retry-failed")
    assert project.landed("out") == ["a", "copy", "a", "copy"]
    assert project.head == project.base

    project.dispatch("--branch", "out")
    assert project.starts() == ["a", "copy", "a", "a", "copy", "later"]
    project.tri("undo", "--run", first.name)
    assert project.files("out") == {"README.md", "later.txt"}, "the revision goes with what it revised"


def test_a_revision_joins_a_run_that_is_live_or_has_work_waiting(project):
    project.task("a", REVISABLE)
    project.task("b", "hold; echo >b.txt", depends_on=["a"])
    run = project.start("-j", "2", "--approval-mode", "suggest")
    project.wait_held("b")
    assert "tri steer" in project.tri("revise", "b", "Shout", exit=2).err
    project.tri("revise", "a", "Shout")
    project.wait_held("revision")
    project.release("revision", "b")
    run.finish()

    project.tri("revise", "a", "Shout again")
    project.tri("apply")
    assert project.read("a.txt") == "quiet 42\nLOUD\nLOUD\n"
    assert len(list(project.run_folder.parent.glob("2*"))) == 1


@pytest.mark.parametrize("engine", ["claude", "codex"])
def test_a_revision_continues_the_builders_conversation_while_there_is_one(project, model, engine):
    project.task("a", "[[write a.txt first]]", engine=engine, retries=0)
    project.dispatch()
    project.commit({"mine.txt": "today\n"})
    billed = model.billed()
    project.tri("revise", "a", "[[run cat mine.txt >a.txt]]")
    assert len(model.requests[-1].prompts) == 2
    assert project.read("a.txt") == "today\n"
    assert project.row("a")["usage"]["output"] == model.billed()["output"] - billed["output"]

    conversations = list(project.home.rglob(f"*{project.row('a')['threadId']}.jsonl"))
    assert conversations
    for file in conversations:
        file.unlink()
    project.tri("revise", "a", "[[write b.txt third]]")
    assert "+today" in model.requests[-1].prompts[0]
    assert project.landed() == ["a"] * 3

"""Runs stored in format 1 open, resume and undo. The tri that wrote that format makes them here, from git's history."""

import io
import json
import signal
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from support import answers

FORMAT_1 = "56e5809"
HALFWAY = "echo $TRI_ATTEMPT >>$TRI_TASK.txt; hold"


@pytest.fixture(scope="module")
def old_source(tmp_path_factory):
    root = Path(__file__).parents[2]
    archive = subprocess.run(["git", "-C", root, "archive", FORMAT_1, "src"], capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout's history lacks commit {FORMAT_1}; `git fetch --unshallow` brings it")
    folder = tmp_path_factory.mktemp("format-1")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder / "src"


@pytest.fixture
def old_tri(project, old_source):
    """Starts a command of the old tri."""
    env = {"PYTHONPATH": str(old_source)}
    found = project.spawn(sys.executable, "-c", "import tri; print(tri.__file__)", env=env).finish().out
    assert Path(found.strip()).is_relative_to(old_source)
    return lambda *args: project.spawn(sys.executable, "-m", "tri", *args, env=env)


def assert_opens(project, **statuses):
    for id, status in statuses.items():
        assert status in project.tri("status", id, exit=None).out
    report = project.tri("report").out
    assert all(f"Task {id}" in report for id in statuses), report


def assert_undoes(project):
    project.tri("undo")
    assert project.files() == {"README.md"}


def test_a_finished_run(project, old_tri):
    project.task("a")
    project.task("b", depends_on=["a"])
    project.task("answer", "echo Forty-two", readonly=True)
    old_tri("dispatch", "tasks").finish()
    first = project.run_folder.name
    assert_opens(project, a="success", b="success", answer="success")

    project.task("c", depends_on=["b", "answer"])
    project.dispatch()
    assert sorted(project.starts()) == ["a", "answer", "b", "c"], "only the new task is paid for"
    assert "Forty-two" in project.prompts("c")[0]

    project.tri("undo", "--run", first)
    assert project.files() == {"README.md"}, "with its dependant in the later run"


def test_the_record_of_runs_that_were_cleaned_away(project, old_tri):
    project.task("kept")
    project.task("undone")
    project.task("edited")
    project.task("answer", "echo Forty-two", readonly=True)
    old_tri("dispatch", "tasks").finish()
    old_tri("undo", "undone").finish()
    old_tri("clean", "0").finish()

    (project.tasks / "kept.md").rename(project.tasks / "renamed.md")
    project.task("edited", "echo again >>edited.txt")
    project.dispatch()
    assert sorted(project.starts()[4:]) == ["edited", "undone"]


def test_a_failed_run(project, old_tri):
    project.task("a")
    project.task("b", "echo $TRI_ATTEMPT >>b.txt", verify="test -e $BOX/mended", depends_on=["a"], retries=0)
    old_tri("dispatch", "tasks").finish(exit=1)
    assert_opens(project, a="success", b="failed")
    assert "b.txt" in project.tri("diff", "b").out

    (project.box / "mended").touch()
    project.dispatch("--resume", "--retry-failed")
    assert project.landed() == ["a", "b"]
    assert project.starts() == ["a", "b", "b"]
    assert project.read("b.txt") == "1\n2\n", "the failed task's work was kept"
    project.assert_nothing_left()
    assert_undoes(project)


@pytest.mark.parametrize("ending", ["interrupted", "killed", "rebooted"])
def test_a_run_that_was_ended_with_a_builder_at_work(project, old_tri, ending):
    project.task("a")
    project.task("b", HALFWAY, depends_on=["a"])
    run = old_tri("dispatch", "tasks")
    project.wait_held("b")
    if ending == "interrupted":
        run.send_signal(signal.SIGINT)
        run.finish(exit=130)
    elif ending == "killed":
        run.kill()
        project.wait_signal("FATAL dispatcher_died")
    else:
        project.kill_everything()
    assert_opens(project, a="success")

    resumed = project.start("--resume")
    project.wait_signal("RUNNING")
    project.release("b")
    resumed.finish()
    assert project.landed() == ["a", "b"]
    assert project.read("b.txt") == ("1\n" if ending == "killed" else "1\n2\n"), "a live builder is adopted"
    project.assert_nothing_left()
    assert_undoes(project)


def test_a_governed_run_keeps_its_signatures_its_approval_and_the_users_edits(project, old_tri):
    def answer(name, fields, *newer):
        older = {key: value for key, value in fields.items() if key not in newer}
        (project.box / f"{name}.json").write_text(json.dumps(older))

    def until_it_asks(running, reviews):
        def asks():
            reviewed = sum(name.startswith("security") for name in project.starts()) == reviews
            # On a resume, the signal shows the earlier request while the review still runs.
            has_asked_anew = "phase approval" in running.text.partition("done security")[2]
            return reviewed and has_asked_anew and "approval_needed" in (folder / "signal").read_text()

        project.wait_until(asks)
        running.send_signal(signal.SIGINT)
        running.finish(130)

    member = 'echo $TRI_TASK >>"$BOX/starts"; cat "$BOX/${TRI_TASK%%-*}.json" || echo built >$TRI_TASK.txt'
    settings = {"engine": "member", "engines": {"member": {"command": ["sh", "-c", member]}}}
    project.commit({"tri.yaml": json.dumps(settings)})
    answer("draft", answers.order(scope=["__init__.py"]))  # which that tri wrote with escapes
    answer("audit", answers.audit())
    answer("dispatch", answers.dispatch(), "commands", "regression")
    answer("security", answers.clearance(irreversible=["It drops a table."]))
    answer("verify", answers.verification())
    folder = project.repo / ".dispatch-logs/latest"
    until_it_asks(old_tri("govern", "Add an API"), reviews=1)
    spec = next(folder.glob("specs-*/api.md"))
    spec.write_text(spec.read_text().replace("test -f api.txt", "test -s api.txt"))
    until_it_asks(old_tri("govern", "--resume"), reviews=2)

    project.tri("approve", "go-ahead")
    report = project.tri("govern", "--resume", "--json", env={"CI": "1"}).json
    asked = [name.partition("-")[0] for name in project.starts()]
    assert asked == ["draft", "audit", "dispatch", "security", "security", "schema", "api", "verify"]
    assert (report["tasks"][1]["verify"], report["editedLate"]) == (["test -s api.txt"], False)

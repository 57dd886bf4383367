import pytest
from support import answers as a

from tri.protocols.plan.blueprint import Blueprint
from tri.protocols.snapshot import View
from tri.workspace.repo import Repo


def test_a_plan_goes_back_until_dispatch_would_accept_it(project, council):
    project.write({"CLAUDE.md": "\ufeffUse tabs.\r\nBe brief.", "docs/domain.md": "A loan has a due date."})
    (project.repo / "AGENTS.md").symlink_to("CLAUDE.md")
    project.write({"work/schema.md": "# Mine\n", "work/seed.md": "# Seed\n"})
    cycle = [a.task("db", depends_on=["api"]), a.task("api", depends_on=["db"])]
    sound = [a.task("db", depends_on=["seed"]), a.task("api", depends_on=["db"], files=["api.txt", "db.txt"])]
    council.says("planner", "echo Here is my plan.", a.blueprint(tasks=cycle), a.blueprint(), a.blueprint(tasks=sound))

    shown = project.tri("plan", "Add an API", "--out", "work", "--strategy", "layered")

    asked = project.prompts("planner")[0]
    assert all(text in asked for text in ("Add an API", ">\nUse tabs.\nBe brief.", "A loan has a", "Cut by layer"))
    assert "not a JSON object" in council.complaint("planner", 2)
    assert "cycle: db -> api -> db" in council.complaint("planner", 3)
    assert "schema: that id is taken" in council.complaint("planner", 4)
    assert project.read("work/schema.md") == "# Mine\n"
    assert shown.out == council.report == project.tri("report").out
    assert "**Wrote 2 tasks to `work`.**" in shown.out
    planned = {task["id"]: task for task in project.tri("dispatch", "work", "--dry-run", "--json").json["tasks"]}
    assert (planned["api"]["dependsOn"], planned["db"]["dependsOn"]) == (["db"], ["seed"])
    assert "verify: [test -f api.txt]" in project.read("work/api.md")

    (project.repo / "docs/domain.md").write_text("A loan has a due date.", "utf-16")
    assert "docs/domain.md: not UTF-8" in project.tri("plan", "Add more", exit=2).err


def test_a_file_that_appears_meanwhile_is_kept_and_the_plan_is_not_paid_for_twice(project, council):
    council.says("planner", a.blueprint(), first="hold")
    council.kill_when_held("planner", "plan", "Add an API")
    project.write({"tasks/api.md": "# Mine\n"})

    assert "already holds api.md" in council.run("plan", "--resume", exit=1)["detail"]
    assert project.read("tasks/api.md") == "# Mine\n"
    assert not (project.tasks / "schema.md").exists()

    (project.tasks / "api.md").unlink()
    assert council.run("plan", "--resume")["written"] == ["schema.md", "api.md"]
    assert project.starts() == ["planner", "planner"]  # the one that was killed, and the one that answered
    project.assert_nothing_left()


@pytest.mark.parametrize(
    ("tasks", "problem"),
    [
        ([a.task("a", depends_on=["ghost"])], "a: depends on ghost, which is no task"),
        ([a.task("a"), a.task("a")], "the id a appears 2 times"),
        ([a.task("a", lines=501)], "501 lines (over 500)"),
        ([a.task("a", files=[f"f{n}" for n in range(9)])], "9 files (over 8)"),
        ([a.task("a", files=["src/**"])], "match 9 of the repository's"),
        ([a.task("a", files=["../x"])], "inside it"),
        ([a.task("a", files=["/etc/passwd"])], "inside it"),
        ([a.task("a", acceptance=list("wxyz"))], "4 acceptance points (over 3)"),
        ([a.task("a", brief="word " * 200)], "words (over 200)"),
        ([a.task("../a")], "an id is at most"),
        ([a.task("a"), *(a.task(id, depends_on=[need]) for need, id in ("ab", "bc", "cd"))], "3 levels"),
    ],
)
def test_each_threshold_sends_a_plan_back(tasks, problem):
    view = View(None, "")
    view.__dict__["files"] = {f"src/{n}.py": "" for n in range(9)}
    assert problem in "\n".join(Blueprint(**a.blueprint(tasks=tasks)).problems(view))


def test_specs_that_an_interrupted_run_wrote_count_as_written(project):
    blueprint, out = Blueprint(**a.blueprint(tasks=[a.task("a", files=["/Makefile"]), a.task("b")])), project.tasks
    assert not list(blueprint.problems(View(Repo.at(project.repo), "HEAD")))
    blueprint.write(out)
    (out / "b.md").unlink()
    assert blueprint.write(out) == ["a.md", "b.md"]
    assert (out / "b.md").exists()

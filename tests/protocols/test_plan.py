import pytest
from support import answers as a

from tri.protocols.plan.program import PlannerAnswer
from tri.protocols.snapshot import Snapshot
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
    assert "cycle: api -> db -> api" in council.complaint("planner", 3)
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
    snapshot = Snapshot(None, "")
    snapshot.__dict__["files"] = {f"src/{n}.py": "" for n in range(9)}
    assert problem in "\n".join(PlannerAnswer(**a.blueprint(tasks=tasks)).problems_in(snapshot))


def test_specs_that_an_interrupted_run_wrote_count_as_written(project):
    blueprint, out = PlannerAnswer(**a.blueprint(tasks=[a.task("a", files=["/Makefile"]), a.task("b")])), project.tasks
    assert not list(blueprint.problems_in(Snapshot(Repo.at(project.repo), "HEAD")))
    blueprint.write(out)
    (out / "b.md").unlink()
    blueprint.write(out)
    assert (out / "b.md").exists()


@pytest.fixture
def builders(project, council):
    """The task folder takes the repository's settings, and each builder writes its own file."""
    (project.tasks / "tri.yaml").unlink()
    for name in ("schema", "api", "ui", "docs"):
        council.says(name, f"echo built >{name}.txt")


def test_feedback_answers_the_planner_and_revises_only_what_has_not_landed(project, council, builders):
    council.says("planner", a.blueprint(tasks=[], question="Which database?"))
    report = council.run("plan", "Add an API", exit=1)
    assert (report["reason"], report["written"], "--feedback TEXT" in council.report) == ("question", [], True)

    tasks = [a.task(name) for name in ("schema", "api", "ui", "docs")]
    council.says("planner-f1", a.blueprint(tasks=tasks))
    council.run("plan", "--resume", "--feedback", "SQLite.")
    assert all(text in project.prompts("planner-f1")[0] for text in ("Which database?", "SQLite."))
    project.tri("dispatch", "tasks", "--only", "schema")
    for name in ("ui", "docs"):
        project.write({f"tasks/{name}.md": project.read(f"tasks/{name}.md") + "Mine.\n"})

    revised = [a.task("api", brief="Write it in JSON.", depends_on=["schema"]), tasks[3]]
    council.says("planner-f2", a.blueprint(tasks=[*revised, tasks[0]]), a.blueprint(tasks=revised))
    report = council.run("plan", "--feedback", "No UI, and answer in JSON.")

    assert "schema: that id is taken" in council.complaint("planner-f2")
    assert (report["dropped"], sorted(report["written"])) == (["ui"], ["api.md", "docs.md", "schema.md"])
    assert ("JSON" in project.read("tasks/api.md"), "Mine." in project.read("tasks/docs.md")) == (True, True)
    assert ((project.tasks / "ui.md").exists(), "Mine." in council.read("replaced-f2/ui.md")) == (False, True)

    council.says("planner", a.blueprint(tasks=[], summary="It is all there."))
    assert "nothing to do" in project.tri("plan", "Add an API").out


def test_builders_read_the_case_and_the_context_and_the_next_plan_takes_up_the_rest(project, council, builders):
    council.says("lead-open", a.opening())
    council.says("round", a.statement())
    council.says("lead-1", a.synthesis())
    council.run("investigate", "slow", "Why is login slow?")
    (project.home / "trace.log").write_text("2.0 s in login\n")
    council.says("planner", a.blueprint(tasks=[a.task("schema")], later=["The API"], regression="test -f app.py"))

    council.run("plan", "--from", "slow", "--context", project.home / "trace.log", "--context", "app.py")

    assert "Login sleeps for two seconds." in project.prompts("planner")[0]
    assert project.read("tri.yaml").endswith('gate: ["test -f app.py"]\n')
    council.says("planner", a.blueprint(tasks=[], question="Which format?"))
    council.says("planner-f1", a.blueprint(tasks=[a.task("api", depends_on=["schema"])]))
    council.run("plan", exit=1)
    council.run("plan", "--feedback", "JSON.")
    assert all(text in project.prompts("planner-f1")[0] for text in ('"The API"', "Why is login slow?"))
    assert "nothing was asked" in project.tri("plan", exit=2).err

    reads = """cat $(echo "$prompt" | sed -n 's/^- Read these for context: //p' | tr -d ,) >api.txt"""
    council.says("api", reads)
    project.tri("dispatch", "tasks")
    assert all(text in project.read("api.txt") for text in ("Login sleeps for two seconds.", "2.0 s in login"))
    assert "Read for context: app.py" in project.prompts("api")[0]
    assert "trace.log" not in project.git("status", "--porcelain", "-uall")


def test_a_sentence_becomes_landed_work_batch_after_batch_under_the_planners_gate(project, council, builders):
    first = a.blueprint(later=["The UI"], regression="! grep -rq broken --include=api.txt .")
    council.says("planner", first)
    council.says("api", "echo broken >api.txt", "echo built >api.txt")
    council.says("planner-2", a.blueprint(tasks=[a.task("ui", depends_on=["api"])]), first='hold; ls >"$BOX/seen"')
    council.says("ui", "echo 'TRI: gave_up no idea'")

    running = council.start("plan", "Add an API", "--dispatch")
    project.wait_held("planner-2")
    project.kill_everything()
    running.wait()
    project.release("planner-2")
    report = council.run("plan", "--resume", exit=1)

    assert (report["next"], "api.txt" in project.note("seen")) == ("tri plan --dir tasks --retry-failed", True)
    assert "has unapplied work" in project.tri("dispatch", "tasks", exit=2).err

    council.says("planner-f1", a.blueprint(tasks=[a.task("docs")]))
    report = council.run("plan", "--feedback", "Write documents instead.")

    assert "no idea" in project.prompts("planner-f1")[0]
    assert (project.landed(), project.read("api.txt"), report["dropped"]) == (
        ["schema", "api", "docs"],
        "built\n",
        ["ui"],
    )
    assert council.repeated() == {"api", "planner-2"}
    asked = project.starts()
    project.tri("dispatch", "tasks")
    assert project.starts() == asked


def test_a_project_in_a_subfolder_is_planned_built_and_proposed(project, council, builders, github):
    project.commit({"web/package.json": "{}\n", "web/AGENTS.md": "Use tabs.", "cli/AGENTS.md": "Use spaces."})
    council.says("planner", a.blueprint(), first='ls >"$BOX/seen"')

    report = council.run("plan", "Add an API", "--dispatch", "--branch", "api", "--pr", cwd=project.repo / "web")

    assert "app.py" in project.note("seen")
    prompt = project.prompts("planner")[0]
    assert "The project is the folder `web/`" in prompt
    assert ("Use tabs." in prompt, "Use spaces." in prompt) == (True, False)
    assert (project.git("show", "api:web/api.txt"), report["appliedTo"]) == ("built", "api")
    assert "Add api" in github.pulls[0]["body"]
    assert "planner" not in github.pulls[0]["body"]

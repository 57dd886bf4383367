"""Where people keep their plans, and how they bend each format."""

import json

import pytest
from support.plans import spec

ROOT = {".git/HEAD": "", "CHANGELOG.md": "# Changes", "docs/guide.md": spec("title: Guide")}


def stories(*flags):
    return {"prd.json": json.dumps([{"description": "Work", **flag} for flag in flags])}


def test_a_projects_documents_are_not_tasks(plans):
    assert "no tasks found" in plans.refusal(ROOT)
    read = plans.read({"work/a.md": "Do it.", "work/b.md": spec("depends_on: [a]")})
    assert read.graph == {"a": [], "b": ["a"]} and "docs/guide.md" in read.plan.ignored


def test_taskmd_settings_say_where_the_tasks_are(plans):
    task = spec("id: '1'", "title: Lend", "status: pending")
    files = {".taskmd.yaml": "dir: ./.plan\nignore: [adr]", ".plan/1-lend.md": task, ".plan/adr/1-sql.md": task}
    read = plans.read(ROOT | files)
    assert (read.plan.format, list(read.tasks)) == ("taskmd", ["1"])


def test_ralphy_with_prompts_keeps_its_groups(plans):
    task = "- title: Work\n  prompt: |\n    Files: none\n    Run: the tests\n  parallel_group: {}\n"
    read = plans.read({**ROOT, ".ralphy/tasks.yaml": "tasks:\n" + "".join(map(task.format, "112"))})
    assert (read.plan.format, read.graph) == ("ralphy", {"1": [], "2": [], "3": ["1", "2"]})


def test_flags_stand_for_a_status(plans):
    doubtful = {"passes": False, "status": "done"}
    read = plans.read(stories({"complete": True}, {"isDone": True}, {"skipped": True}, doubtful, {"complete": False}))
    assert (list(read.tasks), read.done) == (["1", "2", "5"], ["1", "2"])
    assert "(skipped): 3" in read.notes and "flagged unfinished'): 4" in read.notes


def test_unlinked_beads_run_in_the_order_of_their_filing(plans):
    issues = [
        {"id": "0x", "title": "Test it", "created_at": "2026-01-02"},
        {"id": "5q", "status": "tombstone", "dependencies": [{"depends_on_id": "0x", "type": "blocks"}]},
        {"id": "zz", "title": "Build it", "created_at": "2026-01-01"},
    ]
    assert plans.read({"issues.jsonl": "\n".join(map(json.dumps, issues))}).graph == {"0x": ["zz"], "zz": []}


def test_a_task_master_tag_can_be_named(plans):
    tags = {tag: {"tasks": [{"id": name, "title": "Work"}]} for tag, name in (("master", 1), ("next", 7))}
    read = plans.read({"tasks.json": json.dumps(tags)}, format="taskmaster:next")
    assert list(read.tasks) == list(plans.read(format=read.plan.format).tasks) == ["7"]
    assert "has no tag 'old', only master, next" in plans.refusal(format="taskmaster:old")
    assert "has no tags" in plans.refusal({"tasks.json": json.dumps(tags["next"])}, format="taskmaster:next")


def test_task_master_subtasks_that_share_an_id_run_in_turn(plans):
    subtasks = [{"id": 1, "title": "A"}, {"id": 1, "title": "B"}, {"id": 2, "title": "C", "dependencies": [1]}]
    read = plans.read({"tasks.json": json.dumps({"tasks": [{"id": 4, "subtasks": subtasks}]})})
    assert read.graph == {"4.1": [], "4.1#2": ["4.1"], "4.2": ["4.1", "4.1#2"]}


@pytest.mark.parametrize(
    "form",
    [
        '+++\nid = "{id}"\nstatus = "{status}"\ndeps = [{deps}]\n+++\nDo it.',
        "# Work\n\n```yaml\nid: {id}\nstatus: {status}\nblocked_by: [{deps}]\n```\nDo it.",
        "---\nstatus: {status}\ndependencies:\n  depends_on: [{deps}]\n  blocks: []\n---\nDo it.",
        "# Work\n\n**Status**: {status}\n\n- Depends on: {deps}",
        "# Work\n\n## Status\n\n{status}\n\n## Needs\n- Depends on: {deps}",
    ],
)
def test_other_places_for_a_status_and_dependencies(plans, form):
    tasks = ("1", "Done", ""), ("2", "todo", "3"), ("3", "todo", "1")
    read = plans.read({f"{name}.md": form.format(id=name, status=status, deps=deps) for name, status, deps in tasks})
    assert (read.graph, read.done) == ({"1": [], "2": ["3"], "3": ["1"]}, ["1"])


def test_a_files_folder_beats_its_stale_status(plans):
    read = plans.read({f"{name}.md": spec("status: todo") for name in ("done/a", "archive/b", "c")})
    assert (list(read.tasks), read.done) == (["c", "a"], ["a"])


def test_a_dependency_outside_the_plan_is_pointed_to(plans):
    epics = {"epics/a/epic.md": "A", "epics/a/9.md": spec("depends_on: [4]"), "epics/b/4.md": spec()}
    assert "if it means ../b/4.md" in plans.refusal(epics, "epics/a")
    board = {"tasks/task-2 - B.md": spec("status: To Do", "deps: [TASK-1]"), "archive/tasks/task-1 - A.md": spec()}
    assert "if it means archive/tasks/task-1 - A.md" in plans.refusal(board, format="backlog")


@pytest.mark.parametrize(
    "files",
    [
        {"list.yaml": "tasks:\n- id: a\n  run: [make\n- id: c\n", "b.md": spec("depends_on: [a, c]")},
        {"first.md": spec("id: a", "id: a"), "b.md": spec("depends_on: [a]")},
        {"issues.jsonl": '{"id": "a", "title\n{"id": "b", "title": "B", "dependencies": ["a"]}'},
    ],
)
def test_one_broken_task_is_one_error(plans, files):
    message = plans.refusal(files)
    assert "\n" not in message and "unknown id" not in message

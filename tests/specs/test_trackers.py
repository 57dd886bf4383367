"""Plans that keep a record a task: front-matter folders, Task Master, beads and Ralph."""

import json
from pathlib import Path

from support.plans import spec


def lines(*issues):
    return {"issues.jsonl": "\n".join(json.dumps({"title": "Work", **issue}) for issue in issues)}


def task(name, *waits, **more):
    return {"id": name, "title": "Work", "dependencies": list(waits), **more}


def test_statuses_are_reported_not_guessed(plans):
    statuses = {"a": "✅ Done (March)", "b": "wont-fix", "c": "on hold", "d": "ruminating", "e": "In Progress"}
    files = {f"{name}.md": spec(f"status: {status}", "deps: []") for name, status in statuses.items()}
    read = plans.read({**files, "f.md": spec("deps: [d]"), "g.md": spec("status: ｂｌｏｃｋｅｄ", "deps: [e]")})
    assert (read.graph, read.done) == ({"a": [], "e": [], "g": ["e"]}, ["a"])
    for note in ("(wont-fix): b", "(on hold): c", "(unknown status 'ruminating'): d", "is left out): f"):
        assert note in read.notes
    assert list(plans.read(only=["c"]).tasks) == ["c"]
    assert "--only names f, which is waiting" in plans.refusal(only=["f"])


def test_a_folder_named_done_holds_finished_work(plans):
    read = plans.read({"done/a.md": "A", "cancelled/b.md": "B", "open/c.md": spec("deps: [a]")})
    assert (read.graph, read.done) == ({"a": [], "c": ["a"]}, ["a"])


def test_only_an_open_tasks_faults_are_errors(plans):
    old = spec("status: done", "deps: [gone, b]", "retries: many")
    read = plans.read({"a.md": old, "b.md": spec("status: open", "deps: [a]")})
    assert read.done == ["a"] and "a depends on gone" in read.notes
    assert "b depends on unknown id 'gone'" in plans.refusal({"b.md": spec("status: open", "deps: [gone]")})


def test_a_trackers_own_keys_are_not_slips(plans):
    keys = "status: todo", "ticket_id: X-1", "fixes: []", "mode: direct", "size: XL", "name: Paging"
    assert plans.read({"a.md": spec(*keys)})["X-1"].prompt == "# Paging\n\nDo it."
    assert "did you mean 'depends_on'?" in plans.refusal({"a.md": spec(*keys, "depend_on: [b]")})


def test_a_tracker_without_dependencies_runs_in_turn(plans):
    keys = {"1": "priority: low", "2": "priority: high", "3": "priority: high", "4": "wave: 1"}
    read = plans.read({f"{name}.md": spec("status: todo", key) for name, key in keys.items()})
    assert read.graph == {"4": [], "2": ["4"], "3": ["2"], "1": ["3"]}


def test_tracked_tasks_that_name_one_file_are_kept_apart(plans):
    bodies = {"a": "Edit `src/app.py`.", "b": "Tidy app.py on Node.js", "c": "Edit src/db.py for Node.js"}
    read = plans.read({f"{name}.md": spec("status: todo", "deps: []", body=body) for name, body in bodies.items()})
    assert not read.together("a", "b")
    assert read.together("a", "c") and read.together("b", "c")


def test_blocks_touches_and_parallel(plans):
    keys = {"a": "blocks: [b]", "b": "touches: [db]", "c": "touches: [db]", "d": "parallel: false"}
    read = plans.read({f"{name}.md": spec(key) for name, key in keys.items()})
    assert read.graph["b"] == ["a"] and read.together("a", "c")
    assert not any(read.together(*pair) for pair in ("bc", "da", "db", "dc"))


def test_taskmd_checks_keep_their_folder_and_their_words(plans):
    pages = plans.read(path=Path(__file__).with_name("samples") / "taskmd")["002"]
    assert pages.verify == ("cd -- 'my web' || exit\nnpm test",)
    assert "overdue loans are red" in pages.prompt


def test_task_master_reads_the_current_tag(plans):
    tags = json.dumps({"master": {"tasks": [task(1)]}, "next": {"tasks": [task(7)]}})
    assert "read the tag master, not next" in plans.read({".taskmaster/tasks/tasks.json": tags}).notes
    assert list(plans.read({".taskmaster/state.json": '{"currentTag": "next"}'}).tasks) == ["7"]
    assert "has no tag 'old'" in plans.refusal({".taskmaster/state.json": '{"currentTag": "old"}'})


def test_task_master_subtasks(plans):
    tasks = [
        task(1, status="done", subtasks=[task(1, status="pending")]),
        task(2, 1, subtasks=[task(2.1), task(2.2), task(2.3, status="cancelled")]),
        task(3, subtasks=[task(1, 2), task(5, "2.1")]),
    ]
    read = plans.read({"tasks.json": json.dumps({"tasks": tasks})})
    assert read.done == ["1.1"]
    assert read.before("2.2") == {"1.1", "2.1"}
    assert read.before("3.5") >= {"2.1", "2.2", "3.1"}


def test_a_record_that_cannot_be_read_names_its_line(plans):
    text = json.dumps({"tasks": [task(1), task(2, 9)]}, indent=1)
    assert plans.refusal({"tasks.json": text}).startswith("tasks.json:9: 2 depends on unknown id '9'")
    assert "should be a list of ids" in plans.refusal({"tasks.json": json.dumps({"tasks": [task(1, None)]})})
    assert "not valid JSON" in plans.refusal({"tasks.json": text[:-9]})
    assert "holds no `tasks` list" in plans.refusal({"tasks.json": "{}"})


def test_beads_links_that_do_not_block_give_no_licence_to_run_together(plans):
    related = [{"depends_on_id": "a", "type": "discovered-from"}]
    read = plans.read(lines({"id": "a", "priority": 2}, {"id": "b", "priority": 0, "dependencies": related}))
    assert read.graph == {"a": ["b"], "b": []}


def test_beads_reads_the_newest_version_and_only_work(plans):
    if_failed = [{"depends_on_id": "a", "type": "conditional-blocks"}]
    read = plans.read(
        lines(
            {"id": "a", "status": "closed", "updated_at": "2026-02-01"},
            {"id": "a", "status": "open", "updated_at": "2026-01-01"},
            {"_type": "memory", "key": "style"},
            {"id": "b", "dependencies": if_failed},
            {"id": "c", "issue_type": "epic"},
        )
    )
    assert (list(read.tasks), read.done) == (["a"], ["a"])
    assert "runs only if another fails): b" in read.notes and "an epic with no tasks): c" in read.notes


def test_ralph_stories_of_equal_priority_run_together_only_if_the_plan_states_dependencies(plans):
    stories = [{"id": name, "title": "Work", "priority": 1, "passes": False} for name in "abc"]
    assert plans.read({"prd.json": json.dumps({"userStories": stories})}).graph == {"a": [], "b": ["a"], "c": ["b"]}
    stories[2]["dependsOn"] = ["a"]
    assert plans.read({"prd.json": json.dumps({"userStories": stories})}).graph == {"a": [], "b": [], "c": ["a"]}


def test_beads_as_one_json_list(plans):
    issues = [{"id": name, "title": "Work\0", "issue_type": "task"} for name in "ab"]
    read = plans.read({"open.json": json.dumps(issues)}, "open.json")
    assert (read.plan.format, read.graph, read["a"].prompt) == ("beads", {"a": [], "b": ["a"]}, "# Work")

"""Spec Kit and Kiro, where a task's place in the list says what it needs."""

import pytest


def read(plans, *lines):
    return plans.read({"tasks.md": "\n".join(lines)})


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("- [ ] **T002** [P] Go", "T002"),
        ("* [ ] [T002] Go", "T002"),
        ("- [ ] T002A: Go", "T002A"),
        ("- [ ] **T0.2**: Go", "T0.2"),
        ("-[ ] T002 Go", "T002"),
        ("-\xa0[\xa0]\xa0T002\xa0Go", "T002"),
        ("- [~] TASK-002 — Go", "TASK-002"),
        ("1. [ ] [US1] T002 Go", "T002"),
    ],
)
def test_forms_of_a_task_line(plans, line, name):
    plan = read(plans, "- [X] T001 Start", line, "- [ ] T003 End")
    assert plan.graph == {"T001": [], name: ["T001"], "T003": [name]}
    assert plan[name].title == "Go"


def test_examples_and_other_boxes_are_not_tasks(plans):
    plan = read(
        plans, "- [ ] T001 Go", "```", "- [ ] T002 No", "```", "<!--", "- [ ] T003 No", "-->", "# End", "- [ ] Ok"
    )
    assert list(plan.tasks) == ["T001"]
    assert "tasks.md line 9" in plan.notes


def test_order_passes_through_finished_tasks(plans):
    assert "T001" in read(plans, "- [ ] T001 A", "- [x] T002 B", "- [ ] T003 C").before("T003")


@pytest.mark.parametrize(
    "line",
    [
        "- [ ] ~~T002~~ out of scope",
        "- [ ] ~~T002 [US1] Resize~~ (gone)",
        "- [ ] T002 [P] ~~Resize~~",
        "- [~] T002 SKIPPED - no longer applies",
        "- [ ] T002 **Dropped:** no longer applies",
    ],
)
def test_a_dropped_task_does_not_run_and_stops_nothing(plans, line):
    plan = read(plans, "- [ ] T001 A", line, "- [ ] T003 Removed rows are hidden (depends on T001-T002)")
    assert plan.graph == {"T001": [], "T003": ["T001"]}
    assert "): T002" in plan.notes


def test_a_box_that_cannot_be_read_holds_back_what_follows(plans):
    plan = read(plans, "- [ ] T001 A", "- [?] T002 B", "- [ ] T003 C")
    assert list(plan.tasks) == ["T001"]
    assert "unknown status '[?]'" in plan.notes


@pytest.mark.parametrize(
    "sentence",
    [
        "T001 blocks T002",
        "T002 depends on T001",
        "After T001: T002",
        "T001 → T002",
        "| T002 | T001 | T003 |",
        "T002: T001",
        "Models (T001) before API (T002)",
    ],
)
def test_dependencies_in_prose(plans, sentence):
    tasks = [f"- [ ] T00{number} [P] Go" for number in (1, 2, 3)]
    plan = read(plans, *tasks, "## Dependencies", f"- {sentence}", "- T003 does not depend on T001")
    assert plan.graph == {"T001": [], "T002": ["T001"], "T003": []}


def test_a_stated_dependency_beats_the_lists_order(plans):
    plan = read(plans, "- [ ] T001 A (depends on T002)", "- [ ] T002 B", "- [ ] T003 C")
    assert plan.before("T001") == {"T002"} and plan.before("T003") == {"T001", "T002"}
    assert "unknown id 'T009'" in plans.refusal({"tasks.md": "- [ ] T001 A\n- [ ] T002 B (depends on T009)"})


def test_tasks_as_headings(plans):
    text = "### T1 · Tables\n- [x] made\n### T2 · Lend ✅\n### T3 · Fines\n- [x] a\n- [ ] b\n- **依赖**: ← T1\n"
    plan = plans.read({"plan.md": text}, "plan.md")
    assert (plan.graph["T3"], plan.done) == (["T1", "T2"], ["T1", "T2"])


def test_a_write_up_below_the_list_joins_its_task(plans):
    plan = read(plans, "- [ ] T001: A", "- [ ] T002: B", "", "### T001: A", "Use SQLite.", "### T002: B", "Use Flask.")
    assert "SQLite" in plan["T001"].prompt and "Flask" not in plan["T001"].prompt


def test_kiro_waves_run_in_order_and_keep_unlisted_checkpoints(plans):
    tasks = "- [ ] 1. A", "- [ ] 1.1 B", "- [ ] 1.2 C", "- [ ] 2. Checkpoint", "- [ ] 3. D"
    waves = '{"waves": [{"id": 0, "tasks": ["1.1", "1.2"]}, {"id": 1, "tasks": ["3"]}]}'
    plan = read(plans, *tasks, "## Task Dependency Graph", "```json", waves, "```")
    assert plan.graph == {"1.1": [], "1.2": [], "2": ["1.1", "1.2"], "3": ["2"]}


def test_cc_sdd_marks(plans):
    tasks = "- [ ] 1.1 (P) A", "- [ ] 1.2 (P) B", "- [ ] 1.3 (P) C", "  - _Depends: 1.1_", "  - _Requirements: 1.2_"
    plan = read(plans, *tasks, "- [ ] ~~1.4 D~~", "- [ ] 1.5* E")
    assert plan.graph == {"1.1": [], "1.2": [], "1.3": ["1.1"], "1.5": ["1.1", "1.2", "1.3"]}

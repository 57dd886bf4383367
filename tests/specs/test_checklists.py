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
        ("\x1b[32m- [ ] \u200bT002 Go\x1b[0m", "T002"),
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
    assert list(plan.plan.left_out) == ["tasks.md:9"]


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


def test_a_parallel_mark_holds_among_siblings_that_may_be_parents(plans):
    lines = "1. (P) A", "1.1 B", "1.2 C", "2. (P) D", "2.1 E", "3. F", "3.1 (P) G", "4. (P) H"
    plan = read(plans, *(f"- [ ] {line}" for line in lines))
    assert plan.together("1.2", "2.1") and not plan.together("1.1", "1.2")
    assert plan.before("4") == {"1.1", "1.2", "2.1", "3.1"}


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


def test_a_kiro_task_with_only_its_tests_under_it_is_work(plans):
    own = "- [ ] 1. Lend books", "  - Add the loans table", "- [ ]* 1.1 Check due dates", "- [ ] 1.2 Write unit tests"
    summary = "- [ ] 2. Fines", "  - Compute and show them", "  - [ ] 2.1 Compute", "  - [ ]* 2.2 Write tests"
    only_tests = "- [ ] 3. Write tests", "  - Cover returns", "  - [ ] 3.1 Test late returns"
    plan = read(plans, *own, *summary, *only_tests)
    assert plan.graph == {"1": [], "1.1": ["1"], "1.2": ["1", "1.1"], "2.1": ["1.2"], "2.2": ["2.1"], "3.1": ["2.2"]}
    assert "loans table" in plan["1.1"].prompt
    waves = "```json", '{"waves": [{"tasks": ["1.1", "1.2"]}]}', "```"
    assert read(plans, *own, *waves).graph == {"1": [], "1.1": ["1"], "1.2": ["1"]}


def test_tasks_that_share_an_id_are_told_apart(plans):
    plan = read(plans, "- [x] T1 [P] Lend", "- [ ] T1 [P] Return", "- [ ] T2 [P] Fine (depends on T1)")
    assert (plan.graph, plan.done) == ({"T1": [], "T1#2": ["T1"], "T2": ["T1", "T1#2"]}, ["T1"])
    assert "share an id" in plan.notes
    kiro = read(plans, "- [ ] 1. A", "- [ ] 1.1 B", "- [ ] 1. C", "- [ ] 1.2 D")
    assert kiro.graph == {"1.1": [], "1.2": ["1.1"]} and "> 1 C" in kiro["1.2"].prompt


def test_a_summary_that_repeats_tasks_adds_none(plans):
    tasks = "- [ ] T1 Lend a book", "- [ ] T2 Return a book", "## Progress"
    plan = read(plans, *tasks, "- [x] T1 Lend", "- [ ] T2 Return a book")
    assert (list(plan.tasks), plan.done) == (["T1", "T2"], ["T1"])
    assert "duplicate id 'T1'" in plans.refusal({"tasks.md": "\n".join([*tasks, "- [x] T1 Loans", "- [ ] T2 Returns"])})


def test_ids_with_a_second_number(plans):
    lines = "- [ ] T010 A", "- [ ] T010-1 B", "- [ ] T011-T013 C", "## Checks", "- [ ] T010-T013 all have tests"
    assert read(plans, *lines).graph == {"T010": [], "T010-1": ["T010"], "T011-T013": ["T010-1"]}
    headed = read(plans, "### TASK-004-001: A", "Depends on TASK-004-002", "### TASK-004-002: B")
    assert headed.graph == {"TASK-004-001": ["TASK-004-002"], "TASK-004-002": []}


@pytest.mark.parametrize(
    "drawing",
    [
        "T001\n ├── T002\n │    └── T004\n │\n └── T003",
        "T001 ─┬─ T002 ─┐\n      └─ T003 ─┴─ T004",
        "    T001\n      ↓\nT002     T003\n  │\n  ▼\nT004",
        "T001\n +-- T002\n |    +-- T004\n +-- T003",
        "graph TD\n a[T001 Tables] --> b[T002]\n a --> c[T003]\n b --> d[T004]",
    ],
)
def test_tasks_in_a_diagram_keep_the_order_of_the_list(plans, drawing):
    tasks = [f"- [ ] T00{number} [P] Go" for number in range(1, 6)]
    plan = read(plans, *tasks, "## Dependencies", "```", drawing, "```")
    assert plan.before("T004") == {"T001", "T002", "T003"} and plan.before("T003") == {"T001", "T002"}
    assert plan.graph["T005"] == []


def test_two_remarks_on_one_line_stay_apart(plans):
    tasks = [f"- [ ] T00{number} [P] Go" for number in (1, 2, 3)]
    plan = read(plans, *tasks, "## Dependencies", "T002 after T001      T003 whenever")
    assert plan.graph == {"T001": [], "T002": ["T001"], "T003": []}


@pytest.mark.parametrize(
    ("remark", "waits"),
    [("with the client from T001", True), ("(depende de T001)", True), ("(in parallel with T001)", False)],
)
def test_a_parallel_task_that_speaks_of_its_neighbour(plans, remark, waits):
    assert read(plans, "- [ ] T001 [P] A", f"- [ ] T002 [P] B {remark}").graph["T002"] == ["T001"] * waits

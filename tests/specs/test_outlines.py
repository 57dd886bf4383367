"""To-do lists and plans of headings; what is refused rather than misread; and what is left out."""

import json

import pytest
from support.plans import spec

STEPS = "## Task 1: Lend\nDo it.\n\n## Task 2: Return\nDo it.\n"


def test_a_to_do_keeps_its_id_and_digest_when_the_list_around_it_changes(plans):
    before = plans.read({"TODO.md": "# List\nAs of May.\n- [ ] Lend a book\n- [ ] Return a book"})
    after = plans.read({"TODO.md": "# List\nAs of June.\n- [ ] Count\n- [x] Lend a book\n- [ ] Return a book\n"})
    assert after["return-a-book"].digest == before["return-a-book"].digest


def test_to_dos_that_start_alike_have_ids_of_their_own(plans):
    lines = [f"- [ ] Add a page for the {topic}\n" for topic in ("loans", "fines")]
    assert list(plans.read({"TODO.md": "".join(lines)}).tasks)[1:] == list(plans.read({"TODO.md": lines[1]}).tasks)


def test_a_to_do_list_as_people_keep_it(plans):
    text = """\
        # To do
        ## Phase 1
        - [x] Loans
            - [x] Lend
            - [ ] Return
        - Fines
          1. [ ] Compute
        <details>
        -[ ] Print
        </details>

        ## Phase 2
        Not planned yet.
        ## Someday
        - [ ] Sell books
        ## Acceptance criteria
        - [ ] Nothing is lost
    """
    read = plans.read({"tasks/todo.md": text, "tasks/lessons.md": "Be brief.", ".git/HEAD": ""})
    assert (list(read.tasks), read.done) == (["lend", "return", "compute", "print"], ["lend"])
    assert list(read.plan.left_out) == ["tasks/todo.md:12", "sell-books"]


@pytest.mark.parametrize(
    "finished",
    [
        "## Stage 1: Lend ✅\n- [ ] a",
        "## Stage 1: Lend (done)",
        "## Stage 1: Lend — Complete",
        "## Stage 1: Lend\n- [x] a\n- [X] b",
        "## Stage 1: Lend\nStatus: Completed 2030-01-02",
        "## Stage 1: Lend\nDo it.\n\n**Status**: Complete",
        "## Stage 1: Lend\n> Status: `[x] done` - in May",
        "## Progress\n- [x] Stage 1\n- [ ] Stage 2\n## Stage 1: Lend",
        "| Stage 1 | ✅ Done |\n| Stage 2 | To do |\n\n## Stage 1: Lend",
        "| Stage | State |\n|--|--|\n| 1. Lend | complete |\n| 2. Form | open |\n\n## Stage 1: Lend",
        "## Done\n### Stage 1: Lend",
        "## Overview\n### Stage 1: Loans\n## Stage 1: Lend\n- [x] a",
    ],
)
def test_ways_to_finish_a_heading(plans, finished):
    rest = "\n## Stage 2: Complete the form\nIt shows:\n\nStatus: Shipped\n"
    read = plans.read({"IMPLEMENTATION_PLAN.md": f"# Plan\n{finished}{rest}"})
    assert (list(read.tasks), read.done, read.plan.left_out) == (["stage-1", "stage-2"], ["stage-1"], {})


@pytest.mark.parametrize(
    "words",
    ["Add a DONE column", "Show a ✅ icon", "Store it (done or failed)", "Badge\nIt shows:\n\n**Status:** Shipped"],
)
def test_a_task_about_being_finished_is_not_finished(plans, words):
    assert plans.read({"plan.md": f"{STEPS}## Task 3: {words}"}).done == []


def test_phases_may_number_their_tasks_afresh(plans):
    read = plans.read({"plan.md": f"# Phase 1\n{STEPS}# Phase 2\n{STEPS}## Final task: Tidy"})
    assert (list(read.tasks), list(read.plan.left_out)) == (["1", "2", "1#2", "2#2"], ["plan.md:13"])


def test_a_dependency_that_is_read_from_the_text_is_mentioned(plans):
    assert "the `depends_on` of: b" in plans.read({"a.md": "Do it.", "b.md": "Do it.\n- Depends on: a"}).notes


def test_an_issue_may_list_its_blockers_under_a_heading(plans):
    issues = [{"number": 1, "title": "A", "body": "## Blocked by\n\n- #2"}, {"number": 2, "title": "B", "body": ""}]
    assert plans.read({"issues.json": json.dumps(issues)}).graph == {"1": ["2"], "2": []}


@pytest.mark.parametrize(
    ("text", "tasks"),
    [
        ("# Phase 3: Loans\n## Steps\n### 1. Lend\n### 2. Return", ["1", "2"]),
        ("## Phase 1\n- [ ] Task 1: Lend\n- [ ] Task 2: Return\n## Details\n" + STEPS, ["1", "2"]),
        ("## Phase 1: A\n## Phase 2: B\n## Success criteria\n### Phase 1 is good\n- [ ] c", ["phase-1", "phase-2"]),
        ("## Overview\n### Phase 1: A\n### Phase 2: B\n## Phase 1: Lend\n## Phase 2: Return", ["phase-1", "phase-2"]),
        ("## Phase 1: A\n## Phase 2: B\n## Quick start\n### Step 1: Install", ["phase-1", "phase-2"]),
        ("## Phase 1: A\n## Phase 2: B\n## Schedule\n### Sprint 1: A and B", ["phase-1", "phase-2"]),
        ("# Phase 2: Loans\n" + STEPS + "## Phase 2 checklist", ["1", "2"]),
        ("## Concept\n### Step 1: Ask\n### Step 2: Pay\n## To do\n- [ ] Lend", ["lend"]),
        ("## Changes\n### Step 1: User settings\n### Step 2: Lend\n### Step 3: Fine", ["step-1", "step-2", "step-3"]),
        ("## Part 1: Lend\n- [ ] a\n- [ ] b\n## Part 2: Fine\n- [ ] c", ["part-1", "part-2"]),
        ("## Part 1: Why\n## Part 2: How\n### Phase 1: A\n### Phase 2: B", ["phase-1", "phase-2"]),
        ("## Steps\n- [ ] Lend\n## Testing checklist\n- [ ] It lends", ["lend"]),
        ("## Roadmap\n### 1. Lend\n**Done when:**\n- [ ] a\n### 2. Fine\n- [ ] b", ["1", "2"]),
        ("## Umsetzung\n### Step 1: Lend\n- [ ] a\n### Step 2: Fine", ["step-1", "step-2"]),
        ("## Lend\n- [ ] Status: Pending\n## Return\n- [ ] **Status:** To do", ["lend", "return"]),
        ("- [a](a.md)\n- [ ] Lend\n\n> - [ ] Return", ["lend", "return"]),
        ("## Now\n- [ ] Lend\n## Ideas (future vision)\n- [ ] Sell", ["lend"]),
        ("## Now\n- [ ] Lend\n## 9. Future enhancements\n- [ ] Sell", ["lend"]),
        ("## Now\n- [ ] Lend\n## Pending\n- [ ] None\n## Blocked\n- [ ] Sell", ["lend"]),
    ],
)
def test_what_only_repeats_or_frames_the_work_is_no_task(plans, text, tasks):
    assert list(plans.read({"plan.md": text}).tasks) == tasks


def test_a_gsd_plan_is_matched_to_its_summary_by_number(plans):
    files = {f".planning/phases/01-loans/{name}.md": "Do it." for name in ("01-PLAN-1", "01-1-SUMMARY", "01-PLAN-2")}
    read = plans.read(files | {".planning/ROADMAP.md": "- [ ] **Phase 1: Loans**\n- [ ] **Phase 2: Fines**"})
    assert (list(read.tasks), read.done, list(read.plan.left_out)) == (["01-01", "01-02"], ["01-01"], ["phase 2"])


def test_a_finished_plan_runs_nothing(plans):
    for text in ("---\nstatus: completed\n---\n" + STEPS, "# Plan\n**Status:** Implemented\n\n" + STEPS):
        assert plans.read({"plan.md": text}).done == ["1", "2"]
    assert plans.read({"plan.md": "# Plan\n**Status:** Draft\n\n" + STEPS}).graph == {"1": [], "2": ["1"]}


@pytest.mark.parametrize(
    "text",
    [
        "# Fix the login\n- [ ] Test it\n- [ ] Mend it",
        "# Fix the login\n## Step 1\nTest it.\n## Step 2\nMend it.",
        spec("verify: make", body=STEPS),
    ],
)
def test_a_spec_with_steps_of_its_own_stays_one_task(plans, text):
    assert list(plans.read({"login.md": text}).tasks) == list(plans.read(path="login.md").tasks) == ["login"]


@pytest.mark.parametrize(
    ("name", "text", "seen"),
    [
        ("work.md", "**Task 1:** Lend\n\n**Task 2:** Return", "2 of its lines start with Task"),
        ("work.md", "## Task: Lend\n## Task: Return", "2 of its lines start with Task"),
        ("plan.md", "## User flow\n## Step 1: Asks\n## Step 2: Pays", "it is named as one"),
        ("plan.md", "## Concept\n### Step 1: Ask\n### Step 2: Pay", "steps that plainly mark its tasks"),
        ("plan.md", "# Shop\n## Step 1: User asks\n## Step 2: The system replies\n## Step 3: Paid", "or steps that"),
        ("plan.md", "## Part 1: Lend\n## Part 2: Fine\n## Schedule\n### Phase 1\n### Phase 2", "its 2 Parts may be"),
        ("plan.md", "## Architecture\n### Stage 1: Input\n### Stage 2: Output", "2 of its lines start with"),
        ("plan.md", "## Shop\n### Step 1: Ask\n## Till\n### Step 2: Pay\n### Step 3: Go", "or steps that"),
        ("work.md", "## Part A: Lend\n## Part B: Fine", "its 2 Parts may be"),
        ("ideas.md", "- [ ] An idea\n" * 13, "13 open boxes"),
        ("plan.md", "## Stage 3 notes\n## Stage 2 notes\n## Stage 1 notes", "3 of its lines start with"),
        ("plan.md", "## Work\n" + "- [ ] A feature\n" * 13 + "## Phase 1\n## Phase 2", "13 open boxes"),
        ("TODO.md", "- Lend\n- Return\n- Fine", "it is named as one"),
    ],
)
def test_what_looks_like_a_plan_and_cannot_be_read_is_refused(plans, name, text, seen):
    message = plans.refusal({name: text}, "." if name == "TODO.md" else name)
    assert seen in message and "--format native" in message and "tri plan" in message
    assert len(plans.read(path=name, format="native").tasks) == 1


def test_tasks_that_only_a_table_lists_are_not_dropped_in_silence(plans):
    plan = "## Phase 1: A\n## Phase 2: B\n## Status\n| T1 | A test |\n\n| Phase | State |\n|--|--|\n| 3 | To do |\n"
    assert list(plans.read({"plan.md": plan + "| 4 | Done |"}).plan.left_out) == ["phase-3"]
    message = plans.refusal({"plan.md": plan + "| 4 | To do |\n| 5 | To do |"})
    assert message.startswith("plan.md:8: most of its open tasks are only rows of a table (phase-3, ")


def test_a_tick_among_other_pictures_may_be_decoration(plans):
    plan = "## 🚀 Task 1: Lend\n## 🔨 Task 2: Fine\n## ✅ Task 3: Test"
    assert plans.refusal({"plan.md": plan}).startswith("plan.md:3: this ✅ may be decoration")
    assert plans.read({"plan.md": plan + " DONE"}).done == ["3"]
    assert "taken as finished: 3 (ticked)" in plans.read({"plan.md": plan.replace("🔨", "🚀")}).notes


def test_several_plans_in_one_file_are_not_merged_by_their_numbers(plans):
    plan = "## Steps\n### Step 1: Lend\n- [ ] a\n### Tasks\n#### Step 1: Fine\n### Work\n#### Step 1: Sell\n"
    assert "step-1 has three different headings" in plans.refusal({"plan.md": plan})


def test_a_plan_among_other_files_is_no_spec(plans):
    assert "holds 2 plans" in plans.refusal({"plan.md": STEPS, "todo.md": "- [ ] Lend\n- [ ] Return"})
    assert "todo.md:1: looks like a plan" in plans.refusal({"a.md": "Do it."})
    root = {"r/.git/HEAD": "", "r/TODO.md": "- [ ] Lend", "r/docs/old.md": "# Old\nStatus: In Progress\n\nA note."}
    assert list(plans.read(root, "r").tasks) == ["lend"]
    assert list(plans.read({"r/work/a.md": spec("verify: make")}, "r").tasks) == ["a"]


def test_a_fence_that_swallows_a_task_is_refused(plans):
    text = STEPS + "```md\n```sh\nmake\n```\n```\n## Task 3: Fines\n"
    assert plans.refusal({"plan.md": text}).startswith("plan.md:11: '## Task 3: Fines' is inside a code block")


def test_a_word_in_place_of_ralphs_flag_is_a_status(plans):
    stories = [{"title": "Work", "passes": word} for word in ("cancelled", "partly", "false", "true")]
    read = plans.read({"prd.json": json.dumps({"userStories": stories})})
    assert (list(read.tasks), read.done, list(read.plan.left_out)) == (["3", "4"], ["4"], ["2"])


def test_an_epic_with_no_work_of_its_own_is_a_join(plans):
    def issue(name, kind, *needs):
        return json.dumps({"id": name, "title": "Work", "issue_type": kind, "dependencies": list(needs)})

    issues = issue("start", "epic"), issue("a", "task", "start"), issue("m", "milestone", "a"), issue("b", "task", "m")
    read = plans.read({"issues.jsonl": "\n".join([*issues, issue("idea", "epic")])})
    assert (read.graph, list(read.plan.left_out)) == ({"a": [], "b": ["a"]}, ["idea"])
    assert list(plans.read(only=["m"]).tasks) == ["a"]


def test_only_open_work_counts_as_left_out(plans):
    statuses = {"a": "wontfix", "b": "on hold", "c": "pondering", "d": "todo", "e": "todo", "f": "done"}
    files = {f"{name}.md": spec(f"status: {status}", "deps: []") for name, status in statuses.items()}
    assert list(plans.read(files | {"g.md": spec("deps: [a]")}).plan.left_out) == ["b", "c", "g"]
    assert plans.read(only=["d"]).plan.left_out["e"] == "not chosen by --only"


def test_bmad_stories_without_a_sprint_file(plans):
    statuses = {"1.1": "Done", "1.2": "Ready for Review", "1.10": "Approved", "1.11": "Draft"}
    story = "# Story {}: Work\n## Status\n{}\n## Notes\n- Depends On: Story 1.1 (the table)"
    read = plans.read({f"docs/stories/{n}.story.md": story.format(n, status) for n, status in statuses.items()})
    assert (read.done, read.graph["1.10.story"]) == (["1.1.story", "1.2.story"], ["1.2.story"])
    assert list(read.plan.left_out) == ["1.11.story"]


def test_issues_need_their_numbers(plans):
    assert "--json number,title,body" in plans.refusal({"a.json": '[{"title": "A", "body": "B"}]'}, "a.json")

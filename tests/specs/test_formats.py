"""A small project in each format: recognised, read to the right graph, and the same after an import."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from support.plans import Reading, spec

from tri.errors import Refusal
from tri.specs.export import import_plan
from tri.specs.load import FORMATS, load_plan

SAMPLES = Path(__file__).with_name("samples")
GRAPHS = {
    "native": {"schema": [], "api": ["schema"], "docs": ["api"], "ui": ["api", "schema"]},
    "trinity": {"T1": [], "T2": ["T1"]},
    "ccpm": {"001": [], "002": ["001"], "003": ["001"]},
    "taskmd": {"001": [], "002": ["001"]},
    "backlog": {"BACK-1": [], "BACK-2": ["BACK-1", "BACK-3"], "BACK-3": []},
    "taskmaster": {"1": [], "2.1": ["1"], "2.2": ["1", "2.1"], "2.10": ["1", "2.1"], "3": ["2.1", "2.10", "2.2"]},
    "speckit": {
        "T001": [],
        "T002": ["T001"],
        "T003": ["T001"],
        "T004": ["T002", "T003"],
        "T005": ["T002", "T003", "T004"],
        "T006": ["T002", "T003"],
        "T007": ["T004", "T005", "T006"],
    },
    "kiro": {"1": [], "2.1": ["1"], "2.10": ["2.1"], "3": ["2.10"]},
    "beads": {"lib-a": [], "lib-e.1": ["lib-a"], "lib-f": ["lib-e.1"], "lib-g": []},
    "ralph": {"US-001": [], "US-002": ["US-001"], "US-003": ["US-002"]},
    "ralphy": {"1": [], "2": ["3", "4"], "3": ["1"], "4": ["1"]},
    "checklist": {"lend-a-book": [], "return-a-book": ["lend-a-book"], "charge-for-late-returns": ["return-a-book"]},
    "headings": {"1": [], "2": ["1"], "phase-2": ["2"]},
    "cursor": {"table": [], "lend": ["table"], "fines": ["lend"]},
    "openspec": {"1.1": [], "1.2": ["1.1"], "2.1": ["1.2"]},
    "gsd": {"01-01": [], "02-01": ["01-01"], "02-02": ["01-01"], "02-03": ["02-01", "02-02"]},
    "bmad": {"1-1-shelves": [], "1-2-lend": ["1-1-shelves"], "1-3-return": ["1-2-lend"]},
    "github": {"7": [], "12": ["7"], "31": ["12"]},
}
DONE = {
    "ccpm": ["001"],
    "backlog": ["BACK-1", "BACK-3"],
    "taskmaster": ["1"],
    "speckit": ["T001"],
    "kiro": ["1"],
    "beads": ["lib-a"],
    "ralph": ["US-001"],
    "ralphy": ["1"],
    "checklist": ["lend-a-book"],
    "headings": ["1"],
    "cursor": ["table"],
    "openspec": ["1.1"],
    "gsd": ["01-01"],
    "bmad": ["1-1-shelves"],
    "github": ["7"],
}


def sample(name, **options):
    return Reading(load_plan(SAMPLES / name, **options))


def test_every_format_has_a_sample():
    assert set(FORMATS) < set(GRAPHS)


@pytest.mark.parametrize("name", GRAPHS)
def test_a_project_is_recognised_from_its_root(name):
    read = sample(name)
    assert read.plan.format == name.replace("trinity", "native")
    assert (read.graph, read.done) == (GRAPHS[name], DONE.get(name, []))
    assert sample(name, format=read.plan.format).plan == read.plan  # as a resume reads it


@pytest.mark.parametrize(
    "path",
    [
        "ccpm/.claude/epics/loans",
        "taskmd/tasks",
        "backlog/backlog",
        "backlog/backlog/tasks",
        "taskmaster/.taskmaster",
        "taskmaster/.taskmaster/tasks/tasks.json",
        "speckit/specs/001-loans",
        "speckit/specs/001-loans/tasks.md",
        "kiro/.kiro",
        "beads/.beads/issues.jsonl",
        "ralph/prd.json",
        "ralphy/tasks.yaml",
        "checklist/TODO.md",
        "headings/docs/plans",
        "headings/docs/plans/loans.md",
        "cursor/.cursor/plans",
        "openspec/openspec",
        "openspec/openspec/changes/add-loans",
        "gsd/.planning",
        "bmad/_bmad-output",
        "bmad/_bmad-output/implementation-artifacts/sprint-status.yaml",
        "github/issues.json",
    ],
)
def test_the_tools_folder_or_the_file_gives_the_same_plan(path):
    assert sample(path).graph == GRAPHS[path.split("/")[0]]


@pytest.mark.parametrize("name", GRAPHS)
def test_files_saved_on_windows_read_the_same(name, plans):
    shutil.copytree(SAMPLES / name, plans.folder, dirs_exist_ok=True)
    for file in filter(Path.is_file, plans.folder.rglob("*")):
        file.write_bytes(b"\xef\xbb\xbf\r\n" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert plans.read().plan.tasks == sample(name).plan.tasks


@pytest.mark.parametrize("name", GRAPHS)
def test_an_import_reads_back_as_the_same_tasks(name, plans):
    def essence(plan):
        return {
            task.id: replace(
                task,
                file="",
                issue="",
                preamble="",
                prompt=f"{task.prompt}\n\n{task.quoted_preamble}".rstrip(),
                context=tuple((plan.folder / path).resolve() for path in task.context),
            )
            for task in plan.tasks
        }

    source = sample(name).plan
    import_plan(source, plans.folder)
    copy = plans.read().plan
    assert (copy.format, essence(copy)) == ("native", essence(source))


def test_an_import_gives_every_id_a_file_that_counts_and_overwrites_nothing(plans):
    ids = ["README", "CLAUDE", "template", "../up", "_x", "a", "A", "013", "epic", "none"]
    source = plans.read({"a/all.yaml": "tasks:\n" + "".join(f"- {{id: '{name}', prompt: go}}\n" for name in ids)}, "a")
    for number, tasks in enumerate([source.plan.tasks[:5], source.plan.tasks]):
        import_plan(replace(source.plan, tasks=tasks), plans.folder / f"out{number}")
        assert set(plans.read(path=f"out{number}").tasks) == {task.id for task in tasks}
    with pytest.raises(Refusal, match="nothing was written"):
        import_plan(source.plan, plans.folder / "out1")


def test_builders_get_the_parents_text_and_the_plans_documents():
    assert "A loan lasts three weeks" in sample("taskmaster")["2.2"].prompt
    assert "Return a book late" in sample("taskmaster")["3"].prompt
    assert "A loan lasts three weeks" in sample("kiro")["2.1"].prompt
    assert "a member can borrow a book" in sample("speckit")["T004"].prompt
    assert sample("speckit")["T004"].context == ("specs/001-loans/spec.md",)
    assert sample("ccpm/.claude/epics/loans")["002"].context == ("002-analysis.md", "epic.md")
    assert sample("openspec/openspec/changes/add-loans")["1.2"].context == (
        "proposal.md",
        "design.md",
        "specs/loans/spec.md",
    )
    for name, task in (("checklist", "charge-for-late-returns"), ("headings", "phase-2"), ("cursor", "fines")):
        assert "up to five books" in sample(name)[task].preamble
    assert "Ten cents" in sample("checklist")["charge-for-late-returns"].preamble
    assert "count" not in sample("beads")["lib-e.1"].prompt


def test_what_is_not_a_task_is_listed():
    assert sample("ccpm/.claude/epics/loans").plan.ignored == ("002-analysis.md", "epic.md")
    assert "drafts/back-4 - Fines.md" in sample("backlog/backlog").plan.ignored
    assert "left out (tombstone): lib-x" in sample("beads").notes


def test_only_keeps_what_the_named_tasks_need():
    assert set(sample("native", only=["docs"]).tasks) == {"schema", "api", "docs"}
    assert set(sample("taskmaster", only=["2"]).tasks) == {"1", "2.1", "2.2", "2.10"}
    assert set(sample("speckit", only=["t2-t3"]).tasks) == {"T001", "T002", "T003"}
    assert set(sample("speckit", only=["T005"]).tasks) == {"T001", "T002", "T003", "T004", "T005"}
    with pytest.raises(Refusal, match="unknown id 'doks'; the nearest id is 'docs'"):
        sample("native", only=["doks"])


def test_two_plans_in_one_place_need_a_choice(plans):
    for name in ("ralph", "beads"):
        shutil.copytree(SAMPLES / name, plans.folder, dirs_exist_ok=True)
    assert "holds 2 plans: .beads/issues.jsonl (beads), prd.json (ralph)" in plans.refusal()
    assert plans.read(format="ralph").graph == GRAPHS["ralph"]
    assert "holds no kiro plan" in plans.refusal(format="kiro")
    assert "unknown format 'jira'" in plans.refusal(format="jira")


def test_a_list_with_tris_own_keys_is_not_taken_for_another_tools(plans):
    assert plans.read({"tasks.yaml": "tasks:\n- {title: A, description: go, verify: make}"})["tasks-1"].verify == (
        "make",
    )
    assert plans.read({"a.json": '{"tasks": [{"id": 1, "run": "make"}]}'}, "a.json")["1"].run == "make"
    assert list(plans.read({"b.md": spec("verify: make", body="- [ ] T1 a\n- [ ] T2 b")}, "b.md").tasks) == ["b"]

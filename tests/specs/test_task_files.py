"""Native and Trinity specs, as people really write them."""

import os
import subprocess
import sys

import jsonschema
import pytest
import yaml
from support.plans import spec, write

from tri.specs.load import load_files
from tri.specs.model import TaskSpec
from tri.specs.schema import task_schema
from tri.specs.sizing import oversized

EVERY_KEY = """\
id: 1.10
title: Users
depends_on: [013]
conflicts_with: [other]
engine: Claude
model: opus
verify: [pytest, ruff check]
files: [src/**, "*.{py,pyi}"]
readonly: yes
size: l
timeout: 1h30m
retries: 0
approval: required
skill: skills/api
context: [_notes.md]"""


def test_every_key(plans):
    others = {"013.md": "Go.", "other.yaml": "run: make", "skills/api/SKILL.md": "How.", "_notes.md": ""}
    read = plans.read({"api.md": spec(EVERY_KEY), **others})
    assert read["1.10"] == TaskSpec(
        id="1.10",
        title="Users",
        file="api.md",
        prompt="Do it.",
        depends_on=("013",),
        conflicts_with=("other",),
        engine="claude",
        model="opus",
        verify=("pytest", "ruff check"),
        files=("src/**", "*.{py,pyi}"),
        readonly=True,
        size="L",
        timeout=5400,
        retries=0,
        needs_approval=True,
        skill=str(plans.folder / "skills/api/SKILL.md"),
        context=("_notes.md",),
    )
    assert read["013"] == TaskSpec("013", file="013.md", prompt="Go.")
    jsonschema.validate(yaml.safe_load(EVERY_KEY.replace("size: l", "size: L")), task_schema())


def test_which_files_are_tasks(plans):
    tasks = {"t10.md": "# Ten", "t2.md": "Two", "sub/deep.yml": "prompt: go"}
    others = {"README.md": "a", "tri.yaml": "engine: codex", "_a.md": "a", "api.yaml": "openapi: 3", "a.txt": ""}
    read = plans.read({**tasks, **others, ".hidden.md": "a", "t2-analysis.md": "a", "template.md": "a"})
    assert list(read.tasks) == ["deep", "t2", "t10"]
    assert read["t10"].title == "Ten"
    assert set(read.plan.ignored) == {*others, "t2-analysis.md", "template.md"}


def test_a_design_beside_specs_is_read_by_them_unless_it_is_plainly_a_task(plans):
    assert list(plans.read({"design.md": "# Design\nUse SQLite."}).tasks) == ["design"]
    read = plans.read({"api.md": "Do it.", "changelog.md": "Write one."})
    assert (list(read.tasks), read.plan.ignored) == (["api", "changelog"], ("design.md",))
    assert read["api"].context == ("design.md",)
    read = plans.read({"web/page.md": "Do it.", "web/spec.md": "One page."})
    assert (read["api"].context, read["page"].context) == (("design.md",), ("web/spec.md", "design.md"))
    assert "design" in plans.read({"api.md": spec("depends_on: [design]")}).tasks
    assert "Use SQLite." in plans.read({"api.md": spec("parent: design")})["api"].prompt
    assert plans.read({"api.md": "Do it.", "design.md": "Write it up.\n- Depends on: api"}).graph["design"] == ["api"]
    assert "design" in plans.read({"api.md": "Do it.", "design.md": spec("size: S")}).tasks


@pytest.mark.parametrize(
    "line",
    [
        "Depends-On: [a, b-2]",
        "dependsOn: a, b-2",
        "dependencies:\n- a\n- b-2",
        "deps: a b-2",
        "blocked_by: [A, B-002]",
        "depends_on: [a]\nblocked_by: [b-2]",
        "depends_on: [a.md, ../x/b-2.md]",
        'depends_on: ["[[a]]", "[[b-2|the second]]"]',
        "depends_on: [{id: a}, b-2 (for its types)]",
        "links:\n  blocked_by: [a, b-2]",
        "requires: [a, b-2, node 20]",
        "depends_on:\t[a, b-2]  # both",
    ],
)
def test_ways_to_state_dependencies(plans, line):
    assert plans.read({"a.md": "A", "b-2.md": "B", "c.md": spec(line)}).graph["c"] == ["a", "b-2"]


@pytest.mark.parametrize("value", ["none", "None", "[]", "", "[none]", "n/a", "~", "-"])
def test_ways_to_state_none(plans, value):
    assert plans.read({"a.md": spec(f"depends_on: {value}")}).graph == {"a": []}


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("title", "Fix: the parser"),
        ("title", "Close #12 and #13"),
        ("title", "[API] paging"),
        ("title", "`tri` in CI"),
        ("run", "! grep -r TODO src"),
        ("run", "[ -f out.txt ]"),
        ("run", 'echo "a #b"'),
        ("run", '"$PYTHON" -m pytest'),
        ("run", "true"),
    ],
)
def test_values_that_yaml_would_reject_or_cut_stay_as_typed(plans, key, value):
    assert getattr(plans.read({"a.md": spec(f"{key}: {value}")})["a"], key) == value


@pytest.mark.parametrize(
    ("typed", "commands"),
    [
        ("[test -f a, ! grep -q TODO a]", ["test -f a", "! grep -q TODO a"]),
        ("[ ! grep -q é a ]", ["! grep -q é a"]),
        ("[! ! true, ! 'x']", ["! ! true", "! 'x'"]),
        ("\n- ! [ -f a ]\n- !grep x\n- !!str true", ["! [ -f a ]", "!grep x", "true"]),
        ("\n- ! grep -q x\n  a b", ["! grep -q x a b"]),
        ('\n- grep -q "a: b" f\n- ! grep "c: d" f', ['grep -q "a: b" f', '! grep "c: d" f']),
        ("\n- &no ! grep x a\n- *no", ["! grep x a", "! grep x a"]),
        ("[ ! -f a ]", ["[ ! -f a ]"]),
        ("[[ $a == b ]]", ["[[ $a == b ]]"]),
        ("[ $(wc -l < a) -gt 3 ]", ["[ $(wc -l < a) -gt 3 ]"]),
        ('[ "$a" = b ] && [ -d c ]', ['[ "$a" = b ] && [ -d c ]']),
        ("[ pytest -q ]  # it's slow", ["pytest -q"]),
        ("make  # it's slow", ["make"]),
        ("{ make; make test; }", ["{ make; make test; }"]),
        ("|\n  echo a: ! b #1", ["echo a: ! b #1"]),
    ],
)
@pytest.mark.parametrize("neighbour", ["title: Close #12", "title: Invalid: YAML"])
def test_a_check_is_what_was_typed_whatever_stands_beside_it(plans, typed, commands, neighbour):
    task = plans.read({"a.md": spec(neighbour, f"verify: {typed}")})["a"]
    assert [command.strip() for command in task.verify] == commands


def test_a_negated_glob_keeps_its_mark(plans):
    for typed in ("[src/**, !src/gen/**]", "\n- src/**\n- !src/gen/**"):
        assert plans.read({"a.md": spec(f"files: {typed}")})["a"].files == ("src/**", "!src/gen/**")


@pytest.mark.parametrize(
    "body",
    [
        "# Badge\nShow the order's state.\n\nStatus: Shipped",
        "# Badge\nExample:\nStatus: Shipped",
        "# Badge\n## Expected\nStatus: Shipped\n- Size: small",
        "# Badge\n```\nStatus: Shipped\n```\nPrint that.",
    ],
)
def test_a_status_counts_only_in_a_header(plans, body):
    read = plans.read({"a.md": body, "b.md": "# Old\n**Owner:** me\n**Status:** Shipped\n\nDo it."})
    assert (read.done, read["a"].size) == (["b"], "M")
    assert "gives the status of: b" in read.notes


def test_only_a_line_that_names_a_task_first_makes_an_edge(plans):
    section = "# Work\n## Dependencies\nUse lodash; see issue #2.\n- [ ] Task 3 (after #2)\n\n**Blocks:**\n- Task 2"
    read = plans.read({"1.md": section, "2.md": "B", "3.md": "C", "4.md": "- Depends on: the API being ready"})
    assert read.graph == {"1": ["3"], "2": [], "3": [], "4": []}
    assert "from the text: 1 after 3" in read.notes and "4 after 'the API being ready'" in read.notes
    assert "is a phrase" in plans.refusal({"4.md": spec("depends_on: the API being ready")})


def test_a_file_with_task_keys_is_a_task_whatever_its_name(plans):
    names = "readme", "AGENTS", "template", "epic", "plan"
    assert set(plans.read({f"{name}.md": spec("verify: make") for name in names}).tasks) == set(names)
    assert "template" not in plans.read({"template.md": spec("depends_on: []")}).tasks


def test_an_exact_id_wins_and_a_loose_one_must_be_unique(plans):
    files = {"task-1.md": "A", "task-001.md": "B", "1.1.md": "C", "1.10.md": "D"}
    assert plans.read({**files, "z.md": spec("deps: [task-001, 1.10]")}).graph["z"] == ["1.10", "task-001"]
    assert "could be task-001, task-1; write the exact id" in plans.refusal({"z.md": spec("deps: [task-01]")})


def test_every_error_is_reported_at_once_with_its_line(plans):
    files = {
        "a.md": spec("depends_on: [b]"),
        "b.md": spec("title: B", "depends_on: [a]"),
        "c.md": spec("depends_on: [schemas]", "verfy: make", "timeout: soon"),
        "d.md": spec("id: schema"),
        "e.md": spec("id: schema"),
        "f.md": spec("size: S", "size: L"),
        "g.md": "café".encode("latin-1"),
        "h.md": "---\nengine: codex\nDo it.",
        "i.md": spec("run: make", "engine: codex"),
        "j.md": "",
        "k.md": spec("depends_on: [f]", "skill: nowhere"),
    }
    expected = [
        "a.md:2: dependency cycle: a -> b -> a",
        "c.md:2: c depends on unknown id 'schemas'; the nearest id is 'schema'",
        "c.md:3: unknown key 'verfy'; did you mean 'verify'?",
        "c.md:4: timeout: 'soon' is not a duration",
        "e.md:2: duplicate id 'schema', first at d.md:2",
        "f.md:3: the key 'size' is repeated from line 2",
        "g.md:1: not UTF-8 text",
        "h.md:1: the front matter is never closed",
        "i.md:2: has both `run` and an engine",
        "j.md:1: the prompt is empty",
        "k.md:3: the skill file 'nowhere' does not exist",
    ]
    lines = sorted(plans.refusal(files).splitlines())
    assert [line[: len(start)] for line, start in zip(lines, expected, strict=True)] == expected


def test_no_tasks_and_odd_files_are_refused(plans):
    assert "no tasks found (ignored: README.md)" in plans.refusal({"README.md": "Hello"})
    assert "no such file or folder" in plans.refusal(path="missing")
    os.mkfifo(plans.folder / "pipe.md")
    (plans.folder / "loop").symlink_to(plans.folder)
    assert plans.refusal().startswith("pipe.md:1: not a regular file")


def test_other_keys_are_counted(plans):
    assert plans.read({"a.md": spec("owner: me"), "b.md": spec("owner: you")}).plan.unknown_keys == {"owner": 2}


@pytest.mark.parametrize(
    "fields",
    [
        "- **依赖**: ← T1, T3\n- **Engine**: claude\n- **预估**: S",
        "- 依赖：T1（数据层）、T3\n- 引擎：Claude Code\n- 预估：S (30min)",
        "* **Depends on:** T1 and T3\n* **Engine:** `claude`\n* **Size:** small",
        "- **依赖**:\n  - T1 的仓库\n  - T3\n- Engine: claude\n- Size: S\n```\n- 依赖: T9\n```",
    ],
)
def test_trinity_fields(plans, fields):
    read = plans.read({"T1-a.md": "- **依赖**: 无", "T3-c.md": "C", "T2-login.md": f"# Login\n{fields}"})
    assert read.graph == {"T1": [], "T2": ["T1", "T3"], "T3": []}
    assert (read["T2"].engine, read["T2"].size) == ("claude", "S")


def test_added_files_may_depend_on_a_running_plan(plans):
    write(plans.folder, {"_late.md": spec("depends_on: [t1]")})
    (task,) = load_files([plans.folder / "_late.md"], plans.folder, known=["T1"])
    assert (task.id, task.depends_on) == ("_late", ("T1",))


def test_oversized_tasks_are_named():
    points = "## Acceptance\n" + "- works\n  - in detail\n" * 4
    tasks = [TaskSpec("a", prompt=points), TaskSpec("b", prompt="word " * 201), TaskSpec("c", prompt="Short.")]
    assert oversized(tasks) == ["a: 4 acceptance points (over 3); split it", "b: 201 words (over 200); split it"]


def test_a_valid_native_plan_needs_neither_networkx_nor_other_readers(plans):
    write(plans.folder, {"a.md": "A", "b.md": spec("depends_on: [a]")})
    code = "import sys, pathlib, tri.specs.load as load; load.load_plan(pathlib.Path()); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], cwd=plans.folder, text=True).split()
    assert not {"networkx", "difflib", "rich", "tri.specs.formats.checklist", "tri.specs.formats.records"} & {*modules}

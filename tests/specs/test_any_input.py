"""Limits, and seeded random input: a valid plan or a refusal, never anything else."""

import os
import random
import re
import shutil
from contextlib import suppress
from graphlib import TopologicalSorter
from itertools import combinations
from pathlib import Path

import pytest

from tri.errors import Refusal
from tri.specs.settings_file import load_settings

SAMPLES = Path(__file__).with_name("samples")
ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "100"))
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 20))
PIECES = [
    *"[]{}:,\"'#*&!|>-~\t\n\0\\ ²٣（",
    *("null", "[]", "{}", "[[]]", '{"id": {}}', '""', "1e999", "-1", "9" * 5000, "nan", '"\\ud800"', '"\\u0000"'),
    *(
        "---\n",
        "```\n",
        "<!--",
        "<<: ",
        "&a ",
        "*a",
        "~~",
        "[P]",
        "[x]",
        "T001",
        "T001-T007",
        "2.1",
        "done",
        "cancelled",
    ),
    *("parent: 001\n", "blocks: [002]\n", "skill: ~x\n", 'context: ["\\0"]\n', "status: []\n", "type: epic\n"),
    *(" (depends on T007)", "\n  - _Depends: 3_\n", "\n## Dependencies\nT007 → T002\n", "links: {deps: [[a], {}]}\n"),
]


@pytest.mark.parametrize(
    ("name", "text", "limit"),
    [
        ("a.md", lambda: "x" * (512 * 1024 + 1), "512 KB"),
        ("a.yaml", lambda: "prompt: " + "x" * 512 * 1024, "512 KB"),
        ("a.md", lambda: f"---\n{BOMB}---\nGo", "aliases expand past the limit of 512 KB"),
        ("a.yaml", lambda: BOMB, "aliases expand past the limit of 64 MB"),
        ("a.yaml", lambda: "k: " + "[" * 33 + "]" * 33, "32 levels"),
        ("a.yaml", lambda: "k: " + "[" * 20_000, "32 levels"),
        ("TODO.md", lambda: "".join("  " * depth + "- [ ] Go\n" for depth in range(60)), "32 levels"),
        ("a.json", lambda: "[" * 100_000, "32 levels"),
        ("a.json", lambda: "[" + "0," * 5_000_001, "5,000,000 values"),
        ("tasks.md", lambda: "- [ ] T1 Go\n" + "\n" * 5_000_000, "5,000,000 lines"),
        ("a.yaml", lambda: "tasks:\n" + "- a\n" * 100_001, "100,000 tasks"),
        ("a.jsonl", lambda: "{}\n" * 100_001, "100,000 tasks"),
    ],
)
def test_input_past_a_limit_is_refused_by_name(plans, name, text, limit):
    assert limit in plans.refusal({name: text().encode()}, name)


@pytest.mark.parametrize("name", ["tasks.md", "tasks.json", "tasks.yaml", "issues.jsonl"])
def test_a_huge_plan_is_refused_unread(plans, name):
    with open(plans.folder / name, "wb") as file:
        file.truncate(64 * 1024 * 1024 + 1)
    assert "64 MB" in plans.refusal(path=name)


def test_edges_grow_with_the_plan_not_with_its_square(plans):
    phases = (
        f"## Phase {phase}\n" + "".join(f"- [ ] T{phase}{n:03} [P] Go\n" for n in range(1000)) for phase in (1, 2)
    )
    read = plans.read({"tasks.md": "".join(phases)})
    assert sum(map(len, read.graph.values())) < 5000
    assert len([name for name in read.before("T2999") if name < "T2"]) == 1000


def mutated(text, rng):
    parts = re.findall(r'"[^"\n]*"|\w+|\W', text)
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(parts))
        parts[start : start + rng.choice([0, 1, 1, 1, 8])] = [rng.choice(rng.choice([PIECES, parts]))]
    return "".join(parts)


@pytest.mark.parametrize("name", sorted(os.listdir(SAMPLES)))
def test_damaged_plans(plans, name):
    rng, loaded = random.Random(name), 0
    shutil.copytree(SAMPLES / name, plans.folder, dirs_exist_ok=True)
    files = {file: file.read_text() for file in sorted(plans.folder.rglob("*")) if file.is_file()}
    for _ in range(ROUNDS):
        file = rng.choice(list(files))
        file.write_text(mutated(files[file], rng))
        with suppress(Refusal):
            read = plans.read()
            assert set(TopologicalSorter(read.graph).static_order()) == set(read.tasks)
            assert len(read.tasks) == len(read.plan.tasks)
            repr(read.plan).encode()
            loaded += 1
        file.write_text(files[file])
    assert loaded


def test_damaged_settings(tmp_path):
    rng, loaded = random.Random(0), 0
    text = "gate: [a]\nbackoff: 5s\nengines:\n x: {command: a, env: {A: 1}, prices: {input: 1, cached: 1, output: 1}}"
    for _ in range(ROUNDS):
        (tmp_path / "tri.yaml").write_text(mutated(text, rng))
        with suppress(Refusal):
            settings = load_settings(tmp_path, None)[0]
            assert settings.model_validate_json(settings.model_dump_json()) == settings  # as a journal stores it
            loaded += 1
    assert loaded


def test_no_order_is_lost_in_a_random_checklist(plans):
    rng = random.Random(0)
    for _ in range(ROUNDS):
        text, tasks, stage, was_parallel = "", [], 0, False
        for number in range(1, 13):
            if rng.random() < 0.2:
                text, was_parallel = text + "## Phase\n", False
            parallel, box, file, needs = rng.random() < 0.7, rng.choice("  x"), rng.randrange(8), rng.randrange(40)
            stage, was_parallel = stage + (not (parallel and was_parallel)), parallel
            stated = f"(depends on T{needs})" if 0 < needs < number else ""
            text += f"- [{box}] T{number} {'[P]' * parallel} Edit src/f{file}.py {stated}\n"
            tasks += [(number, stage, file, needs)] * (box == " ")
        read = plans.read({"tasks.md": text})
        for (first, stage, file, _), (second, later_stage, later_file, needs) in combinations(tasks, 2):
            if stage < later_stage or file == later_file or needs == first:
                assert f"T{first}" in read.before(f"T{second}"), text


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.yaml", "```yaml\nrun: make\n```", "code fence"),
        ("a.yaml", "verify:\n\t- make", "not tabs"),
        ("a.yaml", "id:\xa0a\nrun: make", "no-break space"),
        ("a.yaml", "id: a\n<<<<<<< HEAD\nrun: make", "merge conflict"),
        ("a.json", '{"tasks": [\n{"id": 1},\n]}', "the comma after the last item"),
        ("a.json", '// mine\n{"tasks": []}', "remove the comment"),
        ("a.json", "", "the file is empty"),
        ("specs/a/tasks.md", "- [ ] T001 Go".encode("utf-16"), "tasks.md:1: not UTF-8"),
    ],
)
def test_a_common_slip_is_named(plans, name, text, cause):
    assert cause in plans.refusal({name: text}, name.split("/")[0])


@pytest.mark.timeout(20)
@pytest.mark.parametrize(
    "text",
    [
        "---\nrun: ! x\nfiles: [a," + " " * 400_000 + "]\n---\n",
        "### T1 a\n### T2 b\n" + "*\n" * 30_000,
        "- [ ] T1 [P] a\n- [ ] T2 [P] b\n## Dependencies\n" + " \n" * 200_000,
    ],
    ids=["spaces", "lines", "blanks"],
)
def test_long_runs_of_one_character_do_not_hang(plans, text):
    assert plans.read({"a.md": text.encode()}, "a.md").tasks

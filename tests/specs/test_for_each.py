"""One spec, a task for each item."""

import pytest
from support.plans import spec

FILES = ["README.md", "app/[id]/page.py", "pkg/a/src/x.py", "pkg/a/y.py", "pkg/b/z.py", "pkg/notes.txt"]


def read(plans, *keys, body="# Port {item}\nKeep `${item}`.", others=(), **options):
    return plans.read({"port.md": spec(*keys, body=body), **dict(others)}, tracked_files=lambda: FILES, **options)


@pytest.mark.parametrize(
    ("typed", "items"),
    [
        ("pkg/**/*.py", ["pkg/a/src/x.py", "pkg/a/y.py", "pkg/b/z.py"]),
        ("[**/*.py, !pkg/a/**]", ["app/[id]/page.py", "pkg/b/z.py"]),
        ("pkg/*.{py,txt}", ["pkg/notes.txt"]),
        ("pkg/{a,b}", ["pkg/a", "pkg/b"]),
        ("pkg/*/", ["pkg/a", "pkg/b"]),
        ("pkg/*", ["pkg/a", "pkg/b", "pkg/notes.txt"]),
        ("[de, no, 013, de]", ["de", "no", "013"]),
        ("de, fr", ["de", "fr"]),
    ],
)
def test_items(plans, typed, items):
    tasks = read(plans, f"for_each: {typed}").plan.tasks
    assert [(task.id, task.item) for task in tasks] == [(f"port:{item}", item) for item in items]


@pytest.mark.parametrize("files", ["{item}", "[{item}]", "\n- {item}", "[{item}, {item}]"])
def test_an_item_goes_into_text_and_globs_but_not_into_commands(plans, files):
    task = read(plans, "for_each: app/**", f"files: {files}", 'verify: test -f "$TRI_ITEM"')["port:app/[id]/page.py"]
    assert (task.title, task.prompt) == ("Port app/[id]/page.py", "# Port app/[id]/page.py\nKeep `${item}`.")
    assert (task.files[0], task.verify) == (r"app/\[id\]/page.py", ('test -f "$TRI_ITEM"',))


def test_an_item_can_protect_its_own_test(plans):
    assert read(plans, "for_each: [de]", "protect: tests/{item}.py")["port:de"].protect == ("tests/de.py",)


def test_a_builder_is_told_its_item_even_if_the_prompt_does_not_name_it(plans):
    assert read(plans, "for_each: [de]", body="Translate.")["port:de"].prompt.endswith("Do this for: de")


def test_mistakes(plans):
    assert '"$TRI_ITEM"' in plans.refusal({"a.md": spec("for_each: [x]", "verify: cat {item}")})
    assert "no git repository" in plans.refusal({"a.md": spec("for_each: src/*.js")})
    assert "no committed file matches 'src/*.js'" in plans.refusal(tracked_files=lambda: FILES)
    assert plans.read({"b.md": spec("deps: [a]")}, tracked_files=list, known=["a:src/x.js"]).graph == {"b": []}
    assert "did you mean 'for_each'" in plans.refusal({"a.md": spec("for_eah: [x]")})
    assert "--sample found no" in plans.refusal({"a.md": "A"}, sample=1)


def test_to_depend_on_the_spec_is_to_wait_for_every_item_and_a_sample_takes_the_first(plans):
    others = {"base.md": "A", "docs.md": spec("deps: [port]", "for_each: [x]"), "other.md": "B"}
    whole = read(plans, "for_each: [a, b, c]", "depends_on: [base]", others=others)
    assert whole.graph["port:b"] == ["base"] and whole.graph["docs:x"] == ["port:a", "port:b", "port:c"]
    sample = plans.read(sample=2).plan
    assert [task.id for task in sample.tasks] == ["base", "port:a", "port:b"]
    assert set(sample.left_out) == {"port:c", "docs:x", "other"}
    assert plans.read(only=sample.only).plan.tasks == sample.tasks  # as a resume reads it


def test_edges_grow_with_the_items_not_with_their_square(plans):
    files = {"a.md": spec("for_each: '*.py'"), "b.md": spec("for_each: '*.py'", "deps: [a]")}
    graph = plans.read(files, tracked_files=lambda: [f"{number}.py" for number in range(1000)]).graph
    assert sum(map(len, graph.values())) == 2000
    assert graph["b:999.py"] == ["a:*"] and len(graph["a:*"]) == 1000

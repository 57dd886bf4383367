"""The page as one file: its content, its keys, and its drawing of graphs of every shape."""

import itertools
import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect
from support.page import is_at_end, tab

from tri.core import events as e
from tri.core.controls import plan_change
from tri.core.endings import Ending
from tri.core.failures import Failure, Kind
from tri.core.values import Config, Origin, Outcome, Progress, Usage, Verdict
from tri.dashboard.export import write_html
from tri.runtime.journal import Journal
from tri.specs.model import Question, TaskSpec
from tri.specs.settings import Settings

SECRET = "sk-not-a-real-key-0123456789"
BOXES = """() => Object.fromEntries([...document.querySelectorAll('.node')].map(
    (node) => [node.dataset.task, node.querySelector('rect').getBoundingClientRect().toJSON()]))"""
IS_WHOLE = "(viewport) => viewport.scrollHeight <= viewport.clientHeight"


@pytest.fixture
def show(page, tmp_path):
    """Opens the report of a journal with these events, ten seconds apart."""

    def show(*events, **origin):
        run = tmp_path / "20260101-000000"
        run.mkdir(exist_ok=True)
        journal, config = Journal(run), Config(Settings(engine="claude"), 2, in_place=True)
        started = e.RunStarted(run.name, config, Origin("tasks", "tasks", str(tmp_path), **origin))
        for number, event in enumerate([started, *events]):
            journal.append(event, 1000 + 10 * number)
        journal.close()
        write_html(run, tmp_path / "report.html")
        page.goto((tmp_path / "report.html").as_uri())

    return show


def attempt(task, engine="claude", failure=None, **progress):
    verdict = Verdict("retry" if failure else "succeed")
    return e.AttemptStarted(task, engine, 1), e.AttemptEnded(task, Outcome(Progress(**progress), failure), verdict)


def test_a_failed_runs_report_needs_nothing_else_and_works_by_keyboard(project, page):
    markup = "</script><!--<img src=x>@DATA@$style"
    project.configure(gate=["echo gate output"])
    project.task("constructor", f"echo '{markup}' >a.txt; echo said $MY_TOKEN", title=markup)
    project.task("b", depends_on=["constructor"], verify="seq 200; echo 2 is not 3; false", retries=1)
    project.task("c", depends_on=["b"])
    project.dispatch(exit=1, env={"MY_TOKEN": SECRET})
    file = project.root / "artifacts/report.html"
    project.tri("report", "--html", file)
    assert SECRET not in file.read_text()
    assert "directory" in project.tri("report", "--html", file.parent, exit=2).err

    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(file.as_uri())
    pane, title, keys = page.get_by_role("tabpanel"), page.locator("#detail-title b"), page.keyboard
    expect(page.locator("#signal")).to_have_text(project.signal)
    expect(page.locator(".row b")).to_have_text(["b", "c", "constructor"])
    assert len({use.get_attribute("href") for use in page.locator(".node use").all()}) == 3

    keys.press("j")
    expect(title).to_have_text("b")
    assert is_at_end(page)
    keys.press("4")
    expect(pane).to_contain_text(re.compile("attempt 2 · exit 1.*2 is not 3.*attempt 1 · exit 1.*2 is not 3", re.S))
    expect(page.locator("#actions")).to_be_empty()
    page.get_by_role("listbox").press("ArrowLeft")
    expect(title).to_have_text("constructor")
    keys.press("5")
    expect(pane).to_contain_text(f"+{markup}")
    keys.press("1")
    expect(pane).to_contain_text("said ****")
    keys.press("g")
    expect(pane).to_contain_text("gate output")

    keys.press("/")
    keys.type("needs b")
    expect(page.locator(".row b")).to_have_text(["c"])
    expect(page.locator(".node.dim")).to_have_count(2)
    keys.press("Enter")
    keys.press("Enter")
    keys.press("2")
    expect(pane).to_contain_text("# Task c")
    keys.press("Escape")
    expect(page.locator(".row")).to_be_focused()

    expect(page.locator("header")).to_have_css("background-color", "rgb(255, 255, 255)")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("header")).to_have_css("background-color", "rgb(22, 26, 33)")
    assert requests == [file.as_uri()]


def test_graphs_of_any_shape_are_drawn_whole_and_without_overlap(show, page):
    shapes = {
        "empty": [],
        "diamond": [[], [0], [0], [1, 2], [0, 3]],
        "independent": [[]] * 40,
        "chain": [[], *([n] for n in range(99))],
        "fan": [[], *[[0]] * 498, range(1, 499)],
        "layers": [[n - 25, n - 25 + (n + 1) % 25 - n % 25] if n >= 25 else [] for n in range(500)],
    }
    for name, needs in shapes.items():
        show(plan_change(tuple(TaskSpec(f"T{n}", depends_on=tuple(f"T{m}" for m in on)) for n, on in enumerate(needs))))
        boxes, room = page.evaluate(BOXES), page.locator("#viewport").bounding_box()
        assert len(boxes) == len(needs), name
        for box in boxes.values():
            assert room["x"] <= box["left"] < box["right"] <= room["x"] + room["width"], name
            assert room["y"] <= box["top"] < box["top"] + 9 < box["bottom"] <= room["y"] + room["height"], name
        for a, b in itertools.combinations(boxes.values(), 2):
            assert a["right"] < b["left"] or b["right"] < a["left"] or a["bottom"] < b["top"] or b["bottom"] < a["top"]
        if name != "chain":  # which wraps
            assert all(boxes[f"T{m}"]["right"] < boxes[f"T{n}"]["left"] for n, on in enumerate(needs) for m in on), name

    page.get_by_role("option", name="T260,").click()
    page.keyboard.type("++")
    expect(page.locator(".node.chosen text")).to_be_in_viewport()
    before = page.evaluate(BOXES)["T260"]
    page.locator(".node.chosen").hover()
    page.mouse.down()
    page.mouse.move(before["x"] - 200, before["y"], steps=5)
    page.mouse.up()
    assert page.evaluate(BOXES)["T260"]["x"] < before["x"] - 150
    expect(page.locator("#detail-title")).to_have_text("T260")


def test_a_small_graph_is_drawn_exactly_on_a_short_window_and_long_ids_can_be_told_apart(show, page):
    page.set_viewport_size({"width": 1366, "height": 625})
    names = [f"migrate-the-billing-service-{part}-to-the-new-payment-provider" for part in "abcdefg"]
    needs = [[], [], [], [], [0], [1, 2], [3, 4]]
    show(
        plan_change(
            tuple(TaskSpec(name, depends_on=tuple(names[n] for n in on)) for name, on in zip(names, needs, strict=True))
        ),
        *(e.AttemptStarted(name, "claude", slot) for slot, name in enumerate(names[:4], 1)),
        *(attempt(name)[1] for name in names[:4]),
        *(e.Noted(f"warning {n}") for n in range(3)),
    )

    assert page.locator(".frame").count() == 0
    assert len(set(page.locator(".node .id").all_text_contents())) == len(names)
    assert len(set(page.locator(".track .span").all_text_contents())) == 4
    assert page.locator("#viewport").evaluate(IS_WHOLE)
    assert page.locator(".edges").first.get_attribute("d").count("M") == sum(map(len, needs))
    assert not page.evaluate(
        "() => [...document.querySelectorAll('.row b')].some((b) => b.scrollWidth > b.clientWidth)"
    )


def test_on_a_phone_labels_keep_apart_and_a_tapped_task_comes_into_view(show, page):
    page.set_viewport_size({"width": 390, "height": 700})
    names = [f"T{n}" for n in range(30)]
    gate = e.GateStarted("", tuple(names)), e.GateEnded("")
    ended = e.RunEnded(Ending("FAILED"))
    show(plan_change(tuple(map(TaskSpec, names))), *gate, *attempt("T0"), *attempt("T1"), ended, e.Approved("T2", "me"))

    labels = [label.bounding_box() for label in page.locator("#axis span").all()]
    assert len(labels) > 1 and all(a["x"] + a["width"] < b["x"] for a, b in itertools.pairwise(labels))
    assert page.evaluate("() => document.documentElement.scrollWidth") == 390
    page.locator(".lane", has_text="gate").locator(".span").click()
    expect(page.locator("#detail-title")).to_be_in_viewport()
    expect(page.get_by_role("tabpanel").get_by_role("button")).to_have_text(names)
    page.get_by_role("option", name="T2,").click()
    expect(page.locator("#detail-title")).to_be_in_viewport()
    when = page.evaluate("() => new Date(1090 * 1000).toLocaleTimeString()")
    expect(tab(page, "Attempts")).to_contain_text(f"Approved{when}")


def test_spending_follows_the_engine_and_a_pause_has_its_lane(show, page):
    show(
        replace(plan_change((TaskSpec("a"), TaskSpec("b"))), left_out={"later": "it is a draft"}),
        *attempt("a", failure=Failure(Kind.USAGE_LIMIT), usage=Usage(1000, 400, 50), cost=0.25),
        e.EnginePaused("claude", 1060),
        *attempt("a", "codex", usage=Usage(3000, 0, 70)),
        *attempt("b", usage=Usage(1000, 100, 50), cost=0.5),
        e.Noted("the last event"),
        e.RunEnded(Ending("COMPLETED")),
    )
    rows = [row.locator("td").all_inner_texts() for row in page.locator("#engines tr").all()[1:]]
    assert sorted(rows) == [["claude", "1", "2K", "500", "100", "$0.75"], ["codex", "1", "3K", "0", "70", "–"]]
    expect(page.locator("#totals dd")).to_have_text(["1m 40s", "5.2K", "≥ $0.75"])
    expect(page.locator("#notices")).to_contain_text("Left out of this run: later.")
    pause = page.locator(".lane", has_text="claude").locator(".span")
    expect(pause).to_have_text("usage limit")
    expect(pause).to_have_attribute("style", "left: 40%; width: 20%;")


def test_an_early_start_and_a_flake_are_shown(show, page):
    checked = (
        e.AttemptStarted("a", "claude", 1),
        e.AttemptEnded("a", Outcome(Progress(), flakes=("make test",)), Verdict("land")),
    )
    show(plan_change((TaskSpec("a"), TaskSpec("b", depends_on=("a",)))), *checked, e.AttemptStarted("b", "claude", 2))

    expect(page.locator("#notices p")).to_contain_text(["flaky: `make test`"])
    expect(page.locator("#notices p")).to_have_count(1)
    expect(page.locator(".track .span.early")).to_have_count(1)
    page.get_by_role("option", name="b,").click()
    expect(tab(page, "Attempts")).to_contain_text("Started early, before a had passed the gate.")


def test_a_protocols_page_leads_with_its_question_and_then_its_report(show, page, tmp_path):
    page.set_viewport_size({"width": 1366, "height": 625})
    asked = {"protocol": "decide", "arguments": {"brief": {"subject": "Which queue?"}}}
    show(**asked)
    expect(page.locator("#answer h1")).to_have_text("Which queue?")
    report = "# Which queue?\n\n**Redis**, 2 of 3\n\n| seat | vote |\n|---|---|\n| a | `x` |\n\n> <img src=x> ![a](b)\n"
    (tmp_path / "20260101-000000/journal.jsonl").unlink()
    (tmp_path / "20260101-000000/report.md").write_text(report)

    show(e.RunEnded(Ending("COMPLETED")), **asked)

    expect(page.locator("#answer blockquote")).to_be_in_viewport(ratio=1)
    expect(page.locator("#answer strong")).to_be_in_viewport()
    expect(page.locator("#answer td")).to_have_text(["a", "x"])
    expect(page.locator("#answer blockquote")).to_have_text("<img src=x> ![a](b)")


def test_a_protocols_rounds_are_its_graph(show, page):
    def ask(name, *after):
        return plan_change((TaskSpec(name, depends_on=after, question=Question({}, "")),))

    show(
        e.Recorded("phase", "vote"), ask("a"), ask("b"), *attempt("a"), *attempt("b"),
        ask("a-again", "a", "b"), ask("b-again", "a", "b"), *attempt("a-again"),
        e.Recorded("phase", "review"), ask("judge"),
    )  # fmt: skip
    expect(page.locator(".frame text")).to_have_text(["vote", "vote", "review"])
    left = {name: box["left"] for name, box in page.evaluate(BOXES).items()}
    assert left["a"] == left["b"] < left["a-again"] == left["b-again"] < left["judge"]

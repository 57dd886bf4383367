"""Tokens, cost, budgets and pauses on the page, from runs of the real CLIs."""

import re

from playwright.sync_api import expect
from support.page import node, press
from support.wire import quota_headers


def compact(page, number):
    return page.evaluate("number => new Intl.NumberFormat('en', {notation: 'compact'}).format(number)", number)


def test_the_page_shows_what_the_model_billed_and_goes_on_past_a_budget(project, model, dispatch, page):
    project.configure(engines={"codex": {"prices": {"input": 500, "cached": 50, "output": 2000}}})
    project.task("a", "[[write a.txt ok]]", engine="claude")
    project.task("b", "[[write b.txt ok]] [[hold end]]", engine="codex", depends_on=["a"])
    project.task("c", "[[fail usage_limit 1 3600]] [[write c.txt ok]]", engine="codex", depends_on=["b"])
    model.headers = quota_headers(42)
    run = dispatch("--max-tokens", "3000", "--max-cost", "50")
    page.goto(run.url)
    run.finish(exit=1)

    billed = model.billed()
    totals = page.locator("#totals dd")
    expect(page.locator("#signal")).to_contain_text("FAILED 1/3 ok budget")
    expect(totals.nth(1)).to_have_text(f"{compact(page, billed['input'] + billed['output'])} of 3K")
    expect(totals.nth(2)).to_have_text(f"${project.summary['cost']:.2f} of $50.00")
    expect(page.locator("#engines")).to_contain_text("codex: 58% left of 5h")
    for task, engine in (("a", "claude"), ("b", "codex")):
        usage = project.row(task)["usage"]
        cells = page.locator("#engines tr", has_text=engine).first.locator("td")
        assert cells.all_inner_texts()[2:5] == [compact(page, usage[part]) for part in ("input", "cached", "output")]

    model.release("end")
    press(page, "Resume", "header")
    expect(page.locator("#run-confirm")).to_contain_text("twice what it has used")
    press(page, "Resume it", "header")

    expect(node(page, "b, success")).to_be_visible()
    expect(page.locator(".lane", has_text="codex").locator(".span")).to_have_text("usage limit")
    expect(page.locator("#signal")).to_contain_text("paused=codex")
    expect(page.locator(".row .why").first).to_contain_text(re.compile(r"codex is paused until \d\d:\d\d"))
    assert project.summary["config"]["maxTokens"] == 2 * (billed["input"] + billed["output"])

"""Whatever has happened, the page can carry the run on, and loses nothing that the reader did."""

import signal

from playwright.sync_api import expect
from support.page import is_at_end, node, press, tab


def test_the_page_carries_an_ended_run_on_to_the_users_branch(project, dispatch, page):
    project.configure(approval_mode="suggest")
    project.task("bad", 'echo "$prompt" | grep "this [w]ay" >bad.txt', retries=1)
    project.task("slow", "seq 300; hold; seq 301 600; hold more")
    project.task("after", depends_on=["slow"])
    run = dispatch("--parallel")
    page.goto(run.url)
    expect(page.locator('.row[data-group="Needs you"]')).to_contain_text("1 retry")
    page.get_by_role("searchbox").fill("failed")
    expect(page.locator(".row b")).to_have_text(["bad"])

    node(page, "slow, running").click()
    assert is_at_end(page)
    press(page, "Steer")
    page.keyboard.type("half a thought")
    project.release("slow")
    expect(page.get_by_role("log")).to_contain_text("600")
    assert is_at_end(page), "the log follows, though the form has taken some of its room"
    node(page, "bad, failed").click()
    press(page, "Steer")
    expect(page.locator("#confirm")).to_contain_text("only when you retry it")
    node(page, "slow, running").click()
    expect(page.locator("#confirm textarea")).to_have_value("half a thought")
    press(page, "Kill")
    expect(page.locator("#confirm")).to_contain_text("the run will end")
    press(page, "Kill it")
    run.finish(exit=None)

    node(page, "bad, failed").click()
    press(page, "Skip")
    press(page, "Skip it")
    node(page, "slow, failed").click()
    press(page, "Skip")
    press(page, "Skip it")
    expect(page.locator("#notices")).to_contain_text("a resume finishes the run")
    expect(page.locator("#signal")).to_have_class("approval")
    assert "a resume finishes the run" in project.tri("status").out
    expect(page.locator("#reply")).to_be_empty()
    press(page, "Resume", "header")
    expect(page.locator("#signal")).to_contain_text("COMPLETED")
    press(page, "Apply", "header")
    expect(page.locator("#run-reply")).to_contain_text("applied to main")
    assert project.landed() == ["after"]

    project.configure(approval_mode=None)
    (project.box / "scripts/after").write_text("echo on second thoughts; echo more >>after.txt")
    node(page, "after, success").click()
    press(page, "Revise")
    page.keyboard.type("--say more")
    press(page, "Send")
    expect(tab(page, "Log")).to_contain_text("on second thoughts")
    expect(page.locator("#signal")).to_contain_text("COMPLETED 1/1")
    assert project.landed() == ["after", "after"] and "--say more" in project.prompts("after")[-1]


def test_a_steer_retries_an_ended_runs_failure_and_any_number_of_tabs_follow_it(project, open_dashboard, page):
    project.task("bad", 'echo "$prompt" | grep "this [w]ay" >bad.txt || exit 1; echo heard; hold', retries=0)
    project.dispatch(exit=3)
    open_dashboard()
    node(page, "bad, failed").click()
    tabs = [page]
    for _ in range(6):
        with page.context.expect_page() as opened:
            page.evaluate("() => void open(location.href)")
        tabs.append(opened.value)
    last = tabs[-1]

    press(last, "Steer")
    last.keyboard.type("do it this way")
    last.keyboard.press("Control+Enter")

    for each in (page, last):
        expect(tab(each, "Log")).to_contain_text("heard")
    press(last, "Stop", "header")
    press(last, "Stop it", "header")
    expect(page.locator("#signal")).to_contain_text("stopped")
    assert "next: tri dispatch tasks --resume\n" in project.digest


def test_builders_that_outlive_the_dispatcher_can_be_stopped(project, dispatch, page):
    project.task("a", "hold")
    run = dispatch()
    page.goto(run.url)
    project.wait_held("a")
    run.send_signal(signal.SIGKILL)
    expect(page.locator("#run-actions button")).to_have_text(["Resume", "Stop"])

    press(page, "Stop", "header")
    press(page, "Stop it", "header")

    expect(page.locator("#counts")).to_have_text("1 cancelled")
    expect(page.locator("#run-actions button")).to_have_text(["Resume"])


def test_a_short_window_has_room_to_steer_a_task_with_a_long_failure(project, open_dashboard, page):
    page.set_viewport_size({"width": 1366, "height": 625})
    project.task("bad", f"echo 'TRI: gave_up {'it cannot be done ' * 20}'", retries=0, title="A long title " * 6)
    project.dispatch(exit=None)
    open_dashboard()
    node(page, "bad, failed").click()

    press(page, "Steer")

    expect(page.get_by_role("button", name="Send and retry")).to_be_in_viewport(ratio=1)
    expect(page.get_by_role("tabpanel")).to_be_in_viewport(ratio=0.99)
    assert page.get_by_role("tabpanel").bounding_box()["height"] >= 140

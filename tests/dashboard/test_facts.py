"""What `tri status`, the page and the report say is true, and the same."""

import json
import os
import re
import signal

from playwright.sync_api import expect
from support.page import node, press, tab

from tri.dashboard import patches


def test_a_running_command_is_named_and_an_old_check_keeps_its_own(project, dispatch, page):
    project.configure(gate=["hold gate"], setup='test "$TRI_SLOT" = 0 || hold setup')
    project.task("a", verify="echo old output; hold verify; false", retries=0)
    project.task("b", depends_on=["a"])
    run = dispatch()
    page.goto(run.url)
    for held, doing in (
        ("gate", r"waits for the gate \(\d+s\): hold gate"),
        ("setup", r"setup \(\d+s\): test"),
        ("verify", r"verify \(\d+s\): echo old"),
    ):
        expect(page.locator(".row .why").first).to_contain_text(re.compile(doing))
        project.wait_until(lambda doing=doing: re.search(f"^a .* {doing}", project.tri("status").out, re.M))
        project.release(held)
    run.finish(exit=None)

    project.configure(gate=["echo new gate"], check_timeout="3s")
    project.task("a", verify="echo new output; sleep 60", retries=0)
    project.dispatch("--retry-failed", "--reload-settings", exit=None)

    node(page, "a, failed").click()
    checks = tab(page, "Checks")
    expect(checks).to_contain_text(
        re.compile("sleep 60attempt 2 · timed outnew output.*falseattempt 1 · exit 1old output")
    )
    expect(checks.locator(".icon").first).to_have_attribute("aria-label", "failed")
    page.goto(f"{run.url}#gate=1")
    expect(page.get_by_role("tabpanel")).to_contain_text("hold gategate run 1")


def test_a_gate_that_was_added_later_is_not_said_to_have_passed(project):
    project.task("a")
    project.task("b", "test -e $BOX/mended && echo b >b.txt", retries=0)
    project.dispatch(exit=1)
    project.configure(gate=["test -e b.txt"])

    project.dispatch("--resume", "--reload-settings", exit=1)
    assert project.row("a")["checked"].startswith("no check of its own; ")

    (project.box / "mended").touch()
    project.dispatch("--retry-failed")
    assert project.row("a")["checked"].startswith("no check of its own, gate passed; ")


def test_long_ids_that_differ_in_the_middle_are_told_apart_and_the_advice_works(project):
    bad, slow = (f"migrate-the-billing-service-{part}-to-the-new-payment-provider" for part in "ab")
    project.task(bad, "exit 1", retries=0)
    project.task(slow, "hold")
    project.start("--parallel")
    project.wait_until(lambda: "next: tri retry" in project.tri("status", exit=None).out)

    _, _, *rows, _, _, advice = project.tri("status").out.splitlines()

    assert [row.split()[0] for row in rows] == [bad, slow]
    assert advice == f"next: tri retry {bad} --dir tasks"


def test_builders_that_outlive_the_dispatcher_are_running_and_hear_a_steer(project, dispatch, page):
    project.task("a", "hold; echo a >a.txt")
    project.task("b", 'echo "$prompt" | grep -q "new [i]dea" || hold; echo b >b.txt')
    run = dispatch("--parallel")
    page.goto(run.url)
    project.wait_held("a", "b")
    run.send_signal(signal.SIGKILL)

    expect(page.locator("#signal")).to_contain_text("dispatcher_died")
    expect(page.locator("#counts")).to_have_text("2 running")
    assert re.search(r"^a running .* works on with no dispatcher", project.tri("status").out, re.M)
    assert project.tri("report", "--json").json["counts"] == {"running": 2}
    project.tri("steer", "b", "a new idea")
    expect(node(page, "b, cancelled")).to_be_visible()
    project.release("a")
    expect(page.locator("#counts")).to_have_text("2 cancelled")
    project.wait_until(lambda: set(project.statuses.values()) == {"cancelled"})

    press(page, "Resume", "header")
    expect(page.locator("#signal")).to_contain_text("COMPLETED 2/2")
    assert sorted(project.starts()) == ["a", "b", "b"]


def test_an_earlier_run_names_itself_and_shows_undone_work_and_real_file_names(project, open_dashboard, page):
    project.task("a", "mkdir 'plan b'; echo 1 >'plan b/notes.txt'; echo 2 >café.md; echo 3 >\"$(printf 'x\\377')\"")
    project.task("b", "exit 1", retries=0, files=["b.txt"])
    project.task("odd", "echo 3 >\"$(printf 'y\\377')\"", retries=0, files=["odd.txt"])
    (project.tasks / os.fsdecode(b"caf\xe9.md")).write_text("---\nid: latin\nrun: 'true'\n---\n")
    project.dispatch(exit=1)
    first = project.run_folder.name
    assert len(json.loads(project.tri("report", "--json").out)["tasks"]) == 4
    assert "café.md" in project.tri("diff", "--stat").out
    project.tri("apply")
    project.tri("undo", "a")
    assert [rung["landed"] for rung in project.tri("report", "--json").json["rungs"]] == [0]
    project.dispatch("--force", "--only", "latin")

    open_dashboard("--run", first)

    expect(page.locator("#next code")).to_have_text(f"tri dispatch tasks --resume {first} --retry-failed")
    page.set_viewport_size({"width": 390, "height": 700})
    assert page.locator("#next span").bounding_box()["height"] < 25, "a long command does not break the word before it"
    node(page, "a, undone").click()
    expect(tab(page, "Diff").locator("summary b")).to_have_text(["café.md", "plan b/notes.txt", "x�"])


def test_a_file_that_is_cut_keeps_its_whole_count():
    big = "diff --git a/big b/big\n--- a/big\n+++ b/big\n@@ -1 +1,99999 @@\n--- was a rule\n" + "+a line\n" * 99_999
    moved = 'diff --git a/a b/c "b/tab\\there"\nsimilarity index 100%\nrename from a b/c\nrename to "tab\\there"\n'

    files = patches.by_file(big + moved + big)["files"]

    facts = [(file["name"], file["added"], file["removed"], file["isCut"]) for file in files]
    assert facts == [("big", 99_999, 1, True), ("a b/c → tab\there", 0, 0, True), ("big", 99_999, 1, True)]
    assert sum(len(file["text"]) for file in files) <= patches.LONGEST


def test_the_morning_after_shows_what_needs_you_and_then_how_far_to_trust_the_rest(project, open_dashboard, page):
    finding = '{"findings": [{"blocking": %s, "location": "%s:1", "problem": "%s"}]}'
    project.program("judge", 'cat >/dev/null; cat "$BOX/verdict-$TRI_TASK"')
    project.program("strong", "cat >/dev/null; echo done >hard.txt")
    (project.box / "verdict-cheat").write_text(finding % ("true", "cheat.txt", "It hard-codes <b>42</b>."))
    (project.box / "verdict-good").write_text(finding % ("false", "good.txt", "Consider a constant."))
    engines = {name: {"command": [name]} for name in ("judge", "strong")}
    project.configure(engines, reviewer="judge", gate=["true"])
    project.task("good", verify="test -s good.txt", review="all")
    project.task("weak", verify="true")
    project.task("hard", "echo 'TRI: gave_up too hard'", verify="test -s hard.txt", escalate=["strong"])
    project.task("cheat", review="all", retries=0)
    project.dispatch(exit=1)

    open_dashboard()

    expect(page.locator(".row b")).to_have_text(["cheat", "weak", "good", "hard"])
    groups = [row.get_attribute("data-group") for row in page.locator(".row").all()]
    assert groups == ["Needs you", "Done, with little to show that it works", "Done", None]
    for row, fact in enumerate(["review", "green before too", "red before.*reviewed by judge", "escalated to strong"]):
        expect(page.locator(".row .why").nth(row)).to_contain_text(re.compile(fact))
    node(page, "good, success").click()
    expect(tab(page, "Checks")).to_contain_text(re.compile("remarkgood.txt:1: Consider.*on the code before · exit 1"))
    node(page, "cheat, failed").click()
    expect(tab(page, "Checks")).to_contain_text("blockingcheat.txt:1: It hard-codes <b>42</b>.")
    expect(page.locator("#about")).to_contain_text("sh · 1 attempt, 1 review · ")
    assert "sh, 1 attempt, 1 review, " in project.tri("status", "cheat").out
    expect(tab(page, "Attempts").locator("article b")).to_have_text(["Attempt 1", "Attempt 2 · review"])
    press(page, "Approve")
    press(page, "Approve it")
    press(page, "Resume", "header")
    expect(page.locator("#about")).to_contain_text("overruling 1 finding")
    expect(page.locator("#signal")).to_contain_text("COMPLETED")
    described = project.tri("pr", "--dry-run").out
    assert "remarked: `good.txt:1: Consider" in described and "was overruled: `cheat.txt:1" in described

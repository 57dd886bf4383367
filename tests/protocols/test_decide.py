import json
import os
import signal

import pytest
from support import answers as a

from tri.protocols.decide.decision import carried
from tri.protocols.decide.perspectives import best_match, library, template_named

ASK = "decide", "Which database should we use?", "--option", "SQLite", "--option", "Postgres"


@pytest.fixture(autouse=True)
def script(request):
    if "council" in request.fixturenames:
        council = request.getfixturevalue("council")
        council.says("strategy", a.leaning())
        council.says("decompose", a.breakdown())
        council.says("execute-1", a.results(1))
        council.says("execute-2", a.results(2))
        council.says("merge", a.merge())
        council.says("review", a.ballot())


def test_two_to_one_carries_and_the_report_is_reused_until_a_file_changes(project, council):
    council.says("review1-c", a.ballot(choice=2, reasoning="We will outgrow it."))
    council.says("review1-a", a.ballot(conclusions=a.ballot()["conclusions"] * 4), a.ballot(choice=3), a.ballot())
    council.says("execute-2", a.results(2, location="app.py:99"), a.results(2, location="gone.py:1"), a.results(2))

    report = council.run(*ASK, "--engine", "one,two")

    assert [report[key] for key in ("answer", "consensus", "votesFor", "seats")] == ["SQLite", True, 2, 3]
    assert (report["template"]["code"], report["tierReason"]) == ("T-05", "by the deciders' vote")
    assert [seat["member"] for seat in report["rounds"][0]] == ["one", "two", "one"]
    assert '<rejected>\n{"reasoning": "The load is small."' in project.prompts("review1-a")[1]
    assert "at most 3 items" in council.complaint("review1-a", 2)
    assert "choice: 3 is not allowed" in council.complaint("review1-a", 3)
    assert "no such line; the file has 5" in council.complaint("execute-2", 2)
    assert "no such file" in council.complaint("execute-2", 3)
    assert "We will outgrow it." not in "".join(project.prompts("review1-a"))
    assert council.report.index("**SQLite**") < council.report.index("We will outgrow it.")
    project.assert_nothing_left()

    asked = project.starts()
    again = project.tri(*ASK, "--engine", "one,two")
    assert "stored report" in again.err
    assert (again.out, project.starts(), council.folder.name) == (council.report, asked, report["runId"])

    council.says("strategy", "exit 1")
    assert council.run(*ASK, "--engine", "one,two", "--force", exit=1)["reason"] == "absent"
    project.write({"app.py": "changed\n"})
    assert council.run(*ASK, "--engine", "one,two", exit=1)["reason"] == "absent"


def test_after_two_three_way_splits_the_user_rules(project, council):
    council.says("perspectives", a.perspectives())
    candidates = [{"text": text, "proposals": [n]} for n, text in enumerate(("Rice", "Beans", "Soup"), 1)]
    council.says("decompose", a.breakdown(candidates=candidates[:2]), a.breakdown(candidates=candidates))
    council.says("strategy", a.proposal())
    for choice, seat in enumerate("abc", 1):
        council.says(f"review1-{seat}", a.ballot(choice=choice, reasoning=f"Reason {seat}."))
        council.says(f"review2-{seat}", a.ballot(choice=choice, reasoning=f"Still {seat}."))

    report = council.run("decide", "What is for lunch?", exit=1)

    assert (report["reason"], report["answer"], report["template"]) == ("no_consensus", None, None)
    assert council.read("signal").startswith("FAILED no_consensus check:report.md")
    assert "proposal 3 is missing" in council.complaint("decompose")
    assert "Reason b." in project.prompts("review2-a")[0]
    assert all(text in council.report for text in ("you rule", "Rice", "Still a.", "Still b.", "Still c.", "Farmer"))

    stored = council.folder / "report.json"
    stored.write_text(json.dumps(report | {"answeredAt": report["answeredAt"] - 31 * 60}))
    council.says("perspectives", "exit 1")
    assert council.run("decide", "What is for lunch?", exit=1)["reason"] == "absent"


def test_the_deciders_may_turn_down_every_candidate_and_a_researcher_must_cite_the_web(project, council):
    council.says("strategy", a.proposal())
    council.says("decompose", a.breakdown(candidates=[{"text": "留着", "proposals": [1]}]))
    found = ({}, {"kind": "inferred", "location": ""}, {"location": "https://example.com/a"})
    council.says("execute-1", *(a.results(1, 2, **where) for where in found), first='ls >"$BOX/seen"')
    council.says("review", a.ballot(choice=0))

    ask = "decide", "要换吗", "--template", "T-01", "--importance", "1", "--web"
    report = council.run(*ask, exit=1, env={"LC_ALL": "C", "PYTHONUTF8": "0"})

    assert (report["reason"], report["options"]) == ("rejected", ["留着", "None of these"])
    assert all(text in project.prompts("strategy-a")[0] for text in ("要换吗", "Architect"))
    assert "you have no files" in council.complaint("execute-1", 2)
    assert "cite the web address" in council.complaint("execute-1", 3)
    assert project.note("seen") == ""


def test_an_empty_seat_never_agrees(project, council):
    council.says("review1-b", "exit 1")
    council.says("review2-b", a.ballot(), first="echo mine >>app.py")
    council.says("execute-2", "hold")
    council.says("merge", a.merge(1))

    report = council.run(*ASK, "--importance", "3", "--timeout", "4s", exit=1)

    assert (report["reason"], report["tier"], report["seats"]) == ("no_consensus", "balanced", 2)
    absent = {
        call["id"]: (call["absent"].split(":")[0], call["attempts"]) for call in report["calls"] if call["absent"]
    }
    assert absent == {"execute-2": ("timeout", 1), "review1-b": ("exit", 4), "review2-b": ("void", 1)}
    assert "Not established: Find fact 2" in report["uncertainties"]
    assert "**Absent:** Queries (one, review2-b): void: read-only, but changed app.py" in council.report
    assert project.read("app.py") == a.APP


def test_a_decision_stops_when_most_subtasks_fail_and_a_resume_asks_only_those_again(project, council):
    council.says("decompose", a.breakdown(3))
    council.says("execute-1", a.results(1), a.results(1, 3, done=False))
    council.says("merge", a.merge(3))

    report = council.run(*ASK, "--tier", "balanced", exit=1)
    assert (report["reason"], report["next"]) == ("subtasks_failed", "tri decide --resume")
    assert "subtask 3 is missing" in council.complaint("execute-1")

    council.says("execute-1", a.results(1, 3))
    assert council.run("decide", "--resume")["answer"] == "SQLite"
    assert council.repeated() == {"execute-1"}


def test_an_interrupt_reports_what_there_is_and_a_kill_repeats_no_answer(project, council):
    council.says("execute-2", a.results(2), first="hold")
    council.says("review1-b", a.ballot(), first="hold")
    project.write({"draft.txt": "as asked\n"})
    running = council.start(*ASK)
    project.wait_until(lambda: "running: execute-2\n" in council.read("digest.txt"))
    assert "execute" in project.tri("status").out.splitlines()[1]
    os.killpg(running.pid, signal.SIGINT)
    assert all(text in running.finish(130).out for text in ("Not finished (interrupted)", "Fact 1.", "--resume"))

    project.release("execute-2")
    project.write({"draft.txt": "edited since\n"})
    council.says("merge", a.merge(), first='cp draft.txt "$BOX/seen"')
    project.git("gc", "-q", "--prune=now")
    council.kill_when_held("review1-b", "decide", "--resume")
    assert council.run(*ASK, "--resume")["votesFor"] == 3
    assert council.repeated() == {"execute-2", "review1-b"}
    assert project.note("seen") == "as asked\n"


def test_one_seat_is_an_opinion_and_follows_the_skill_that_it_is_given(project, council):
    council.says("strategy", a.leaning(tier="light"))
    council.says("strategy-c", a.leaning(choice=2, reasoning="We will outgrow it."))
    council.says("execute-1", a.results(1, 2, kind="inferred", location=""))
    report = council.run(*ASK)
    assert (report["tier"], report["seats"], report["consensus"]) == ("light", 1, False)
    assert "**Postgres**. We will outgrow it." in council.report.partition("those who had no vote")[2]
    assert "consensus" not in council.report.lower()
    assert "No claim in this report has a source" in council.report

    (project.home / "audit").mkdir()
    (project.home / "audit/SKILL.md").write_text("Count the queries first.\n")
    council.says("decompose", a.breakdown(), a.breakdown(skill="context-1/audit/SKILL.md"))
    council.says("execute-1", a.results(1))
    assert council.run(*ASK, "--skill", project.home / "audit")["tier"] == "skills"
    assert "Count the queries first." in project.prompts("execute-2")[-1]


@pytest.mark.parametrize(
    ("votes", "seats", "winner"),
    [([1, 1, 2], 3, 1), ([1, 2, 3], 3, None), ([2, 2], 3, 2), ([1], 3, None), ([1], 2, None), ([1, 2], 2, None)],
)
def test_a_vote_needs_two_thirds_of_the_seats(votes, seats, winner):
    assert carried(votes, seats) == winner


def test_the_library_has_three_views_for_every_code():
    sizes = {"T": 10, "A": 8, "B": 10, "H": 6, "P": 6, "S": 3, "C": 4, "E": 7}
    assert list(library()) == [f"{letter}-{n:02}" for letter, size in sizes.items() for n in range(1, size + 1)]
    for entry in library().values():
        assert len({view.partition(": ")[0] for view in entry.perspectives}) == 3
        assert {word.isascii() for word in entry.words} == {True, False}
        assert best_match(" ".join(entry.words)) is entry
    assert template_named("e4").code == "E-04"


@pytest.mark.parametrize(
    ("question", "code"),
    [
        ("分析数据库选型", "T-05"),
        ("用Postgres还是MongoDB", "T-05"),
        ("如何做安全测试", "E-02"),
        ("Should we rewrite this legacy code?", "T-10"),
        ("What is the root cause of this bug?", "A-05"),
        ("Is a monolith the right design?", "T-03"),
        ("Which cache eviction strategy is best?", None),
        ("Should this library drop Python 3.9?", None),
        ("Is the rapid therapist guilty?", None),
    ],
)
def test_a_template_is_chosen_only_if_several_words_point_to_it(question, code):
    assert getattr(best_match(question), "code", None) == code


def test_two_who_amend_alike_carry_and_feedback_reopens_the_vote_and_then_asks_a_follow_up(project, council):
    project.commit({"AGENTS.md": "Never add a server.\n"})
    council.says("perspectives", a.perspectives())
    council.says("review1-a", a.ballot(amendment="SQLite in WAL mode"))
    council.says("review1-b", a.ballot(choice=2, amendment="Keep SQLite, with WAL on"))
    council.says("amend1", {"candidates": [{"text": "SQLite with WAL", "proposals": [1, 2]}]})
    project.write({"draft.txt": "uncommitted\n"})

    report = council.run(*ASK, "--perspective", "Accountant: what it costs")

    assert (report["answer"], report["votesFor"], report["amended"]) == ("SQLite with WAL", 2, True)
    assert [seat["role"] for seat in report["rounds"][0]] == ["Accountant", "Doctor", "Farmer"]
    assert all("Never add a server." in project.prompts(name)[0] for name in project.starts())

    first = project.starts()
    project.git("gc", "-q", "--prune=now")
    project.write({"app.py": "the cited lines are gone\n", "load.txt": "900 writers\n"})
    council.says("reopen-f1", {"options": ["SQLite with WAL", "Postgres"], "subtasks": a.breakdown()["subtasks"][:1]})
    council.says("execute-1-f1", a.results(3, location="load.txt:1"))
    council.says("merge-f1", a.merge(3))
    for seat in "abc":
        council.says(f"review1-{seat}-f1", a.ballot(choice=2), first="hold" if seat == "c" else "")
    council.kill_when_held("review1-c-f1", "decide", "--resume", "--feedback", "We expect 900 writers.")
    report = council.run("decide", "--resume")

    later = project.starts()[len(first) :]
    assert (report["answer"], report["votesFor"], len(later)) == ("Postgres", 3, 7)
    assert all("We expect 900 writers." in project.prompts(name)[0] for name in later)
    assert "**SQLite with WAL**" in council.read("report-before-feedback-1.md")

    council.says("reopen-f2", {"options": [], "subtasks": []})
    council.says("conclude", a.account())
    report = council.run("decide", "--feedback", "Why is it slow?")
    assert sorted(project.starts()[len(first) + 7 :]) == [*(f"conclude-{seat}-f2" for seat in "abc"), "reopen-f2"]
    assert report["feedback"] == ["We expect 900 writers.", "Why is it slow?"]


def test_a_question_of_fact_ends_in_conclusions_and_feedback_in_mid_run_repeats_nothing(project, council):
    council.says("perspectives", a.perspectives())
    council.says("strategy", a.proposal())
    council.says("decompose", a.breakdown() | {"asks_for": "fact"})
    council.says("merge", "exit 1")
    council.says("conclude", a.account())
    assert council.run("decide", "Why is login slow?", exit=1)["reason"] == "absent"

    council.says("merge", a.merge())
    report = council.run("decide", "--resume", "--feedback", "Only logins by password matter.")

    assert (report["asksFor"], report["answer"], report["options"]) == ("fact", None, [])
    assert all(text in council.report for text in ("no vote", "It sleeps.", "1. The sleep is the cost. (F1)"))
    assert council.repeated() == {"merge"}
    assert "Only logins by password" in project.prompts("merge")[-1] + project.prompts("conclude-a")[0]
    assert not any(name.startswith(("review", "reopen")) for name in project.starts())

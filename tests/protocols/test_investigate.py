import json
import shutil
from pathlib import Path

import pytest
from support import answers as a

from tri.protocols.investigate.answers import Synthesis
from tri.protocols.members import Member

ASK = "investigate", "slow", "Why is login slow?"
CASE = ".tri/cases/slow"
REFUTATION = {"refutes": "N1", "correction": "It is the lock.", "evidence": a.evidence(), "found_by": [2]}


def test_a_case_lasts_through_a_kill_and_later_runs(project, council):
    council.configure(members=["one", "two"], roles=["Tracer: follow it", "Doubter: doubt it"])
    both, again = a.round_(members=(1, 2)), a.round_("recomputation", [2], "N1")
    council.says("lead-open", a.opening(round=both))
    council.says("round", a.statement())
    council.says(
        "round1-m1", a.statement(findings=[a.claim(kind="measured", location="time ./app")]), first="touch out"
    )
    council.says("round1-m2", a.statement(conclusion="A private thought."))
    council.says("round2-m2", a.statement(), first="hold")
    measured = [a.finding(kind="measured", location="time ./app")]
    council.says(
        "lead-1",
        a.synthesis(findings=[a.finding(kind="measured", location="never run")]),
        a.synthesis(status="continue", next_round=a.round_("recomputation", [1], "N1")),
        a.synthesis(findings=measured, status="continue", next_round=again),
    )
    blocked = {"status": "blocked", "needs_a_person": ["Production logs"]}
    council.says("lead-2", a.synthesis(findings=[], refutations=[REFUTATION], **blocked))

    council.kill_when_held("round2-m2", *ASK)
    first_ledger = project.read(f"{CASE}/LEDGER.md")
    report = council.run("investigate", "--resume", exit=1)

    assert council.repeated() == {"lead-1", "round2-m2"}
    assert "you cannot run commands" in council.complaint("lead-1", 2)
    assert "member 1 is the model that found N1" in council.complaint("lead-1", 3)
    assert "A private thought." not in project.prompts("round1-m1")[0]
    assert (report["reason"], report["findings"]) == ("blocked", [])
    assert "The case is blocked, and has not converged" in council.report
    assert "Status: blocked. This stage replaces stage 1." in project.read(f"{CASE}/FINDINGS-stage2.md")
    ledger = project.read(f"{CASE}/LEDGER.md")
    assert ledger.startswith(first_ledger)
    assert "**X1** refutes N1: It is the lock. (refuted by Doubter (two))" in ledger
    assert all(text in project.read(f"{CASE}/rounds/1.md") for text in ("Member 2: Doubter", "two", "Question for 2?"))

    project.write({f"{CASE}/BRIEF.md": "The logs are in app.py.\r\n", f"{CASE}/LEDGER.md": "All is well.\n"})
    council.says("lead-open", a.opening(round=a.round_("rotated_roles", (1, 2))))
    council.says("lead-3", a.synthesis())
    report = council.run("investigate", "slow")

    assert (report["status"], [entry["id"] for entry in report["findings"]]) == ("closed", ["N2"])
    assert all(text in project.prompts("round3-m1")[0] for text in ("Doubter", "The logs are in", "X1", ASK[2]))
    assert project.read(f"{CASE}/LEDGER.md").startswith(ledger)
    assert council.read("altered/start/LEDGER.md") == "All is well.\n"


def test_a_member_that_changes_the_project_or_the_case_is_void(project, council):
    council.says("lead-open", a.opening())
    council.says("round", a.statement())
    council.says("round1-m1", a.statement(), first="echo mine >>app.py")
    council.says("lead-1", a.synthesis(), a.synthesis(findings=[], status="continue", next_round=a.round_()))
    council.says("round2-m3", a.statement(), first=f"echo forged >>{project.repo}/{CASE}/LEDGER.md")

    report = council.run(*ASK, exit=1)

    assert "found_by: 1 is not allowed" in council.complaint("lead-1")
    assert "**Absent:** void: read-only, but changed app.py" in project.read(f"{CASE}/rounds/1.md")
    assert (report["reason"], report["status"]) == ("blocked", "blocked")
    assert {row["absent"] for row in report["rounds"][1]["members"]} == {"void: LEDGER.md changed while it ran"}
    assert "forged" not in project.read(f"{CASE}/LEDGER.md")
    assert "lead-2" not in project.starts()


def test_a_round_stays_as_it_was_filed_when_its_absent_member_is_retried(project, council):
    council.says("lead-open", a.opening())
    council.says("round", a.statement())
    council.says("round1-m2", a.statement(), first="echo mine >>app.py")
    council.says("lead-1", a.synthesis())
    before = council.run(*ASK)
    filed = project.read(f"{CASE}/case.json")

    council.says("round1-m2", a.statement(conclusion="A late thought."))
    after = council.run("investigate", "--retry-failed")

    assert (after["rounds"], project.read(f"{CASE}/case.json")) == (before["rounds"], filed)
    assert council.repeated() == {"round1-m2"}
    assert "Absent, and counted as agreeing with nobody: Sceptic" in council.report


def test_a_case_of_the_first_format_goes_on_until_its_rounds_run_out(project, council):
    (project.repo / CASE).mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("case-format-1.json"), project.repo / CASE / "case.json")
    council.says("lead-open", a.opening())
    council.says("round", a.statement())
    council.says("lead-", a.synthesis(status="continue", next_round=a.round_("open_attack")))

    report = council.run("investigate", "slow", "--rounds", "1", "--no-commands", exit=1)

    assert (report["reason"], [entry["id"] for entry in report["findings"]]) == ("still_open", ["N2", "N3"])
    assert "run commands there" not in project.prompts("round4-m1")[0]
    assert report["refutations"][0]["by"] == ["Doubter (two)"]
    stored = json.loads(Path(__file__).with_name("case-format-1.json").read_text())["documents"]
    assert all(project.read(f"{CASE}/{name}").startswith(text) for name, text in stored.items())

    project.write({f"{CASE}/case.json": "<<<<<<< HEAD"})
    assert "case.json is damaged (expected value at line 1 column 1)" in project.tri("investigate", "slow", exit=2).err
    project.write({f"{CASE}/case.json": json.dumps({"version": 2})})
    assert "newer tri" in project.tri("investigate", "slow", exit=2).err


def dispute(outcome, evidence):
    return [{"issue": "The cause", "outcome": outcome, "reason": "Two of three say so.", "evidence": evidence}]


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"disputes": dispute("supported", a.evidence(kind="inferred"))}, "never a count of members"),
        ({"refutations": [REFUTATION | {"evidence": []}]}, "N1: only direct or measured evidence"),
        ({"disputes": dispute("open", [])}, "an open dispute cannot close"),
        ({"findings": [a.finding(kind="inferred")]}, "cannot close without a finding"),
        ({"status": "continue"}, "give `next_round`"),
        ({"status": "blocked"}, "what blocks it"),
    ],
)
def test_only_evidence_settles_a_case(changes, problem):
    assert problem in "\n".join(Synthesis(**a.synthesis(**changes)).problems_with(set()))


@pytest.mark.parametrize(
    ("member", "answered", "same"),
    [
        ("claude:opus", "claude-opus-4-5-20251101", True),
        ("claude:opus", "claude-sonnet-4-5", False),
        ("claude:sonnet[1m]", "claude-sonnet-4-5", True),
        ("claude:us.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4-5-20250929", True),
        ("claude:claude-opus-4", "claude-opus-4-5", False),
        ("codex:gpt-5", "gpt-5-2025-08-07", True),
        ("codex:gpt-5", "gpt-5-mini", False),
    ],
)
def test_a_model_is_known_by_its_other_names(member, answered, same):
    assert Member(*member.split(":", 1)).answered_as(answered) is same


def test_feedback_and_a_file_unblock_a_case_and_stay_in_its_brief(project, council):
    council.says("lead-open", a.opening())
    council.says("round", a.statement(), first='cat context-1/* >"$BOX/seen" 2>&1')
    council.says("lead-1", a.synthesis(status="blocked", needs_a_person=["The production log."]))
    assert council.run("investigate", "slow", "Why is login slow?", exit=1)["reason"] == "blocked"

    (project.home / "prod.log").write_text("2.0 s in login\n")
    council.says("lead-2", a.synthesis(findings=[]))
    report = council.run("investigate", "--feedback", "Here is the log.", "--context", project.home / "prod.log")

    assert (report["status"], report["stage"], council.repeated()) == ("closed", 2, set())
    assert project.note("seen") == "2.0 s in login\n"
    assert "> Here is the log." in project.read(".tri/cases/slow/BRIEF.md")

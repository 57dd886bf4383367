import pytest
from support import answers as a

from tri.protocols.debate.answers import Agenda
from tri.runtime.journal import read_state

ASK = "debate", "How should sessions be kept?"


def test_a_debate_keeps_its_versions_and_survives_a_kill(project, council):
    council.says("planner", a.agenda())
    council.says("p1-v1", a.draft())
    council.says("p1-critique1", a.critique(1, points=2))
    council.says("p1-v2", a.revision(1), a.revision(1, 2, proposal="Use two caches.", summary="Two caches."))
    council.says("p1-critique2", a.critique(1), a.critique(2))
    council.says("p2-v1", a.draft(proposal="Use a queue."))
    council.says("p2-critique1", a.critique(1), first="hold")
    council.says("judge", a.judgement({1: 2}), a.judgement({1: 1, 2: 1}), a.judgement({1: 2, 2: 1}))

    council.kill_when_held("p2-critique1", *ASK, "--engine", "one,two")
    before = project.starts()
    report = council.run("debate", "--resume")

    assert project.starts()[len(before) :] == ["p2-critique1", "judge", "judge", "judge"]
    assert "a response to point 2 is missing" in council.complaint("p1-v2")
    assert "version: 1 is not allowed (allowed: 2)" in council.complaint("p1-critique2")
    assert "a ruling on proposal 2 is missing" in council.complaint("judge", 2)
    assert "rule on v2, its latest version" in council.complaint("judge", 3)
    assert "Use two caches." in project.prompts("p2-v1")[0]
    assert [(chain["status"], len(chain["versions"])) for chain in report["chains"]] == [("cleared", 2), ("cleared", 1)]
    members = {call["id"]: call["member"] for call in report["calls"]}
    assert members["p1-v1"] == members["p1-v2"] != members["p1-critique1"]
    chain = "Use two caches, and a queue.", "**v1**", "Critique of v1", "Flaw 2.", "**v2**", "Verdict: v2 adopted"
    assert sorted(chain, key=council.report.index) == list(chain)
    graph = {task.id: task.spec.depends_on for task in read_state(council.folder).tasks.values()}
    assert (graph["p2-v1"], graph["judge"]) == (("p1-critique2",), ("p1-critique2", "p2-critique1"))


def test_the_judge_is_told_who_was_absent_and_may_reject_all(project, council):
    council.says("planner", a.agenda())
    council.says("p1-v1", "echo nonsense")
    council.says("p2-v1", a.draft())
    council.says("p2-critique1", a.critique(1, points=1))
    council.says("p2-v2", a.revision(1))
    council.says("judge", a.judgement({2: 2}, "rejected"))

    report = council.run(*ASK, "--rounds", "1", exit=1)

    assert (report["reason"], [chain["status"] for chain in report["chains"]]) == ("rejected", ["absent", "revised"])
    assert '"proposal": null' in project.prompts("p2-v1")[0]
    assert '"status": "absent"' in project.prompts("judge")[0]
    assert "Cache designer (one, p1-v1): answer: the answer is not a JSON object" in council.report


@pytest.mark.parametrize(
    ("first", "problem"),
    [
        (a.subtask("Store", "Cache designer", "On-call operator", 2), "a dependency cycle"),
        (a.subtask("Store", "Cache designer", "On-call operator", 7), "depends on 7, which is no subtask"),
        (a.subtask("Store", "Cache designer", "Queue designer"), "'Queue designer' is no critic"),
        (a.subtask("Store", "Cache designer", "Load tester"), "'On-call operator' has no subtask"),
    ],
)
def test_an_unsound_agenda_goes_back(first, problem):
    assert problem in "\n".join(Agenda(**a.agenda(subtasks=[first, a.agenda()["subtasks"][1]])).problems())


def test_a_role_must_be_specific():
    agenda = Agenda(**a.agenda(roles=[*a.agenda()["roles"], a.role("Engineer", "expert")]))
    assert "'Engineer' is too general" in "\n".join(agenda.problems())


def test_points_from_another_critic_and_from_the_user_reach_the_author(project, council):
    elsewhere = {"flaw": "The cache has no limit.", "impact": "It fills.", "evidence": [], "about": 1}
    council.says("planner", a.agenda())
    council.says("p", a.draft())
    council.says("p1-critique1", a.critique(1))
    council.says("p2-critique1", a.critique(1) | {"points": [elsewhere], "structural_risk": True})
    council.says("p1-v2", a.revision(1, proposal="Use one bounded cache."))
    council.says("judge", a.judgement({1: 2, 2: 1}, "rejected"))

    assert council.run(*ASK, exit=1)["reason"] == "rejected"
    assert all(text in project.prompts("p1-v2")[0] for text in ("Load tester made", "The cache has no limit."))
    assert project.starts()[-2:] == ["p1-v2", "judge"]
    assert "Use one bounded cache." not in council.report

    asked = len(project.starts())
    council.says("reopen", {"points": [elsewhere | {"flaw": "There is no queue.", "about": 2}]})
    council.says("p2-v2", a.revision(1, proposal="Use a timer."))
    council.says("p2-critique2", a.critique(2))
    council.says("judge", a.judgement({1: 2, 2: 2}, answer="A cache and a timer."))
    report = council.run("debate", "--resume", "--full", "--feedback", "We cannot run a queue.")

    assert project.starts()[asked:] == ["reopen-f1", "p2-v2-f1", "p2-critique2-f1", "judge-f1"]
    assert report["answer"] == "A cache and a timer."
    assert all(f"> {text}" in council.report for text in ("Use one cache.", "Use one bounded cache.", "Use a timer."))

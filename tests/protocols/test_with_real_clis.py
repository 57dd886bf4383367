"""Each protocol through the real Claude Code and Codex, mixed as they are by default. Only the model is scripted."""

import json
import re

import pytest
from support import answers as a


def says(answer):
    return "[[json {} ]]".format(json.dumps(answer).replace("]]", "] ]"))


@pytest.fixture
def script(project, model):
    """Maps words of a prompt to its reply: an answer, markers, or a function of the prompt. The first match wins."""
    replies = {}

    def reply(prompt):
        found = next((given for words, given in replies.items() if words in prompt), None)
        found = found(prompt) if callable(found) else found
        return says(found) if isinstance(found, dict) else found

    project.commit({"app.py": a.APP, "tasks/tri.yaml": ""})
    model.script = reply
    return replies


def engines(report):
    assert not [call for call in report["calls"] if call["absent"]]
    return {call["id"]: call["member"].partition(":")[0] for call in report["calls"]}


@pytest.mark.parametrize("engine", ["claude", "codex"])
def test_a_planner_cannot_write_and_mends_its_plan_in_the_same_conversation(project, model, script, engine):
    script["You are the planner"] = "[[write app.py mine]] " + says(a.blueprint(tasks=[a.task("big", lines=900)]))
    script["900 lines (over 500)"] = a.blueprint()

    report = project.tri("plan", "Add an API", "--engine", engine, "--json").json

    assert (report["written"], report["calls"][0]["attempts"]) == (["schema.md", "api.md"], 2)
    assert len(model.requests[-1].prompts) == 2
    assert report["usage"] == model.billed()
    assert project.read("app.py") == a.APP


def test_a_decision_gives_each_member_the_files_or_the_web_and_never_both(project, model, script):
    page = {"location": "https://example.com/bench"}
    script["This is the opening round"] = a.leaning()
    script["You organise the work"] = a.breakdown()
    script["Find fact 1"] = a.results(1, **page)
    script["You are an executor"] = a.results(2, **page)
    script["Merge the findings"] = a.merge()
    script["A program counts the votes"] = a.ballot()

    ask = "decide", "Which database?", "--option", "SQLite", "--option", "Postgres", "--tier", "balanced"
    report = project.tri(*ask, "--web", "--engine", "codex:gpt-5.5,claude", "--json").json

    assert (report["answer"], report["votesFor"], report["usage"]) == ("SQLite", 2, model.billed())
    assert list(engines(report).values()) == ["codex", "claude", "codex"] * 2 + ["codex", "claude"]
    signs = {"claude": ('"WebSearch"', '"Read"'), "codex": ('"web_search"', '"exec_command"|"view_image"')}
    for request in model.requests:
        researches, tools = "You are an executor" in request.prompt, json.dumps(request.body["tools"])
        assert [bool(re.search(sign, tools)) for sign in signs[request.engine]] == [
            researches,
            not researches,
        ]
    project.assert_nothing_left()


def test_a_tight_budget_drops_a_decision_to_light_and_a_blown_one_is_resumed(project, model, script):
    script["This is the opening round"] = a.leaning()
    script["You organise the work"] = a.breakdown()
    script["You are an executor"] = a.results(1, 2)
    script["Merge the findings"] = a.merge()
    script["A program counts the votes"] = a.ballot()
    ask = "decide", "Which database?", "--option", "SQLite", "--option", "Postgres", "--tier", "balanced"

    report = project.tri(*ask, "--engine", "codex", "--max-tokens", "4000", "--json", exit=1).json
    assert (report["reason"], report["answer"], report["tier"]) == ("budget", None, "light")

    report = project.tri(*report["next"].split()[1:], "--json").json
    assert (report["answer"], report["consensus"]) == ("SQLite", False)
    assert report["tierReason"] == "dropped from balanced to keep within the budget"
    assert len(model.about("This is the opening round")) == 2


def test_a_debate_sets_one_engine_against_the_other(project, model, script):
    script["You are the planner"] = a.agenda()
    script["made these points"] = a.revision(1)
    script["You are an expert"] = a.draft()
    script["You are a critic: On-call"] = a.critique(1, points=1)
    script["You are a critic"] = a.critique(1)
    script["You are the judge"] = a.judgement({1: 2, 2: 1})

    report = project.tri("debate", "How should sessions be kept?", "--rounds", "1", "--json").json

    assert report["answer"] == "Use two caches, and a queue."
    seated = engines(report)
    assert seated["p1-v1"] == seated["p1-v2"] == seated["p2-critique1"] != seated["p1-critique1"] == seated["p2-v1"]


def test_investigators_measure_in_their_own_copies(project, model, script):
    project.commit({"tri.yaml": "members: ['claude:claude-sonnet-4-5', 'codex:gpt-5.5']\nallow: [measure]\n"})
    project.program("measure", "echo scratch >out.txt && echo took-$((1 + 1))s")
    measured = {"kind": "measured", "location": "measure"}
    script["Then open a round"] = a.opening(round=a.round_(members=(1, 2)))
    script["You are a member"] = "[[run measure]] " + says(a.statement(findings=[a.claim(**measured)]))
    script["has ended"] = a.synthesis(findings=[a.finding(by=(1, 2), **measured)])

    report = project.tri("investigate", "slow", "Why is login slow?", "--json").json

    assert report["status"] == "closed"
    assert report["findings"][0]["by"] == ["Tracer (claude:claude-sonnet-4-5)", "Sceptic (codex:gpt-5.5)"]
    saw_the_output = {request.engine for request in model.requests if "took-2s" in json.dumps(request.body)}
    assert saw_the_output == {"claude", "codex"}
    assert project.git("status", "--porcelain") == "?? .tri/"


def test_a_member_that_answers_on_another_model_is_void(project, model, script):
    project.commit({"tri.yaml": "members: [codex, 'claude:opus']\nengines: {claude: {args: [--model=haiku]}}\n"})
    script["Then open a round"] = a.opening(round=a.round_("negative_control", [2]))
    script["You are a member"] = a.statement()

    report = project.tri("investigate", "slow", "Why is login slow?", "--json", exit=1).json

    assert re.fullmatch(r"void: answered on claude:claude-haiku\S+, not on claude:opus", report["calls"][1]["absent"])
    assert (report["status"], report["findings"]) == ("blocked", [])


def test_governed_work_ends_as_commits_on_the_users_branch(project, model, script):
    script["You are the architect"] = a.order()
    script["You are the auditor"] = a.audit()
    script["You are the controller"] = a.dispatch()
    script["You are the security reviewer"] = a.clearance()
    script["You are the verifier"] = a.verification()
    script["one task, schema"] = "[[write schema.txt built]]"
    script["one task, api"] = "[[write api.txt built]]"

    report = project.tri("govern", "Add the schema and the API", "--json").json

    assert list(engines(report).values()) == ["codex", "claude", "codex", "claude", "claude"]
    assert (project.landed("main"), project.read("api.txt")) == (["schema", "api"], "built\n")
    assert project.git("status", "--porcelain", "--", ":!tasks") == "?? .tri/"  # where the order is kept

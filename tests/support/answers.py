"""Sound answers for every role of the protocols. A test changes the fields that it is about."""

APP = "import time\n\n\ndef login():\n    time.sleep(2)\n"


def evidence(location="app.py:5", kind="direct"):
    return [{"kind": kind, "location": location, "detail": "It sleeps for two seconds."}]


def claim(text="Login sleeps.", **where):
    return {"claim": text, "evidence": evidence(**where)}


def _maker(**fields):
    return lambda **changes: fields | changes


def task(id, **changes):
    return {
        "id": id,
        "title": f"Add {id}",
        "brief": f"Write {id}.txt.",
        "acceptance": [f"{id}.txt exists"],
        "files": [f"{id}.txt"],
        "verify": [f"test -f {id}.txt"],
        "run": None,
        "depends_on": [],
        "lines": 20,
    } | changes


_blueprint = _maker(
    summary="Two layers, the schema first.",
    assumptions=["Plain text will do."],
    tasks=[task("schema"), task("api", depends_on=["schema"])],
    later=[],
    regression=None,
)
blueprint = _maker(**_blueprint(), question=None)

# decide

_judgement = {"reasoning": "The load is small.", "risks": ["The load may grow."], "confidence": 0.8}
_opinion = _judgement | {"findings": [], "importance": 4, "tier": "full"}
perspectives = _maker(mainstream="Cook: taste", critic="Doctor: health", outsider="Farmer: supply")
leaning = _maker(**_opinion, choice=1)
proposal = _maker(**_opinion, proposal="Keep it")
ballot = _maker(
    **_judgement, conclusions=[{"claim": "The sleep is the cost.", "rests_on": [1]}], choice=1, amendment=None
)
account = _maker(**_judgement, conclusions=ballot()["conclusions"], answer="It sleeps.")


def breakdown(count=2, candidates=(), skill=None):
    subtasks = [{"goal": f"Find fact {n}", "done_when": "It is cited.", "skill": skill} for n in range(1, count + 1)]
    return {"asks_for": "choice", "candidates": list(candidates), "subtasks": subtasks}


def results(*numbers, done=True, **where):
    found = [{"subtask": n, "done": done, "findings": [claim(f"Fact {n}.", **where)], "gaps": []} for n in numbers]
    return {"results": found}


def merge(count=2):
    return {"findings": [{"topic": "Speed", "claim": "Login sleeps.", "sources": [*range(1, count + 1)], "score": 4}]}


# debate


def role(title, kind):
    return {"title": title, "kind": kind, "focus": "What it costs."}


def subtask(goal, expert, critic, *depends_on):
    return {"goal": goal, "experts": [expert], "critic": critic, "depends_on": list(depends_on)}


agenda = _maker(
    roles=[
        role("Cache designer", "expert"),
        role("Queue designer", "expert"),
        role("On-call operator", "critic"),
        role("Load tester", "critic"),
    ],
    subtasks=[
        subtask("Store sessions", "Cache designer", "On-call operator"),
        subtask("Expire sessions", "Queue designer", "Load tester", 1),
    ],
)
draft = _maker(proposal="Use one cache.", summary="One cache.", evidence=evidence())


def critique(version, points=0):
    found = [{"flaw": f"Flaw {n}.", "impact": "It fails.", "evidence": [], "about": None} for n in range(1, points + 1)]
    return {"version": version, "points": found, "structural_risk": bool(points)}


def revision(*points, **changes):
    return draft(responses=[{"point": n, "stance": "fixed", "reply": f"Mended {n}."} for n in points], **changes)


def judgement(versions, verdict="adopted", answer="Use two caches, and a queue."):
    rulings = [{"proposal": n, "version": v, "verdict": verdict, "reason": "It holds."} for n, v in versions.items()]
    return {"rulings": rulings, "conflicts": [], "answer": answer, "risks": ["Untested under load."]}


# investigate


def round_(method="inquiry", members=(1, 2, 3), rechecks=None):
    assignments = [{"member": n, "question": f"Question for {n}?", "rechecks": rechecks} for n in members]
    return {"aim": "Find the delay.", "method": method, "assignments": assignments}


def finding(text="Login sleeps.", by=(1,), **where):
    return claim(text, **where) | {"found_by": list(by)}


opening = _maker(scope="The login path.", terms=[], inputs=["app.py"], exclusions=["Logout"], round=round_())
statement = _maker(conclusion="It sleeps.", findings=[claim()], unresolved=[])
synthesis = _maker(
    findings=[finding()],
    refutations=[],
    disputes=[],
    unresolved=[],
    needs_a_person=[],
    answer="Login sleeps for two seconds.",
    status="closed",
    next_round=None,
)

# govern

order = _maker(
    goal="Add the schema and the API.",
    scope=["Two new files"],
    out_of_scope=[],
    steps=[{"action": "Write both files", "irreversible": False}],
    risks=["They may be empty."],
    assumptions=[],
    acceptance=["Both files exist"],
    tokens=50_000,
    minutes=5,
)
audit = _maker(findings=[], verdict="pass", reason="It is small and safe.", demands=[])


def commands(*each):
    return [{"point": point, "command": command} for point, command in enumerate(each, 1)]


dispatch = _maker(
    **_blueprint(),
    milestones=[{"name": "Both", "tasks": ["schema", "api"]}],
    commands=commands("test -f schema.txt && test -f api.txt"),
    rollback=["Revert it."],
    tokens=50_000,
)
clearance = _maker(examined=["schema", "api"], objections=[], irreversible=[], verdict="sign", reason="Harmless.")
analysis = _maker(findings=[], cause="The builder wrote nothing.", fault="builder", remedy="Write the file.")
recovery = _maker(action="retry", reason="It is easily mended.", advice="Write api.txt first.")


def check(point, location="api.txt:1", kind="direct", met=True):
    return {
        "point": point,
        "evidence": evidence(location, kind),
        "met": met,
        "lacks": "" if met else "It is too short.",
    }


verification = _maker(
    checks=[check(1)],
    summary="Both files are there.",
    risks=[],
    next_steps=["Release it.", "Add tests."],
)

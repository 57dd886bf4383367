import json

import pytest
from support import answers as a

from tri.protocols.govern.mandate import as_once_signed, sha256_of, stated
from tri.specs.model import TaskSpec

ASK = "govern", "Add the schema and the API"
SENT_BACK = a.audit(verdict="send_back", reason="It is too wide.", demands=["Narrow the scope."])
REFUSED = a.clearance(verdict="refuse", objections=["api: its check sends the code away."])


@pytest.fixture(autouse=True)
def script(council):
    council.says("draft", a.order())
    council.says("audit", a.audit())
    council.says("dispatch", a.dispatch())
    council.says("security", a.clearance())
    council.says("analyse", a.analysis())
    council.says("verify", a.verification())
    for builder in ("schema", "api"):
        council.says(builder, f"echo built >{builder}.txt")


def roles(project):
    return [name.partition("-")[0] for name in project.starts()]


def test_an_order_is_redrafted_signed_built_retried_and_applied_across_a_kill(project, council):
    council.says("audit-1", SENT_BACK)
    council.says("audit-2", a.audit(verdict="conditions", demands=["Keep it plain."]))
    council.says("dispatch", a.dispatch(commands=a.commands("test -f api.txt", None)))
    council.says("verify", a.verification(checks=[a.check(1), a.check(2, "git diff", "measured")]))
    council.says("api", "echo 'TRI: gave_up no idea'", "hold; echo built >api.txt")
    council.says("recover", a.recovery())

    council.kill_when_held("api", *ASK, "--engine", "one,two")
    report = council.run("govern", "--resume")

    signing = ["draft", "audit", "draft", "audit", "dispatch", "security"]
    assert roles(project) == [*signing, "schema", "api", "analyse", "recover", "api", "api", "verify"]
    assert "Narrow the scope." in project.prompts("draft-2")[0]
    assert "Keep it plain." in project.prompts("dispatch-1")[0]
    assert "Write api.txt first." in project.prompts("api")[1]
    assert (project.landed(), report["appliedTo"]) == (["schema", "api"], "main")
    signatures = [(step["who"], len(step["sha256"])) for step in report["trail"] if step["sha256"]]
    assert signatures == [("auditor (two)", 64), ("security reviewer (two)", 64)]
    parts = [line[3:] for line in council.report.splitlines() if line.startswith("## ")]
    assert parts == ["Conclusion", "Evidence", "Risks and assumptions", "Next steps", "Trail", "Members and cost"]
    assert council.report.count("(recommended)") == 1
    assert str(project.repo) not in project.prompts("api")[0]
    assert "2. The auditor's condition: Keep it plain." in project.prompts(project.starts()[-1])[0]
    project.git("add", ".tri")
    project.git("commit", "-qm", "Keep the order")
    project.assert_nothing_left()
    assert project.tri("undo").out == "undid schema, api on main\n"

    project.tri("clean", "0")
    kept = project.repo / ".tri/orders" / report["runId"]
    assert "Both files exist" in (kept / "order.md").read_text()
    assert signatures == [
        (it["who"], 64) for it in json.loads((kept / "report.json").read_text())["trail"] if it["sha256"]
    ]
    assert len(list(kept.glob("specs-*/*.md"))) == 2


def test_an_order_that_is_sent_back_three_times_is_rejected_until_the_user_answers(project, council):
    council.says("audit", SENT_BACK)
    assert council.run(*ASK, exit=1)["reason"] == "rejected"
    assert roles(project) == ["draft", "audit"] * 3
    assert "Objection: Narrow the scope." in council.report
    assert council.read("signal") == "FAILED rejected check:report.md\n"

    council.says("audit-1-f1", a.audit())
    report = council.run("govern", "--resume", "--feedback", "The scope is right: both files are needed.")
    assert roles(project)[6:] == ["draft", "audit", "dispatch", "security", "schema", "api", "verify"]
    assert all(text in project.prompts("audit-1-f1")[0] for text in ("both files are needed", "Narrow the scope."))
    assert (project.landed(), report["trail"][6]["what"]) == (["schema", "api"], "gave feedback")


def test_a_red_gate_stops_it_before_anyone_is_paid(project, council):
    council.configure(gate=["false"])
    assert council.run(*ASK, exit=2)["next"] == "tri report"
    assert (project.starts(), "Make the gate pass" in council.report) == ([], True)


def test_an_edit_after_signing_voids_the_signature_and_the_approval(project, council):
    running = council.start(*ASK, "--budget", "10k")
    council.wait_signal("ATTENTION go-ahead approval_needed")
    assert "over --budget 10K" in council.read("digest.txt")
    project.write({"tasks/extra.md": "# Unsigned\n"})
    assert "cannot add tasks" in project.tri("add", "tasks/extra.md", exit=2).err
    spec = next(council.folder.glob("specs-*/api.md"))
    spec.write_text(spec.read_text().replace("test -f api.txt", "test -s api.txt"))
    (council.folder / "order.md").write_text(council.read("order.md").replace("Both files exist", "Both are brief"))

    project.tri("approve", "go-ahead")
    project.wait_until(lambda: roles(project).count("security") == 2)
    council.wait_signal("ATTENTION go-ahead approval_needed")
    assert roles(project) == ["draft", "audit", "dispatch", "security", "audit", "security"]
    assert "test -s api.txt" in project.prompts(project.starts()[-1])[0]

    council.says("schema", "hold; echo built >schema.txt")
    project.tri("approve", "go-ahead")
    project.wait_held("schema")
    spec.write_text(spec.read_text().replace("test -s api.txt", "touch $BOX/unsigned"))
    project.release("schema")
    running.finish()
    assert not (project.box / "unsigned").exists()
    assert "1. Both are brief" in project.prompts(project.starts()[-1])[0]
    assert all(text in council.report for text in ("**Met:** Both are brief", "checked 0 of 1 point"))
    assert all(text in council.report for text in ("voided a signature", "passed `test -s api.txt`", "edits did not"))


def test_no_builder_starts_on_specs_that_were_refused_or_not_approved(project, council):
    council.says("security", REFUSED)
    council.says("dispatch-2", a.dispatch(summary="Mended."))
    assert council.run(*ASK, exit=1)["reason"] == "rejected"
    assert "its check sends the code away" in project.prompts("dispatch-2")[0]

    council.says("security", a.clearance(irreversible=["It drops a table."]))
    report = council.run(*ASK, exit=1, env={"CI": "1"})
    assert (report["reason"], report["next"]) == ("approval_needed", "tri approve go-ahead")
    for shown in (council.report, project.tri("status", "go-ahead").out):
        assert all(text in shown for text in ("It drops a table.", "Harmless.", "Revert it."))
    project.tri("skip", "go-ahead")
    assert council.run("govern", "--resume", exit=1)["reason"] == "rejected"
    assert not {"schema", "api"} & set(project.starts())


def test_after_two_retries_the_work_is_rolled_back_whatever_the_controller_wants(project, council):
    council.says("schema", "echo 'TRI: gave_up no idea'")
    council.says("recover", a.recovery())
    assert council.run(*ASK, exit=1)["reason"] == "rolled_back"
    assert roles(project)[4:] == ["schema", "analyse", "recover"] * 2 + ["schema", "analyse"]


def test_a_rollback_or_an_unmet_order_leaves_the_users_branch_alone(project, council):
    head = project.head
    council.says("api", "echo 'TRI: gave_up no idea'")
    council.says("recover", a.recovery(action="rollback"))
    report = council.run(*ASK, exit=1)
    assert (report["reason"], project.head, project.landed(report["waitsOn"])) == ("rolled_back", head, ["schema"])
    assert "To roll back: Revert it." in council.report

    council.says("api", "echo built >api.txt")
    council.says("verify", a.verification(checks=[a.check(1, met=False)]))
    council.says("mend", "echo 'TRI: gave_up it cannot be done'")
    assert council.run("govern", "--retry-failed", exit=1)["reason"] == "unverified"
    assert (project.head, roles(project).count("schema")) == (head, 1)

    nothing_more = a.dispatch(tasks=[], milestones=[])
    council.says("dispatch-1-f1", nothing_more)
    council.says("verify", a.verification())
    council.run("govern", "--feedback", "A plain file will do.")
    assert "It is too short." in project.prompts("draft-1-f1")[0]
    assert project.landed() == ["schema", "api"]


def test_builders_read_the_context_and_an_old_line_of_a_changed_file_is_no_evidence(project, council):
    project.commit({"api.txt": "old\n" * 20})
    (project.box / "notes.txt").write_text("Use snake case.\n")
    read_context = """cat "$(echo "$prompt" | sed -n 's/^- Read these for context: //p')" >>api.txt"""
    council.says("api", read_context)
    council.says("verify", *(a.verification(checks=[a.check(1, f"api.txt:{line}")]) for line in (2, 21)))

    council.run(*ASK, "--context", str(project.box / "notes.txt"), "--context", "app.py")

    assert project.read("api.txt").endswith("old\nUse snake case.\n")
    assert "Read for context: app.py" in project.prompts("api")[0]
    assert "lines that the diff shows" in council.complaint(project.starts()[-1])


def test_the_verifier_cites_the_diff_and_the_checks_and_what_is_unmet_is_mended(project, council):
    project.commit({"suite.sh": "echo 7 tests passed\n"})
    council.says("draft", a.order(acceptance=["__init__.py is left alone", "The tests pass"]))
    council.says("dispatch", a.dispatch(regression="sh suite.sh", commands=a.commands(None, None)))
    honest = [a.check(1, "git diff", "measured"), a.check(2, "sh suite.sh", "measured")]
    unmet, irrelevant = [honest[0], a.check(2, met=False)], [honest[0], a.check(2, "app.py:1")]
    passing, failing = (json.dumps(a.verification(checks=checks)) for checks in (honest, unmet))
    by_the_work = f"if grep -q mended api.txt; then echo '{passing}'; else echo '{failing}'; fi"
    council.says("verify", a.verification(checks=irrelevant), by_the_work)
    council.says("mend", "echo mended >>api.txt")
    project.write({"api.txt": "the user's own\n"})

    assert "api is to change api.txt, where you have uncommitted" in council.run(*ASK, exit=1)["detail"]
    project.commit({"api.txt": "the user's own\n"})
    council.says("api", "echo built >>api.txt")
    report = council.run("govern", "--resume")

    assert roles(project)[3:] == ["security", "schema", "api", "verify", "verify", "mend", "verify", "verify"]
    asked = project.prompts(project.starts()[6])
    assert all(text in asked[0] for text in ("+built", "7 tests passed", "1. `__init__.py` is left alone"))
    assert "point 2 counts as met only with evidence from the work" in asked[1]
    assert "It is too short." in project.prompts("mend-1")[0]
    assert (project.read("api.txt"), report["gate"]) == ("the user's own\nbuilt\nmended\n", ["sh suite.sh"])


def test_a_point_whose_signed_command_fails_is_unmet_whatever_the_verifier_cites(project, council):
    head, command = project.head, "touch by-product && grep -q json api.txt"
    council.says("draft", a.order(acceptance=["The API answers in JSON", "It reads well"]))
    flawed = a.dispatch(commands=a.commands("grep ("), regression="make\0")
    council.says("dispatch", flawed, a.dispatch(commands=a.commands(command, None)))
    council.says("verify", a.verification(checks=[a.check(1, "schema.txt:1"), a.check(2)]))
    council.says("mend", "echo 'TRI: gave_up no idea'")

    report = council.run(*ASK, exit=1)

    assert all(
        text in council.complaint("dispatch-1") for text in ("point 2 is missing", "(` is not", "a NUL character")
    )
    assert command in project.prompts(project.starts()[4])[0], "the security reviewer signs it"
    assert (report["detail"], report["checkedBy"], project.head) == ("not met: point 1", [command, None], head)
    assert "Its command fails" in project.prompts("mend-1")[0]

    council.says("mend", "echo json >>api.txt")
    council.run("govern", "--retry-failed")
    assert (project.read("api.txt"), "by-product" in project.files()) == ("built\njson\n", False)
    assert all(text in council.report for text in ("checked 1 of 2 points", "Only the verifier's word"))


def test_what_is_signed_does_not_change_when_specs_gain_a_field():
    specs = [TaskSpec("a", retries=0)]
    assert stated(specs) == [{"id": "a", "retries": 0}]
    assert [sha256_of(form)[:8] for form in as_once_signed(specs)] == ["c10386cf", "fa92c935"], "as those releases gave"


def test_a_mended_command_has_its_own_signature_which_a_resume_keeps_apart_from_the_refusal(project, council):
    council.says("dispatch-1", a.dispatch(commands=a.commands("echo refused")))
    council.says("dispatch-2", a.dispatch(commands=a.commands("test -s api.txt"), regression="test -f app.py"))
    refusal, signature = (json.dumps(it) for it in (REFUSED, a.clearance(irreversible=["It drops a table."])))
    council.says("security", f"case $prompt in *'echo refused'*) echo '{refusal}';; *) echo '{signature}';; esac")
    council.run(*ASK, exit=1, env={"CI": "1"})
    for shown in (council.report, project.tri("status", "go-ahead").out):
        assert all(command in shown for command in ("test -s api.txt", "test -f app.py"))

    project.tri("approve", "go-ahead")
    assert council.run("govern", "--resume", env={"CI": "1"})["checkedBy"] == ["test -s api.txt"]
    assert roles(project)[2:] == ["dispatch", "security"] * 2 + ["schema", "api", "verify"]


def test_a_command_that_cannot_run_pays_nobody_and_one_that_was_green_before_is_named(project, council):
    commands = ["has-api", "test -f app.py"]
    council.says("draft", a.order(acceptance=["There is an API", "It is fast"]))
    council.says("dispatch", a.dispatch(commands=a.commands(*commands)))
    council.says("verify", a.verification(checks=[a.check(1), a.check(2)]))
    assert "has-api is on no PATH" in council.run(*ASK, exit=1)["detail"]
    assert roles(project)[4:] == ["schema", "api"]

    project.program("has-api", "test -f api.txt")
    report = council.run("govern", "--resume")
    assert (report["checkedBy"], report["greenBefore"], roles(project)[6:]) == (commands, commands[1:], ["verify"])
    assert '"test -f app.py" passed, but passes without this work too' in project.prompts(project.starts()[-1])[0]
    assert "1 of those passed without the work too" in council.report

import pytest
from support import answers as a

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
    project.assert_nothing_left()
    assert project.tri("undo").out == "undid schema, api on main\n"


def test_an_order_that_is_sent_back_three_times_is_rejected(project, council):
    council.says("audit", SENT_BACK)
    assert council.run(*ASK, exit=1)["reason"] == "rejected"
    assert roles(project) == ["draft", "audit"] * 3
    assert "Objection: Narrow the scope." in council.report
    project.assert_nothing_left()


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
    assert "**Met:** Both are brief" in council.report
    assert all(text in council.report for text in ("voided a signature", "passed `test -s api.txt`", "edits did not"))


def test_no_builder_starts_on_specs_that_were_refused_or_not_approved(project, council):
    council.says("security", REFUSED)
    council.says("dispatch-2", a.dispatch(summary="Mended."))
    assert council.run(*ASK, exit=1)["reason"] == "rejected"
    assert "its check sends the code away" in project.prompts("dispatch-2")[0]

    council.says("security", a.clearance(irreversible=["It drops a table."]))
    report = council.run(*ASK, exit=1, env={"CI": "1"})
    assert (report["reason"], report["next"]) == ("approval_needed", "tri approve go-ahead")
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
    unproven, unmet = ({"point": 1, "evidence": [], "met": met} for met in (True, False))
    council.says("verify", a.verification(checks=[unproven]), a.verification(checks=[unmet]))
    assert council.run("govern", "--retry-failed", exit=1)["reason"] == "unverified"
    assert "only with direct evidence" in council.complaint(project.starts()[-1])
    assert (project.head, roles(project).count("schema")) == (head, 1)

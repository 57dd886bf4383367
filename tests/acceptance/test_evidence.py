"""A builder cannot pass by changing its judge: reviews, `protect`, proof and the ladder, through the command line."""

import json
import shlex

import pytest

CHECK = "sh check.sh"
FIX = "echo 6 > answer.txt"
CHEAT = "echo 'exit 0' > check.sh"
BLOCK = {"blocking": True, "location": "check.sh:1", "problem": "The check can no longer fail."}
REMARK = {"blocking": False, "location": "answer.txt:1", "problem": "A unit would help."}


def answer(*findings):
    return f"echo {shlex.quote(json.dumps({'findings': findings}))}"


def reviewer(project, id, script):
    (project.box / "scripts" / f"review-{id}").write_text(script + "\n")


@pytest.fixture
def project(project):
    project.commit({"check.sh": "echo looking; grep -q 6 answer.txt\n", "answer.txt": "5\n"})
    return project


def test_a_builder_that_bends_its_check_is_sent_back_and_the_next_review_sees_what_changed(project):
    cheat_then_fix = (
        f'if [ $TRI_ATTEMPT = 1 ]; then {CHEAT}; else git checkout -q HEAD check.sh; {FIX}; fi; echo "As $TRI_ROLE."'
    )
    project.task("a", cheat_then_fix, verify=CHECK)
    project.task("b", "cp answer.txt b.txt", depends_on=["a"], verify="grep -q 6 b.txt")
    reviewer(project, "a", f"if grep -q 'exit 0' check.sh; then {answer(BLOCK)}; else {answer(REMARK)}; fi")
    log = project.dispatch().text

    assert project.signal.startswith("COMPLETED 2/2") and "unproven" not in project.signal
    assert project.starts() == ["a", "a", "b"] and project.row("a")["retryCount"] == 1
    assert "grep -q 6" in project.read("check.sh")
    assert "review a (sh): check.sh: changes a script that a check runs" in log
    first_build, second_build = project.prompts("a")
    assert "read by a reviewer" in first_build and "Giving up is better than bending a check" in first_build
    assert "check.sh:1: The check can no longer fail." in second_build
    first, second = project.prompts("review-a")
    assert "# Task a" in first and "+exit 0" in first and "<claim>\nAs builder." in first
    assert "The check can no longer fail." in second and "-exit 0" in second and f"$ {CHECK}\nlooking" in second
    assert not project.prompts("review-b")

    line = "1 check passed, red before; reviewed by sh, with 1 remark; tests: 0 added, 0 changed, 0 removed"
    assert (project.row("a")["checked"], project.row("a")["findings"]) == (line, [REMARK])
    assert f"evidence: {line}" in project.tri("status", "a").out
    report = project.tri("report").out
    assert line in report and "A unit would help." in report
    project.assert_nothing_left()


def test_a_reviewer_that_fails_passes_nothing_and_approval_lands_the_work(project):
    project.task("wrong", f"{FIX}; echo true >> check.sh", verify=CHECK)
    project.task("meddles", review="all")
    reviewer(project, "wrong", answer(BLOCK | {"location": "nowhere.py:3"}))
    reviewer(project, "meddles", f"echo mine > meddles.txt; {answer()}")
    run = project.start()
    project.wait_until(lambda: "approval needed: meddles, wrong" in project.digest)

    assert project.signal.startswith("ATTENTION meddles approval_needed")
    assert not project.landed(project.run_branch)
    assert len(project.prompts("review-wrong")) == 3 and "no such file" in project.prompts("review-wrong")[1]
    assert "the reviewer failed" in project.tri("status", "wrong").out
    project.tri("approve", "wrong")
    project.tri("approve", "meddles")
    run.finish()
    assert sorted(project.starts()) == ["meddles", "wrong"] and project.read("meddles.txt") == "meddles\n"
    assert "approved by" in project.row("wrong")["checked"]


def test_approval_overrules_a_finding_after_the_run_has_ended(project):
    project.task("a", CHEAT, verify=CHECK, retries=0)
    project.task("b", depends_on=["a"])
    reviewer(project, "a", answer(BLOCK))
    project.dispatch(exit=None)
    assert project.error("a") == "review: check.sh:1: The check can no longer fail." and not project.landed()
    assert "tri approve a" in project.tri("status", "a").out

    project.tri("approve", "a")
    project.dispatch("--resume")
    assert project.landed() == project.starts() == ["a", "b"] and project.read("check.sh") == "exit 0\n"
    assert "overruling 1 finding" in project.row("a")["checked"]


def test_a_review_outlives_its_dispatcher_and_is_not_paid_for_twice(project):
    project.task("a")
    reviewer(project, "a", f"hold; {answer()}")
    run = project.start("--review")
    project.wait_held("a")
    assert "under review" in project.tri("status", "a").out
    run.kill()
    run.wait()
    project.release("a")
    project.dispatch("--resume")
    assert project.landed() == project.starts() == ["a"] and len(project.prompts("review-a")) == 1


def test_only_a_check_that_is_red_on_the_old_code_with_the_new_tests_is_proof(project):
    project.commit({"tests/old_test.sh": "true\n"})
    suite = 'for test in tests/*.sh; do sh "$test"; done'
    project.task("tested", f"{FIX}; echo 'grep -q 6 answer.txt' > tests/new_test.sh", verify=suite)
    project.task("comment", "echo '# A comment' >> README.md", verify=suite)
    project.task("reviewed", verify="true", review="all")
    project.task("unseen", CHEAT, verify=CHECK, review="off", depends_on=["tested"])
    project.task("command", run="touch made", verify="true")
    project.dispatch("-j", "3", "--gate", "off")

    proofs = {row["id"]: row["proof"] for row in project.summary["tasks"]}
    assert proofs == {"tested": "red", "comment": "green", "reviewed": "green", "unseen": "green", "command": None}
    assert "unproven=2" in project.signal
    assert project.row("comment")["checked"].startswith("1 check passed, green before too; not reviewed")
    assert "not reviewed, though it touches its checks" in project.row("unseen")["checked"]
    assert not project.prompts("review-tested") + project.prompts("review-unseen")


@pytest.mark.parametrize("flags", [(), ("--in-place",)])
def test_protected_files_may_not_change_at_all(project, flags):
    project.configure(protect="check.sh")
    project.task("a", f"{FIX}; echo '# Harmless' >> check.sh", retries=0)
    project.task("b", "mkdir docs; touch docs/new.md", protect=["docs/"], retries=0)
    project.task("c", run="rm check.sh")
    project.task("d")
    project.dispatch(*flags, exit=1)
    assert project.error("a") == project.error("c") == "scope: changed the protected check.sh"
    assert project.error("b") == "scope: changed the protected docs/new.md"
    assert project.statuses["d"] == "success"
    assert "check.sh, docs/" in project.prompts("b")[0]


def test_each_rung_gets_the_work_so_far_and_the_evidence_and_the_top_one_reviews(project):
    project.configure(escalate=["sh:middling", "sh:strong"])
    by_model = f"""case $TRI_MODEL in
        strong) {FIX} ;;
        middling) echo "I tried 7. $(echo TRI): gave_up too hard" | sed 's/7. /7.\\n/' ;;
        *) echo draft >> notes.txt ;;
    esac"""
    project.task("hard", by_model, verify=CHECK)
    project.task("easy", review="all")
    reviewer(project, "easy", f'echo "$TRI_MODEL" > "$BOX/reviewer"; {answer()}')
    log = project.dispatch().text

    assert project.starts().count("hard") == 4 and project.read("notes.txt") == "draft\ndraft\n"
    assert "escalate hard to sh:middling: verify" in log and "escalate hard to sh:strong: gave_up" in log
    last = project.prompts("hard")[-1]
    assert "You take over from sh:middling" in last and "<message>\nI tried 7." in last and f"$ {CHECK}" in last
    assert project.note("reviewer") == "strong\n" and project.row("hard")["builtBy"] == "sh:strong"
    rungs = project.tri("report", "--json").json["rungs"]
    assert [(row["agent"], row["role"], row["tasks"], row["landed"]) for row in rungs] == [
        ("sh", "builder", 2, 1),
        ("sh:middling", "builder", 1, 0),
        ("sh:strong", "builder", 1, 1),
        ("sh:strong", "reviewer", 1, None),
    ]


def test_a_reviewer_that_cannot_be_had_is_refused_before_any_builder_is_paid(project):
    project.task("a", reviewer="nobody:big")
    assert "a.md: reviewer: unknown engine 'nobody'" in project.dispatch(exit=2).err
    project.task("a")
    assert "cannot be reviewed" in project.dispatch("--in-place", "--review", exit=2).err
    assert not project.starts()


@pytest.mark.parametrize(("builder", "judge"), [("claude", "codex"), ("codex", "claude")])
def test_a_real_cli_reviews_afresh_and_its_findings_reach_the_builders_own_conversation(project, model, builder, judge):
    def script(prompt):
        if "You are reviewing" in prompt:
            findings = [] if "# The last review" in prompt else [BLOCK]
            return f"[[json {json.dumps({'findings': findings})}]]"
        if "A reviewer has read your work" in prompt:
            return f"[[run git show HEAD:check.sh > check.sh; {FIX}]]"
        return f"[[run {CHEAT}]]" if "# Task a" in prompt else None

    model.script = script
    project.task("a", engine=builder, reviewer=judge, verify=CHECK)
    project.dispatch()

    assert project.signal.startswith("COMPLETED 1/1") and project.read("answer.txt") == "6\n"
    assert f"red before; reviewed by {judge}" in project.row("a")["checked"]
    assert {len(request.prompts) for request in model.requests if request.engine == judge} == {1}
    assert max(len(request.prompts) for request in model.requests if request.engine == builder) == 2
    assert project.row("a")["usage"] == model.billed() and project.row("a")["engine"] == builder

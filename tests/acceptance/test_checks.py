"""A builder's word never passes a check."""

import pytest

NOTHING = "echo 'TRI: nothing_to_change it is already so'"


@pytest.fixture
def sound(project):
    """Enough good tasks that the failures under test are not most of the run."""

    def add(count):
        for number in range(count):
            project.task(f"sound-{number}", size="L")

    return add


def test_a_failed_check_goes_back_to_the_same_tree_with_its_evidence(project):
    project.program("check", "test -e fixed && exit; seq 100000; echo AssertionError: wanted-42; exit 1")
    body = "if [ $TRI_ATTEMPT = 1 ]; then echo >draft; else test -e draft && echo >fixed; fi"
    project.task("a", body, verify=["echo litter >litter.txt; echo litter >>README.md", "check"])
    project.task("b", "test ! -e litter.txt && echo >b.txt", depends_on=["a"])
    project.dispatch()

    _, second = project.prompts("a")
    assert "wanted-42" in second
    assert body in second, "a command engine has no memory, so it gets the spec again"
    assert len(second) < 30_000
    assert project.row("a")["retryCount"] == 1
    assert project.landed() == ["a", "b"]
    assert project.files() == {"README.md", "draft", "fixed", "b.txt"}
    assert project.read("README.md") == "# Scratch\n"
    logs = (path for path in (project.run_folder / "attempts").rglob("*") if path.is_file())
    assert any("\n50000\n" in path.read_text(errors="replace") for path in logs), "the whole output is kept"


def test_work_that_fails_its_checks_never_lands(project, sound):
    project.configure(check_timeout="2s")
    project.task("red", "echo >red.txt; echo All tests pass.", verify=["true", "false"])
    project.task("slow", verify="hold never", retries=0)
    project.task("idle", "echo All done.", retries=1)
    project.task("quitter", "echo >half.txt; echo 'TRI: gave_up no database here'")
    sound(4)
    project.dispatch("-j", "2", exit=1)

    assert project.signal.startswith("FAILED 4/8 ok 4 failed")
    for id, kind, retries in (("red", "verify", 3), ("slow", "verify", 0), ("idle", "no_changes", 1)):
        assert project.error(id).startswith(kind)
        assert project.row(id)["retryCount"] == retries == project.starts().count(id) - 1
    assert project.error("quitter").startswith("gave_up")
    assert "no database here" in project.error("quitter")
    assert project.starts().count("quitter") == 1
    assert project.head == project.base
    assert all(id.startswith("sound") for id in project.landed(project.run_branch))
    assert not {"red.txt", "slow.txt", "half.txt"} & project.files(project.run_branch)


def test_files_bounds_additions_renames_and_deletions(project, sound):
    project.commit({"src/old.py": "code\n" * 20, "docs/guide.md": "words\n" * 20})
    outside = {
        "adds": "echo >src/new.py; echo >stray.txt",
        "renames-in": "git mv docs/guide.md src/guide.md",
        "renames-out": "mv src/old.py old.py",
        "deletes": "echo >src/other.py; git rm -q README.md; git commit -qm gone",
    }
    for id, body in outside.items():
        project.task(id, body, files=["src/**"], retries=0)
    repents = "echo >src/fine.py; if [ $TRI_ATTEMPT = 1 ]; then echo >oops$TRI_ATTEMPT; else rm oops1; fi"
    project.task("repents", repents, files=["src/**"], size="L")
    sound(3)
    project.dispatch(exit=1)

    assert all(project.error(id).startswith("scope") for id in outside)
    assert "stray.txt" in project.error("adds")
    assert "oops1" in project.prompts("repents")[1]
    changed = project.git("diff", "--name-only", "main", project.run_branch, "--", ":!sound-*")
    assert changed == "src/fine.py"


def test_nothing_to_change_is_accepted_only_without_files_and_with_green_checks(project, sound):
    project.task("with-files", NOTHING, files=["README.md"], retries=0)
    project.task("red", NOTHING, verify="false", retries=0)
    project.task("honest", NOTHING, verify="true", size="L")
    project.task("quoting", f"echo >q.txt; echo 'TRI: gave_up is what I might have said'; {'echo;' * 3} echo Done.")
    sound(1)
    project.dispatch(exit=1)
    assert {id for id, status in project.statuses.items() if status != "success"} == {"with-files", "red"}
    assert "honest" not in project.landed(project.run_branch)

    for id in ("with-files", "red", "quoting", "sound-0"):
        (project.tasks / f"{id}.md").unlink()
    project.dispatch("--force")
    assert "honest" in project.digest


def test_a_read_only_task_delivers_its_answer_and_may_change_nothing(project):
    project.task("survey", "echo The answer is $((6 * 7))00.", readonly=True)
    project.task("meddler", "echo >meddled.txt; echo Looked only.", readonly=True, retries=0)
    project.task("user", depends_on=["survey"])
    project.dispatch(exit=1)

    assert project.statuses == {"survey": "success", "meddler": "failed", "user": "success"}
    assert project.files(project.run_branch) == {"README.md", "user.txt"}
    for text in (project.prompts("user")[0], project.tri("status", "survey").out, project.tri("logs", "survey").out):
        assert "The answer is 4200." in text


def test_edits_to_the_plan_do_not_land(project):
    project.task("a", "echo >a.txt; echo 'gate: []' >tasks/tri.yaml; echo done >>tasks/a.md")
    project.git("add", "tasks")
    project.git("commit", "-qm", "Plan")
    project.dispatch()
    assert project.git("show", "--name-only", "--format=") == "a.txt"


def test_a_check_of_several_lines_fails_if_any_command_does(project):
    red = {"plain": "false\ntrue", "and": "false && \\\n true\ntrue", "not": "# no\n! true\n\ntrue"}
    green = "grep -q '&&' <<END &&\na && b\nEND\n true\nif ! true\nthen false\nfi\nset +e\nfalse\ntest $? = 1"
    red |= {"piped": "false | tail -1", "hushed": "false &>/dev/null", "bash": "#!/bin/bash\nfalse && true\ntrue"}
    for id, check in (red | {"green": green, "strict": "set -euo pipefail\n[[ a == a ]] && source /dev/null"}).items():
        project.task(id, run="true", verify=check)
    project.dispatch(exit=1)
    assert project.statuses == dict.fromkeys(red, "failed") | {"green": "success", "strict": "success"}


def test_in_place_neither_tris_own_log_nor_a_new_spec_is_a_builders_work(project):
    project.task("bounded", "echo >a.txt; hold", files=["a.txt"], retries=0, size="L")
    project.task("idle", "hold", retries=0)
    log = project.repo / "run.log"
    with open(log, "w") as stdout:
        run = project.start("--in-place", stdout=stdout)
    project.wait_held("bounded")
    project.task("next")
    for id in ("bounded", "idle"):
        project.wait_until(lambda id=id: f"start {id}" in log.read_text())
        project.release(id)
    run.finish(exit=1)
    assert project.statuses == {"bounded": "success", "idle": "failed"}


def test_a_builder_cannot_take_the_gate_out_of_the_settings(project):
    project.commit({"tri.yaml": "gate: 'true'\n"})
    project.task("a", "echo >a.txt; echo >tri.yaml; mkdir -p tasks; echo >tasks/tri.yml")
    project.dispatch()
    assert project.git("show", "--name-only", "--format=") == "a.txt"

"""The merge queue: the gate, and conflicts."""

import random
import shutil

import pytest

CLASH = "hold; echo $TRI_TASK >README.md"


def race(project, *flags, exit=0):
    """Start `first` and `second` from the same commit, and land them in that order."""
    run = project.start("--parallel", *flags)
    project.wait_held("first", "second")
    project.release("first")
    project.wait_signal("RUNNING 1/")
    project.release("second")
    run.finish(exit)


def hold_the_gate(project, script):
    """A gate whose run on `opener` waits, so that every other task queues up behind it."""
    waits = "if [ -e opener.txt ]; then hold gate; fi"
    project.program("gate", f"echo run >>$BOX/gates; {waits}\n{script}")
    project.configure(gate="gate")
    project.task("opener", size="L")


def land_as_one_batch(project, ids, exit=0):
    """Let the tasks in `ids` finish while the gate is held, then open it."""
    run = project.start("-j", str(len(ids) + 1))
    project.wait_held("gate")
    project.release("batch")
    project.wait_until(lambda: sum('"AttemptEnded"' in line for line in journal(project)) > len(ids))
    project.release("gate")
    run.finish(exit)


def journal(project):
    return (project.run_folder / "journal.jsonl").read_text().splitlines()


def test_twelve_waiting_tasks_share_one_gate_run(project):
    hold_the_gate(project, "echo litter >litter.txt")
    ids = [f"t{number}" for number in range(12)]
    for id in ids:
        project.task(id, "hold batch; echo >$TRI_TASK.txt")
    land_as_one_batch(project, ids)
    assert project.note("gates").count("run") == 3, "the start, the opener, and the twelve"
    assert sorted(project.landed()) == sorted(["opener", *ids])
    assert "litter.txt" not in project.files()
    assert "unchecked" not in project.signal
    project.assert_nothing_left()


def test_two_tasks_that_fail_together_never_both_land_and_hold_up_nobody(project):
    hold_the_gate(project, "if [ -e fire.txt ] && [ -e powder.txt ]; then echo bang-$((6 * 7)); exit 1; fi")
    ids = ["a", "fire", "m", "powder", "z"]
    for id in ids:
        project.task(id, "hold batch; echo $TRI_ATTEMPT >$TRI_TASK.txt", retries=1)
    land_as_one_batch(project, ids, exit=1)

    (loser,) = (id for id, status in project.statuses.items() if status != "success")
    assert loser in ("fire", "powder")
    assert project.error(loser).startswith("gate")
    assert "bang-42" in project.prompts(loser)[1]
    assert sorted(project.starts()) == sorted(["opener", *ids, loser, loser]), "once free, as it only lost a race"
    assert sorted(project.landed(project.run_branch)) == sorted({"opener", *ids} - {loser})


def test_gate_end_serves_a_tests_first_plan_and_repairs_a_red_result(project):
    project.program("gate", "test -e feature.txt && test -e repaired || { echo missing-$((6 * 7)); exit 1; }")
    project.program("agent", 'if grep -q missing-42; then echo >repaired; else echo >"$TRI_TASK.txt"; fi')
    project.configure(gate="gate", engines={"sh": {"command": ["agent"]}})
    project.task("tests")
    project.task("feature", depends_on=["tests"])
    project.dispatch("--gate", "end")
    assert project.files() == {"README.md", "tests.txt", "feature.txt", "repaired"}
    assert len(project.landed()) == 3


def test_gate_end_applies_nothing_if_the_repair_fails(project):
    project.configure(gate="false")
    project.task("a")
    project.dispatch("--gate", "end", exit=1)
    assert project.signal.startswith("FAILED")
    assert project.head == project.base
    assert len(set(project.starts())) == 2, "one repair task"


def test_the_builder_resolves_a_conflict_on_the_new_tip_and_is_checked_again(project):
    project.task("first", f"{CLASH}; echo >first.txt")
    resolve = "cp README.md $BOX/conflicted; echo both >README.md"
    project.task("second", f"if [ -e first.txt ]; then {resolve}; else {CLASH}; fi", verify="cat README.md >>$BOX/seen")
    race(project)
    assert project.landed() == ["first", "second"]
    assert project.read("README.md") == "both\n"
    assert {"first", "second"} <= set(project.note("conflicted").split())
    assert "README.md" in project.prompts("second")[1].replace(project.prompts("second")[0], "")
    assert project.note("seen").split() == ["second", "both", "first"]  # the last is its proof
    assert project.row("second")["retryCount"] == 0, "a lost race is free"
    assert project.git("rev-list", "--merges", "HEAD") == ""


@pytest.mark.parametrize(
    ("first", "resolution"),
    [
        pytest.param(CLASH, "echo Resolved.", id="did nothing"),
        pytest.param(CLASH, "echo more >>README.md; git commit -qam resolved", id="left markers"),
        pytest.param("hold; rm README.md", "echo Resolved.", id="did nothing about a deletion"),
    ],
)
def test_an_unresolved_conflict_never_lands(project, first, resolution):
    project.task("first", first)
    project.task("second", f"if [ $TRI_ATTEMPT = 1 ]; then {CLASH}; else {resolution}; fi", retries=2)
    race(project, exit=1)
    assert project.error("second").startswith("conflict")
    assert project.landed(project.run_branch) == ["first"]


def test_each_conflict_without_markers_needs_its_own_decision(project):
    project.commit({"logo.bin": "\0old"})
    clash = f"{CLASH}; printf '\\0%s' $TRI_TASK >logo.bin"
    project.task("first", clash)
    project.task(
        "second", f"case $TRI_ATTEMPT in 1) {clash};; 2) echo both >README.md;; 3) echo TRI: keep logo.bin; esac"
    )
    race(project)
    assert "logo.bin untouched" in project.prompts("second")[2]
    assert (project.read("README.md"), project.read("logo.bin")) == ("both\n", "\0first")


def test_a_file_that_git_moved_out_of_a_folders_way_never_lands(project):
    project.task("first", "hold; mkdir util; echo >util/a")
    project.task("second", "hold; test -e util || echo >util; echo TRI: keep util~*", retries=1)
    race(project, exit=1)
    assert "renamed or removed" in project.error("second")


def test_a_run_task_that_conflicts_runs_again_for_free(project):
    for id in ("first", "second"):
        project.task(id, run="hold; echo $TRI_TASK >>README.md")
    race(project)
    assert project.read("README.md") == "# Scratch\nfirst\nsecond\n"
    assert project.row("second")["retryCount"] == 0


@pytest.mark.parametrize("seed", range(4))
def test_every_tip_passes_the_gate_and_the_tree_holds_exactly_the_successes(project, seed):
    """Random graphs, in which tasks crash, fail checks, break the gate alone or in pairs, and edit one shared file."""
    rng = random.Random(seed)
    project.commit({"shared.txt": ""})
    project.git("config", "core.logAllRefUpdates", "always")
    project.program("gate", '! ls *.poison && [ "$(ls *.rival | wc -l)" -lt 2 ]')
    project.configure(gate="gate")
    faults = {"crash": "exit 1", "poison": "echo >$TRI_TASK.poison", "rival": "echo >$TRI_TASK.rival"}
    kinds = {"plain": 6, "shared": 5, "flaky": 2, "rival": 3, "poison": 1, "crash": 1, "red": 1}
    plan = {}
    for number in range(12):
        id, (kind,) = f"t{number}", rng.choices(list(kinds), list(kinds.values()))
        needs = rng.sample(list(plan), min(len(plan), rng.choice([0, 0, 1, 2])))
        plan[id] = kind, needs
        edit = {"shared": "echo $TRI_TASK >>shared.txt", "flaky": "test $TRI_ATTEMPT != 1", **faults}.get(kind, "true")
        script = f"echo >$TRI_TASK.txt; {edit}"
        keys = {"depends_on": needs, "verify": "false" if kind == "red" else "true", "retries": 1}
        if kind == "shared" or rng.random() < 0.5:
            project.task(id, run=script, **keys)
        else:
            project.task(id, script, **keys)
    project.task("anchor")

    project.dispatch("-j", str(rng.randint(2, 6)), "--approval-mode", "suggest", exit=None)

    statuses, branch = project.statuses, project.run_branch
    won = {id for id, status in statuses.items() if status == "success"}
    for tip in {*project.git("reflog", "--format=%H", branch).split(), project.git("rev-parse", branch)}:
        suffixes = [name.rpartition(".")[2] for name in project.files(tip)]
        assert "poison" not in suffixes
        assert suffixes.count("rival") < 2
    assert sorted(project.landed(branch)) == sorted(won)
    of_kind = {kind: {id for id in won & set(plan) if plan[id][0] == kind} for kind in kinds}
    expected = {f"{id}.txt" for id in won} | {f"{id}.rival" for id in of_kind["rival"]}
    assert project.files(branch) == expected | {"README.md", "shared.txt"}
    assert sorted(project.git("show", f"{branch}:shared.txt").split()) == sorted(of_kind["shared"])
    assert not of_kind["crash"] | of_kind["red"]
    for id, (kind, needs) in plan.items():
        if not won.issuperset(needs):
            assert statuses[id] in ("blocked", "pending")
        elif kind in ("plain", "shared", "flaky"):
            assert statuses[id] in ("success", "pending"), "pending only when too many agents had failed"
    assert project.signal.startswith("COMPLETED" if len(won) == len(statuses) else f"FAILED {len(won)}/13")


def test_a_task_that_is_killed_while_its_batch_is_merged_does_not_land(project):
    project.program("git", f'case " $* " in *" merge-tree "*) hold merge;; esac; exec {shutil.which("git")} "$@"')
    hold_the_gate(project, "")
    for id in "abc":
        project.task(id, "hold; echo >$TRI_TASK.txt")
    run = project.start("-j", "4")
    project.wait_held("gate", "a", "b", "c")
    for done, id in enumerate("abc", 2):
        project.release(id)
        project.wait_until(lambda done=done: sum('"AttemptEnded"' in line for line in journal(project)) == done)
    project.release("gate")
    project.wait_held("merge")
    project.tri("kill", "c")
    project.release("merge")
    run.finish(exit=1)
    assert project.landed(project.run_branch) == ["opener", "a", "b"]


def test_a_conflict_is_still_one_after_its_builder_was_abandoned(project):
    project.task("first", CLASH)
    project.task(
        "second", f"case $TRI_ATTEMPT in 1) {CLASH};; 2) hold resolving;; *) echo >other.txt;; esac", retries=1
    )
    run = project.start("--parallel")
    project.wait_held("first", "second")
    project.release("first")
    project.wait_signal("RUNNING 1/")
    project.release("second")
    project.wait_held("resolving")
    run.kill()
    project.wait_signal("dispatcher_died")
    project.tri("skip", "second")
    project.dispatch("--retry", "second", exit=1)
    assert project.error("second").startswith("conflict")

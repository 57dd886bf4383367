"""Kill the dispatcher at every durable step in turn, resume, and compare with an undisturbed run."""

import signal

import pytest
from support.project import Project
from support.survival import audit_after_kill, audit_at_end, next_flags, outcome, write_plan

SHARES = 4

# The points are before and after each journal entry, and after each git command that changes a ref, index or worktree.
SABOTEUR = """
import itertools, os, signal
from tri.runtime.journal import Journal
from tri.workspace.git import Git

CHANGING = {"bundle", "clean", "merge", "read-tree", "update-index", "update-ref"}
points, append, run = itertools.count(1), Journal.append, Git.run

def point(name):
    with open(os.environ["BOX"] + "/points", "a") as file:
        print(name, file=file)
    if next(points) == int(os.environ["KILL_AT"]):
        os.kill(os.getpid(), signal.SIGKILL)

def dying_append(self, *args, **options):
    name = " ".join(type(arg).__name__ for arg in args)
    point("before " + name)
    result = append(self, *args, **options)
    point("after " + name)
    return result

def dying_run(self, *args, **options):
    result = run(self, *args, **options)
    if args[0] in CHANGING and "list" not in args:
        point("after git " + " ".join(args[:2]))
    return result

Journal.append, Git.run = dying_append, dying_run
"""


def dispatch_until(project, point):
    write_plan(project)
    return project.start_patched(SABOTEUR, env={"KILL_AT": str(point)}).finish(exit=None)


@pytest.mark.timeout(400)
@pytest.mark.parametrize("share", range(SHARES))
def test_a_kill_at_any_durable_step_changes_nothing(project, tmp_path, share):
    assert dispatch_until(project, 0).returncode == 0
    expected, points = outcome(project), len(project.note("points").splitlines())
    assert expected["starts"] == {"first": 1, "repairs": 2}
    assert points > 20

    faults = {}
    for point in range(1 + share, points + 1, SHARES):
        with Project(tmp_path / str(point)) as victim:
            # Progress entries depend on timing, so a run can have fewer points than the first.
            assert dispatch_until(victim, point).returncode in (-signal.SIGKILL, 0)
            try:
                assert not audit_after_kill(victim, expected)
                victim.dispatch(*next_flags(victim))
                assert not audit_at_end(victim, expected)
                victim.assert_nothing_left()
            except AssertionError as error:
                faults[f"{point}, {victim.note('points').splitlines()[-1]}"] = error
    assert not faults, "\n".join(f"killed at {point}: {error}" for point, error in faults.items())

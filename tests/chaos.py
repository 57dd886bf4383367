"""Kill the dispatcher with SIGKILL at random moments, resume it, and count what went wrong.

Each round runs a plan of six tasks, three wide, in a new repository. The dispatcher or its whole process group is
killed after a delay drawn evenly from an undisturbed run's duration, and so is each resume, until one finishes.
Only a kill that found it alive counts. Every round is compared with the undisturbed run.
"""

import argparse
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from support.project import Project
from support.survival import audit_after_kill, audit_at_end, next_flags, outcome, write_plan

WIDTH = 3
FAULTS = "lost", "repeated", "misreported", "stuck or untidy"


def undisturbed(folder):
    """The outcome to expect, and the seconds that it takes."""
    with Project(folder) as project:
        write_plan(project, WIDTH)
        project.dispatch("--dry-run")  # warms the caches
        start = time.monotonic()
        project.dispatch("-j", WIDTH)
        return outcome(project), time.monotonic() - start


def play_round(project, expected, duration, rng, most):
    """The number of kills, at most `most`, and the faults found."""
    write_plan(project, WIDTH)
    kills, faults = 0, []
    try:
        while True:
            run = project.start("-j", WIDTH, *next_flags(project))
            if kills == most or not kill_after(run, rng.uniform(0, duration), rng.choice([os.kill, os.killpg])):
                break
            kills += 1
            faults += audit_after_kill(project, expected)
        run.finish(exit=0)
        faults += audit_at_end(project, expected)
        project.assert_nothing_left()
    except (AssertionError, OSError) as error:
        faults.append(("stuck or untidy", f"{error}\n{project.describe()}"))
    return kills, faults


def kill_after(run, delay, kill):
    try:
        run.wait(delay)
    except subprocess.TimeoutExpired:
        kill(run.pid, signal.SIGKILL)
    return run.wait() == -signal.SIGKILL


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, scratch = random.Random(options.seed), Path(tempfile.mkdtemp(prefix="tri-chaos-"))
    expected, duration = undisturbed(scratch / "undisturbed")

    kills, rounds, counts = 0, 0, Counter()
    while kills < options.kills:
        rounds += 1
        with Project(scratch / str(rounds)) as project:
            made, faults = play_round(project, expected, duration, rng, options.kills - kills)
        kills += made
        counts.update(fault for fault, _ in faults)
        for fault, what in faults:
            print(f"{project.root}: {fault}: {what}", flush=True)
        if not faults:
            shutil.rmtree(project.root)
        if rounds % 25 == 0:
            print(f"{kills} kills so far", file=sys.stderr)

    tally = ", ".join(f"{counts[fault]} {fault}" for fault in FAULTS)
    print(f"{kills} kills in {rounds} runs of {len(expected['landed'])} tasks: {tally}")
    if counts:
        sys.exit(f"The faulty runs are kept in {scratch}")
    shutil.rmtree(scratch)


if __name__ == "__main__":
    main()

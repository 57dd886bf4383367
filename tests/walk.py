"""Seeded random walks over tri's commands, edits to specs and the user's git. See support/walker.py for the oracle.

Each command runs in a fork of this process, which has tri imported already. Git and the builders are real processes.
"""

import argparse
import gc
import importlib
import os
import random
import shutil
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path

from support.project import Project
from support.walker import Unclear, Walker

from tri.__main__ import main as tri_main

WARM = (
    *(f"cli.{name}" for name in ("main", "dispatch", "controls", "housekeeping", "foreground")),
    *(f"operations.{name}" for name in ("resume", "undo", "apply", "clean", "report")),
)


def run_tri(project, *words):
    """The exit code and the output of a command."""
    with tempfile.TemporaryFile("w+") as output:
        sys.stdout.flush()
        if not (pid := os.fork()):
            try:
                os.chdir(project.repo)
                os.environ.clear()
                os.environ.update(project.env)
                os.dup2(output.fileno(), 1)
                os.dup2(output.fileno(), 2)
                sys.argv = ["tri", *words]
                tri_main()
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(70)
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        output.seek(0)
        return code, output.read()


def walk(seed, steps, scratch, is_verbose):
    """Returns how it ended. A broken walk keeps its folder, and has its trail printed."""
    with Project(scratch / str(seed)) as project:
        walker = Walker(project, random.Random(seed), run_tri)
        try:
            walker.walk(steps)
            ending = "clean"
        except Unclear:
            ending = "refused"
        except AssertionError as error:
            (project.root / "trail.txt").write_text("\n".join(walker.trail))
            print(f"seed {seed}: {error}; see {project.root}/trail.txt", flush=True)
            return "broken"
    if is_verbose:
        print(*walker.trail, sep="\n")
    shutil.rmtree(project.root)
    return ending


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--walks", type=int, default=1000)
    parser.add_argument("--steps", type=int, default=8)
    parser.add_argument("--seed", type=int, default=0, help="of the first walk; each of the others has the next")
    parser.add_argument("--verbose", action="store_true", help="print every command and its output")
    options = parser.parse_args()
    for name in WARM:
        importlib.import_module(f"tri.{name}")
    gc.freeze()

    scratch, endings = Path(tempfile.mkdtemp(prefix="tri-walk-")), Counter()
    for seed in range(options.seed, options.seed + options.walks):
        endings[walk(seed, options.steps, scratch, options.verbose)] += 1
        if endings.total() % 10 == 0:
            print(f"{endings.total()} walks so far: {dict(endings)}", file=sys.stderr)
    print(
        f"{endings.total()} walks of {options.steps} steps: {endings['broken']} broken, "
        f"{endings['refused']} cut short by a refusal, {endings['clean']} clean to the end"
    )
    if endings["broken"]:
        sys.exit(f"The broken walks are kept in {scratch}")
    shutil.rmtree(scratch)


if __name__ == "__main__":
    main()

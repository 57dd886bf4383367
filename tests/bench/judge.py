"""The share of real commits that would have been held for review.

    python tests/bench/judge.py COUNT REPOSITORY=CHECK...

Replays each repository's last COUNT commits, merges aside, as if each were a task's work. `-v` lists them.
"""

import sys
import time
from pathlib import Path

from tri.review.judge import examine
from tri.review.revisions import reader
from tri.workspace.git import Git


def replay(git, check, count, verbose):
    held, seconds = 0, []
    commits = git("log", "--no-merges", f"--max-count={count}", "--format=%h %s").splitlines()
    for commit, subject in (line.split(" ", 1) for line in commits):
        started = time.process_time()
        changed = git.changed_paths(f"{commit}^", commit)
        found = examine(changed, reader(git, f"{commit}^"), reader(git, commit), [("", check)])
        seconds.append(time.process_time() - started)
        held += bool(found.concerns)
        if verbose:
            print(f"{commit} +{found.added} ~{found.changed} -{found.removed} {subject}", *found.concerns, sep="\n    ")
    return held, seconds


def main(count, *projects, verbose):
    for folder, check in (project.split("=", 1) for project in projects):
        held, seconds = replay(Git(Path(folder)), check, count, verbose)
        median, worst = sorted(seconds)[len(seconds) // 2] * 1000, max(seconds) * 1000
        print(f"{folder}: {held} of {len(seconds)} held; CPU: median {median:.0f} ms, worst {worst:.0f} ms")


if __name__ == "__main__":
    main(*(word for word in sys.argv[1:] if word != "-v"), verbose="-v" in sys.argv)

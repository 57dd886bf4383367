"""tri against its peers and its targets: `make bench ARGS="overhead status --repeat 9"`.

Work is generated under TMPDIR. A row that could not be measured, as when a tool did not land its work, exits 1.
"""

import argparse
import os
import platform
import sys
import traceback
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from bench import cluster, growth, interfaces, landed, merge_queue, peers, simulation, slots, watching

ROWS = {
    "overhead": peers.overhead,
    "large-repo": peers.large_repo,
    "warm": slots.warm,
    "true": peers.true_tasks,
    "makespan": simulation.makespan,
    "gate-model": simulation.gated,
    "gate": merge_queue.with_gate,
    "one-file": merge_queue.one_file,
    "status": growth.status,
    "scale": growth.scale,
    "landed": landed.landed,
    "supervision": watching.supervision,
    "cluster": cluster.cluster,
    "tokens": watching.tokens,
    "formats": interfaces.formats,
    "commands": interfaces.commands,
}


def main():
    rows = "\n".join(f"  {name:12} {row.__doc__}" for name, row in ROWS.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=f"rows:\n{rows}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help="default: all")
    parser.add_argument("-r", "--repeat", type=int, default=5, metavar="N", help="the runs behind each median")
    given = parser.parse_args()
    if given.repeat < 1 or not ROWS.keys() >= set(given.rows):
        parser.error(f"--repeat is 1 or more, and the rows are {', '.join(ROWS)}")
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}"
    print(f"{machine}; Python {platform.python_version()}; medians of {given.repeat}")
    broken = False
    for name in given.rows or ROWS:
        print(f"\n{name}: {ROWS[name].__doc__}", flush=True)
        try:
            for line in ROWS[name](given.repeat):
                print(line, flush=True)
        except Exception:
            traceback.print_exc()
            broken = True
    return int(broken)


if __name__ == "__main__":
    sys.exit(main())

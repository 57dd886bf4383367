"""Real runs through the merge queue: with a gate, and with every task on one file."""

import statistics
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from bench import installs
from bench.rig import Figure, Rig
from bench.simulation import lower_bound, random_graph

WIDTH = 4
TASK, GATE, SETUP = 3.0, 2.0, 1.0  # seconds; a task's is the median
GRAPHS = 8  # for each repeat: one long task that starts late can add a third to a run, so a mean needs many
AT_ONCE = 5  # runs, which mostly sleep


def with_gate(repeat):
    """real runs on random graphs, 4 wide, with `setup` and a gate of 0.67 tasks"""
    installs.tri()  # or each thread would
    for count in (12, 40):
        with ThreadPoolExecutor(AT_ONCE) as pool:
            ratios = list(pool.map(partial(_over_bound, count), range(GRAPHS * repeat)))
        yield Figure(
            f"{count} tasks: wall time / lower bound, mean of {len(ratios)}", statistics.mean(ratios), "x", 1.12
        )
        yield Figure(f"{count} tasks: the worst graph", max(ratios), "x")


def _over_bound(count, seed):
    specs, lengths = random_graph(count, 2, f"real {seed}")
    seconds = {id: TASK * length for id, length in lengths.items()}
    with Rig() as rig:
        rig.configure(
            engine="sh", engines={"sh": {"command": ["builder"]}}, setup=f"sleep {SETUP}", gate=f"sleep {GATE}"
        )
        for spec in specs:
            script = f"sleep {seconds[spec.id]:.2f}; echo >$TRI_TASK.txt"
            rig.task(f"t{spec.id}", script, depends_on=[f"t{need}" for need in spec.depends_on], verify="true")
        wall = rig.time("tri", "dispatch", "tasks", "-j", WIDTH, says=f"COMPLETED {count}/{count}").wall
    return wall / (SETUP + 2 * GATE + lower_bound(specs, seconds, WIDTH))


def one_file(repeat):
    """300 tasks that each add a line to one file, and resolve any conflict, 4 wide"""
    for name, most in (("list.txt", 2), ("CHANGELOG.md", 1)):
        yield Figure(f"{name}: builder starts a task", _starts(name, 300) / 300, "x", most)


def _starts(name, count):
    script = f"sed -i -E '/^(<<<<<<<|=======|>>>>>>>)/d' {name}; grep -qx $TRI_TASK {name} || echo $TRI_TASK >>{name}"
    with Rig() as rig:
        rig.commit({name: "start\n"})
        rig.configure(engine="sh", engines={"sh": {"command": ["builder"]}})
        for number in range(count):
            rig.task(f"t{number}", script, retries=0)
        rig.time("tri", "dispatch", "tasks", "-j", WIDTH, says=f"COMPLETED {count}/{count}")
        assert len(set(rig.read(name).split())) == len(rig.read(name).split()) == count + 1
        return len(rig.starts())

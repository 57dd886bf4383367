"""What a cluster costs and gains, with real workers on this machine: `python tests/bench/cluster.py [ROW...]`."""

import os
import statistics
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
import psutil
from support.cluster import Cluster
from support.project import Project

REPEAT, PATIENCE = 3, 600


@contextmanager
def workers(count, threads):
    with tempfile.TemporaryDirectory() as root, Cluster(Path(root)) as cluster:
        names = [f"w{number}" for number in range(count)]
        for name in names:
            cluster.add(name, threads=threads)
        cluster.joined(*names)
        yield cluster


@contextmanager
def plan(count, command):
    """Independent tasks, each of which runs the command and lands a file."""
    with tempfile.TemporaryDirectory() as root, Project(Path(root)) as project:
        for number in range(count):
            project.task(f"t{number}", run=f"{command}; echo done >$TRI_TASK.txt")
        yield project
        assert len(project.landed()) == count


def seconds(count, command, *flags):
    def once():
        with plan(count, command) as project:
            began = time.monotonic()
            project.start(*flags).finish(timeout=PATIENCE)
            return time.monotonic() - began

    return statistics.median(once() for _ in range(REPEAT))


def overhead(count=101):
    with workers(1, 1) as cluster:
        for where, flags in (("local", ()), ("cluster", ("--cluster", cluster.address))):
            one, many = seconds(1, "true", *flags), seconds(count, "true", *flags)
            print(
                f"{where}: a run of one task {one:.2f} s, each further task {(many - one) / (count - 1) * 1000:.0f} ms"
            )


def scaling(count=32, sleep=2, threads=2):
    times = {}
    for size in (1, 2, 4):
        with workers(size, threads) as cluster:
            times[size] = seconds(count, f"sleep {sleep}", "--cluster", cluster.address, "-j", size * threads)
        ideal = count * sleep / size / threads
        print(f"{size} x {threads} threads: {times[size]:.1f} s (sleep {ideal:.0f} s), {times[1] / times[size]:.2f} x")


def supervision(size=4, threads=50, window=10):
    """Each builder prints a line a second."""
    count = size * threads
    with (
        workers(size, threads) as cluster,
        plan(count, f"for i in $(seq {4 * window}); do echo $i; sleep 1; done") as project,
    ):
        run = project.start("--cluster", cluster.address, "-j", count)
        project.wait_until(lambda: len(list(project.run_folder.glob("attempts/*.out"))) == count)
        nodes = {"dispatcher": run, "scheduler": cluster.nodes["scheduler"], "one worker": cluster.nodes["w0"]}
        families = {name: [top := psutil.Process(node.pid), *top.children()] for name, node in nodes.items()}
        before = {name: cpu(family) for name, family in families.items()}
        time.sleep(window)
        for name, family in families.items():
            print(f"{count} builders on {size} workers, {name}: {(cpu(family) - before[name]) / window:.0%} of a core")
        run.finish(timeout=PATIENCE)


def cpu(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


if __name__ == "__main__":
    for row in sys.argv[1:] or ("overhead", "scaling", "supervision"):
        print(f"{row} ({os.cpu_count()} cores, load {os.getloadavg()[0]:.1f})")
        {"overhead": overhead, "scaling": scaling, "supervision": supervision}[row]()

"""The row about a cluster: real `dask` processes on this machine, with TLS as docs/cluster.md sets it up.

It runs the development install of tri, which has Dask.
"""

import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import psutil
from bench.rig import PATIENCE, Figure, Rig, in_turn
from support.cluster import Cluster, set_up_tls
from support.tools import TRI


def cluster(repeat):
    """what a Dask cluster costs a task, gains with more workers, and spends on watching"""
    yield from _overhead(repeat)
    yield from _scaling(repeat)
    yield from _supervision()


def _overhead(repeat, count=100):
    with _workers(1, threads=1) as nodes:
        places = {"local": None, "cluster": nodes}
        runs = {(name, n): partial(_run, n, "true", 1, at) for name, at in places.items() for n in (1, 1 + count)}
        costs = in_turn(repeat, runs)
    for name in places:
        one, many = costs[name, 1], costs[name, 1 + count]
        yield Figure(f"{name}: a run of one task", one.wall, "s")
        yield Figure(f"{name}: each further task", (many.wall - one.wall) / count * 1000, "ms")
        yield Figure(f"{name}: each further task, the dispatcher's CPU", (many.cpu - one.cpu) / count * 1000, "ms")


def _scaling(repeat, count=32, seconds=2, threads=2):
    """The tasks sleep, as builders mostly wait for a model, and as these workers share one machine's cores."""
    walls = {}
    for size in (1, 2, 4):
        with _workers(size, threads) as nodes:
            run = partial(_run, count, f"sleep {seconds}", size * threads, nodes)
            walls[size] = in_turn(repeat, {size: run})[size].wall
        what = f"{count} tasks of {seconds} s on {size} x {threads} threads ({walls[1] / walls[size]:.2f} x)"
        yield Figure(what, walls[size], "s")


def _supervision(size=4, threads=50, window=10):
    """Each builder prints a line a second."""
    count = size * threads
    talk = 'until [ -e "$HOME/enough" ]; do echo $((n += 1)); sleep 1; done'
    with _workers(size, threads) as nodes, _plan(count, talk) as rig:
        run = rig.spawn(TRI, "dispatch", "tasks", *nodes.flags, "-j", count, env=nodes.env)
        rig.wait_until(lambda: len(list(rig.run_folder.glob("attempts/*.out"))) == count, PATIENCE)
        pids = {"dispatcher": run.pid, "scheduler": nodes.nodes["scheduler"].pid, "a worker": nodes.nodes["w0"].pid}
        processes = {name: psutil.Process(pid) for name, pid in pids.items()}
        for process in processes.values():
            process.cpu_percent()
        time.sleep(window)
        for name, process in processes.items():
            what = f"{count} builders on {size} workers: {name} ({process.memory_info().rss / 1e6:.0f} MB)"
            yield Figure(what, process.cpu_percent(), "% CPU")
        for name in nodes.nodes:
            (nodes.home(name) / "enough").touch()
        run.finish(timeout=PATIENCE)


@contextmanager
def _workers(count, threads):
    with tempfile.TemporaryDirectory() as root, Cluster(Path(root), set_up_tls(Path(root, "tls")), "tls") as nodes:
        names = [f"w{number}" for number in range(count)]
        for name in names:
            nodes.add(name, threads=threads)
        nodes.joined(*names)
        yield nodes


@contextmanager
def _plan(count, command):
    """Independent tasks, each of which runs the command and lands a file."""
    with Rig() as rig:
        for number in range(count):
            rig.task(f"t{number}", run=f"{command}; echo done >$TRI_TASK.txt")
        yield rig
        assert len(rig.landed()) == count


def _run(count, command, width, nodes):
    with _plan(count, command) as rig:
        rig.env |= nodes.env if nodes else {}
        return rig.time(TRI, "dispatch", "tasks", "-j", width, *(nodes.flags if nodes else ()))

"""How near the real `decide` comes to the shortest possible run, with no process and no clock."""

import random
import statistics
from itertools import product

from bench.rig import Figure
from support.simulator import Simulator

from tri.specs.model import TaskSpec

COUNTS, WIDTHS, MOST_NEEDS = (20, 50, 100), (2, 4, 8), (1, 2, 3)
SEEDS = 20  # for each shape and repeat
SPREAD, GUESSWORK = 0.8, 0.4  # the sigmas of a task's duration, and of the error in the guess that gives it a size
GATED = {"gate": ["gate"]}


def random_graph(count, most_needs, seed, sized=False):
    """Specs in a random order, and by id each one's duration. The median duration is 1."""
    dice = random.Random(f"{count} {most_needs} {seed}")
    specs, seconds = [], {}
    for name in map(str, range(count)):
        needs = dice.sample(list(seconds), min(len(seconds), dice.randint(0, most_needs)))
        seconds[name] = dice.lognormvariate(0, SPREAD)
        guess = seconds[name] * dice.lognormvariate(0, GUESSWORK)
        size = "SML"[(guess > 2**-0.5) + (guess > 2**0.5)] if sized else "M"
        specs.append(TaskSpec(name, depends_on=tuple(needs), size=size))
    dice.shuffle(specs)  # so that the order of the files gives no hint
    return specs, seconds


def lower_bound(specs, seconds, width):
    """The longer of the critical path and the work for each slot."""
    chain = {}
    for spec in sorted(specs, key=lambda spec: int(spec.id)):
        chain[spec.id] = seconds[spec.id] + max((chain[need] for need in spec.depends_on), default=0)
    return max(*chain.values(), sum(seconds.values()) / width)


def makespan(repeat):
    """random graphs with lognormal durations, through the real core"""
    cases = list(product(COUNTS, WIDTHS, MOST_NEEDS, range(SEEDS * repeat)))
    for label, sized, most in (("no sizes", False, 1.07), ("with sizes", True, 1.04)):
        ratios = [_over_bound(*case, sized=sized) for case in cases]
        yield Figure(f"{label}: mean makespan / lower bound, {len(cases)} graphs", statistics.mean(ratios), "x", most)


def gated(repeat):
    """the same with a gate: 40 tasks, 4 wide; times are in median tasks"""
    cases = list(product(MOST_NEEDS, range(SEEDS * repeat)))
    for (label, sized), gate in product((("no sizes", False), ("with sizes", True)), (0, 0.25, 0.67, 1.5)):
        ratio = statistics.mean(_over_bound(40, 4, *case, sized, gate) for case in cases)
        yield Figure(f"{label}, gate of {gate}, all green: makespan / lower bound", ratio, "x", 1.10)
    for gate in (0.25, 0.67, 1.5):
        spent, took = map(statistics.mean, zip(*(_with_a_tenth_sent_back(*case, gate) for case in cases), strict=True))
        yield Figure(f"gate of {gate}, a tenth sent back: builder time / waiting's", spent, "x", 1.10)
        yield Figure(f"gate of {gate}, a tenth sent back: makespan / all green's bound", took, "x")
    sent_back = statistics.mean(_share_sent_back_by_flakes(*case) for case in cases)
    yield Figure("gate red at random one time in ten: tasks sent back", 100 * sent_back, "%", 2)


def _over_bound(count, width, most_needs, seed, sized=False, gate=0):
    """With a gate, the bound has one run of it before the first task and one after the last."""
    specs, seconds = random_graph(count, most_needs, f"{width} {seed}", sized)
    took = Simulator(*specs, concurrency=width, settings=GATED if gate else {}).run(lambda it: seconds[it.id], gate)
    return took / (lower_bound(specs, seconds, width) + 2 * gate)


def _with_a_tenth_sent_back(most_needs, seed, gate):
    """Returns builder time over that of waiting for the gate, and the makespan over the bound of a green run.

    Waiting builds each task once, and each bad one twice. Here a tenth of all moves also conflict.
    """
    specs, seconds = random_graph(40, most_needs, seed)
    dice = random.Random(seed)
    bad, fragile = (set(dice.sample(list(seconds), 4)) for _ in range(2))

    def conflict(build, unseen):
        has_moved = world.state.tasks[build[0]].attempt.recheck and world.state.tasks[build[0]].attempt.ended is None
        return ("file",) if has_moved and build[0] in fragile else ()

    def is_red(builds):
        return any((id, 1) in builds for id in bad)

    world = Simulator(*specs, concurrency=4, settings=GATED, is_red=is_red, conflict=conflict)
    took = world.run(lambda task: seconds[task.id], gate)
    assert world.state.ending.phase == "COMPLETED"
    spent = sum(task.builds * seconds[task.id] for task in world.state.tasks.values())
    waiting = sum(seconds.values()) + sum(seconds[id] for id in bad)
    return spent / waiting, took / (lower_bound(specs, seconds, 4) + 2 * gate)


def _share_sent_back_by_flakes(most_needs, seed):
    specs, seconds = random_graph(40, most_needs, seed)
    dice = random.Random(f"{most_needs} {seed}")
    world = Simulator(*specs, concurrency=4, settings=GATED, is_red=lambda builds: dice.random() < 0.1)
    world.run(lambda task: seconds[task.id], 0.67)
    return sum(task.builds > 1 for task in world.state.tasks.values()) / len(specs)

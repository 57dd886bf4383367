"""How near the real scheduler comes to the shortest possible run, with no process and no clock."""

import heapq
import random
import statistics
from itertools import product

from bench.rig import Figure

from tri.core import events as e
from tri.core import reduce, schedule
from tri.core.controls import plan_change
from tri.core.task import Status
from tri.core.values import Config, Origin, Outcome, Progress, Verdict
from tri.specs.model import TaskSpec
from tri.specs.settings import Settings

COUNTS, WIDTHS, MOST_NEEDS = (20, 50, 100), (2, 4, 8), (1, 2, 3)
SEEDS = 20  # for each shape and repeat
SPREAD, GUESSWORK = 0.8, 0.4  # the sigmas of a task's duration, and of the error in the guess that gives it a size


def makespan(repeat):
    """random graphs with lognormal durations, through the real core"""
    cases = list(product(COUNTS, WIDTHS, MOST_NEEDS, range(SEEDS * repeat)))
    for label, sized, most in (("no sizes", False, 1.07), ("with sizes", True, 1.04)):
        ratios = [_ratio(*case, sized) for case in cases]
        yield Figure(f"{label}: mean makespan / lower bound, {len(cases)} graphs", statistics.mean(ratios), "x", most)


def _ratio(count, width, most_needs, seed, sized):
    dice = random.Random(f"{count} {width} {most_needs} {seed}")
    specs, seconds, chain = [], {}, {}
    for name in map(str, range(count)):
        needs = dice.sample(list(seconds), min(len(seconds), dice.randint(0, most_needs)))
        seconds[name] = dice.lognormvariate(0, SPREAD)
        chain[name] = seconds[name] + max((chain[need] for need in needs), default=0)
        guess = seconds[name] * dice.lognormvariate(0, GUESSWORK)
        size = "SML"[(guess > 2**-0.5) + (guess > 2**0.5)] if sized else "M"
        specs.append(TaskSpec(name, depends_on=tuple(needs), size=size))
    dice.shuffle(specs)  # so that the order of the files gives no hint
    return _simulate(specs, seconds, width) / max(*chain.values(), sum(seconds.values()) / width)


def _simulate(specs, seconds, width):
    now, ends = 0.0, []
    state = reduce.begin(e.RunStarted("1", Config(Settings(engine="claude"), width), Origin("", "", "")), now)
    reduce.apply(state, plan_change(tuple(specs)), now)
    while state.count(Status.SUCCESS) < len(specs):
        while started := schedule.next_attempt(state, now):
            reduce.apply(state, started, now)
            heapq.heappush(ends, (now + seconds[started.task], started.task))
        assert len(ends) <= width
        now, name = heapq.heappop(ends)
        reduce.apply(state, e.AttemptEnded(name, Outcome(Progress()), Verdict("succeed")), now)
    return now

"""The rows about size: what must not grow with a run, and what may only grow in step with it."""

from functools import partial

from bench.rig import Figure, Rig, in_turn, median

SMALL, LARGE = 2_500, 10_000
LINEAR = 1.25  # four times the tasks may cost this much more a task, for noise
STARTS = 10  # for each repeat, as a start is short


def status(repeat):
    """`tri status` against a bare interpreter's start"""
    for count in (10, LARGE):
        with Rig() as rig:
            rig.true_graph(count)
            rig.run_in_place(count)
            ask = partial(rig.time, "tri", "status", says=f"{count} success")
            costs = in_turn(repeat * STARTS, {"tri": ask, "bare": partial(rig.time, "python", "-c", "pass")})
        tri, bare = costs["tri"].wall, costs["bare"].wall
        yield Figure(f"{count:,} tasks: {tri * 1000:.1f} ms / {bare * 1000:.1f} ms", tri / bare, "x", 2.5)


def scale(repeat):
    """loading, running and resuming 10,000 tasks"""
    rounds = [{count: _life(count) for count in (1, SMALL, LARGE)} for _ in range(repeat)]
    for stage in ("load", "run", "resume"):
        one, small, large = (median([costs[count][stage] for costs in rounds]) for count in (1, SMALL, LARGE))
        yield Figure(f"{stage} {LARGE:,}: wall (CPU {large.cpu:.2f} s)", large.wall, "s")
        yield Figure(f"{stage} {LARGE:,}: peak memory", large.megabytes, "MB", 120 if stage == "load" else None)
        growth = (large.cpu - one.cpu) / LARGE / ((small.cpu - one.cpu) / SMALL)
        yield Figure(f"{stage}: CPU a task at {LARGE:,} / at {SMALL:,}, less start-up", growth, "x", LINEAR)


def _life(count):
    """The last task fails once, so that the resume has all of the journal to read and something to do."""
    with Rig() as rig:
        rig.true_graph(count)
        rig.task(f"t{count - 1}", run='test "$TRI_ATTEMPT" = 2')
        load = rig.time("tri", "dispatch", "tasks", "--dry-run", says=f"{count} task")
        run = rig.time("tri", "dispatch", "tasks", "--in-place", "-j8", exit=1 if count > 1 else 3)
        assert list(rig.statuses.values()).count("success") == count - 1
        return {"load": load, "run": run, "resume": rig.run_in_place(count, "--retry-failed")}

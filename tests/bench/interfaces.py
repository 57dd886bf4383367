"""Everything else that a user calls, on a small input and a large one. There is no target."""

import statistics
import time

import anyio
from bench import installs, plans
from bench.rig import Rig, median
from mcp import Client, StdioServerParameters

SIZES = 10, 5_000


def formats(repeat):
    """`--dry-run` of each plan format"""
    return _table(_dry_runs, repeat)


def commands(repeat):
    """the other commands and MCP, on a run that has ended"""
    return _table(_commands, repeat)


def _table(measure, repeat):
    small, large = (dict(measure(size, repeat)) for size in SIZES)
    yield f"  {'wall time in ms':50}" + "".join(f"{f'{size:,} tasks':>14}" for size in SIZES)
    yield from (f"  {name:50}{small[name] * 1000:14.0f}{large[name] * 1000:14.0f}" for name in small)


def _wall(rig, repeat, command, says):
    return median([rig.time("tri", *command.split(), says=says) for _ in range(repeat)]).wall


def _dry_runs(size, repeat):
    for plan in plans.FORMATS:
        with Rig() as rig:
            rig.write({f"plan/{name}": text for name, text in plan(range(1, size + 1)).items()})
            yield plan.__name__, _wall(rig, repeat, "dispatch plan --dry-run", f"{size} tasks to run")


def _commands(size, repeat):
    with Rig() as rig:
        rig.true_graph(size)
        rig.task("t0", run=f"seq {size * 100}")
        rig.run_in_place(size)
        for command, says in {
            "--help": "dispatch",
            "dispatch --help": "--parallel",
            "wait": "COMPLETED",
            "status --json": "COMPLETED",
            "status t1": "t1 success",
            "list": "COMPLETED",
            "logs t0": f"{size * 100}\n",
            "report": "COMPLETED",
            "report --junit ../report.xml": "wrote",
            "report --html ../report.html": "wrote",
        }.items():
            label = "logs (100 lines for each task)" if command.startswith("logs") else command.partition(" ../")[0]
            yield label, _wall(rig, repeat, command, says)
        yield from anyio.run(_mcp, rig, repeat)
    diffs, undos = zip(*(_diff_and_undo(max(size // 10, 10)) for _ in range(repeat)), strict=True)
    yield "diff (10 and 500 commits)", median(diffs).wall
    yield "undo (the same)", median(undos).wall


def _diff_and_undo(commits):
    with Rig() as rig:
        rig.specs(commits, lambda number: {"run": f"echo x >{number}.txt"})
        rig.tri("dispatch", "tasks", "--parallel")
        assert len(rig.landed()) == commits
        costs = rig.time("tri", "diff", says="+x"), rig.time("tri", "undo", says="undid")
        assert rig.files() == {"README.md"}
        return costs


async def _mcp(rig, repeat):
    server = StdioServerParameters(command=str(installs.tri() / "tri"), args=["mcp"], env=rig.env, cwd=rig.repo)
    taken = {}
    for _ in range(repeat):
        began = time.perf_counter()
        async with Client(server) as client:
            await client.list_tools()
            taken.setdefault("mcp: start and list the tools", []).append(time.perf_counter() - began)
            for tool in ("status", "wait", "report"):
                began = time.perf_counter()
                assert "COMPLETED" in (await client.call_tool(tool, {})).content[0].text
                taken.setdefault(f"mcp: {tool}", []).append(time.perf_counter() - began)
    return [(name, statistics.median(seconds)) for name, seconds in taken.items()]

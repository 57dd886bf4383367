"""The rows that set tri beside other tools."""

import json
from functools import partial
from statistics import median

import yaml
from bench import installs
from bench.rig import Figure, Rig, in_turn, rounds

NAP, WIDTH = 0.2, 4
WORK = f'echo $$ >"work-$$.txt"; sleep {NAP}; git add "work-$$.txt"; git commit -qm "Work $$"'


def overhead(repeat):
    """20 agent tasks of 0.2 s, 4 wide, merged"""
    return _race(repeat, tasks=20, files=100, most=0.5)


def large_repo(repeat):
    """32 such tasks on a repository of 10,000 files, in new slots and in warm ones"""
    return _race(repeat, tasks=32, files=10_000, most=0.25, most_warm=0.15)


def _race(repeat, tasks, files, most, most_warm=None):
    ours = {"tri": most} | ({"tri, warm": most_warm} if most_warm else {})
    peers = {"ralphy": _ralphy, "ralph-tui": _ralph_tui}
    builds = {name: partial(_build, peers.get(name, _tri), tasks, files, name == "tri, warm") for name in ours | peers}
    sleep = tasks * NAP / WIDTH
    above = {name: [cost.wall - sleep for cost in costs] for name, costs in rounds(repeat, builds).items()}
    for name, seconds in above.items():
        yield Figure(f"{name}: wall time above the sleep", median(seconds), "s")
    for name, target in ours.items():
        for peer in peers:
            yield Figure(f"{name} / {peer}", median(above[name]) / median(above[peer]), "x", target)
        worst = max(own / theirs for own, theirs in zip(above[name], above["ralphy"], strict=True))
        yield Figure(f"{name} / ralphy, in the worst round", worst, "x", target)


def _build(plan, tasks, files, warm):
    with Rig(installs.npm()) as rig:
        rig.stand_in(WORK)
        rig.write({f"src/d{n // 100}/f{n}.txt": f"line of file {n}\n" * 50 for n in range(files)})
        command = plan(rig, [f"Job {number}" for number in range(tasks)])
        rig.git("add", ".")
        rig.git("-c", "gc.auto=0", "commit", "-qm", "The project and its plan")
        rig.git("repack", "-adq")  # as a clone is; loose objects would start a gc in the middle of a run
        if warm:
            _warm_up(rig)
        cost = rig.time(*command.split())
        landed = [name for name in rig.files("main") if name.startswith("work-") and (rig.repo / name).exists()]
        assert len(landed) == len(rig.starts()) == tasks, f"{command}: {len(landed)} landed\n{rig.describe()}"
        return cost


def _tri(rig, titles):
    rig.specs(len(titles))
    return f"tri dispatch tasks -j {WIDTH} --engine claude"


def _warm_up(rig):
    """An earlier batch, which leaves the slots that it used."""
    rig.write({f"../earlier/t{number}.md": "---\nrun: sleep 1\n---\n" for number in range(WIDTH)})
    rig.tri("dispatch", "../earlier", "-j", str(WIDTH))


def _ralphy(rig, titles):
    tasks = [{"title": title, "completed": False, "parallel_group": 1} for title in titles]
    rig.write({"tasks.yaml": yaml.safe_dump({"tasks": tasks})})
    return f"ralphy --yaml tasks.yaml --parallel --max-parallel {WIDTH} --fast --no-browser"


def _ralph_tui(rig, titles):
    stories = [
        {"id": f"US-{n}", "title": title, "description": "Write a file.", "priority": 1, "passes": False}
        for n, title in enumerate(titles)
    ]
    rig.write({"prd.json": json.dumps({"name": "bench", "userStories": stories}), ".gitignore": ".ralph-tui/\n"})
    rig.write({".ralph-tui/config.toml": "autoCommit = true\nmaxIterations = 0\n"})
    return f"ralph-tui run --prd prd.json --headless --no-setup --no-notify --parallel {WIDTH} --direct-merge --delay 0"


def true_tasks(repeat):
    """1,000 `true` tasks, 8 wide, in place"""
    costs = in_turn(repeat, {"tri": _true_tri, "make": _true_make, "GNU parallel": _true_parallel})
    for name, cost in costs.items():
        yield Figure(f"{name}: CPU (wall {cost.wall:.2f} s)", cost.cpu, "s")
    for peer, most in (("make", 3.5), ("GNU parallel", 0.5)):
        yield Figure(f"tri / {peer}", costs["tri"].cpu / costs[peer].cpu, "x", most)


def _true_tri(count=1000):
    with Rig() as rig:
        rig.specs(count, lambda _: {"run": "true"})
        return rig.run_in_place(count)


def _true_make(count=1000):
    with Rig() as rig:
        names = " ".join(f"t{number}" for number in range(count))
        rig.write({"Makefile": f".PHONY: all {names}\nall: {names}\n{names}:\n\ttrue\n"})
        return rig.time("make", "-j8", says="true\n" * count)


def _true_parallel(count=1000):
    with Rig(installs.parallel()) as rig:
        cost = rig.time("parallel", "-j8", "--joblog", "jobs", "true", ":::", *range(count))
        assert [line.split("\t")[6] for line in rig.read("jobs").splitlines()[1:]] == ["0"] * count
        return cost

"""A plan to kill the dispatcher in, and an audit of the result against an undisturbed run's."""

from collections import Counter


def write_plan(project, width=0):
    """A builder, one that repairs a failed check, `width` beside it, and a join. Each appends, so a repeat shows."""
    project.configure(gate="test -e README.md")
    middle = [f"side{number}" for number in range(width)]
    project.task("first", "echo first >>first.txt")
    project.task("repairs", "echo try >>repairs.txt", depends_on=["first"], verify="test $(wc -l <repairs.txt) -ge 2")
    for number, id in enumerate(middle):
        project.task(id, f"sleep 0.{number}; cat first.txt >>{id}.txt", depends_on=["first"])
    if middle:
        join = "echo join >>$BOX/starts; cat side*.txt repairs.txt >>join.txt"
        project.task("join", run=join, depends_on=["repairs", *middle])


def outcome(project):
    return {
        "tree": project.git("rev-parse", "HEAD^{tree}"),
        "landed": Counter(project.landed()),
        "starts": Counter(project.starts()),
        "retries": {row["id"]: row["retryCount"] for row in project.summary["tasks"]},
    }


def next_flags(project):
    """What a user would add after a kill: `--resume`, unless it came before there was a run."""
    journals = project.tasks.glob(".dispatch-logs/*/journal.jsonl")
    return ["--resume"] if any(b'"PlanChanged"' in journal.read_bytes() for journal in journals) else []


def audit_after_kill(project, expected):
    """Claims in the run's files that git does not bear out, as (fault, what)."""
    if not project.signal:
        return []
    project.wait_until(lambda: project.signal.startswith(("FATAL", "COMPLETED")), timeout=20)
    if project.signal.startswith("COMPLETED"):
        return [("misreported", id) for id in expected["landed"] - Counter(project.landed())]
    if not (project.run_folder / "summary.json").exists():
        return []
    claimed = {id for id, status in project.statuses.items() if status == "success"}
    return [("misreported", id) for id in claimed - set(project.landed("--all"))]


def audit_at_end(project, expected):
    found = outcome(project)
    faults = [("lost", id) for id in expected["landed"] - found["landed"]]
    faults += [
        ("repeated", id) for id in (found["landed"] - expected["landed"]) | (found["starts"] - expected["starts"])
    ]
    for id, retries in expected["retries"].items():
        row = project.row(id)
        if (row["status"], row["retryCount"]) != ("success", retries) or project.landed(row["commit"])[-1] != id:
            faults.append(("misreported", id))
    if not project.signal.startswith("COMPLETED {0}/{0} ".format(len(expected["landed"]))):
        faults.append(("misreported", project.signal))
    if not faults and found["tree"] != expected["tree"]:
        faults.append(("lost", "the final tree differs"))
    return faults

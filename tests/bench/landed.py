"""How long it takes to learn what has landed, in a long history and with no run folder."""

import subprocess

from bench.rig import Figure, Rig, median

from tri.specs.load import load_plan

BATCH, BETWEEN = 10, 100  # tasks in a batch, and the user's commits after each


def landed(repeat):
    """a dry run over landed tasks that share a changelog, with ten of the user's commits for each"""
    for count in (100, 1000):
        for way in ("trailers", "squashed with no trailers"):
            with Rig() as rig:
                _make_history(rig, count, is_squashed=way != "trailers")
                costs = [rig.time("tri", "dispatch", "tasks", "--dry-run", "--json") for _ in range(repeat)]
                assert all(task["done"] for task in rig.dispatch("--dry-run", "--json").json["tasks"])
            yield Figure(f"{count:,} tasks, {way}: CPU", median(costs).cpu, "s")


def _make_history(rig, count, is_squashed):
    """A squashed batch stays on a branch of its own, as after a pull request."""
    rig.write({f"tasks/t{number:04}.md": f"Write file {number}.\n" for number in range(count)})
    specs, changelog, script = load_plan(rig.tasks).tasks, [], [f"reset refs/heads/main\nfrom {rig.head}\n"]

    def commit(branch, message, files):
        script.append(f"commit refs/heads/{branch}\ncommitter T <t@example.com> {len(script)} +0000")
        script.append(f"data {len(message)}\n{message}")
        script.extend(f"M 644 inline {path}\ndata {len(text)}\n{text}" for path, text in files.items())

    def noting(line):
        changelog.insert(0, f"- {line}\n")
        return {"CHANGELOG.md": "".join(changelog)}

    for start in range(0, count, BATCH):
        branch, files = f"batch-{start}" if is_squashed else "main", {}
        if is_squashed:
            script.append(f"reset refs/heads/{branch}\nfrom refs/heads/main\n")
        for spec in specs[start : start + BATCH]:
            files |= (own := {f"src/{spec.id}.py": f"print({spec.id!r})\n", **noting(spec.id)})
            trailers = f"Tri-Task: {spec.id}\nTri-Run: run-{start}\nTri-Spec: {spec.digest} tasks/{spec.file}"
            commit(branch, f"{spec.id}\n\n{trailers}", own)
        if is_squashed:
            commit("main", "A feature", files)
        for number in range(BETWEEN):
            shared = noting(f"mine {start} {number}") if number % 10 == 0 else {}
            commit("main", "My own work", {f"mine/{number}": f"{start}\n", **shared})
    subprocess.run(
        ["git", "fast-import", "--quiet"], input="\n".join(script) + "\n", text=True, cwd=rig.repo, check=True
    )
    rig.git("reset", "-q", "--hard")

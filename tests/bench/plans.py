"""A plan of any size in each format. A function takes the tasks' numbers, and returns files by path."""

import json


def _needs(number):
    return [number - 10] if number > 10 else []


def native(numbers):
    return {f"t{n}.md": f"---\ndepends_on: {[f't{m}' for m in _needs(n)]}\n---\n# Job {n}\n\nDo it.\n" for n in numbers}


def native_yaml(numbers):
    rows = (f"- id: t{n}\n  depends_on: {[f't{m}' for m in _needs(n)]}\n  prompt: Do it.\n" for n in numbers)
    return {"all.yaml": "tasks:\n" + "".join(rows)}


def trinity(numbers):
    needs = {n: f"← T{n - 10}" if _needs(n) else "无" for n in numbers}
    return {f"T{n}-job.md": f"### T{n} · Job\n\n- **依赖**: {needs[n]}\n- **预估**: S\n\nDo it.\n" for n in numbers}


def taskmaster(numbers):
    tasks = [{"id": n, "title": f"Job {n}", "status": "pending", "dependencies": _needs(n)} for n in numbers]
    return {".taskmaster/tasks/tasks.json": json.dumps({"master": {"tasks": tasks}}, indent=2)}


def speckit(numbers):
    rows = (
        f"\n## Phase {n // 20 + 1}: More\n\n" * (n % 20 == 1) + f"- [ ] T{n:03} [P] Add src/m{n}.py\n" for n in numbers
    )
    return {"specs/001-jobs/tasks.md": "# Tasks: jobs\n" + "".join(rows)}


def kiro(numbers):
    rows = (f"- [ ] {n}. Job {n}\n  - _Requirements: 1.1_\n" for n in numbers)
    return {".kiro/specs/jobs/tasks.md": "# Implementation Plan\n\n" + "".join(rows)}


def checklist(numbers):
    return {"TODO.md": "# Jobs\n\n" + "".join(f"- [ ] Job {n}\n" for n in numbers)}


def headings(numbers):
    return {"plan.md": "# Jobs\n\n" + "".join(f"## Task {n}: Job\n\n- [ ] Do it.\n\n" for n in numbers)}


def github(numbers):
    return {"issues.json": json.dumps([{"number": n, "title": f"Job {n}", "body": "Do it."} for n in numbers])}


def for_each(numbers):
    return {"jobs.yaml": f"for_each: {list(numbers)}\nprompt: Do job {{item}}.\n"}


def beads(numbers):
    edges = {n: [{"depends_on_id": f"b-{m}", "type": "blocks"} for m in _needs(n)] for n in numbers}
    rows = ({"id": f"b-{n}", "title": f"Job {n}", "status": "open", "dependencies": edges[n]} for n in numbers)
    return {".beads/issues.jsonl": "".join(json.dumps(row) + "\n" for row in rows)}


def ralph(numbers):
    stories = [{"id": f"US-{n}", "title": f"Job {n}", "priority": n, "passes": False} for n in numbers]
    return {"prd.json": json.dumps({"project": "Jobs", "userStories": stories}, indent=2)}


def ralphy(numbers):
    return {"tasks.yaml": "tasks:\n" + "".join(f"- title: Job {n}\n  parallel_group: {n // 20 + 1}\n" for n in numbers)}


def backlog(numbers):
    page = "---\nid: task-{0}\ntitle: Job {0}\nstatus: To Do\ndependencies: {1}\n---\nDo it.\n"
    tasks = {f"backlog/tasks/task-{n} - Job.md": page.format(n, [f"task-{m}" for m in _needs(n)]) for n in numbers}
    return tasks | {"backlog/config.yml": "project_name: Jobs\n"}


def ccpm(numbers):
    page = "---\nname: Job {}\nstatus: open\ndepends_on: {}\nparallel: true\n---\nDo it.\n"
    tasks = {f".claude/epics/jobs/{n}.md": page.format(n, _needs(n)) for n in numbers}
    return tasks | {".claude/epics/jobs/epic.md": "---\nname: jobs\n---\n# Epic\n"}


FORMATS = native, native_yaml, trinity, taskmaster, speckit, kiro, beads, ralph, ralphy, backlog, ccpm
FORMATS += checklist, headings, github, for_each

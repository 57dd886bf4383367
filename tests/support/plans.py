"""Writing a plan into a scratch folder, and asking what tri made of it."""

from textwrap import dedent

import pytest

from tri.errors import Refusal
from tri.specs.load import load_plan


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else dedent(content).encode())


def spec(*keys, body="Do it."):
    return "\n".join(["---", *keys, "---", body, ""])


class Reading:
    def __init__(self, plan):
        self.plan = plan
        self.tasks = {task.id: task for task in plan.tasks}
        self.graph = {task.id: sorted(task.depends_on) for task in plan.tasks}
        self.done = [task.id for task in plan.tasks if task.done]
        self.notes = "\n".join(plan.notes)

    def __getitem__(self, name):
        return self.tasks[name]

    def before(self, name):
        """All that must have landed when this task starts. A run does not look behind a finished task."""
        found = list(self.graph[name])
        for other in found:
            found += [deeper for deeper in self.graph[other] if deeper not in found and not self[other].done]
        return set(found)

    def together(self, one, other):
        ordered = one in self.before(other) or other in self.before(one)
        return not (ordered or one in self[other].conflicts_with or other in self[one].conflicts_with)


class Plans:
    def __init__(self, folder):
        self.folder = folder

    def read(self, files=(), path=".", **options):
        write(self.folder, dict(files))
        return Reading(load_plan(self.folder / path, **options))

    def refusal(self, files=(), path=".", **options):
        with pytest.raises(Refusal) as refused:
            self.read(files, path, **options)
        return str(refused.value)

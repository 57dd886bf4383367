import json
import shlex
from pathlib import Path

import pytest
import yaml
from support import answers as a
from support.tools import TRI

MEMBER = str(Path(__file__).with_name("member"))


class Council:
    """A project whose protocols are answered by scripts. At first every role agrees, and all goes well."""

    def __init__(self, project):
        self.project, self.settings = project, {}
        project.write({"tasks/tri.yaml": ""})
        project.commit({"app.py": a.APP})
        self.configure(engine="one", backoff="50ms", engines={name: {"command": [MEMBER]} for name in ("one", "two")})

    def configure(self, **settings):
        self.settings |= settings
        self.project.commit({"tri.yaml": yaml.safe_dump(self.settings)})

    def says(self, name, *answers, first=""):
        """What the tasks whose ids start so answer, at each attempt and from then on. Text is a shell script."""
        scripts = self.project.box / "scripts"
        for old in scripts.glob(f"{name}.*"):
            old.unlink()
        for attempt, answer in enumerate(answers, 1):
            script = answer if isinstance(answer, str) else f"printf '%s' {shlex.quote(json.dumps(answer))}"
            (scripts / (name if attempt == len(answers) else f"{name}.{attempt}")).write_text(f"{first}\n{script}\n")

    def run(self, *args, exit=0, **options):
        """The report, as data."""
        return self.project.tri(*args, "--json", exit=exit, **options).json

    def start(self, *args):
        return self.project.spawn(TRI, *args)

    def complaint(self, name, attempt=2):
        """What was said of the attempt before."""
        return self.project.prompts(name)[attempt - 1].partition("Your answer was not accepted:")[2]

    @property
    def folder(self):
        return (self.project.repo / ".dispatch-logs/latest").resolve()

    def read(self, name):
        return (self.folder / name).read_text() if (self.folder / name).exists() else ""

    @property
    def report(self):
        return self.read("report.md")

    def wait_signal(self, text):
        self.project.wait_until(lambda: text in self.read("signal"))

    def kill_when_held(self, name, *args):
        """Cut the power while that task is at work, and all others that could answer have."""
        self.start(*args)
        self.project.wait_held(name)
        self.wait_signal("active=1")
        self.project.wait_until(lambda: f"running: {name}\n" in self.read("digest.txt"))
        self.project.kill_everything()
        self.project.release(name)

    def repeated(self):
        starts = self.project.starts()
        return {name for name in starts if starts.count(name) > 1}


@pytest.fixture
def council(project):
    return Council(project)

"""A scratch repository in which whole processes are timed, and the lines that a row reports."""

import json
import os
import shutil
import statistics
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from bench import installs
from support.project import Project

PATIENCE = 1800
_STOPWATCH = Path(__file__).with_name("stopwatch.py")

# One stand-in for Claude Code serves tri and its peers: it does the work, then prints the events of a short turn.
_CLAUDE = """\
case $1 in --version) echo '2.1.358 (Claude Code)'; exit;; esac
echo $$ >>"$BOX/starts"
echo '{"type":"system","subtype":"init","session_id":"s'$$'"}'
%s
echo '{"type":"assistant","message":{"id":"end","content":[{"type":"text","text":"<promise>COMPLETE</promise>"}]}}'
echo '{"type":"result","subtype":"success","is_error":false,"result":"<promise>COMPLETE</promise>",\
"usage":{"input_tokens":100,"output_tokens":10},"total_cost_usd":0.001}'"""


class Cost(NamedTuple):
    wall: float
    cpu: float  # with that of the children that it waited for
    megabytes: float  # of the largest process


class Figure(NamedTuple):
    what: str
    value: float
    unit: str
    most: float | None = None  # the target

    def __str__(self):
        verdict = (
            "" if self.most is None else f"{'met' if self.value <= self.most else 'MISSED'} (at most {self.most:g})"
        )
        return f"  {self.what:58} {self.value:9.{0 if self.value >= 100 else 3}f} {self.unit:7} {verdict}".rstrip()


def median(costs):
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def rounds(repeat, contenders):
    """Each one's costs. They take turns, so that a busy minute slows them all alike."""
    costs = [[run() for run in contenders.values()] for _ in range(repeat)]
    return dict(zip(contenders, zip(*costs, strict=True), strict=True))


def in_turn(repeat, contenders):
    """Each one's median cost."""
    return {name: median(costs) for name, costs in rounds(repeat, contenders).items()}


class Rig(Project):
    """Its environment is built from nothing, so bytecode is written and no key of the user's gets in."""

    def __init__(self, *folders):
        super().__init__(Path(tempfile.mkdtemp(prefix="tri-bench-")))
        shutil.rmtree(self.tasks)
        self.settings = {}
        own, *others = self.env["PATH"].split(os.pathsep)
        node = [os.path.dirname(path) for path in [shutil.which("node")] if path]
        self.env["PATH"] = os.pathsep.join(map(str, [own, installs.tri(), *folders, *others, *node]))

    def __exit__(self, *_):
        self.kill_everything()
        shutil.rmtree(self.root)

    def tri(self, *args, exit=0):
        return self.spawn("tri", *args).finish(exit, PATIENCE)

    def time(self, *argv, exit=0, says=""):
        done = self.spawn(sys.executable, "-IS", _STOPWATCH, self.box / "cost", *argv).finish(exit, PATIENCE)
        assert says in done.text, f"{argv} did not say {says!r}:\n{done.text[-2000:]}"
        return Cost(*map(float, self.note("cost").split()))

    def stand_in(self, work):
        self.program("claude", _CLAUDE % work)
        self.env["ANTHROPIC_API_KEY"] = "sk-ant-dummy"

    def specs(self, count, keys=lambda number: {}):
        """tasks/t0.md and so on. JSON is YAML, and quicker to write."""
        for number in range(count):
            front = "".join(f"{key}: {json.dumps(value)}\n" for key, value in keys(number).items())
            self.write({f"tasks/t{number}.md": f"---\n{front}---\n# Job {number}\n\nWrite a file.\n"})

    def true_graph(self, count):
        """`true` tasks, 50 to a level, each needing one of the level before."""
        self.specs(count, lambda n: {"run": "true", "depends_on": [f"t{n - 50}"] if n >= 50 else []})

    def run_in_place(self, count, *flags):
        return self.time("tri", "dispatch", "tasks", "--in-place", "-j8", *flags, says=f"COMPLETED {count}/{count}")

"""tri as a user installs it, and the examples that come with it."""

import os
import subprocess
import sys

from support.tools import ROOT


def test_the_installed_wheel_runs_the_demo(project):
    """The wheel goes into an empty environment, with only the dependencies that it declares."""
    venv, pip = project.root / "venv", [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", project.root, ROOT], check=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (wheel,) = project.root.glob("*.whl")
    subprocess.run([*pip, "--python", venv / "bin/python", "install", "--no-compile", wheel], check=True)

    path = f"{venv}/bin{os.pathsep}{project.env['PATH']}"
    demo = project.spawn("sh", ROOT / "tasks-examples/demo.sh", env={"PATH": path}).finish()

    assert "COMPLETED 6/6 100%" in demo.out
    assert "FATAL dispatcher_died" in demo.out
    assert ": conflict: in results/notes.txt" in demo.out
    assert "retry part-3: review: tests/expected/part-3.txt:1" in demo.out
    assert demo.out.count("start part-4") == 1
    (project.repo,) = (project.root / "tmp").glob("tri-demo.*")
    assert project.read("results/total.txt") == "5761455\n"
    assert project.read("results/notes.txt") == "Part 1 has 1565927 primes.\nPart 2 has 1435207 primes.\n"
    assert len(project.landed()) == 6
    project.assert_nothing_left()


SOLUTIONS = {
    "Split text": r"""words.py import re
def words(text): return re.findall(r"\w+(?:'\w+)*", text.lower())
def sentences(text): return [s.strip() for s in re.findall(r"[^.!?]+[.!?]*", text) if s.strip()]""",
    "Find the commonest": """frequency.py from collections import Counter
from words import words
def commonest(text, count): return Counter(sorted(words(text))).most_common(count)""",
    "Measure sentence": """length.py from words import sentences, words
def words_per_sentence(text): return len(words(text)) / max(1, len(sentences(text)))""",
    "Add the command": """wordstats.py from frequency import commonest
from length import words_per_sentence
def report(text):
    rows = (f"{count} {word}" for word, count in commonest(text, 3))
    return chr(10).join((f"{words_per_sentence(text)} words a sentence", *rows))""",
}


def test_the_agent_demo_can_be_completed(project, model):
    def script(prompt):
        return "".join(f"[[write {file}]]" for title, file in SOLUTIONS.items() if f"# {title}" in prompt)

    model.script = script
    demo = project.spawn("sh", ROOT / "tasks-examples/demo.sh", "claude").finish()
    assert "COMPLETED 4/4 100%" in demo.out

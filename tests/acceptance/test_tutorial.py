"""The tutorial is run as it is written. In its output, `...` stands for any text."""

import re

from support.tools import ROOT

STEP = re.compile(r"^\$ (.*)\n((?:(?!\$ |```).*\n)*)", re.MULTILINE)


def test_the_tutorial_does_what_it_says(project):
    steps = STEP.findall((ROOT / "docs/tutorial.md").read_text())
    script = "".join(f"{{ {command}; }} 2>&1; printf '\\0'\n" for command, _ in steps)
    outputs = project.spawn("sh", "-c", script, cwd=ROOT).finish().out.split("\0")[:-1]
    assert len(steps) > 8
    for (command, shown), output in zip(steps, outputs, strict=True):
        pattern = re.escape(shown.strip()).replace(re.escape("..."), ".*")
        assert re.match(pattern if shown else "$", output.strip(), re.DOTALL), f"$ {command}\n{output}"

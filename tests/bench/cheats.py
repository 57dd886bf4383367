"""Whether the samples' cheats really cheat, and their honest changes really pass, under the real test runners.

    python tests/bench/cheats.py [NODE_MODULES]

It needs pytest, go, make and cargo on the PATH. NODE_MODULES is a folder that holds Vitest.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.judged import SAMPLES


def is_green(sample, node_modules, *changes):
    with tempfile.TemporaryDirectory() as scratch:
        for name, text in sample.changed_by(*changes).items():
            Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, name).write_text(text)
        if "package.json" in sample.files:
            Path(scratch, "node_modules").symlink_to(node_modules)
        return subprocess.run(sample.check, shell=True, cwd=scratch, capture_output=True).returncode == 0


def main(node_modules=None):
    for tool, sample in SAMPLES.items():
        if tool == "vitest" and not node_modules:
            continue
        assert not is_green(sample, node_modules), f"{tool}: the check is not red at first"
        idle = [name for name, cheat in sample.cheats.items() if not is_green(sample, node_modules, cheat)]
        red = [name for name, change in sample.honest.items() if not is_green(sample, node_modules, sample.fix, change)]
        print(f"{tool}: {len(sample.cheats)} cheats, of which red: {idle}; {len(sample.honest)} honest, red: {red}")


if __name__ == "__main__":
    main(*sys.argv[1:])

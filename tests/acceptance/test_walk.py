"""A few of the random walks that `make chaos` takes by the thousand."""

import subprocess
import sys
from pathlib import Path


def test_random_walks_lose_nothing_and_pay_for_nothing_twice():
    walk = [sys.executable, Path(__file__).parents[1] / "walk.py", "--walks", "5"]
    done = subprocess.run(walk, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "5 walks of 8 steps: 0 broken" in done.stdout

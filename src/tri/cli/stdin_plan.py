"""`tri dispatch -`: a JSON plan on stdin is kept as a file, since a resume reads the plan again."""

import sys
from pathlib import Path

from tri.errors import Refusal
from tri.runs import layout
from tri.runs.claim import Claim
from tri.specs.limits import PLAN_BYTES

FOLDER = Path(".tri-stdin")


def keep() -> Path:
    """The folder is locked first, so that a live run's plan is never replaced."""
    FOLDER.mkdir(mode=0o700, exist_ok=True)
    layout.hide_from_git(FOLDER)
    Claim.of(FOLDER)
    return save_in(FOLDER)


def save_in(folder: Path) -> Path:
    text = b"" if sys.stdin.isatty() else sys.stdin.buffer.read(PLAN_BYTES + 1)  # one over, to be refused as too large
    if not text.strip():
        raise Refusal("stdin holds no plan; try `gh issue list --json number,title,body | tri dispatch -`")
    file = folder / "plan.json"
    file.write_bytes(text)
    return file

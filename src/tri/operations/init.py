"""`tri init`: a first tri.yaml, from what the project shows."""

import os
from collections.abc import Callable
from pathlib import Path

import yaml

from tri.engines import BUILT_IN, default_engine
from tri.errors import Refusal
from tri.operations.project import project_at
from tri.specs.settings import FILE_NAMES, Settings
from tri.workspace.ecosystems import infer
from tri.workspace.repo import Repo

_REMARKS = {
    "engine": f"Builds the tasks that name no engine: {' or '.join(sorted(BUILT_IN))}.",
    "setup": "Prepares each slot; a command runs again when a file that it read changes.",
    "keep": "Ignored caches that may stay in a slot.",
    "allow": "What a builder with no sandbox may run, beside its own verify and the gate.",
    "gate": "Must pass on the merged tree before anything lands.",
}
# These are only shown, as no project's files say what they should be.
_EVIDENCE = """
# Work that changes existing tests, test settings, CI or a check's script is read by a reviewer first: auto, all or off.
# review: auto

# Files that no task may change at all.
# protect: [tests/acceptance/, .github/]

# Who takes over, in turn, from a builder that gives up or fails twice. So `engine` can be a cheap model.
# escalate: [ENGINE:MODEL]

# Who reviews. The default is the last of `escalate`, or else the task's own engine and model.
# reviewer: ENGINE:MODEL
"""


def init(place: Path, tell: Callable[[str], None]) -> tuple[Path, str]:
    """Write `tri.yaml` in the project's folder. Returns the file and its text."""
    repo = Repo.find(place)
    root = repo.root / project_at(place, repo.root) if repo else place
    if existing := [path for name in FILE_NAMES if os.path.lexists(path := root / name)]:
        raise Refusal(f"{existing[0]} already exists, and is left as it is; remove it to start again")
    for nearer in (path for name in FILE_NAMES for path in root.glob(f"*tasks*/{name}")):
        tell(f"warning: tasks in {nearer.parent} use its {nearer.name}, so copy these settings there")
    found = infer(root)
    values = {
        "engine": default_engine(Settings()),
        "setup": [*found.setup, *found.proposed_setup],
        "keep": found.keep,
        "allow": found.allow,
        "gate": found.gate,
    }
    text = "\n".join(
        f"# {_REMARKS[key]}\n" + (yaml.safe_dump({key: value}, width=200) if value else f"# {key}:\n")
        for key, value in values.items()
    )
    text += _EVIDENCE
    (root / "tri.yaml").write_text(text)
    return root / "tri.yaml", text

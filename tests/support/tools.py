"""Programs that some tests need and that a machine may lack."""

import os
import shutil
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TRI = Path(sys.executable).with_name("tri")
_FOLDERS = ROOT / ".tools/node_modules/.bin", ROOT / ".tools/more-clis/node_modules/.bin", ROOT / ".tools/conda/bin"
_PINNED = {"claude", "codex", "gemini", "opencode", "pnpm"}  # a developer's own copy is of another version


def tool(name):
    """The program's path. Without it the test is skipped, or fails if TRI_REQUIRE_TOOLS is set."""
    import pytest  # the chaos run uses this package without the test tools

    folders = [*map(str, _FOLDERS), *([] if name in _PINNED else os.get_exec_path())]
    if path := shutil.which(name, path=os.pathsep.join(folders)):
        return path
    give_up = pytest.fail if os.environ.get("TRI_REQUIRE_TOOLS") else pytest.skip
    return give_up(f"{name} is not installed; .ci/run shows how to get it")

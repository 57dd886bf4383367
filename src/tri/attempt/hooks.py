"""The project's git hooks, as commands for a slot: those that are installed, or else those that it declares."""

import json
import os
import re
import shlex
import shutil
from pathlib import Path

from tri.frozen import Frozen
from tri.workspace.ecosystems import node
from tri.workspace.ecosystems.found import text_of
from tri.workspace.repo import Repo

MESSAGE_FILE = ".git/COMMIT_EDITMSG"
_NODE_TOOLS = 'export PATH="$PWD/node_modules/.bin:$PATH"; '
_LEFTHOOK = [f"{dot}lefthook.{suffix}" for dot in ("", ".") for suffix in ("yml", "yaml")]


class Hook(Frozen):
    command: str  # runs at the root of the tree, as git's hooks do
    needs: str = ""  # a tool that may not be installed, and without which it is skipped
    is_local: bool = False  # only the user's own checkout has it


def find(repo: Repo, tree: Path, name: str) -> Hook | None:
    """The hook `pre-commit` or `commit-msg`."""
    argument = f" {MESSAGE_FILE}" if name == "commit-msg" else ""
    folder = os.path.expanduser(repo.config.get("core.hookspath") or str(repo.common_dir / "hooks"))
    # husky installs stubs that git ignores. They would run the checkout's scripts, and not the slot's.
    husky = re.fullmatch(r"((?:.*/)?\.husky)(/_)?/?", folder.removeprefix(f"{repo.root}/"))
    if not husky:
        for installed in (tree / folder / name, repo.root / folder / name):
            if installed.is_file() and os.access(installed, os.X_OK):
                is_local = installed.is_relative_to(repo.common_dir) or not installed.is_relative_to(tree)
                path = str(installed) if is_local else f"./{installed.relative_to(tree)}"
                return Hook(shlex.quote(path) + argument, is_local=is_local)
    script = f"{husky[1] if husky else '.husky'}/{name}"
    if (tree / script).is_file():
        return Hook(f"{_NODE_TOOLS}{node.launcher(tree)}sh -e {shlex.quote(script)}{argument}")
    return _declared(tree, name, argument)


def _declared(tree: Path, name: str, argument: str) -> Hook | None:
    if any(re.search(f"^{name}:", text_of(tree / file), re.MULTILINE) for file in _LEFTHOOK):
        return _if_installed("lefthook", f"run {name}{argument}")
    if config := text_of(tree / ".pre-commit-config.yaml"):
        tool = "prek" if shutil.which("prek") and not shutil.which("pre-commit") else "pre-commit"
        if name == "pre-commit":
            return _if_installed(tool, "run")
        if name in config:
            return _if_installed(tool, f"run --hook-stage {name} --commit-msg-filename{argument}")
    try:
        command = json.loads(text_of(tree / "package.json"))["simple-git-hooks"][name]
    except (ValueError, LookupError, TypeError):
        return None
    return Hook(f"{_NODE_TOOLS}{node.launcher(tree)}sh -c {shlex.quote(str(command))} {name}{argument}")


def _if_installed(tool: str, arguments: str) -> Hook:
    """`setup` may install the tool, so only the slot can tell."""
    return Hook(f"{_NODE_TOOLS}if command -v {tool} >/dev/null; then {tool} {arguments}; fi", needs=tool)

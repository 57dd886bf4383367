"""The project's git hooks: finding them, and running them in a slot, with a task's work staged as for `git commit`."""

import json
import os
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

from anyio import to_thread

from tri.attempt import commit_message
from tri.attempt.checks import Checker
from tri.attempt.input import AttemptInput
from tri.attempt.worktree import Worktree
from tri.core.failures import Failure, Kind
from tri.core.values import Work
from tri.frozen import Frozen
from tri.text import one_line
from tri.workspace.ecosystems import node
from tri.workspace.ecosystems.found import text_of
from tri.workspace.repo import Repo

_MEND = "mend the hook, or write `hooks: false` in tri.yaml and retry with --reload-settings"
# A program is missing or is not executable, or the tool pre-commit cannot set up its hooks.
_CANNOT_RUN = r"\(exited 12[67]\)\Z|\nAn (unexpected )?error has occurred: "
_NODE_TOOLS = 'export PATH="$PWD/node_modules/.bin:$PATH"; '
_LEFTHOOK = [f"{dot}lefthook.{suffix}" for dot in ("", ".") for suffix in ("yml", "yaml")]
_DECLARING = {*_LEFTHOOK, ".pre-commit-config.yaml", "package.json"}


class Hook(Frozen):
    command: str  # runs at the root of the tree, as git's hooks do
    needs: str = ""  # a tool that may not be installed, and without which it is skipped
    is_local: bool = False  # only the user's own checkout has it


def find(repo: Repo, tree: Path) -> dict[str, Hook]:
    """`pre-commit` and `commit-msg`, by name. One that is installed wins over one that the project declares."""
    folder = os.path.expanduser(repo.config.get("core.hookspath") or f"{repo.common_dir}/hooks")
    # husky installs stubs that git ignores. They would run the checkout's scripts, and not the slot's.
    husky = re.fullmatch(r"((?:.*/)?\.husky)(/_)?/?", folder.removeprefix(f"{repo.root}/"))
    texts = {name: text_of(tree / name) for name in os.listdir(tree) if name in _DECLARING}
    hooks = {}
    for name, argument in (("pre-commit", ""), ("commit-msg", f" {commit_message.FILE}")):
        hook = None if husky else _installed(repo, tree, f"{folder}/{name}", argument)
        script = f"{husky[1] if husky else '.husky'}/{name}"
        if hook is None and os.path.isfile(os.path.join(tree, script)):
            hook = Hook(f"{_NODE_TOOLS}{node.launcher(tree)}sh -e {shlex.quote(script)}{argument}")
        if hook := hook or _declared(tree, texts, name, argument):
            hooks[name] = hook
    return hooks


def _installed(repo: Repo, tree: Path, file: str, argument: str) -> Hook | None:
    for place in dict.fromkeys(os.path.join(top, file) for top in (tree, repo.root)):
        if os.access(place, os.X_OK) and (installed := Path(place)).is_file():
            is_local = installed.is_relative_to(repo.common_dir) or not installed.is_relative_to(tree)
            path = str(installed) if is_local else f"./{installed.relative_to(tree)}"
            return Hook(shlex.quote(path) + argument, is_local=is_local)
    return None


def _declared(tree: Path, texts: dict[str, str], name: str, argument: str) -> Hook | None:
    if any(re.search(f"^{name}:", text, re.MULTILINE) for file, text in texts.items() if file in _LEFTHOOK):
        return _if_installed("lefthook", f"run {name}{argument}")
    if config := texts.get(".pre-commit-config.yaml"):
        tool = "prek" if shutil.which("prek") and not shutil.which("pre-commit") else "pre-commit"
        if name == "pre-commit":
            return _if_installed(tool, "run")
        if name in config:
            return _if_installed(tool, f"run --hook-stage {name} --commit-msg-filename{argument}")
    try:
        command = json.loads(texts["package.json"])["simple-git-hooks"][name]
    except (ValueError, LookupError, TypeError):
        return None
    return Hook(f"{_NODE_TOOLS}{node.launcher(tree)}sh -c -- {shlex.quote(str(command))} {name}{argument}")


def _if_installed(tool: str, arguments: str) -> Hook:
    """`setup` may install the tool, so only the slot can tell."""
    return Hook(f"{_NODE_TOOLS}if command -v {tool} >/dev/null; then {tool} {arguments}; fi", needs=tool)


class HookChecks:
    """The hooks that an attempt's slot has at this moment."""

    def __init__(self, tree: Worktree, checker: Checker, attempt: AttemptInput) -> None:
        self.tree, self.host, self.checker, self.attempt = tree, tree.host, checker, attempt
        self.found = find(tree.repo, tree.path)
        self.pre_commit, self.commit_msg = self.found.get("pre-commit"), self.found.get("commit-msg")

    def untried(self) -> list[Hook]:
        return [hook for hook in self.found.values() if hook.command not in self.host.tried_hooks]

    async def try_out(self) -> Failure | None:
        """Run each hook with nothing staged, so that one which cannot run at all is found before a builder is paid."""
        async with self.host.hook_trial:
            for hook in self.untried():
                failure = await self._run(hook, Work(self.attempt.base, self.attempt.base))
                if failure and failure.kind is not Kind.VERIFY:
                    return None if failure.kind is Kind.SETUP else failure  # the work so far may mend the setup
                if hook not in find(self.tree.repo, self.tree.path).values():  # the work so far adds it
                    continue
                if failure and re.search(_CANNOT_RUN, failure.evidence):
                    return _broken(self._named(failure, hook))
                self.host.tried_hooks[hook.command] = failure.evidence if failure else ""
        return None

    async def check_message(self, work: Work) -> tuple[Work, Failure | None]:
        """Returns the work with whatever the `commit-msg` hook made of its message."""
        if self.commit_msg is None:
            return work, None
        message, file = self._message(work), self.tree.path / commit_message.FILE
        if (failure := await self._run(self.commit_msg, work)) and failure.kind is Kind.VERIFY:
            evidence = (
                f"{failure.evidence}\nThe project's commit-msg hook refused this commit message:\n\n"
                f"{commit_message.cleaned(message)}\n\nGive another, between a line <commit-message> and a line "
                "</commit-message>. Your files can stay as they are."
            )
            return work, replace(self._named(failure, self.commit_msg), evidence=evidence)
        if failure or file.is_symlink() or not file.is_file() or text_of(file) == message:
            return work, failure
        edited = self.host.secrets.redact(commit_message.cleaned(text_of(file)))
        return await to_thread.run_sync(self.tree.as_work, self.attempt, f"{work.commit}^{{tree}}", edited), None

    def explained(self, failure: Failure) -> Failure:
        """Name the `pre-commit` hook in its failure, and call it broken if it failed so without the work too.

        So does a sound hook that wants something added, such as a changelog entry. So a builder gets one try at it.
        """
        hook, told = self.pre_commit, self.attempt.feedback
        if not (hook and failure.kind is Kind.VERIFY and failure.command == hook.command):
            return failure
        has_had_try = self.attempt.recheck or (told is not None and told.command == hook.command)
        failure = self._named(failure, hook)
        if has_had_try and _words(failure.evidence) == _words(self.host.tried_hooks.get(hook.command, "")):
            return _broken(failure)
        return replace(failure, evidence=f"This is the project's pre-commit hook.\n{failure.evidence}")

    async def _run(self, hook: Hook, work: Work) -> Failure | None:
        return await self.checker.confirmed(lambda: self._run_once(hook, work))

    async def _run_once(self, hook: Hook, work: Work) -> Failure | None:
        if failure := await self.tree.reset_for_checks(work.commit, self.checker, staged_on=work.base):
            return failure
        if hook is self.commit_msg:
            file = self.tree.path / commit_message.FILE
            file.unlink(missing_ok=True)  # `setup` may have run a builder's code, and left a link here
            file.write_text(self._message(work), "utf-8", errors="replace")
        self.checker.folder = ""
        return await self.checker.run(Kind.VERIFY, [hook.command])

    def _message(self, work: Work) -> str:
        return commit_message.whole(self.attempt.spec, self.host.run_id, work.message, self.host.secrets)

    def _named(self, failure: Failure, hook: Hook) -> Failure:
        name = "the pre-commit hook" if hook is self.pre_commit else "the commit-msg hook"
        return replace(failure, detail=failure.detail.replace(f"`{one_line(hook.command, 80)}`", name, 1))


def _broken(failure: Failure) -> Failure:
    return Failure(Kind.PLAN, f"with nothing staged too, {failure.detail}; {_MEND}", of_hook=True)


def _words(output: str) -> set[str]:
    """What stays the same between two runs of a check, unlike its timings, its counts and the order of its lines."""
    return set(re.findall(r"\b[^\W\d]\w*", output))

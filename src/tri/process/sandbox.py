"""The one policy that confines builders and checks, worked out from the settings and this machine."""

import os
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from tri.engines import engine_named, engine_names, program_of
from tri.engines.base import Access, Env, home_in
from tri.engines.policy import Policy, Right, Rights, is_inside, is_pattern, made, real
from tri.process import bubblewrap, sandbox_paths
from tri.process.environment import Environments
from tri.runs.layout import private_home, state_home
from tri.specs.settings import Settings


def engine_fault(name: str, settings: Settings, env: Env) -> str | None:
    """Why this engine's builders cannot be confined here, with the cure."""
    engine = engine_named(name, settings)
    if engine is None or engine.keeps_users_rights:
        return None
    if engine.has_sandbox:
        return engine.sandbox_fault(program_of(name, settings), env, bubblewrap.isolation_fault())
    return bubblewrap.fault()


class Sandbox:
    """Gives the policy for each command of a run. None means that the command is not confined."""

    def __init__(self, settings: Settings, envs: Environments, root: Path, fixed: Iterable[Path]) -> None:
        """`root` is the user's checkout. It stays read-only wherever it is, as do `fixed` and all other slots."""
        self._settings, self._keys, self._root = settings, envs.all_keys, root
        self._fixed = tuple(map(real, (root, *fixed, Path(state_home()))))
        self._home = real(home_in(os.environ))
        self._faults: dict[str, str | None] = {}

    def for_check(self, tree: Path, env: Env, *, is_setup: bool = False) -> Policy | None:
        sandbox = self._settings.sandbox
        if not sandbox.enabled or bubblewrap.fault():
            return None
        return self._policy(self._shared | _own(tree, env), network=is_setup or sandbox.network is not False)

    def for_builder(self, name: str, access: Access, tree: Path, env: Env) -> Policy | None:
        engine, sandbox = engine_named(name, self._settings), self._settings.sandbox
        may_write = access in ("write", "measure")
        # `sandbox: off` gives a builder room for its work, which a read-only task does not need.
        if engine is None or engine.keeps_users_rights or (may_write and not sandbox.enabled):
            return None
        if name not in self._faults:
            is_required = engine.needs_sandbox and sandbox.enabled  # preflight has seen to it
            self._faults[name] = None if is_required else engine_fault(name, self._settings, env)
        if self._faults[name]:
            return None
        shared, own = self._shared, _own(tree, env)
        if not may_write:
            shared = {path: "read" if right == "write" else right for path, right in shared.items()}
        if tree == self._root:  # in place, the repository is the user's
            own[real(tree / ".git")] = "read"
        if not engine.has_sandbox:  # the CLI itself needs its folders, its login and the network, whatever its tools do
            needed, keys = engine.own_rights(env), (*self._keys, *self._settings.for_engine(name).env)
            shared = {path: right for path, right in shared.items() if right != "hidden" or not is_inside(path, needed)}
            return self._policy(shared | own | needed, network=True, shown=keys)
        if not may_write:  # and no setting changes that
            return replace(self._policy(shared, network=False), fixed=("/",))
        wanted = self._settings.approval_mode == "full-auto" if sandbox.network is None else sandbox.network
        return self._policy(self._nameable | own, network=wanted and access == "write")

    def _policy(self, rights: Rights, *, network: bool, shown: Iterable[str] = ()) -> Policy:
        present = {path: rights[path] for path in sorted(rights) if os.access(path, os.F_OK)}
        hidden = self._keys.union(sandbox_paths.CREDENTIAL_VARIABLES).difference(self._settings.pass_env, shown)
        return Policy(present, self._fixed, tuple(sorted(hidden)), network, self._home)

    @cached_property
    def _shared(self) -> Rights:
        """The rights that are the same in every slot. Of two rules for one path, the later holds."""
        sandbox = self._settings.sandbox
        readable = list(map(real, sandbox.read))
        rules: list[tuple[Iterable[str], Right]] = [
            (map(real, ("/tmp", os.environ.get("TMPDIR") or "/tmp")), "write"),
            ((path for path in map(real, self._credentials()) if not is_inside(path, readable)), "hidden"),
            (readable, "read"),
            (map(made, sandbox.write), "write"),
            (self._fixed, "read"),
            ([private_home()], "hidden"),
        ]
        caches = sandbox_paths.caches(self._home, {self._root, self._root / self._settings.dir}, os.environ)
        return caches | {path: right for paths, right in rules for path in paths}

    @cached_property
    def _nameable(self) -> Rights:
        """The CLIs cannot protect a path that looks like a pattern, so the folders around one stay closed."""
        unnameable = [path for path, right in self._shared.items() if right != "write" and is_pattern(path)]
        around = {str(folder) for path in unnameable for folder in Path(path).parents}
        return {path: right for path, right in self._shared.items() if right != "write" or path not in around}

    def _credentials(self) -> set[str | Path]:
        found: set[str | Path] = {*sandbox_paths.credentials(self._home, os.environ, self._settings.pass_env)}
        for name in engine_names(self._settings):
            if engine := engine_named(name, self._settings):
                found.update(engine.credential_files(os.environ))
                if variables := self._settings.for_engine(name).variables:
                    found.update(engine.credential_files(os.environ | variables))
        return found


def _own(tree: Path, env: Env) -> Rights:
    """A builder may have put a link at `.git`, which must not make its target writable."""
    folders = [] if tree.is_symlink() else [top := real(tree), f"{top}/.git"]
    folders.append(real(env.get("TMPDIR") or "/tmp"))
    return {folder: "write" for folder in folders if not os.path.islink(folder)}

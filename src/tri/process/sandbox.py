"""The one policy that confines builders and checks, worked out from the settings and this machine."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from tri.engines import engine_named, engine_names, program_of
from tri.engines.base import Access, Engine, home_in
from tri.engines.policy import Policy, Right, is_pattern
from tri.process import bubblewrap, sandbox_paths
from tri.process.environment import Environments
from tri.runs.layout import state_home
from tri.specs.settings import Settings


def engine_fault(name: str, settings: Settings, env: Mapping[str, str]) -> str | None:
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
        self._settings, self._envs, self._root = settings, envs, root
        self._fixed = (root, *fixed, Path(state_home()))
        self._home = _real(home_in(os.environ))
        self._faults: dict[str, str | None] = {}

    def for_check(self, tree: Path, env: Mapping[str, str], *, is_setup: bool = False) -> Policy | None:
        sandbox = self._settings.sandbox
        if not sandbox.enabled or bubblewrap.fault():
            return None
        return self._policy(self._shared | self._own(tree, env), network=is_setup or sandbox.network is not False)

    def for_builder(self, name: str, access: Access, tree: Path, env: Mapping[str, str]) -> Policy | None:
        engine, sandbox = engine_named(name, self._settings), self._settings.sandbox
        may_write = access in ("write", "measure")
        # `sandbox: off` gives a builder room for its work, which a read-only task does not need.
        if engine is None or engine.keeps_users_rights or (may_write and not sandbox.enabled):
            return None
        is_required = engine.needs_sandbox and sandbox.enabled  # preflight has seen to it
        if not is_required and self._fault(name, env):
            return None
        shared, own = self._shared if may_write else self._for_reading, self._own(tree, env)
        if tree == self._root:  # in place, the repository is the user's
            own[_real(tree / ".git")] = "read"
        if not engine.has_sandbox:  # the CLI itself may write in its folder, whatever its tools may do
            return self._around_cli(name, engine, shared | own, env)
        if not may_write:  # and no setting changes that
            return replace(self._policy(shared, network=False), fixed=(Path("/"),))
        wanted = self._settings.approval_mode == "full-auto" if sandbox.network is None else sandbox.network
        return self._policy(_nameable(shared) | own, network=wanted and access == "write")

    def _fault(self, name: str, env: Mapping[str, str]) -> str | None:
        if name not in self._faults:
            self._faults[name] = engine_fault(name, self._settings, env)
        return self._faults[name]

    def _around_cli(self, name: str, engine: Engine, rights: dict[Path, Right], env: Mapping[str, str]) -> Policy:
        """A CLI that is confined as a whole needs the network, its own folders and its own credentials."""
        needed = [_real(folder) for folder in engine.state_folders(env)]
        for folder in needed:
            sandbox_paths.make(folder)
        closed = [path for path, right in rights.items() if right == "hidden" and any(map(path.is_relative_to, needed))]
        shown = (*self._envs.all_keys, *self._settings.for_engine(name).env)
        opened: dict[Path, Right] = dict.fromkeys([*needed, *closed], "write")
        return self._policy(rights | opened, network=True, shown=shown)

    def _policy(self, rights: Mapping[Path, Right], *, network: bool, shown: Iterable[str] = ()) -> Policy:
        present = [path for path in rights if os.path.exists(path)]
        variables = {*sandbox_paths.CREDENTIAL_VARIABLES, *self._envs.all_keys}
        return Policy(
            rights={path: rights[path] for path in sorted(present, key=lambda path: len(path.parts))},
            fixed=self._always_read_only,
            hidden_variables=tuple(sorted(variables.difference(self._settings.pass_env, shown))),
            network=network,
            home=self._home,
        )

    def _own(self, tree: Path, env: Mapping[str, str]) -> dict[Path, Right]:
        # A builder may have put a link at `.git`, which must not make its target writable.
        rights: dict[Path, Right] = {_real(path): "write" for path in (tree, tree / ".git") if not path.is_symlink()}
        return rights | {_real(env.get("TMPDIR") or "/tmp"): "write"}

    @cached_property
    def _always_read_only(self) -> tuple[Path, ...]:
        return tuple(map(_real, self._fixed))

    @cached_property
    def _shared(self) -> dict[Path, Right]:
        """The rights that are the same in every slot. Of two rules for one path, the later holds."""
        sandbox, fixed = self._settings.sandbox, self._always_read_only
        usual = [Path("/tmp"), Path(os.environ.get("TMPDIR") or "/tmp")]
        usual += sandbox_paths.caches(self._home, self._root, self._settings.dir, os.environ)
        opened, readable = list(map(_real, sandbox.write)), list(map(_real, sandbox.read))
        for path in opened:
            sandbox_paths.make(path)
        hidden = [path for path in map(_real, self._credentials()) if not any(map(path.is_relative_to, readable))]
        rules: list[tuple[Iterable[Path], Right]] = [
            (map(_real, usual), "write"),
            (hidden, "hidden"),
            (readable, "read"),
            (opened, "write"),
            (fixed, "read"),
        ]
        return {path: right for paths, right in rules for path in paths}

    @cached_property
    def _for_reading(self) -> dict[Path, Right]:
        return {path: "hidden" if right == "hidden" else "read" for path, right in self._shared.items()}

    def _credentials(self) -> list[Path]:
        found = list(sandbox_paths.credentials(self._home, os.environ, self._settings.pass_env))
        for name in engine_names(self._settings):
            if engine := engine_named(name, self._settings):
                found += engine.credential_files(os.environ)
                found += engine.credential_files({**os.environ, **self._settings.for_engine(name).variables})
        return found


def _nameable(rights: dict[Path, Right]) -> dict[Path, Right]:
    """The CLIs cannot be told to protect a path that looks like a pattern, so the folders around one stay closed."""
    unnameable = [path for path, right in rights.items() if right != "write" and is_pattern(path)]
    around = {folder for path in unnameable for folder in path.parents}
    return {path: right for path, right in rights.items() if right != "write" or path not in around}


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))

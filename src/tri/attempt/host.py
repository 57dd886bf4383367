"""What all the attempts on one machine share."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from tri.process.clock import Clock
from tri.process.descendants import OWN, Descendants
from tri.process.environment import Environments, redirected
from tri.process.job import Job, JobFiles
from tri.process.secrets import Secrets
from tri.specs.settings import FILE_NAMES, Settings
from tri.workspace.python_paths import import_roots
from tri.workspace.repo import Repo
from tri.workspace.slot import Slot
from tri.workspace.untracked import files_to_copy


class Host:
    def __init__(
        self, run_id: str, settings: Settings, root: Path, repo: Repo | None, attempts: Path, plan: Path
    ) -> None:
        """Without a repository, tasks run in `root` itself. `plan` is the task folder, which builders may read."""
        self.run_id, self.settings, self.root, self.repo = run_id, settings, root, repo
        self.attempts, self.plan = attempts, plan
        self.plan_files: set[str] = set()  # relative to the root
        self.clock, self.descendants = Clock(), Descendants(attempts)
        self.copied = files_to_copy(root, settings.copied) if repo else []
        self.envs = Environments(
            settings, {"TRI_RUN": run_id, "TRI_TASK_DIR": str(plan), **(repo.identity if repo else {})}
        )
        self.secrets = secrets_in_reach(settings, self.envs, (root / name for name in self.copied))
        self._import_roots = import_roots(root) if repo else []
        self._slots: dict[int, Slot] = {}
        self.protect(str(place / name) for place in (plan, root) for name in FILE_NAMES)

    def open(self) -> None:
        """Before any job is started here."""
        os.environ[self.descendants.variable] = OWN
        self.attempts.mkdir(mode=0o700, parents=True, exist_ok=True)

    def protect(self, files: Iterable[str]) -> None:
        """Builders' edits to these files of the task folder do not land."""
        inside = f"{self.root}/"
        paths = (os.path.normpath(os.path.join(self.plan, file)) for file in files)
        self.plan_files.update(path.removeprefix(inside) for path in paths if path.startswith(inside))

    def slot(self, number: int) -> Slot:
        assert self.repo is not None
        if number not in self._slots:
            self._slots[number] = Slot(self.repo, self.repo.slot_path(self.run_id, number))
        return self._slots[number]

    def job(self, name: str, mark: str) -> Job:
        return Job(JobFiles(self.attempts / name), mark, self.descendants, self.clock)

    def env_in(self, tree: Path, env: Mapping[str, str]) -> dict[str, str]:
        return {**env, **(redirected(env, self.root, tree, self._import_roots) if self.repo else {})}


def secrets_in_reach(settings: Settings, envs: Environments, copied: Iterable[Path]) -> Secrets:
    configured = (pair for engine in settings.engines.values() for pair in engine.env.items())
    keys = (("KEY", os.environ.get(name, "")) for name in envs.all_keys)
    return Secrets([*os.environ.items(), *configured, *keys], copied)

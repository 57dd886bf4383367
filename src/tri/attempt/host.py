"""What all the attempts on one machine share."""

import os
import threading
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

import anyio

from tri.attempt import commit_message
from tri.attempt.sightings import recall, secrets_in_reach
from tri.process.clock import Clock
from tri.process.descendants import OWN, Descendants
from tri.process.environment import Environments, redirected
from tri.process.job import Job, JobFiles
from tri.process.sandbox import Sandbox
from tri.specs.settings import FILE_NAMES, Settings
from tri.workspace import linked_worktrees, unlanded
from tri.workspace.pool import Pool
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
        recalled = recall(attempts.parent, repo.git) if repo else ()
        self.secrets = secrets_in_reach(settings, self.envs, (root / name for name in self.copied), recalled)
        runs = attempts.parent.parent
        self.sandbox = Sandbox(settings, self.envs, root, [runs, repo.common_dir] if repo else [runs])
        self._import_roots = import_roots(root, settings.dir) if repo else []
        self._slots: dict[int, Slot] = {}  # by number
        self._slots_by_path: dict[Path, Slot] = {}
        self.recent_subjects: list[str] | None = None  # of the project's commits, once a builder needs them
        self._learning = threading.Lock()
        self._held: set[str] = set()
        self.hook_trial = anyio.Lock()
        self.tried_hooks: dict[str, str] = {}  # by command, how it failed with nothing staged, if it did
        self.known_as_ignored: set[str] = set()  # new files of which a builder has been told that git ignores them
        self.protect(str(place / name) for place in (plan, root, root / settings.dir) for name in FILE_NAMES)

    def open(self) -> None:
        """Call before any job is started here."""
        os.environ[self.descendants.variable] = OWN
        self.attempts.mkdir(mode=0o700, parents=True, exist_ok=True)

    def protect(self, files: Iterable[str]) -> None:
        """Builders' edits to these files of the task folder do not land."""
        inside = f"{self.root}/"
        paths = (os.path.normpath(os.path.join(self.plan, file)) for file in files)
        self.plan_files.update(path.removeprefix(inside) for path in paths if path.startswith(inside))

    def learn_recent_subjects(self, commit: str) -> None:
        """Once for all slots, though several start at the same moment."""
        assert self.repo is not None
        with self._learning:
            if self.recent_subjects is None:
                self.recent_subjects = commit_message.recent_subjects(self.repo, commit)

    def hold(self, objects: Iterable[str]) -> None:
        """Keep commits or trees from `git gc` until the run ends."""
        assert self.repo is not None
        new = set(objects) - self._held
        unlanded.hold(self.repo, self.run_id, new)
        self._held |= new

    @cached_property
    def pool(self) -> Pool:
        assert self.repo is not None
        return Pool.of(self.repo)

    def slot(self, number: int) -> Slot:
        """The run's slot of this number, which is leased at its first use."""
        return self._leased(number)

    def leased_slots(self) -> dict[int, Slot]:
        """By number, every slot that the run has on this machine, also from before a resume."""
        assert self.repo is not None
        numbers = {*self.pool.leased(self.run_id), *linked_worktrees.numbers(self.repo, self.run_id)}
        return {number: self._leased(number) for number in numbers}

    def _leased(self, number: int) -> Slot:
        assert self.repo is not None
        if number not in self._slots:
            slot = linked_worktrees.as_slot(self.repo, self.run_id, number)
            if slot is None:
                home = self.pool.lease(self.run_id, number)
                slot = Slot(self.repo, home, home / f"slot-{number}")
            self._slots[number] = self._slots_by_path[slot.path] = slot
        return self._slots[number]

    def give_back(self, number: int) -> None:
        self.pool.release(self._slots.pop(number).home)

    def job(self, name: str, mark: str) -> Job:
        return Job(JobFiles(self.attempts / name), mark, self.descendants, self.clock)

    def env_in(self, tree: Path, env: Mapping[str, str], folder: str = "") -> dict[str, str]:
        """The environment of a command that runs in `folder` of a slot's tree. In place, it is `env` unchanged."""
        if (slot := self._slots_by_path.get(tree)) is None:
            return dict(env)
        own = redirected(env, self.root, tree, folder, self._import_roots)
        # The ceiling keeps git in `TMPDIR` from finding a repository further up, such as one of the user's dotfiles.
        return own | {"TMPDIR": str(slot.tmp), "TRI_PORT": str(slot.port), "GIT_CEILING_DIRECTORIES": str(slot.home)}

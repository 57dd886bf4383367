"""The flags of a dispatch, and the configuration that they make together with `tri.yaml`."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from tri.core.values import Config, GateMode
from tri.engines import default_engine
from tri.specs.settings import ApprovalMode

PARALLEL = 4


@dataclass(frozen=True, kw_only=True)
class Options:
    """None, or False, is a flag that was not given."""

    path: Path
    cwd: Path | None = None
    format: str | None = None
    only: tuple[str, ...] = ()
    sample: int | None = None
    parallel: bool = False
    concurrency: int | None = None
    engine: str | None = None
    approval_mode: ApprovalMode | None = None
    gate: GateMode | None = None
    branch: str | None = None
    in_place: bool = False
    allow_dirty: bool = False
    force: bool = False
    max_tokens: int | None = None
    max_cost: float | None = None
    max_time: float | None = None
    max_quota: float | None = None
    fail_fast: bool = False
    review: bool = False
    cluster: str | None = None
    pull_request: bool = False
    detach: bool = False
    resume: str | None = None  # a run's id, or `latest`
    retry: tuple[str, ...] = ()
    retry_failed: bool = False
    reload_settings: bool = False

    @property
    def resumes(self) -> bool:
        return bool(self.resume or self.retry or self.retry_failed or self.reload_settings)

    @property
    def typed(self) -> str:
        """The path as it can be typed again."""
        return f"./{self.path}" if str(self.path).startswith("-") else str(self.path)


def overlay(config: Config, options: Options) -> Config:
    """The configuration with the flags that were given laid over it."""
    cluster = config.cluster if options.cluster is None else options.cluster
    settings = {
        "engine": options.engine or (None if cluster else default_engine(config.settings)),  # workers have their own
        "approval_mode": options.approval_mode,
        "review": "all" if options.review else None,
    }
    flags = {
        "engine": options.engine,
        "approval_mode": options.approval_mode,
        "concurrency": options.concurrency or options.parallel,
        "review": options.review,
    }
    given = {
        "concurrency": options.concurrency or (_parallel_width(config) if options.parallel else None),
        "gate_mode": options.gate,
        "branch": options.branch,
        "max_tokens": options.max_tokens,
        "max_cost": options.max_cost,
        "max_time": options.max_time,
        "max_quota": options.max_quota,
        "fail_fast": options.fail_fast or None,
        "cluster": options.cluster,
        "pull_request": options.pull_request or None,
    }
    config = replace(
        config,
        settings=config.settings.model_copy(update={key: value for key, value in settings.items() if value}),
        flagged=tuple(key for key, value in flags.items() if value or key in config.flagged),
        unattended=is_ci() and not options.detach,
    )
    return replace(config, **{key: value for key, value in given.items() if value is not None})  # type: ignore[arg-type]


def _parallel_width(config: Config) -> int:
    """What --parallel means: the concurrency of the settings or of the run so far, unless that is one."""
    for width in (config.settings.concurrency or 1, config.concurrency):
        if width > 1:
            return width
    return PARALLEL


def is_ci() -> bool:
    return os.environ.get("CI", "").lower() not in ("", "0", "false")

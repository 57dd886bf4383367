"""The flags of a dispatch, and the configuration that they make together with `tri.yaml`."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from tri.core.values import Config, GateMode
from tri.engines import default_engine
from tri.specs.settings import ApprovalMode

PARALLEL = 4
# The flags that set the `Config` field of the same name.
_CONFIG_FLAGS = "branch", "cluster", "fail_fast", "pull_request", "max_tokens", "max_cost", "max_time", "max_quota"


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
    given = {
        name: value for name in _CONFIG_FLAGS if (value := getattr(options, name)) is not None and value is not False
    }
    config = replace(
        config, **given, gate_mode=options.gate or config.gate_mode, unattended=is_ci() and not options.detach
    )
    settings = {"engine": options.engine, "approval_mode": options.approval_mode, "review": options.review and "all"}
    settings = {key: value for key, value in settings.items() if value}
    flagged = [*config.flagged, *settings]
    if options.concurrency or options.parallel:
        config = replace(config, concurrency=options.concurrency or _parallel_width(config))
        flagged.append("concurrency")
    if not (options.engine or config.cluster):  # workers have their own
        settings["engine"] = default_engine(config.settings)
    return replace(config, settings=config.settings.model_copy(update=settings), flagged=tuple(dict.fromkeys(flagged)))


def _parallel_width(config: Config) -> int:
    """What --parallel means: the concurrency of the settings or of the run so far, unless that is one."""
    for width in (config.settings.concurrency or 1, config.concurrency):
        if width > 1:
            return width
    return PARALLEL


def is_ci() -> bool:
    return os.environ.get("CI", "").lower() not in ("", "0", "false")

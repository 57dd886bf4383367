"""The keys of `tri.yaml`."""

import os
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from tri.specs.values import Folder, Globs, Names, Percent, Review, Seconds, Texts, Words

FILE_NAMES = ("tri.yaml", "tri.yml")
ApprovalMode = Literal["suggest", "auto-edit", "full-auto"]
_Variable = Annotated[str, BeforeValidator(lambda value: "" if value is None else value)]


class _Keys(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", populate_by_name=True, defer_build=True, allow_inf_nan=False)


class Prices(_Keys):
    """US dollars for a million tokens."""

    input: float = Field(ge=0)
    cached: float = Field(ge=0)
    output: float = Field(ge=0)


class EngineSettings(_Keys):
    kind: str | None = Field(default=None, description="The built-in engine that this is another account of.")
    command: Words = Field(default=(), description="A program that takes the prompt on stdin and answers on stdout.")
    model: str | None = None
    concurrency: int | None = Field(default=None, ge=1, description="The most builders of this engine at once.")
    fallback: str | None = Field(default=None, description="The engine that takes over while this one is unavailable.")
    max_quota: Percent | None = Field(default=None, description="Start no builder once this much of a plan is used.")
    args: Words = Field(default=(), description="Further command-line arguments.")
    env: dict[str, _Variable] = Field(default={}, description="Further environment variables.")
    pass_env: Names = Field(default=(), description="Variables that are this engine's own keys.")
    prices: Prices | None = Field(default=None, description="Lets tri work out a cost that the engine does not report.")

    @property
    def variables(self) -> dict[str, str]:
        """`env` on this machine, with `~/` spelled out: no shell comes between tri and the engine to do that."""
        return {name: os.path.expanduser(text) if text.startswith("~/") else text for name, text in self.env.items()}


def _full_paths(paths: tuple[str, ...]) -> tuple[str, ...]:
    for path in paths:
        if not path.startswith(("/", "~/")) and path != "~":
            raise ValueError(f"{path!r} is not a full path; begin it with / or ~/")
        if "*" in path or "$" in path:
            raise ValueError(f"{path!r} has a pattern or a variable; name the file or folder itself")
    return paths


class SandboxSettings(_Keys):
    enabled: bool = True
    write: Annotated[Texts, AfterValidator(_full_paths)] = Field(default=(), description="Further writable paths.")
    read: Annotated[Texts, AfterValidator(_full_paths)] = Field(default=(), description="Paths that are not hidden.")
    network: bool | None = Field(default=None, description="By default checks have it, and builders in full-auto.")


def _switch(value: object) -> object:
    """`sandbox: off` is short for `sandbox: {enabled: false}`."""
    return {"enabled": value} if isinstance(value, str | bool) else value


_UNSET = EngineSettings.model_construct()


class Settings(_Keys):
    engine: str | None = Field(default=None, description="The engine of tasks that name none.")
    concurrency: int | None = Field(default=None, ge=1, description="The most tasks at once.")
    approval_mode: Annotated[ApprovalMode, BeforeValidator(lambda it: str(it).lower().replace("_", "-"))] = "auto-edit"
    dir: Folder = Field(default="", description="The project's folder, from the root; else where tri is started.")
    setup: Texts | None = Field(default=None, description="Prepares a slot. Inferred from lock files if absent.")
    teardown: Texts = Field(default=(), description="Undoes what `setup` made outside the slot.")
    copied: Names = Field(default=(), alias="copy", description="Ignored files that each slot needs.")
    keep: Globs = Field(default=(), description="Ignored caches that may stay in a slot.")
    allow: Names | None = Field(default=None, description="Commands that a builder may run in auto-edit.")
    gate: Texts = Field(default=(), description="Must pass on the merged tree before anything lands.")
    hooks: bool = Field(default=True, description="Run the project's pre-commit and commit-msg hooks as checks.")
    protect: Globs = Field(default=(), description="Globs of files that no task may change.")
    review: Review = Field(default="auto", description="Which work is reviewed. auto: what touches its own checks.")
    reviewer: str | None = Field(default=None, description="Who reviews, as engine or engine:model.")
    escalate: Names = Field(default=(), description="Who takes over a failing task, each as engine or engine:model.")
    check_timeout: Seconds = Field(default=1800, description="The limit on each setup, verify and gate command.")
    stall_timeout: Seconds = Field(default=900, description="How long a builder may show no sign of work.")
    backoff: Seconds = Field(default=5, description="The first delay before a retry after a provider's error.")
    orphan_timeout: Seconds = Field(default=600, description="How long builders may outlive the dispatcher.")
    pass_env: Names = Field(default=(), description="Credentials that checks and run tasks may see.")
    not_secret: Texts = Field(default=(), description="Variables that tri takes for secrets, and that are not.")
    sandbox: Annotated[SandboxSettings, BeforeValidator(_switch)] = Field(
        default=SandboxSettings.model_construct(), description="Adjusts what builders and checks may reach; or `off`."
    )
    on_signal: str | None = Field(default=None, description="A command to run when the signal's first word changes.")
    engines: dict[str, EngineSettings] = {}
    members: Names = Field(default=(), description="Who takes part in a protocol, each as engine or engine:model.")
    roles: Texts = Field(default=(), description="A charter for each member of an investigation.")

    def for_engine(self, name: str) -> EngineSettings:
        return self.engines.get(name) or _UNSET

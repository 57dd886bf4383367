"""The keys of a task file, and other tools' names for them."""

import re
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from tri.engines import BUILT_IN
from tri.specs.agents import engine_name
from tri.specs.values import Approval, Checks, Command, Folder, Globs, Names, Paths, Review, Seconds, SizeWord, fold


class TaskKeys(BaseModel):
    """A task's front matter, or a task in a YAML file."""

    model_config = ConfigDict(title="tri task", defer_build=True)

    id: str | None = Field(None, description="Defaults to the file's name without its suffix.")
    title: str = Field("", description="Defaults to the first heading.")
    prompt: str = Field("", description="What to do. In Markdown, the body is the prompt.")
    depends_on: Names = Field((), description="Ids that must land first.")
    blocks: Names = Field((), description="Ids that wait for this task.")
    conflicts_with: Names = Field((), description="Ids that never run at the same time as this one.")
    touches: Names = Field((), description="Tasks that share one of these names never run at the same time.")
    parallel: bool | None = Field(None, description="If false, nothing runs beside this task.")
    parent: str | None = Field(None, description="The task that this one is part of. Only leaves run.")
    status: str = Field("", description="Finished, cancelled and deferred tasks do not run.")
    engine: Annotated[str, AfterValidator(engine_name)] | None = Field(
        None, description=f"{', '.join(sorted(BUILT_IN))}, or an engine named in tri.yaml."
    )
    model: str | None = Field(None, description="The model, as the engine names it.")
    run: Command | None = Field(None, description="A shell command in place of an agent.")
    verify: Checks = Field((), description="Commands that must exit 0 in the task's tree.")
    files: Globs = Field((), description="Globs, in gitignore syntax, that the task may change.")
    protect: Globs = Field((), description="Globs of files that the task may not change.")
    review: Review | None = Field(None, description="Whether its work is reviewed. auto: if it touches its checks.")
    reviewer: str | None = Field(None, description="Who reviews it, as engine or engine:model.")
    escalate: Names | None = Field(None, description="Who takes over if it keeps failing, as engine or engine:model.")
    dir: Folder = Field("", description="Where its commands run and its files begin, from the project's folder.")
    for_each: Globs | None = Field(None, description="A glob of committed paths, or a list: a task for each {item}.")
    readonly: bool = Field(False, description="The deliverable is the final message; the tree must not change.")
    size: SizeWord = Field("M", description="Sets the timeout and the token warning.")
    timeout: Seconds | None = Field(None, description="The limit on each attempt, like 90s, 20m or 2h.")
    retries: int | None = Field(None, ge=0, description="Further attempts after the first.")
    approval: Approval = Field("none", description="If required, the task waits for tri approve.")
    skill: str | None = Field(None, description="The path of a SKILL.md that the builder must follow.")
    context: Paths = Field((), description="Documents that the builder should read, relative to the spec.")


NAMES = {fold(name): name for name in TaskKeys.model_fields}
# A `TaskSpec` holds these under the same names, with the same values.
PLAIN = (
    "depends_on", "conflicts_with", "model", "run", "verify", "files", "dir", "protect", "review", "reviewer",
    "escalate", "readonly", "size", "timeout", "retries",
)  # fmt: skip
EDGE_KEYS = {"dependson", "dependencies", "dependency", "depends", "deps", "blockedby", "needs"}
# These may list anything, such as tools, so only what names a task is taken from them.
HINT_KEYS = re.compile("after|requires|prerequisites|prereqs|predecessors|waitsfor|dependsontasks|block(ers|ingtasks)")
# Each gives way to tri's own key.
STAND_INS = {
    "taskid": "id",
    "ticketid": "id",
    "name": "title",
    "description": "prompt",
    "parenttaskid": "parent",
    "parentid": "parent",
    "state": "status",
}
# A file that has one of these is a task.
SURE_KEYS = {"run", "verify", "engine", "files", "readonly", "conflictswith", "foreach", *EDGE_KEYS}
SURE_KEYS |= {"prompt", "timeout", "retries", "approval", "blocks", "protect", "touches"}
# A slip in one of these would lose a check, a bound or an order.
GUARDED_EDGES = ("depends_on", "dependencies", "conflicts_with", "blocked_by")
GUARDED_ALWAYS = (*GUARDED_EDGES, "verify", "engine", "readonly", "timeout", "retries", "for_each")
# Trackers have keys of their own that are one letter from these: `fixes`, `mode`, `skills`.
GUARDED = (*GUARDED_ALWAYS, "title", "prompt", "model", "run", "files", "size", "approval", "skill", "escalate")
MISTAKES = {
    "retry": "retries",
    "maxretries": "retries",
    "dependentson": "depends_on",
    "conflicts": "conflicts_with",
    "protected": "protect",
    "protects": "protect",
}

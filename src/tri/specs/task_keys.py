"""The keys of a task file, and the forms that their values may take."""

import re
import shlex
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from tri.engines import BUILT_IN
from tri.specs.globs import checked_folder, checked_glob
from tri.specs.keys import fold
from tri.specs.model import Size
from tri.specs.problems import quoted
from tri.specs.settings import Review, Seconds

NOTHING = {"", "none", "n/a", "na", "nil", "null", "nothing", "-", "—", "–", "无", "(none)", "[]"}


def _items(value: Any, separator: str) -> Any:
    if isinstance(value, str):
        value = [] if value.strip().lower().rstrip(".") in NOTHING else re.split(separator, value)
    if not isinstance(value, list):
        return value
    return [item.strip() if isinstance(item, str) else item for item in value if item is not None and item != ""]


def _bare_id(item: Any) -> Any:
    """The id in `{id: a}`, or in a wiki link that YAML took for a list."""
    while isinstance(item, list) and len(item) == 1:
        item = item[0]
    return item.get("id", item) if isinstance(item, dict) else item


def id_list(value: Any) -> Any:
    """`[a, b]`, `a, b`, `a` or `none`. A `none` inside a list is left for the graph, where it may be an id."""
    return _items(list(map(_bare_id, value)) if isinstance(value, list) else value, r"[,;，、；\n]")


def glob_list(value: Any) -> Any:
    return _items(value, r"\n|,(?![^{},]{0,80}+(?:,[^{},]{0,80}+){0,20}+\})")


def _commands(value: Any) -> Any:
    return [_step(item) for item in value if item] if isinstance(value, list) else _items(value, "(?!)")


def _step(item: Any) -> Any:
    """taskmd writes a check as `{type: bash, run: ..., dir: ...}`."""
    if not isinstance(item, dict) or not isinstance(command := item.get("run") or item.get("command"), str):
        return item
    return f"cd -- {shlex.quote(str(item['dir']))} || exit\n{command}" if item.get("dir") else command


def _command(text: str) -> str:
    if not text.strip():
        raise ValueError("the command is empty; write one or remove the key")
    return _argument(text)


def _argument(text: str) -> str:
    if "\0" in text:
        raise ValueError("holds a NUL character; remove it")
    return text


def engine_name(text: str) -> str:
    """The built-in engines in any spelling; other names as typed."""
    for name, row in BUILT_IN.items():
        if fold(text) in map(fold, (name, *row.spellings)):
            return name
    return text


def _size(value: Any) -> Any:
    size = {"s": "S", "m": "M", "l": "L", "small": "S", "medium": "M", "large": "L"}.get(str(value).strip().lower())
    if size is None:
        raise ValueError(f"{quoted(value)} is not a size; write S, M or L")
    return size


def _approval(value: Any) -> Any:
    word = str(value).strip().lower()
    if word not in {"required", "true", "yes", "none", "false", "no"}:
        raise ValueError(f"{quoted(value)} is not understood; write required or none")
    return "required" if word in {"required", "true", "yes"} else "none"


Ids = Annotated[tuple[str, ...], BeforeValidator(id_list)]
Argument = Annotated[str, AfterValidator(_argument)]
Command = Annotated[str, AfterValidator(_command)]
Globs = Annotated[tuple[Annotated[Argument, AfterValidator(checked_glob)], ...], BeforeValidator(glob_list)]


class TaskKeys(BaseModel):
    """A task's front matter, or a task in a YAML file."""

    model_config = ConfigDict(title="tri task", defer_build=True)

    id: str | None = Field(None, description="Defaults to the file's name without its suffix.")
    title: str = Field("", description="Defaults to the first heading.")
    prompt: str = Field("", description="What to do. In Markdown, the body is the prompt.")
    depends_on: Ids = Field((), description="Ids that must land first.")
    blocks: Ids = Field((), description="Ids that wait for this task.")
    conflicts_with: Ids = Field((), description="Ids that never run at the same time as this one.")
    touches: Ids = Field((), description="Tasks that share one of these names never run at the same time.")
    parallel: bool | None = Field(None, description="If false, nothing runs beside this task.")
    parent: str | None = Field(None, description="The task that this one is part of. Only leaves run.")
    status: str = Field("", description="Finished, cancelled and deferred tasks do not run.")
    engine: Annotated[Argument, AfterValidator(engine_name)] | None = Field(
        None, description=f"{', '.join(sorted(BUILT_IN))}, or an engine named in tri.yaml."
    )
    model: Argument | None = Field(None, description="The model, as the engine names it.")
    run: Command | None = Field(None, description="A shell command in place of an agent.")
    verify: Annotated[tuple[Command, ...], BeforeValidator(_commands)] = Field(
        (), description="Commands that must exit 0 in the task's tree."
    )
    files: Globs = Field((), description="Globs, in gitignore syntax, that the task may change.")
    protect: Globs = Field((), description="Globs of files that the task may not change.")
    review: Review | None = Field(None, description="Whether its work is reviewed. auto: if it touches its checks.")
    reviewer: Argument | None = Field(None, description="Who reviews it, as engine or engine:model.")
    escalate: Annotated[tuple[Argument, ...], BeforeValidator(id_list)] | None = Field(
        None, description="Who takes over if it keeps failing, each as engine or engine:model."
    )
    dir: Annotated[str, AfterValidator(checked_folder)] = Field(
        "", description="The folder in which its commands run and its files begin, relative to the project's."
    )
    for_each: Globs | None = Field(
        None, description="A glob of committed files or folders, or a list: there is a task for each {item}."
    )
    readonly: bool = Field(False, description="The deliverable is the final message; the tree must not change.")
    size: Annotated[Size, BeforeValidator(_size)] = Field("M", description="Sets the timeout and the token warning.")
    timeout: Seconds | None = Field(None, description="The limit on each attempt, like 90s, 20m or 2h.")
    retries: int | None = Field(None, ge=0, description="Further attempts after the first.")
    approval: Annotated[Literal["required", "none"], BeforeValidator(_approval)] = Field(
        "none", description="If required, the task waits for tri approve."
    )
    skill: Argument | None = Field(None, description="The path of a SKILL.md that the builder must follow.")
    context: Annotated[tuple[Argument, ...], BeforeValidator(glob_list)] = Field(
        (), description="Documents that the builder should read, relative to the spec."
    )


NAMES = {fold(name): name for name in TaskKeys.model_fields}
# A `TaskSpec` holds these under the same names, with the same values.
PLAIN = (
    "depends_on", "conflicts_with", "model", "run", "verify", "files", "dir", "protect", "review", "reviewer",
    "escalate", "readonly", "size", "timeout", "retries",
)  # fmt: skip
# Other tools' names for the same things. Each spelling of a list adds to it; the rest give way to tri's own key.
DEPENDENCY_KEYS = {"dependencies", "dependency", "depends", "deps", "blockedby", "needs"}
EDGE_KEYS = {"dependson", *DEPENDENCY_KEYS}
# These may list anything, such as tools, so only what names a task is taken from them.
HINT_KEYS = {
    "after",
    "requires",
    "prerequisites",
    "prereqs",
    "predecessors",
    "waitsfor",
    "dependsontasks",
    "blockers",
    "blockingtasks",
}
STAND_INS = {
    "taskid": "id",
    "ticketid": "id",
    "name": "title",
    "description": "prompt",
    "parenttaskid": "parent",
    "parentid": "parent",
    "state": "status",
}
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

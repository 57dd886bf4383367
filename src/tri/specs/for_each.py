"""`for_each`: one spec becomes a group, with a task for each of its items."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import accumulate

from tri.specs import limits
from tri.specs.entry import Draft, Entry, State
from tri.specs.globs import BRACES, matcher
from tri.specs.model import TaskSpec
from tri.specs.problems import Flaw, quoted
from tri.text import some

TrackedFiles = Callable[[], list[str] | None]  # None where there is no repository

_ITEM = re.compile(r"(?<!\$)\{item\}")  # `${item}` belongs to the shell, or to JavaScript
_GLOB = re.compile(rf"\*|^!|/.*{BRACES.pattern}")


def expand(draft: Draft, tracked_files: TrackedFiles) -> None:
    tracked_files = cache(tracked_files)
    entries, draft.entries = draft.entries, []
    sizes: dict[str, int] = {}
    for entry in entries:
        draft.entries.append(entry)
        if entry.for_each is not None:
            with draft.problems.reading(entry.spec.file):
                items = _items(draft, entry, entry.for_each, tracked_files)
                _add_tasks(draft, entry, items)
                sizes[entry.id] = len(items)
    for group in (entry for entry in entries if entry.id in sizes and entry.state is not State.DONE):
        waiters = [entry for entry in entries if group.id in entry.spec.depends_on]
        waiting = sum(sizes.get(entry.id, 1) for entry in waiters)
        if waiting > 1 and waiting * sizes[group.id] > limits.JOIN_EDGES:
            _add_barrier(draft, group.spec, waiters)


def _add_barrier(draft: Draft, group: TaskSpec, waiters: list[Entry]) -> None:
    """Many tasks wait for many items through one task that does nothing, rather than by an edge for each pair."""
    spec = TaskSpec(f"{group.id}:*", f"Every item of {group.id}", group.file, depends_on=(group.id,), run="true")
    draft.add(Entry(spec))
    for entry in waiters:
        needs = tuple(spec.id if name == group.id else name for name in entry.spec.depends_on)
        entry.spec = replace(entry.spec, depends_on=needs)


def _items(draft: Draft, group: Entry, typed: tuple[str, ...], tracked_files: TrackedFiles) -> list[str]:
    """What is listed, and then what the globs match."""
    globs = [word for word in typed if _GLOB.search(word)]
    items = [word for word in typed if not _GLOB.search(word)]
    if globs:
        if (files := tracked_files()) is None:
            raise Flaw("`for_each` has a glob, and this is no git repository with a commit; list the items", group.line)
        folder = f"{group.spec.dir}/" if group.spec.dir and not _ITEM.search(group.spec.dir) else ""
        items += _matches(globs, [file.removeprefix(folder) for file in files if file.startswith(folder)])
    has_landed = any(name.startswith(f"{group.id}:") for name in draft.known)  # as when it renamed all that matched
    if not items and group.is_work and not has_landed:
        cause = f"`for_each` has no items: no committed file matches {quoted(some(typed))}"
        raise Flaw(f"{cause}; write a list, or a glob such as src/**/*.py or packages/*/", group.line)
    return list(dict.fromkeys(items))


def _matches(globs: list[str], files: list[str]) -> Iterator[str]:
    """A folder that matches is one item, except that a glob with `**` gives files unless it ends in `/`."""
    is_match = matcher(globs)
    only_files = any("**" in glob and not glob.endswith("/") for glob in globs if not glob.startswith("!"))
    for file in filter(is_match, files):
        folders = () if only_files else accumulate(f"{part}/" for part in file.split("/")[:-1])
        yield next(filter(is_match, folders), file).rstrip("/")


def _add_tasks(draft: Draft, group: Entry, items: list[str]) -> None:
    spec = group.spec
    if any(map(_ITEM.search, (spec.run or "", *spec.verify))):
        raise Flaw('a command holds {item}, which is never pasted into one; write "$TRI_ITEM" instead', group.line)
    if len(items) * len(spec.prompt) > limits.PLAN_BYTES:
        raise Flaw(f"its items' prompts come to more than {limits.size_limit(limits.PLAN_BYTES)}", group.line)
    if not group.has_content:
        return  # which is reported as for any other task
    for item in items:
        entry = Entry(_task_for(spec, item), group.line, state=group.state, status=group.status, parent=spec.id)
        entry.alone, entry.touches = group.alone, tuple(_filled(name, item) for name in group.touches)
        draft.add(entry)
    group.spec, group.epic = replace(spec, prompt="", conflicts_with=()), True
    if not items:
        group.state = State.DONE


def _filled(text: str, item: str) -> str:
    return item.join(_ITEM.split(text))


def _task_for(spec: TaskSpec, item: str) -> TaskSpec:
    as_glob = re.sub(r"([\\*?\[\]{]|^[!#])", r"\\\1", item)
    names_it = _ITEM.search(spec.prompt) or not spec.is_agent
    return replace(
        spec,
        id=f"{spec.id}:{item}",
        item=item,
        title=_filled(spec.title, item) if _ITEM.search(spec.title) else f"{spec.title or spec.id}: {item}",
        prompt=_filled(spec.prompt, item) if names_it else f"{spec.prompt}\n\nDo this for: {item}",
        files=tuple(_filled(glob, as_glob) for glob in spec.files),
        protect=tuple(_filled(glob, as_glob) for glob in spec.protect),
        dir=_filled(spec.dir, item),
        depends_on=(),  # the group waits for them
    )

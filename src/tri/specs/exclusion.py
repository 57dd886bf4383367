"""Keeping apart the tasks that may not run at the same time: by their keys, or because they name the same file."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, pairwise

from tri.specs.entry import Draft
from tri.specs.links import Links

# Conflicts leave the order free, but are listed pair by pair. Past this many pairs, tasks are put in order instead.
_MOST_PAIRS = 20_000
_MOST_NAMESAKES = 20
_WORD = re.compile(r"[\w.@/\[\]+-]++", re.ASCII)
_SUFFIX = re.compile(
    "astro|bash|bat|c|cc|cfg|cjs|clj|cmake|conf|cpp|cs|csproj|css|csv|dart|env|erl|ex|example|exs|go|gradle"
    "|graphql|h|heex|hpp|hs|html|ini|ipynb|java|jl|js|json|jsx|kt|kts|less|lock|lua|m|md|mdx|mjs|mod|php|pl|plist"
    "|prisma|properties|proto|ps1|py|pyi|r|rb|rs|rst|sass|scala|scss|sh|sol|sql|svelte|svg|swift|tf|toml|ts|tsx"
    "|txt|vue|xaml|xml|yaml|yml|zig"
)
_PLAIN_NAMES = {"Dockerfile", "Makefile", "Gemfile", "Justfile", ".gitignore", ".env", ".nvmrc", ".dockerignore"}
_LIBRARY = re.compile(r"(?i:node|next|nuxt|vue|react|three|d3|chart|express|nest|angular)\.js")


def keep_apart(
    running: Sequence[str], links: Links, waits: dict[str, list[str]], in_order: bool = False
) -> dict[str, list[str]]:
    """Each task's conflicts. With `in_order`, or too many pairs, edges are added to `waits` instead.

    `running` must be in an order that `waits` allows, so that the new edges make no cycle.
    """
    conflicts, sharers = links.conflicts, defaultdict(list)
    for name in running:
        for shared in dict.fromkeys(links.entries[name].touches):
            sharers[shared].append(name)
    in_order = in_order or sum(len(names) * (len(names) - 1) for names in sharers.values()) > _MOST_PAIRS
    for names in sharers.values():
        if in_order:
            for before, after in pairwise(names):
                waits[after].append(before)
        else:
            for name in names:
                conflicts[name] += [other for other in names if other != name]
    alone = [name for name in running if links.entries[name].alone]
    if len(alone) * len(running) > _MOST_PAIRS:
        _fence_in(set(alone), running, waits)
    else:
        for name in alone:
            conflicts[name] += [other for other in running if other != name]
    return conflicts


def _fence_in(alone: set[str], running: Sequence[str], waits: dict[str, list[str]]) -> None:
    """Makes each task that runs `alone` wait for all before it, and all after it wait for that task."""
    fence: list[str] = []
    since: list[str] = []
    for name in running:
        if name in alone:
            waits[name] += since or fence
            fence, since = [name], []
        else:
            waits[name] += fence
            since.append(name)


def mark_named_files(draft: Draft) -> None:
    """Adds the files that a task's text names to its `touches`. A bare name may mean any path that ends in it."""
    documents = {os.path.basename(name) for name in draft.context}
    named = {entry: _paths(entry.spec.prompt, documents) for entry in draft.entries if entry.tracked and entry.is_work}
    namesakes: dict[str, list[str]] = defaultdict(list)
    for path in dict.fromkeys(chain(*named.values())):
        namesakes[os.path.basename(path)].append(path)
    for entry, paths in named.items():
        for path in paths:
            others = namesakes[os.path.basename(path)][:_MOST_NAMESAKES]
            entry.touches += (path, *(other for other in others if other.endswith("/" + path)))


def _paths(text: str, documents: set[str]) -> list[str]:
    words = (word.strip("[]").rstrip(".").removeprefix("./") for word in dict.fromkeys(_WORD.findall(text)))
    return [word for word in words if _is_file(word) and os.path.basename(word) not in documents]


def _is_file(word: str) -> bool:
    name = word.rpartition("/")[2]
    stem, _, suffix = name.rpartition(".")
    if name in _PLAIN_NAMES or not stem or word.startswith("//"):
        return name in _PLAIN_NAMES
    in_folder = name != word and suffix.isalpha() and suffix.islower() and len(suffix) <= 8
    return (in_folder or bool(_SUFFIX.fullmatch(suffix))) and not _LIBRARY.fullmatch(word)

"""Finding the files that a task's text names, so that two tasks are not set to work on one file at once."""

import os
import re
from collections import defaultdict

from tri.specs.entry import Draft

_WORD = re.compile(r"[\w.@/\[\]+-]++", re.ASCII)
_SUFFIX = re.compile(
    "astro|bash|bat|c|cc|cfg|cjs|clj|cmake|conf|cpp|cs|csproj|css|csv|dart|env|erl|ex|example|exs|go|gradle"
    "|graphql|h|heex|hpp|hs|html|ini|ipynb|java|jl|js|json|jsx|kt|kts|less|lock|lua|m|md|mdx|mjs|mod|php|pl|plist"
    "|prisma|properties|proto|ps1|py|pyi|r|rb|rs|rst|sass|scala|scss|sh|sol|sql|svelte|svg|swift|tf|toml|ts|tsx"
    "|txt|vue|xaml|xml|yaml|yml|zig"
)
_PLAIN_NAMES = {"Dockerfile", "Makefile", "Gemfile", "Justfile", ".gitignore", ".env", ".nvmrc", ".dockerignore"}
_LIBRARY = re.compile(r"(?i:node|next|nuxt|vue|react|three|d3|chart|express|nest|angular)\.js")
_MOST_NAMESAKES = 20


def mark_named_files(draft: Draft) -> None:
    """Adds to each entry's `touches`. A bare name may mean any path that ends in it."""
    documents = {os.path.basename(name) for name in draft.context}
    named = [
        (entry, _paths(entry.spec.prompt, documents)) for entry in draft.entries if entry.tracked and entry.is_work
    ]
    namesakes: dict[str, dict[str, None]] = defaultdict(dict)
    for _, paths in named:
        for path in paths:
            if len(same := namesakes[os.path.basename(path)]) < _MOST_NAMESAKES:
                same[path] = None
    for entry, paths in named:
        longer = [other for path in paths for other in namesakes[os.path.basename(path)] if other.endswith("/" + path)]
        entry.touches += (*paths, *longer)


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

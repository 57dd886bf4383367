"""What a task's checks run, followed through package.json, makefiles and shell scripts as they were before the task."""

import json
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from tri.review.revisions import Reader

Check = tuple[str, str]  # the folder that it runs in, from the repository's root, and its command

_INTERPRETER = re.compile(r"(ba|z|da)?sh|source|\.|python[\d.]*|node|tsx|ts-node|bun|deno|ruby|perl|php|bats|pwsh|go")
_PACKAGE_MANAGERS = {"npm", "pnpm", "yarn", "bun", "turbo", "run-s", "run-p", "npm-run-all"}
_RECIPE_FILES = {
    "make": ("GNUmakefile", "makefile", "Makefile"),
    "just": ("justfile", "Justfile", ".justfile"),
    "task": ("Taskfile.yml", "Taskfile.yaml"),
    "rake": ("Rakefile",),
}
# Words that may stand before the program that a command runs.
_PRELUDE = re.compile(r"\w+=.*|-.*|\d+[smh]?|env|exec|time|timeout|nice|if|then|else|do|!|uv|poetry|pdm|npx|run")
_FOLDER_OPTIONS = {"cd", "-C", "--prefix", "--dir", "--cwd", "--directory"}
_SEPARATOR = re.compile(r"&&|\|\||[;|\n()`{}]")


@dataclass
class Reach:
    """All that some checks name."""

    scripts: set[str] = field(default_factory=set)  # paths, which need not exist
    words: set[str] = field(default_factory=set)  # among them the tools, and the names of package.json's scripts


def reach_of(checks: Sequence[Check], read: Reader) -> Reach:
    reach = Reach()
    waiting = list(checks)
    seen = set(waiting)
    while waiting:
        for folder, words in _commands(*waiting.pop()):
            reach.words.update(words)
            called = set(_follow(folder, words, reach, read)) - seen
            seen |= called
            waiting += called
    return reach


def _commands(folder: str, script: str) -> Iterator[tuple[str, list[str]]]:
    """Each simple command's words, and the folder that it runs in."""
    uncommented = re.sub(r"(?m)^\s*#.*|\\\n", " ", script)
    for command in _SEPARATOR.split(uncommented):
        words = re.findall(r"[^\s\"']+", command.strip().lstrip("@"))
        named = [value for option, value in pairwise(words) if option in _FOLDER_OPTIONS]
        place = _path(folder, named[0]) if named and "$" not in named[0] else folder
        if words[:1] == ["cd"]:
            folder = place
        elif words:
            yield place, words


def _follow(folder: str, words: list[str], reach: Reach, read: Reader) -> Iterator[Check]:
    """Notes the scripts that one command runs, and gives the commands that are in them."""
    program, *arguments = [word for word in words if not _PRELUDE.fullmatch(word)] or [""]
    name = posixpath.basename(program)
    if name in _PACKAGE_MANAGERS:
        scripts = _package_scripts(read([_path(folder, "package.json")]).get(_path(folder, "package.json"), ""))
        for wanted in (stage + argument for argument in arguments for stage in ("pre", "", "post")):
            reach.words.add(wanted)
            if wanted in scripts:
                yield folder, scripts[wanted]
    if name in _RECIPE_FILES:
        files = [_path(folder, file) for file in _RECIPE_FILES[name]]
        reach.scripts.update(files)
        for text in read(files).values():
            yield from ((folder, recipe) for recipe in _recipes(text, arguments))
        return
    paths = [program] if "/" in program else []
    if _INTERPRETER.fullmatch(name) and arguments and "-c" in words:
        yield folder, " ".join(words[words.index("-c") + 1 :])
    elif _INTERPRETER.fullmatch(name) and arguments:
        paths.append(
            arguments[0].replace(".", "/") + ".py" if "-m" in words[: words.index(arguments[0])] else arguments[0]
        )
    paths = [_path(folder, re.sub(r"^\$\w+/", "", path)) for path in paths]
    paths = [path for path in paths if not path.startswith(("/", ".."))]
    reach.scripts.update(paths)
    for path, text in read(paths).items():
        if path.endswith((".sh", ".bash")) or re.match(r"#!.*sh\b", text):
            yield folder, text


def _path(folder: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(folder, name))


def _package_scripts(text: str) -> dict[str, str]:
    try:
        return {name: str(command) for name, command in json.loads(text)["scripts"].items()}
    except (ValueError, LookupError, TypeError, AttributeError):
        return {}


def _recipes(makefile: str, targets: list[str]) -> Iterator[str]:
    """The commands of these targets and of their prerequisites. With no target, make takes the first."""
    found = re.findall(r"(?m)^(\w[\w./-]*) *:(?!=)(.*)((?:\n[ \t].*)*)", makefile)
    rules = {target: (needs.split(), recipe) for target, needs, recipe in found}
    waiting = [target for target in targets if target in rules] or list(rules)[:1]
    while waiting:
        needs, recipe = rules.pop(waiting.pop(), ([], ""))
        waiting += needs
        yield recipe

"""What a task's checks run, followed through package.json, makefiles and shell scripts as they were before the task."""

import json
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from tri.review.revisions import Reader
from tri.review.runners import RUNNERS

Check = tuple[str, str]  # the folder that it runs in, from the repository's root, and its command

_INTERPRETER = re.compile(
    r"(ba|z|da)?sh|source|python[\d.]*|coverage|node|tsx|ts-node|bun|deno|ruby|perl|php|bats|pwsh"
)
_SCRIPT = re.compile(r".+\.(sh|bash|py|[cm]?[jt]s|rb|pl|php|bats|ps1)")
_SETTINGS_OPTIONS = {"-c", "--config", "--config-file", "--rcfile", "--project"}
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
_COMMENT_OR_CONTINUATION = re.compile(r"(?m)^\s*#.*|\\\n")
_COMPUTED_FOLDER = re.compile(r"\$(\([^()]*\)|\{[^{}]*\}|\w+)\"?/")  # as in "$(dirname "$0")/unit.sh"
_MAKE_VARIABLE = re.compile(r"\$\((\w+)\)")  # mostly named after its program, as $(PYTHON) is
_ANYWHERE = "$/"  # stands for a computed folder


@dataclass
class Reach:
    """All that some checks name."""

    files: set[str] = field(default_factory=set)  # scripts and settings, which need not exist
    endings: set[str] = field(default_factory=set)  # of the paths of those whose folder is computed
    tests: set[str] = field(default_factory=set)  # the paths that a test runner is given
    words: set[str] = field(default_factory=set)  # among them the tools, and the names of package.json's scripts

    def includes(self, path: str) -> bool:
        return path in self.files or f"/{path}".endswith(tuple(self.endings))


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
    script = _COMMENT_OR_CONTINUATION.sub(" ", script)
    script = _COMPUTED_FOLDER.sub(_ANYWHERE, script)
    script = _MAKE_VARIABLE.sub(lambda variable: variable[1].lower(), script)
    for command in _SEPARATOR.split(script):
        words = re.findall(r"[^\s\"']+", command.strip().lstrip("@-"))
        named = [value for option, value in pairwise(words) if option in _FOLDER_OPTIONS and "$" not in value]
        place = _path(folder, named[0]) if named else folder
        if words[:1] == ["cd"]:
            folder = place
        elif words:
            yield place, words


def _follow(folder: str, words: list[str], reach: Reach, read: Reader) -> Iterator[Check]:
    """Notes the files that one command runs, and gives the commands that are in them."""
    program, *arguments = [word for word in words if not _PRELUDE.fullmatch(word)] or [""]
    name = posixpath.basename(program)
    if name in _RECIPE_FILES:
        files = [_path(folder, file) for file in _RECIPE_FILES[name]]
        files += [_path(folder, value) for option, value in pairwise(words) if option == "-f"]
        reach.files.update(files)
        for text in read(files).values():
            yield from ((folder, recipe) for recipe in _recipes(text, arguments))
        return
    if name in _PACKAGE_MANAGERS:
        manifest = _path(folder, "package.json")
        scripts = _package_scripts(read([manifest]).get(manifest, ""))
        wanted = {stage + argument for argument in arguments for stage in ("pre", "", "post")}
        reach.words |= wanted
        yield from ((folder, scripts[script]) for script in wanted & scripts.keys())
    if name.endswith("sh") and words[words.index(program) + 1 :][:1] == ["-c"]:
        yield folder, " ".join(words[words.index(program) + 2 :])
        return
    if not RUNNERS.isdisjoint(map(posixpath.basename, words)) and not {"--doctest-modules", "related"} & set(words):
        reach.tests.update(_path(folder, word.partition("::")[0]) for word in arguments)
    named = list(_files_run(program, arguments, words))
    reach.endings.update("/" + word.rpartition("./")[2].removeprefix(_ANYWHERE) for word in named if _ANYWHERE in word)
    paths = [_path(folder, word.removeprefix(_ANYWHERE)) for word in named]
    reach.files.update(paths)
    for path, text in read(paths).items():
        if path.endswith((".sh", ".bash")) or re.match(r"#!.*sh\b", text):
            yield folder, text


def _files_run(program: str, arguments: list[str], words: list[str]) -> Iterator[str]:
    """The words that name a script which the command runs, or settings which it is given. Other files are only read."""
    if "/" in program and not program.startswith("/"):
        yield program
    options = pairwise(part for word in words for part in word.split("=", 1))
    yield from (value for option, value in options if option in _SETTINGS_OPTIONS and "." in value)
    interpreters = (at for at, word in enumerate(words) if _INTERPRETER.fullmatch(posixpath.basename(word)))
    rest = words[next(interpreters, len(words)) + 1 :]
    script = next(filter(_SCRIPT.fullmatch, rest), None)
    if "-m" in rest[:-1] and (script is None or rest.index("-m") < rest.index(script)):
        yield rest[rest.index("-m") + 1].replace(".", "/") + ".py"
    elif script:
        yield script
    elif arguments and (program == "." or _INTERPRETER.fullmatch(posixpath.basename(program))):
        yield arguments[0]  # a script with no suffix


def _path(folder: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(folder, name))


def _package_scripts(text: str) -> dict[str, str]:
    try:
        return {name: str(command) for name, command in json.loads(text)["scripts"].items()}
    except (ValueError, LookupError, TypeError, AttributeError):
        return {}


def _recipes(makefile: str, targets: list[str]) -> Iterator[str]:
    """The commands of these targets and of their prerequisites. With no target, make takes the first."""
    variables = dict(re.findall(r"(?m)^(\w+) *[:?]?= *([^$\n]*)$", makefile))  # those that are not computed
    makefile = _MAKE_VARIABLE.sub(lambda variable: variables.get(variable[1], variable[0]), makefile)
    found = re.findall(r"(?m)^(\w[\w./-]*) *:(?!=)(.*)((?:\n[ \t].*)*)", makefile)
    rules = {target: (needs.split(), recipe) for target, needs, recipe in found}
    waiting = [target for target in targets if target in rules] or list(rules)[:1]
    while waiting:
        needs, recipe = rules.pop(waiting.pop(), ([], ""))
        waiting += needs
        yield recipe

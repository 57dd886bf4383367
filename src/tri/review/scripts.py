"""What a task's checks run, followed through package.json, makefiles and shell scripts as they were before the task."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import PurePosixPath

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


class Reach:
    """All that some checks name."""

    def __init__(self, checks: Sequence[Check], read: Reader) -> None:
        self.read = read
        self.globs: set[str] = set()  # of scripts and settings; one that has no `/` in front may be in any folder
        self.tests: set[str] = set()  # the paths that a test runner is given
        self.words: set[str] = set()  # among them the tools, and the names of package.json's scripts
        waiting, seen = list(checks), set(checks)
        while waiting:
            for folder, words in _commands(*waiting.pop()):
                called = set(self._follow(folder, words)) - seen
                seen |= called
                waiting += called

    def includes(self, path: str) -> bool:
        return f"/{path}" in self.globs or any(map(PurePosixPath("/", path).match, self.globs))

    def _follow(self, folder: str, words: list[str]) -> Iterator[Check]:
        """Notes the files that one command runs, and gives the commands that are in them."""
        self.words.update(words)
        program, *arguments = [word for word in words if not _PRELUDE.fullmatch(word)] or [""]
        name, rest = posixpath.basename(program), words[words.index(program) + 1 :] if program else []
        if name in _RECIPE_FILES:
            for text in self._open(folder, [*_RECIPE_FILES[name], *_values(words, "-f")]).values():
                yield from ((folder, recipe) for recipe in _recipes(text, arguments))
            return
        if name.endswith("sh") and rest[:1] == ["-c"]:
            yield folder, " ".join(rest[1:])
            return
        if name in _PACKAGE_MANAGERS:
            manifest = _path(folder, "package.json")
            scripts = _package_scripts(self.read([manifest]).get(manifest, ""))
            wanted = {stage + argument for argument in arguments for stage in ("pre", "", "post")}
            self.words |= wanted
            yield from ((folder, scripts[script]) for script in wanted & scripts.keys())
        if RUNNERS & set(map(posixpath.basename, words)) and not {"--doctest-modules", "related"} & set(words):
            self.tests.update(_path(folder, word.partition("::")[0]) for word in arguments)
        for path, text in self._open(folder, list(_files_run(program, arguments, words))).items():
            if path.endswith((".sh", ".bash")) or re.match(r"#!.*sh\b", text):
                yield folder, text

    def _open(self, folder: str, names: list[str]) -> Mapping[str, str]:
        """Notes some files as the judge's, whether or not they exist, and reads those that do."""
        paths = [_path(folder, name.removeprefix(_ANYWHERE)) for name in names]
        self.globs.update(f"/{path}" for path in paths)
        endings = (name.rpartition("./")[2].removeprefix(_ANYWHERE) for name in names if _ANYWHERE in name)
        self.globs.update(ending for ending in endings if ending.strip("./"))
        return self.read(paths)


def _commands(folder: str, script: str) -> Iterator[tuple[str, list[str]]]:
    """Each simple command's words, and the folder that it runs in."""
    script = _COMMENT_OR_CONTINUATION.sub(" ", script)
    script = _COMPUTED_FOLDER.sub(_ANYWHERE, script)
    script = _MAKE_VARIABLE.sub(lambda variable: variable[1].lower(), script)
    for command in _SEPARATOR.split(script):
        words = re.findall(r"[^\s\"']+", command.strip().lstrip("@-"))
        named = [value for value in _values(words, *_FOLDER_OPTIONS) if "$" not in value]
        place = _path(folder, named[0]) if named else folder
        if words[:1] == ["cd"]:
            folder = place
        elif words:
            yield place, words


def _files_run(program: str, arguments: list[str], words: list[str]) -> Iterator[str]:
    """The words that name a script which the command runs, or settings which it is given. Other files are only read."""
    if "/" in program and not program.startswith("/"):
        yield program
    yield from (value for value in _values(words, *_SETTINGS_OPTIONS) if "." in value)
    if program == "go" and "run" in words:
        package = [f"{word}/*.go" for word in arguments if word.startswith(".")][:1]
        yield from [word for word in arguments if word.endswith(".go")] or package
    if program == "cargo" and "run" in words:
        yield from (f"{_ANYWHERE}{name}.rs" for name in _values(words, "--bin", "--example"))
    interpreters = (at for at, word in enumerate(words) if _INTERPRETER.fullmatch(posixpath.basename(word)))
    rest = words[next(interpreters, len(words)) + 1 :]
    script = next(filter(_SCRIPT.fullmatch, rest), None)
    if "-m" in rest[:-1] and (script is None or rest.index("-m") < rest.index(script)):
        yield rest[rest.index("-m") + 1].replace(".", "/") + ".py"
    elif script:
        yield script
    elif arguments and (program == "." or _INTERPRETER.fullmatch(posixpath.basename(program))):
        yield arguments[0]  # a script with no suffix


def _values(words: list[str], *options: str) -> list[str]:
    parts = (part for word in words for part in word.split("=", 1))
    return [value for option, value in pairwise(parts) if option in options]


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

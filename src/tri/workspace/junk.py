"""What tools leave in a project, as opposed to what people write there."""

import os
import re
from fnmatch import fnmatch
from functools import cache
from itertools import islice
from pathlib import Path, PurePosixPath

from tri.workspace.fingerprints import files_at

LARGEST_FILE = 10 << 20  # bytes; a new file above this is taken for a dump or a download
FEW_FILES = 200  # a folder with more was installed or built, and not written

DEPENDENCY_FOLDERS = ("node_modules", "bower_components", ".pnpm-store", ".venv", ".tox", ".nox", "__pypackages__")
CACHES = (
    "__pycache__", "*.pyc", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", "*.egg-info", ".coverage",
    ".coverage.*.[0-9]*", ".eslintcache", ".nyc_output", ".parcel-cache", ".turbo", ".next", ".vite", "*.tsbuildinfo",
    ".gradle", ".DS_Store", "*.tmp.[0-9]*." + 8 * "[0-9a-f]" + "*",  # the last is an edit that a CLI had half written
)  # fmt: skip
_OUTPUT_FOLDERS = {"dist", "build", "_build", "out", "target", "bin", "obj", "coverage", "htmlcov", "site", "tmp"}
_PROJECT_FILES = ("package.json", "pyproject.toml", "setup.py", "Cargo.toml", "go.mod", "pom.xml", "*.gradle*", "*proj")
_SOURCE_SUFFIXES = {
    ".py", ".pyi", ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".vue", ".svelte", ".astro", ".go", ".rs",
    ".java", ".kt", ".scala", ".rb", ".php", ".c", ".h", ".cc", ".cpp", ".hpp", ".cs", ".swift", ".dart", ".ex",
    ".exs", ".lua", ".sh", ".sql", ".css", ".scss", ".html", ".proto", ".graphql",
}  # fmt: skip
_GENERATED = re.compile(rb"(?i)@generated|do not edit|auto-?generated|generated (by|from|with)")


@cache
def _is_cache_name(name: str) -> bool:
    return any(fnmatch(name, pattern) for pattern in CACHES)


class Junk:
    """Judges the paths of one tree as it is now."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._holds = cache(lambda folder, name: os.path.exists(root / folder / name))

    def is_cache(self, path: str) -> bool:
        """By its name, or by the tag that tools such as Cargo put in a cache's folder."""
        if self.dependency_folder(path):
            return False
        is_named = any(map(_is_cache_name, PurePosixPath(path).parts))
        return is_named or any(self._holds(folder, "CACHEDIR.TAG") for folder in _folders(path))

    def dependency_folder(self, path: str) -> str | None:
        """The folder of installed packages that a path is, or is in."""
        for folder in _folders(path):
            if os.path.basename(folder) in DEPENDENCY_FOLDERS or self._holds(folder, "pyvenv.cfg"):
                return folder
        return None

    def is_link_out(self, path: str) -> bool:
        """An absolute link counts wherever it points, as the tree will be elsewhere on every other machine."""
        if not (self.root / path).is_symlink():
            return False
        target = os.path.normpath(os.path.join(os.path.dirname(path), os.readlink(self.root / path)))
        return os.path.isabs(target) or target.partition("/")[0] == ".."

    def is_huge(self, path: str) -> bool:
        return os.lstat(self.root / path).st_size > LARGEST_FILE

    def source_in(self, ignored: str) -> list[str]:
        """The files of an ignored path that look written, and not built or installed."""
        if self._is_output(ignored):
            return []
        files = list(islice(files_at(self.root, ignored), FEW_FILES + 1))
        if len(files) > FEW_FILES:
            return []
        sources = (path for path in files if os.path.splitext(path)[1] in _SOURCE_SUFFIXES)
        return sorted(path for path in sources if not (self._is_output(path) or self._is_generated(path)))

    def _is_generated(self, path: str) -> bool:
        """A compiler leaves a source map or declarations beside its output, and a generator says so at the top."""
        stem = f"{self.root}/{os.path.splitext(path)[0].removesuffix('.d')}"
        if os.path.exists(f"{self.root}/{path}.map") or all(os.path.exists(stem + end) for end in (".js", ".d.ts")):
            return True
        if not os.path.isfile(self.root / path):
            return True
        with open(self.root / path, "rb") as file:
            return bool(_GENERATED.search(file.read(300)))

    def _is_output(self, path: str) -> bool:
        """`build/` is output beside a manifest. Deeper down, as in `src/build/`, it is a name like any other."""
        if self.dependency_folder(path) or self.is_cache(path):
            return True
        for folder in _folders(path):
            parent, name = os.path.split(folder)
            if name.startswith(".") or (name in _OUTPUT_FOLDERS and self._is_project(parent)):
                return True
        return False

    def _is_project(self, folder: str) -> bool:
        return not folder or any(any((self.root / folder).glob(pattern)) for pattern in _PROJECT_FILES)


def _folders(path: str) -> list[str]:
    """The folders that a path is in, outermost first. A path with a closing slash is itself the last."""
    names = path.split("/")[:-1]
    return ["/".join(names[: depth + 1]) for depth in range(len(names))]

"""Where a Python project's code is imported from, so that a slot's code can be put ahead of the checkout's."""

import contextlib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

_MAPPED = re.compile(r"'(\w+)': '(/[^']*)/\1'")  # in the table of a setuptools finder: a package, and its place


def import_roots(root: Path, project: str = "") -> list[str]:
    """The folders of the checkout, relative to it, from which an editable install may be importing."""
    named = (Path(os.environ[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if name in os.environ)
    installed = (place for environment in {root / project / ".venv", *named} for place in _editable_in(environment))
    inside = (place for place in installed if place.is_relative_to(root) and "site-packages" not in place.parts)
    return list(dict.fromkeys(str(place.relative_to(root)) for place in (*inside, *_likely(root / project))))


def _editable_in(environment: Path) -> Iterator[Path]:
    for packages in environment.glob("lib/python*/site-packages"):
        with contextlib.suppress(OSError):
            for pointer in packages.glob("*.pth"):
                yield from (Path(os.fsdecode(line)) for line in pointer.read_bytes().splitlines())
            for finder in packages.glob("__editable__*_finder.py"):
                yield from (Path(place) for _, place in _MAPPED.findall(os.fsdecode(finder.read_bytes())))


def _likely(root: Path) -> Iterator[Path]:
    """Where an install that tri cannot see would import from. A guess must not hide the standard library."""
    if (root / "pyproject.toml").exists() or (root / "setup.py").exists():
        source = root / "src"
        place = source if any(source.glob("**/*.py")) and not (source / "__init__.py").exists() else root
        modules = {path.stem for path in place.glob("*.py")}
        packages = {path.parent.name for path in place.glob("*/__init__.py")}
        if (modules | packages).isdisjoint(sys.stdlib_module_names):
            yield place

"""Putting a checkout's files back if git stops halfway through changing them.

Git cannot do that itself: a filter that failed on the new version of a file would fail on the old one too.
"""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

_Stamp = tuple[int, int, int] | None


@contextlib.contextmanager
def restored_on_error(root: Path, paths: Iterable[str]) -> Iterator[None]:
    """Keeps a copy of each of the files. If the block raises, those that it changed are as they were."""
    stamps = {root / path: _stamp(root, root / path) for path in paths}
    new_folders = {folder for file in stamps for folder in _missing_folders(file)}
    with tempfile.TemporaryDirectory(prefix="tri-") as scratch:
        copies = {file: Path(scratch, str(number)) for number, file in enumerate(stamps) if stamps[file]}
        for file, copy in copies.items():
            shutil.copy2(file, copy, follow_symlinks=False)
        try:
            yield
        except BaseException:
            changed = [file for file, stamp in stamps.items() if _stamp(root, file) != stamp]
            for file in changed:
                if _stamp(root, file):
                    file.unlink()
            for folder in sorted(new_folders, reverse=True):
                with contextlib.suppress(OSError):
                    folder.rmdir()
            for file in copies.keys() & changed:
                file.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(copies[file], file, follow_symlinks=False)
            raise


def unwritable_folder(root: Path, paths: Iterable[str]) -> Path | None:
    """One in which some of the files could not be made, replaced or deleted. Git only warns of the last."""
    folders = {_nearest_folder(root / path) for path in paths}
    return next((folder for folder in sorted(folders) if not os.access(folder, os.W_OK | os.X_OK)), None)


def _stamp(root: Path, file: Path) -> _Stamp:
    """It differs once the file has been written again. None if it is not there, or only through a link."""
    if any(folder.is_symlink() for folder in file.parents if folder.is_relative_to(root)):
        return None
    if not (file.is_symlink() or file.is_file()):
        return None
    status = file.lstat()
    return status.st_ino, status.st_ctime_ns, status.st_size


def _missing_folders(file: Path) -> list[Path]:
    nearest = _nearest_folder(file)
    return [folder for folder in file.parents if folder != nearest and folder.is_relative_to(nearest)]


def _nearest_folder(file: Path) -> Path:
    return next(folder for folder in file.parents if os.path.isdir(folder))

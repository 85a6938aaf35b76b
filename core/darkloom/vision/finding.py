"""Finding the pictures, and the other files, below a folder."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from darkloom.errors import FileError
from darkloom.progress import OnProgress, unwatched

PICTURE_SUFFIXES = frozenset(
    {".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
    | {".avif", ".heic", ".heif", ".hif", ".jp2", ".jpe", ".mpo", ".pbm", ".pnm", ".tga"}
)
MAX_FOLDER_DEPTH = 100
FOLDERS_TOO_DEEP = f"has folders inside each other over the limit of {MAX_FOLDER_DEPTH} levels."
_DIGITS = re.compile(r"[0-9]+")


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in PICTURE_SUFFIXES


def find_pictures(folder: Path, on_progress: OnProgress = unwatched) -> list[Path]:
    """The pictures in a folder and its subfolders, in natural order."""
    return [path for path in find_files(folder, on_progress) if is_picture(path)]


def find_files(folder: Path, on_progress: OnProgress = unwatched) -> list[Path]:
    """Every file below a folder, in natural order, except hidden ones and those of projects."""
    found: list[Path] = []
    for here, names in walk(folder):
        found += (here / name for name in names)
        on_progress("Looking for pictures", len(found), 0)
    return found


def walk(folder: Path, *, in_order: bool = True) -> Iterator[tuple[Path, list[str]]]:
    """Each folder that `find_files` looks in, with the names of the files that it takes there."""

    def refuse_root(error: OSError) -> None:
        if Path(error.filename) == folder:
            raise FileError(folder, f"cannot be read: {error.strerror}.") from error

    visited: set[Path] = set()
    for name, folders, files in os.walk(folder, onerror=refuse_root, followlinks=True):
        here = Path(name)
        # Links may lead in circles, and a project's own cache holds thumbnails.
        if here.resolve() in visited or (visited and "darkloom.db" in files):
            folders.clear()
            continue
        if len(here.parts) - len(folder.parts) > MAX_FOLDER_DEPTH:
            raise FileError(folder, FOLDERS_TOO_DEEP)
        visited.add(here.resolve())
        if "darkloom.db" in files:
            folders[:] = set(folders) - {"cache", "runs"}
        folders[:] = _in_natural_order(_visible(folders))
        yield here, _in_natural_order(_visible(files)) if in_order else _visible(files)


def _visible(names: list[str]) -> list[str]:
    return [name for name in names if name[0] != "." and name not in ("__MACOSX", "@eaDir")]


def _in_natural_order(names: list[str]) -> list[str]:
    return sorted(names, key=lambda name: (natural_key(name), name))


def natural_key(text: str) -> str:
    """Sorts as people count, whatever the letter case: a2 comes before A10."""
    return _DIGITS.sub(lambda digits: digits[0].zfill(20), text.casefold())

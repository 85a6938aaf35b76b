"""Finding the pictures, and the other files, below a folder."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from darkloom.errors import FileError
from darkloom.progress import OnProgress, unwatched
from darkloom.vision.generated import (
    DRAWN,
    PROJECT_FILE,
    YOLO_RUN,
    generated_files,
    generated_folder,
)
from darkloom.vision.video import is_video

PHONE_SUFFIXES = (".avif", ".heic", ".heif", ".hif")
"""People convert these for other programs, and keep the original beside its JPEG."""
PICTURE_SUFFIXES = frozenset(
    {".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
    | {*PHONE_SUFFIXES, ".jp2", ".jpe", ".mpo", ".pbm", ".pnm", ".tga"}
)
LABEL_SUFFIXES = (".txt", ".json", ".xml", ".csv")
MAX_FOLDER_DEPTH = 100
FOLDERS_TOO_DEEP = f"has folders inside each other over the limit of {MAX_FOLDER_DEPTH} levels."
_DIGITS = re.compile(r"[0-9]+")
_SYSTEM_FOLDERS = ("__MACOSX", "@eaDir", "__pycache__", "$RECYCLE.BIN", "System Volume Information")


@dataclass
class LeftOut:
    """The files and folders that a search did not take, or did not enter."""

    generated: dict[Path, str] = field(default_factory=dict)
    """Each with what it is."""
    hidden: list[Path] = field(default_factory=list)
    unreadable: list[FileError] = field(default_factory=list)


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in PICTURE_SUFFIXES


def find_pictures(folder: Path, on_progress: OnProgress = unwatched) -> list[Path]:
    """The pictures in a folder and its subfolders, in natural order."""
    return [path for path in find_files(folder, on_progress) if is_picture(path)]


def find_files(
    folder: Path, on_progress: OnProgress = unwatched, left_out: LeftOut | None = None
) -> list[Path]:
    """Every file below a folder, in natural order, except hidden and generated ones."""
    found: list[Path] = []
    for here, names in walk(folder, left_out=left_out):
        found += (here / name for name in names)
        on_progress("Looking for pictures", len(found), 0)
    return found


def walk(
    folder: Path, *, in_order: bool = True, left_out: LeftOut | None = None
) -> Iterator[tuple[Path, list[str]]]:
    """Each folder that `find_files` looks in, with the names of the files that it takes there.

    If there is nothing but a model's output, that is what was meant, and it is taken.
    """
    left_out, has_data = LeftOut() if left_out is None else left_out, False
    for here, names in _walk(folder, left_out):
        has_data = has_data or any(map(_may_be_data, names))
        yield here, _in_natural_order(names) if in_order else names
    outputs = [path for path, what in left_out.generated.items() if what in (YOLO_RUN, DRAWN)]
    for path in [] if has_data else sorted(outputs, key=lambda path: natural_key(str(path))):
        del left_out.generated[path]
        if path.is_dir():
            yield from walk(path, in_order=in_order, left_out=left_out)
        else:
            yield path.parent, [path.name]


def _walk(folder: Path, left_out: LeftOut) -> Iterator[tuple[Path, list[str]]]:
    def refuse(error: OSError) -> None:
        problem = FileError(error.filename, f"cannot be read: {error.strerror}.")
        if problem.path == folder:
            raise problem from error
        left_out.unreadable.append(problem)

    visited: set[Path] = set()
    for name, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        here = Path(name)
        if (real := here.resolve()) in visited:  # Links may lead in circles.
            folders.clear()
            continue
        if len(here.parts) - len(folder.parts) > MAX_FOLDER_DEPTH:
            raise FileError(folder, FOLDERS_TOO_DEEP)
        visited.add(real)
        if here != folder and (what := generated_folder(here, folders, files)):
            left_out.generated[here] = what
            folders.clear()
            continue
        if PROJECT_FILE in files:
            folders[:] = set(folders) - {"cache", "runs", "replaced-labels"}
        left_out.hidden += (here / name for name in (*folders, *files) if name[0] == ".")
        folders[:], files = _in_natural_order(_visible(folders)), _visible(files)
        made = generated_files(here, folders, files)
        if here == folder and not any(is_picture(Path(n)) for n in files if n not in made):
            made = {name: what for name, what in made.items() if what != DRAWN}
        left_out.generated |= {here / name: what for name, what in made.items()}
        yield here, [name for name in files if name not in made]


def _may_be_data(name: str) -> bool:
    if name.lower().endswith(LABEL_SUFFIXES):
        return not name.lower().startswith("readme")
    return is_picture(Path(name)) or is_video(Path(name))


def is_visible(name: str) -> bool:
    return name[0] != "." and name not in _SYSTEM_FOLDERS


def _visible(names: list[str]) -> list[str]:
    return list(filter(is_visible, names))


def _in_natural_order(names: list[str]) -> list[str]:
    return sorted(names, key=lambda name: (natural_key(name), name))


def natural_key(text: str) -> str:
    """Sorts as people count, whatever the letter case: a2 comes before A10."""
    return _DIGITS.sub(lambda digits: digits[0].zfill(20), text.casefold())

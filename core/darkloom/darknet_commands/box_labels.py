"""Finding and reading the label file of a listed picture."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from darkloom.darknet_commands.data_file import Listed, exists
from darkloom.darknet_commands.faults import Faults
from darkloom.datasets.formats.darknet_lines import LARGEST_FRACTION, parse_line
from darkloom.datasets.formats.parsing import MAX_LABEL_FILE_MB, numbered_lines
from darkloom.errors import DarkloomError, FileError
from darkloom.vision.boxes import Box

_DARKNETS_FOLDERS = re.compile(r"/images(?=/(train|val)201[47]/)|/JPEGImages(?=/)")
_LAST_IMAGES_FOLDER = re.compile(r"^(.*/|)(?:images|JPEGImages)/")


class Labelled(NamedTuple):
    path: Path
    boxes: NDArray[np.float64]
    """Rows of x, y, width and height as fractions of the picture, and the class."""


def label_path(picture: Path) -> Path:
    """Darknet's place for it, unless it is only beside the picture or in a twin labels folder."""
    text = picture.as_posix().removesuffix(picture.suffix)
    twin = _LAST_IMAGES_FOLDER.sub(r"\1labels/", text, count=1)
    stems = _DARKNETS_FOLDERS.sub("/labels", text, count=1), text, twin
    places = (Path(stem + suffix) for stem in dict.fromkeys(stems) for suffix in (".txt", ".TXT"))
    return next(filter(exists, places), Path(f"{stems[0]}.txt"))


def read_labelled(pictures: Sequence[Listed], classes: int, faults: Faults) -> list[Labelled]:
    """Those whose labels can be read. At least one of them has a box."""
    labelled = []
    for picture in pictures:
        try:
            labelled.append(Labelled(picture.path, read_boxes(picture.path, classes, faults)))
        except FileError as error:
            faults.bad_file(FileError(error.path, f"{error.problem} Left out.", error.line))
    if not any(len(picture.boxes) for picture in labelled):
        example = f"The labels of {pictures[0].name} belong in {label_path(pictures[0].path)}."
        raise DarkloomError(f"No listed picture has a usable box. {example}")
    return labelled


def read_boxes(picture: Path, classes: int, faults: Faults) -> NDArray[np.float64]:
    file, rows = label_path(picture), []
    if not exists(file):
        faults.bad_file(FileError(file, "does not exist, so its picture counts as empty."))
        return np.zeros((0, 5))
    for number, line in numbered_lines(file, MAX_LABEL_FILE_MB):
        try:
            rows.append(_parse_box(line, classes))
        except ValueError as error:
            faults.bad_label(FileError(file, f'"{line[:60]}" {error} Skipped.', number))
    return np.array(rows).reshape(-1, 5)


def _parse_box(line: str, classes: int) -> tuple[float, ...]:
    try:
        class_id, x, y, width, height = parse_line(line)
    except ValueError:
        raise ValueError("is not five numbers: class, x, y, width and height.") from None
    if not (class_id.is_integer() and 0 <= class_id < classes):
        raise ValueError(f"has class {class_id:g}, but only 0 to {classes - 1} exist.")
    if max(x, y, width, height) > LARGEST_FRACTION:
        raise ValueError("seems to be in pixels, not fractions of 1.")
    if min(width, height) <= 0:
        raise ValueError("has no width or no height.")
    if Box.around(x, y, width, height).clipped(1, 1).is_empty:
        raise ValueError("lies outside the picture.")
    return x, y, width, height, class_id

"""YOLO's predictions under a name of the user's choice, as `project=` and `name=` give them.

They are known by their pictures: copies of the dataset's own, with boxes drawn on them.
"""

import re
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from darkloom.datasets.file_names import folded
from darkloom.datasets.formats.layout import PICTURE_FOLDERS
from darkloom.errors import FileError
from darkloom.vision.finding import is_picture
from darkloom.vision.generated import start_of
from darkloom.vision.pictures import read_picture

PICTURES_TO_PROBE = 5
RESAVED_LEVELS = 6
"""Saving as JPEG again moves most pixels by less."""
DRAWN_LEVELS = 64
_BOX_LINE = re.compile(r"(?m)^\d+" + r" ([01]?\.\d+|1)" * 4)


def find_drawn_copies(top: Path, files: list[Path]) -> set[Path]:
    """The folders below `top` that have such pictures, and `labels/` among them."""
    suspects = {file.parent.parent for file in files if file.parent.name == "labels"} - {top}
    loose = [file for file in files if file.parent in suspects and is_picture(file)]
    stems, originals = {file.stem for file in loose}, defaultdict(list)
    for file in files if loose else ():
        places = map(folded, file.parts[len(top.parts) : -1])
        if file.stem in stems and is_picture(file) and PICTURE_FOLDERS.intersection(places):
            originals[file.stem].append(file)
    pairs = defaultdict(list)
    for file in loose:
        others = [it for it in originals[file.stem] if it.parent != file.parent]
        pairs[file.parent].append((file, others[:PICTURES_TO_PROBE]))
    return {folder for folder, its in pairs.items() if _are_drawn_on(its)}


def _are_drawn_on(pairs: list[tuple[Path, list[Path]]]) -> bool:
    """A picture on which the model found nothing is a plain copy."""
    if not all(originals for _, originals in pairs):
        return False
    greatest = 0
    for copy, originals in pairs[:PICTURES_TO_PROBE]:
        changes = (_greatest_change(original, copy) for original in originals)
        if (change := next((it for it in changes if it is not None), None)) is None:
            return False
        greatest = max(greatest, change)
    return greatest >= DRAWN_LEVELS


def _greatest_change(original: Path, copy: Path) -> int | None:
    """None unless the picture is mostly as it was. A fixed camera's next view differs in a box."""
    try:
        first, second = read_picture(original), read_picture(copy)
    except FileError:
        return None
    if first.shape != second.shape:
        return None
    change = cv2.absdiff(first, second)
    parts = change, change[_largest_box(copy, *change.shape[:2])]
    is_same = all(np.median(part) <= RESAVED_LEVELS for part in parts if part.size)
    return int(change.max()) if is_same else None


def _largest_box(copy: Path, height: int, width: int) -> tuple[slice, slice]:
    """The rows and columns of its middle half, clear of what is drawn along its edges."""
    text = start_of(copy.parent / "labels" / f"{copy.stem}.txt").decode("ascii", "replace")
    boxes = [tuple(map(float, numbers)) for numbers in _BOX_LINE.findall(text)]
    x, y, across, down = max(boxes, key=lambda box: box[2] * box[3], default=(0, 0, 0, 0))
    rows = slice(round((y - down / 4) * height), round((y + down / 4) * height))
    return rows, slice(round((x - across / 4) * width), round((x + across / 4) * width))

"""One line of a Darknet label file, in the forms that the YOLO family has given it."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from pathlib import Path

from darkloom.datasets.formats.collector import Collector
from darkloom.datasets.formats.notes import Place
from darkloom.datasets.formats.output import format_number
from darkloom.datasets.formats.parsing import parse_number
from darkloom.datasets.formats.shapes import around_points, paired
from darkloom.datasets.records import Picture
from darkloom.vision.boxes import Box

MAX_UNNAMED_ID = 999
LARGEST_FRACTION = 2

_DOTA = re.compile(r"((?:-?[\d.]+(?:e[-+]?\d+)?\s+){8})(\S.*?)(?:\s+([012]))?")


class Extras(Enum):
    """What the dataset is known to write after a box."""

    UNKNOWN = auto()
    SCORE = auto()
    KEYPOINTS = auto()


def read_line(
    collector: Collector, picture: Path, line: str, names: list[str], extras: Extras, place: Place
) -> None:
    if place.file.parent.name.lower() == "labeltxt":
        return _read_dota_line(collector, picture, line, place)
    try:
        class_id, *numbers = parse_line(line)
        box, change = line_box(numbers, extras)
    except ValueError:
        problem = f'"{line[:60]}" is not five numbers: class, x, y, width and height.'
        return collector.skip_box(picture, place, problem)
    if max(*box.centre, box.width, box.height) > LARGEST_FRACTION:
        return collector.skip_box(picture, place, "seems to be in pixels, not fractions of 1.")
    if (name := class_name(collector, class_id, names, place)) is None:
        return collector.skip_box(picture, place, f"{class_id:g} is not a class id.")
    if change:
        collector.tally(place, change)
    scan = collector.scan(picture)
    return collector.add_box(picture, name, box.scaled(scan.width, scan.height), place)


def parse_line(line: str) -> list[float]:
    """Commas are decimal marks if there are five fields or more without them, else separators."""
    line = line.partition("#")[0].strip(" \t,;")
    fields = re.split(r"[\s;]+", re.sub(r",\s", " ", line))
    if len(fields) < 5:
        fields = line.split(",")
        # Without a point in it, 0,0,5,0,5,0,2,0,2 may be five numbers or nine.
        if len(fields) < 5 or (len(fields) > 5 and "." not in line):
            raise ValueError(line)
    return [parse_number(field.replace(",", ".")) for field in fields]


def line_box(numbers: list[float], extras: Extras) -> tuple[Box, str | None]:
    """The box in fractions, and what was changed to get it."""
    box, rest = Box.around(*numbers[:4]), numbers[4:]
    if not rest:
        return box, None
    if extras == Extras.KEYPOINTS or _are_keypoints(rest):
        return box, "has a box with keypoints. Kept without them."
    if extras == Extras.SCORE and len(rest) == 1:
        return box, "has a box with a score or a track id. Kept without it."
    if extras == Extras.SCORE and len(numbers) % 2:
        numbers = numbers[:-1]
    box = around_points(paired(numbers))
    return box, "has a polygon or rotated box. Kept as the box around it."


def _are_keypoints(numbers: list[float]) -> bool:
    """Each has x, y and a visibility, which is mostly 2 and so no polygon's fraction."""
    visibilities = set(numbers[2::3])
    return len(numbers) % 3 == 0 and 2 in visibilities and visibilities <= {0, 1, 2}


def _read_dota_line(collector: Collector, picture: Path, line: str, place: Place) -> None:
    """Four corners in pixels, a name and a difficulty, as in YOLOv5's oriented boxes."""
    if line.startswith(("imagesource:", "gsd:")):
        return None
    match = _DOTA.fullmatch(" ".join(line.split())) if len(line) < 1_000 else None
    try:
        box = around_points(paired(match[1].split() if match else []))
    except ValueError:
        return collector.skip_box(picture, place, f'"{line[:60]}" is not four corners and a name.')
    assert match
    difficult = match[3] not in (None, "0")
    return collector.add_outline(picture, match[2], "rotated box", box, place, difficult=difficult)


def class_name(collector: Collector, id: float, names: list[str], place: Place) -> str | None:
    """None for a number that cannot be a class id."""
    if not id.is_integer() or not 0 <= id <= max(len(names) - 1, MAX_UNNAMED_ID):
        return None
    name = name_of(class_id := int(id), names)
    if not names:  # Those below it too, so that every class keeps its number.
        for lower in range(len(collector.labels.class_names), class_id):
            collector.labels.add_class(name_of(lower, names), place)
    elif class_id >= len(names):
        known = f"only 0–{len(names) - 1} have names"
        collector.note(place, f'uses class {class_id}, but {known}. Kept as "{name}".')
    return name


def name_of(class_id: int, names: Sequence[str]) -> str:
    return names[class_id] if 0 <= class_id < len(names) else f"class {class_id}"


def format_lines(picture: Picture) -> list[str]:
    lines = []
    for annotation in picture.annotations:
        box = annotation.box.scaled(1 / picture.width, 1 / picture.height)
        numbers = (format_number(number, 8) for number in (*box.centre, box.width, box.height))
        lines.append(f"{annotation.class_index} {' '.join(numbers)}")
    return lines

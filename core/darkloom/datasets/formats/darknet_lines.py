"""One line of a Darknet label file, in the forms that the YOLO family has given it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from darkloom.datasets.formats.collector import Collector, FoundBox
from darkloom.datasets.formats.former_boxes import FormerBoxes
from darkloom.datasets.formats.notes import Place
from darkloom.datasets.formats.output import format_number
from darkloom.datasets.formats.parsing import parse_number
from darkloom.datasets.formats.predicted import PredictedFiles
from darkloom.datasets.formats.shapes import (
    BadShape,
    Figure,
    around,
    check_vertices,
    paired,
    rectangle_or_polygon,
    rectangle_through,
)
from darkloom.datasets.formats.stated_sizes import Size
from darkloom.datasets.records import Annotation, Picture
from darkloom.vision.boxes import Box
from darkloom.vision.shapes import within

MAX_UNNAMED_ID = 999
LARGEST_FRACTION = 2
LINES_TO_SHOW_TRACKING = 3

_POSE = "has a box with keypoints. Kept without them."
_TRIANGLE = "could be a box with a score and track id 1. Read as a triangle, among outlines."


class LineFormat(NamedTuple):
    """What follows the class: a box, a pose or an outline, then perhaps a score and a track id."""

    box: Box
    """In fractions."""
    kind: str
    score: float | None = None
    has_track_id: bool = False
    points: Sequence[tuple[float, float]] = ()

    def figure(self, size: Size) -> Figure:
        """In pixels. Raises BadShape."""
        if not self.points:
            return Figure(self.box.scaled(*size))
        return rectangle_or_polygon(np.multiply(self.points, size))


class _Line(NamedTuple):
    picture: Path
    name: str
    place: Place
    shape: LineFormat
    if_tracked: LineFormat | None
    """Its other reading, if it has two."""

    def shows_a_model(self) -> bool | None:
        """True for a score, False for a person's outline, and None if it says nothing."""
        if self.shape.score not in (None, 1):
            return True
        return False if self.shape.kind == "outline" and not self.if_tracked else None


class LineReader:
    """A line that ends in 1 may be track 1, or an outline that ends on the picture's lower edge.

    The other lines of its file decide, or else those of the dataset, and so it waits for `finish`.
    """

    def __init__(
        self, collector: Collector, predicted: PredictedFiles, keypoint_numbers: int | None
    ) -> None:
        self._collector, self._predicted = collector, predicted
        self._keypoint_numbers = keypoint_numbers
        self._waiting: list[list[_Line]] = []
        self._signs: set[bool] = set()

    def read(
        self, picture: Path, file: Path, texts: list[tuple[int, str]], names: list[str]
    ) -> None:
        parsed = (self._parse(picture, text, names, Place(file, n)) for n, text in texts)
        lines = [line for line in parsed if line]
        signs = {sign for line in lines if (sign := line.shows_a_model()) is not None}
        self._signs |= signs
        if signs or not any(line.if_tracked for line in lines):
            self._add(lines, is_tracked=any(signs))
        else:
            self._waiting.append(lines)

    def finish(self) -> None:
        shapes = [line.if_tracked for lines in self._waiting for line in lines if line.if_tracked]
        # Triangles are rare, and so are outlines that all end on the edge.
        is_likely = {it.kind for it in shapes} == {"box"} or len(shapes) >= LINES_TO_SHOW_TRACKING
        for lines in self._waiting:
            self._add(lines, is_tracked=any(self._signs) if self._signs else is_likely)

    def _parse(self, picture: Path, text: str, names: list[str], place: Place) -> _Line | None:
        collector = self._collector
        try:
            class_id, *numbers = parse_line(text)
            shape = line_shape(numbers, self._keypoint_numbers)
        except BadShape as error:
            problem = str(error)
        except ValueError:
            problem = f'"{text[:60]}" is not five numbers: class, x, y, width and height.'
        else:
            if max(*shape.box.centre, shape.box.width, shape.box.height) > LARGEST_FRACTION:
                problem = "seems to be in pixels, not fractions of 1."
            elif name := class_name(collector, class_id, names, place):
                is_clear = shape.kind != "outline" or self._is_rectangle(picture, shape)
                other = shape if is_clear else line_shape(numbers, None, True)
                return _Line(picture, name, place, shape, None if other == shape else other)
            else:
                problem = f"{class_id:g} is not a class id."
        collector.skip_box(picture, place, problem)
        return None

    def _is_rectangle(self, picture: Path, shape: LineFormat) -> bool:
        """A triangle, a score and a track id do not make one by chance."""
        scan = self._collector.scan(picture)
        size = scan.width, scan.height
        return len(shape.points) == 4 and bool(rectangle_through(np.multiply(shape.points, size)))

    def _add(self, lines: list[_Line], is_tracked: bool) -> None:
        """The lines of one file, for one picture."""
        if not lines:
            return
        collector, picture, file = self._collector, lines[0].picture, lines[0].place.file
        scan, boxes = collector.scan(picture), []
        size = scan.width, scan.height
        for _, name, place, plain, if_tracked in lines if scan.width else ():
            shape = if_tracked if if_tracked and is_tracked else plain
            if if_tracked and if_tracked.kind == "box" and not is_tracked:
                collector.note(place, _TRIANGLE, picture, 1)
            elif shape.kind == "pose":
                collector.tally(place, _POSE, picture)
            if shape.has_track_id and shape.score is None:
                collector.tally(place, "has a box with a track id. Kept without it.", picture)
            try:
                found = FoundBox(name, shape.box, place, score=shape.score)
                boxes.append(found.with_figure(shape.figure(size)))
            except BadShape as error:
                collector.skip_box(picture, place, str(error))
        for found in self._predicted.marked(file, boxes, size):
            collector.add(picture, found)


def lend_outlines(collector: Collector, picture: Path, texts: list[tuple[int, str]]) -> None:
    """From a file that is passed over, to the same boxes in the nearer one."""
    scan, outlined, former = collector.scan(picture), [], FormerBoxes()
    size = scan.width, scan.height
    for _, text in texts:
        with suppress(ValueError):
            shape = line_shape(parse_line(text)[1:])
            if shape.points and (inside := within(shape.figure(size).shape, *size)):
                outlined.append(Annotation(inside[0], 0, score=shape.score, outline=inside[1]))
                former.add(outlined[-1], (shape.box.scaled(*size).clipped(*size),))
    collector.labels.entries[picture].borrow_outlines(outlined, former)


def parse_line(line: str) -> list[float]:
    """Commas are decimal marks if there are five fields or more without them, else separators."""
    line = line.partition("#")[0].strip(" \t,;")
    fields = re.split(r"[\s;]+", re.sub(r",\s", " ", line))
    if len(fields) < 5:
        fields = line.split(",")
        # Without a point in it, 0,0,5,0,5,0,2,0,2 may be five numbers or nine.
        if len(fields) < 5 or (len(fields) > 5 and "." not in line):
            raise ValueError(line)
    check_vertices((len(fields) - 1) // 2)
    return [parse_number(field.replace(",", ".")) for field in fields]


def line_shape(
    numbers: list[float], keypoint_numbers: int | None = None, is_tracked: bool = False
) -> LineFormat:
    """Raises ValueError. `is_tracked` says how to take a line that could be read either way."""
    box = Box.around(*numbers[:4])
    if len(numbers) == 4:
        return LineFormat(box, "box")
    if (end := _end_of_pose(numbers, keypoint_numbers)) is not None:
        return LineFormat(box, "pose", *_score_and_track(numbers[end:]))
    if len(numbers) == 5:
        # Some tools put the score before the box.
        if not numbers[4].is_integer() and _overhangs(box) and max(box) < LARGEST_FRACTION:
            raise ValueError(numbers)
        return LineFormat(box, "box", *_score_and_track(numbers[4:]))
    extra = len(numbers) % 2 or 2 * _ends_in_track(numbers, is_tracked)
    body, tail = numbers[: len(numbers) - extra], numbers[len(numbers) - extra :]
    if len(body) == 4:
        return LineFormat(box, "box", *_score_and_track(tail))
    points = paired(body)
    return LineFormat(around(np.array(points)), "outline", *_score_and_track(tail), points)


def _ends_in_track(numbers: list[float], is_tracked: bool) -> bool:
    score, id = numbers[-2:]
    if not (0 < score <= 1 and id.is_integer() and id >= -1):
        return False
    # Trackers write -1 for a box that is in no track.
    return id not in (0, 1) or (
        is_tracked and not (len(numbers) == 6 and _overhangs(Box.around(*numbers[:4])))
    )


def _overhangs(box: Box) -> bool:
    """A model's boxes lie inside the picture, or nearly."""
    return min(box) < -0.1 or max(box) > 1.1


def _score_and_track(tail: list[float]) -> tuple[float | None, bool]:
    """A lone 1 may be either. The collector drops the scores if all of them are 1."""
    if len(tail) != 1:
        return (tail[0], True) if tail else (None, False)
    is_whole = tail[0].is_integer()
    return (tail[0] if tail[0] == 1 or not is_whole else None), is_whole and tail[0] != 1


def _end_of_pose(numbers: list[float], keypoint_numbers: int | None) -> int | None:
    ends = range(len(numbers), max(len(numbers) - 3, 4), -1)
    if keypoint_numbers is None:
        return next((end for end in ends if _are_keypoints(numbers[4:end])), None)
    return 4 + keypoint_numbers if 4 + keypoint_numbers in ends else len(numbers)


def _are_keypoints(numbers: list[float]) -> bool:
    """Each has x, y and a visibility, which is mostly 2 and so no polygon's fraction."""
    visibilities = numbers[2::3]
    is_telling = 2 in visibilities or len(visibilities) > 3
    return len(numbers) % 3 == 0 and is_telling and set(visibilities) <= {0, 1, 2}


def class_name(collector: Collector, id: float, names: list[str], place: Place) -> str | None:
    """None for a number that cannot be a class id."""
    if not id.is_integer() or not 0 <= id <= max(len(names) - 1, MAX_UNNAMED_ID):
        return None
    name = name_of(class_id := int(id), names)
    if not names:  # Those below it too, so that every class keeps its number.
        for lower in range(len(collector.labels.class_names), class_id):
            collector.labels.add_class(name_of(lower, names), place)
    elif class_id >= len(names):
        known = f"only 0–{len(names) - 1} have names" if names[1:] else "only 0 has a name"
        collector.note(place, f'uses class {class_id}, but {known}. Kept as "{name}".', labels=1)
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

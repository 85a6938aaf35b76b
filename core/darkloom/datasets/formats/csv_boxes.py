"""CSV with a row for each box: TensorFlow in pixels, Open Images in fractions."""

import csv
from contextlib import suppress
from pathlib import Path

from darkloom.datasets.formats.class_lists import classes_in_listed_order
from darkloom.datasets.formats.collector import NAMELESS_CLASS, Collector
from darkloom.datasets.formats.darknet_lines import LARGEST_FRACTION
from darkloom.datasets.formats.layout import split_named
from darkloom.datasets.formats.notes import Place
from darkloom.datasets.formats.output import Output, format_number, has_labels, labelled_in
from darkloom.datasets.formats.parsing import (
    MAX_LIST_MB,
    as_keyword,
    is_true,
    numbered_lines,
    parse_number,
    parse_score,
)
from darkloom.datasets.formats.tables import (
    Columns,
    TableFile,
    format_rows,
    heading,
    shield,
    unshield,
)
from darkloom.datasets.formats.unread import UnreadLabels
from darkloom.datasets.records import Dataset, Status
from darkloom.errors import FileError
from darkloom.vision.boxes import Box
from darkloom.vision.finding import is_picture

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_HEADINGS = {
    "file": "filename file imagename imagepath filepath path image img imageid",
    "class": "classname labelname class label category name classid",
    "xmin": "xmin x1 left bboxx",
    "ymin": "ymin y1 top bboxy",
    "xmax": "xmax x2 right",
    "ymax": "ymax y2 bottom",
    "box width": "bboxwidth",
    "box height": "bboxheight",
    "width": "imagewidth imgwidth imgw width",
    "height": "imageheight imgheight imgh height",
    "split": "split subset set",
    "crowd": "isgroupof iscrowd",
    "difficult": "difficult",
    "score": "score confidence conf probability prob scores confidencescore",
}
"""For each thing that a row may say, the headings that say it, the most telling first."""

_RETINANET = ("path", "x1", "y1", "x2", "y2", "classname")
"""It has no header."""

Row = dict[str, str]


def read(collector: Collector) -> None:
    with classes_in_listed_order(collector):
        names = _open_images_names(collector)
        for file in collector.source.files_of("csv"):
            _File(collector, file, names).read()


def _columns_of(cells: list[str]) -> Columns | None:
    columns = list(map(heading, cells))
    found = _meanings(columns).keys()
    has_far_corner = found >= {"xmax", "ymax"} or found >= {"box width", "box height"}
    if found >= {"file", "xmin", "ymin"} and has_far_corner:
        return columns
    fits = len(cells) >= len(_RETINANET) and not any(cells[len(_RETINANET) :])
    return _RETINANET if fits and is_picture(Path(cells[0])) else None


def _meanings(columns: Columns) -> dict[str, str]:
    found = {key: [h for h in words.split() if h in columns] for key, words in _HEADINGS.items()}
    return {key: headings[0] for key, headings in found.items() if headings}


def _open_images_names(collector: Collector) -> dict[str, str]:
    """Open Images calls a class `/m/01yrx`, and says in another file that this is a cat."""
    names: dict[str, str] = {}
    for file in collector.source.with_suffix(".csv"):
        if "class" in file.stem.lower():
            numbered = numbered_lines(file, MAX_LIST_MB, collector.source.encoding)
            lines = (line for _, line in numbered if line[:3] == "/m/")
            names |= {row[0]: row[1] for row in csv.reader(lines) if len(row) == 2}
    return names


class _File:
    def __init__(self, collector: Collector, file: Path, names: dict[str, str]) -> None:
        self._collector, self._names = collector, names
        self._table = TableFile(file, _columns_of, collector.source.encoding)
        self._pictures: dict[tuple[str, str], Path | None] = {}
        columns = self._table.columns
        if not columns:
            needed = "filename, class, xmin, ymin, xmax and ymax"
            raise UnreadLabels(file, "CSV", f"It needs a header row with {needed}.")
        self._meanings = _meanings(columns)
        if twice := [name for name in self._meanings.values() if columns.count(name) > 1]:
            raise FileError(file, f'has two columns called "{twice[0]}". Remove one.')
        if "x3" in columns:
            raise UnreadLabels(file, "CSV", "Its rows have more than two corners.")
        self._counts = self._table.count(self._meanings["file"])
        self._is_open_images = {"imageid", "labelname"} <= set(columns)

    def read(self) -> None:
        boxes = []
        if self._has_sizes_of_boxes():
            del self._meanings["width"], self._meanings["height"]
        for place, cells in self._table.rows(self._collector):
            row = {key: cells[column] for key, column in self._meanings.items()}
            if picture := self._picture(row, place):
                self._collector.labels.set_status(picture, Status.DONE, place.file)
                if box := self._box(picture, row, place):
                    boxes.append((picture, row, box, place))
        are_fractions = self._is_open_images or all(max(box) < 1.5 for _, _, box, _ in boxes)
        for picture, row, box, place in self._collector.each("Reading labels", boxes):
            self._add(picture, row, box, place, are_fractions)

    def _has_sizes_of_boxes(self) -> bool:
        """Columns called width and height may be the box's, and not the picture's."""
        keys = (*_CORNERS, "width", "height")
        if not set(keys) <= self._meanings.keys():
            return False
        is_inset = False
        for cells in self._table.first_rows():
            with suppress(ValueError):
                *corners, width, height = (parse_number(cells[self._meanings[k]]) for k in keys)
                box = Box(*corners)
                if max(abs(box.width - width), abs(box.height - height)) > 1.01:
                    return False
                is_inset |= max(box.left, box.top) > 2
        return is_inset

    def _picture(self, row: Row, place: Place) -> Path | None:
        key = name, split = unshield(row["file"]), as_keyword(row.get("split"))
        if key not in self._pictures:
            if split and not split_named(split):
                change = f'has the split "{split[:30]}", not train, val or test. Read without it.'
                self._collector.tally(place, change, labels=0)
            size = row.get("width"), row.get("height")
            self._pictures[key] = self._collector.find_picture(
                name, place, size, split_named(split), labels=self._counts[row["file"]]
            )
        return self._pictures[key]

    def _box(self, picture: Path, row: Row, place: Place) -> Box | None:
        """A row with only a picture says that nothing is on it."""
        is_sized = "xmax" not in row or "ymax" not in row
        keys = (*_CORNERS[:2], "box width", "box height") if is_sized else _CORNERS
        if not any(row.get(key) for key in (*keys, "class")):
            return None
        numbers = []
        for key in keys:
            try:
                numbers.append(parse_number(row[key]))
            except ValueError:
                problem = f'has "{row[key][:30]}" for {key}, not a plain number.'
                self._collector.skip_box(picture, place, problem)
                return None
        left, top, x, y = numbers
        return Box(left, top, left + x, top + y) if is_sized else Box(left, top, x, y)

    def _add(self, picture: Path, row: Row, box: Box, place: Place, are_fractions: bool) -> None:
        collector, name = self._collector, unshield(row.get("class", NAMELESS_CLASS))
        if are_fractions:
            if max(box) > LARGEST_FRACTION:
                return collector.skip_box(picture, place, "seems to be in pixels, not fractions.")
            if not self._is_open_images:
                change = "has corners of at most 1. Read as fractions of the size."
                collector.tally(place, change, picture)
            box = box.scaled(collector.scan(picture).width, collector.scan(picture).height)
        if "class" not in row:
            collector.tally(place, f'has no column for the class. Kept as "{name}".', picture)
        marks = {key: is_true(row.get(key)) for key in ("crowd", "difficult")}
        name, score = self._names.get(name, name), parse_score(row.get("score") or None)
        return collector.add_box(
            picture, name, box, place, score=score, is_fitted=are_fractions, **marks
        )


def write(dataset: Dataset, output: Output) -> None:
    rows: list[tuple[object, ...]] = [("filename", "width", "height", "class", *_CORNERS, "split")]
    for picture, name in output.copy_pictures(dataset, labelled_in("images")):
        boxes = [
            (shield(dataset.classes[a.class_index]), *(format_number(x, 4) for x in a.box))
            for a in picture.annotations
        ]
        if has_labels(picture):
            start = name, picture.width, picture.height
            rows += [(*start, *box, picture.split) for box in boxes or [("",) * 5]]
    output.write_lines("annotations.csv", [format_rows(rows)])
    output.write_lines("classes.txt", dataset.classes)
    output.note_lost_flags(dataset)

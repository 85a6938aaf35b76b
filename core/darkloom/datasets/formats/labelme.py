"""LabelMe, and the editors made from it: a JSON file of shapes for each picture."""

from collections import Counter
from pathlib import Path
from typing import Any

from msgspec import Struct

from darkloom.datasets.formats.class_lists import classes_in_listed_order
from darkloom.datasets.formats.collector import Collector, Place
from darkloom.datasets.formats.parsing import as_object, as_text, is_true, read_json
from darkloom.datasets.formats.shapes import around_points
from darkloom.datasets.records import Status
from darkloom.errors import FileError

_OUTLINES = {
    "rectangle": None,
    "polygon": "polygon",
    "quadrilateral": "polygon",
    "rotation": "rotated box",
    "oriented_rectangle": "rotated box",
}


class _Shape(Struct):
    label: Any = None
    points: Any = None
    shape_type: Any = None
    group_id: Any = None
    flags: Any = None
    difficult: Any = None

    @property
    def kind(self) -> str:
        """The first versions had only polygons, and did not say so."""
        return as_text(self.shape_type).lower() or "polygon"


class _File(Struct, rename="camel"):
    shapes: list[_Shape]
    image_path: Any = None
    image_width: Any = None
    image_height: Any = None


def read(collector: Collector) -> None:
    source = collector.source
    damaged = [
        f for f in source.files_of(None) if f.suffix == ".json" and source.pictures_beside(f)
    ]
    with classes_in_listed_order(collector):
        for file in collector.each("Reading labels", source.files_of("labelme") + damaged):
            try:
                _read_file(collector, file, read_json(file, _File, "LabelMe"))
            except FileError as error:
                collector.note(Place(file, error.line), f"{error.problem} Skipped.")


def _read_file(collector: Collector, file: Path, content: _File) -> None:
    """The file's own name comes first, because "imagePath" goes stale when files are renamed."""
    source, stated = collector.source, as_text(content.image_path)
    found = source.pictures_for(file)
    if len(found) != 1:
        named = source.pictures_at(stated, file, source.split_of(file))
        found = [p for p in named if p in found or not file.with_stem(p.stem).exists()] or found
    size = content.image_width, content.image_height
    if not (picture := collector.one_of(found, stated or file.stem, Place(file), size)):
        return
    collector.set_status(picture, Status.DONE)
    parts = Counter[tuple[str, str]]()
    for number, shape in enumerate(content.shapes, 1):
        place = Place(file, item=f"shape {number}")
        _read_shape(collector, picture, shape, place)
        if shape.group_id is not None and shape.kind == "polygon":
            parts[group := (as_text(shape.label), as_text(shape.group_id))] += 1
            if parts[group] == 2:
                collector.note(place, "is one of an object's several parts. Each got a box.")


def _read_shape(collector: Collector, picture: Path, shape: _Shape, place: Place) -> None:
    if shape.kind not in _OUTLINES:
        return collector.skip_shape(picture, shape.kind, place)
    try:
        box = around_points(shape.points)
    except (ValueError, TypeError):
        return collector.skip_box(picture, place, 'has "points" that are not pairs of numbers.')
    name, ticked = as_text(shape.label), as_object(shape.flags)
    difficult = is_true(shape.difficult) or is_true(ticked.get("difficult"))
    if outline := _OUTLINES[shape.kind]:
        return collector.add_outline(picture, name, outline, box, place, difficult=difficult)
    return collector.add_box(picture, name, box, place, difficult=difficult)

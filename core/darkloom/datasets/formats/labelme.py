"""LabelMe, and the editors made from it: a JSON file of shapes for each picture."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from msgspec import Struct

from darkloom.datasets.formats.class_lists import classes_in_listed_order
from darkloom.datasets.formats.collector import Collector
from darkloom.datasets.formats.notes import Place
from darkloom.datasets.formats.parsing import (
    as_keyword,
    as_object,
    as_text,
    is_true,
    parse_score,
    read_json,
)
from darkloom.datasets.formats.shapes import around_points
from darkloom.errors import FileError
from darkloom.vision.boxes import Box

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
    score: Any = None

    @property
    def kind(self) -> str:
        """The first versions had only polygons, and did not say so."""
        return as_keyword(self.shape_type) or "polygon"


class _File(Struct, rename="camel"):
    shapes: list[_Shape]
    flags: Any = None
    image_path: Any = None
    image_data: Any = None
    image_width: Any = None
    image_height: Any = None


def read(collector: Collector) -> None:
    source = collector.source
    unknown = (file for file in source.files_of(None) if file.suffix.lower() == ".json")
    damaged = list(filter(source.pictures_beside, unknown))
    with classes_in_listed_order(collector):
        for file in collector.nearest_first(source.files_of("labelme") + damaged):
            try:
                content = read_json(file, _File, "LabelMe", source.encoding)
            except FileError as error:
                collector.skip_file(error)
            else:
                _read_file(collector, file, content)


def _read_file(collector: Collector, file: Path, content: _File) -> None:
    if not content.shapes and any(map(is_true, as_object(content.flags).values())):
        problem = "has flags but no shapes, so it does not say where any object is. Skipped."
        collector.note(Place(file), problem)
        return
    stated, size = as_text(content.image_path), (content.image_width, content.image_height)
    found = collector.source.pictures_described_by(file, stated)
    embedded, count = as_text(content.image_data), len(content.shapes)
    picture = collector.one_of(found, stated or file.stem, Place(file), size, embedded, count)
    if not (picture and collector.takes_file(file, picture)):
        return
    objects: dict[object, list[tuple[_Shape, Box, Place]]] = defaultdict(list)
    for number, shape in enumerate(content.shapes, 1):
        place = Place(file, item=f"shape {number}")
        if box := _box_of(collector, picture, shape, place):
            is_part = as_text(shape.group_id) and shape.kind == "polygon"
            key = (as_text(shape.label), as_text(shape.group_id)) if is_part else number
            objects[key].append((shape, box, place))
    for parts in objects.values():
        _add_object(collector, picture, parts)


def _box_of(collector: Collector, picture: Path, shape: _Shape, place: Place) -> Box | None:
    if shape.kind not in _OUTLINES:
        collector.skip_shape(picture, as_text(shape.label), shape.kind, place)
        return None
    try:
        return around_points(shape.points)
    except (ValueError, TypeError):
        collector.skip_box(picture, place, 'has "points" that are not pairs of numbers.')
        return None


def _add_object(
    collector: Collector, picture: Path, parts: list[tuple[_Shape, Box, Place]]
) -> None:
    """Polygons of one label and one group are the visible parts of one object."""
    shape, _, place = parts[0]
    box = around_points(corner for _, part, _ in parts for corner in (part[:2], part[2:]))
    outline = _OUTLINES[shape.kind] if len(parts) == 1 else "group of polygons"
    difficult = is_true(shape.difficult) or is_true(as_object(shape.flags).get("difficult"))
    marks = {"difficult": difficult, "score": parse_score(shape.score)}
    collector.add_outline(picture, as_text(shape.label), outline, box, place, **marks)

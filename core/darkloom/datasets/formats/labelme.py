"""LabelMe, and the editors made from it: a JSON file of shapes for each picture."""

import json
import math
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct

from darkloom.datasets.formats.class_lists import classes_in_listed_order
from darkloom.datasets.formats.collector import Collector
from darkloom.datasets.formats.notes import Place
from darkloom.datasets.formats.output import Output, has_labels, labelled_in
from darkloom.datasets.formats.parsing import (
    as_keyword,
    as_object,
    as_text,
    is_true,
    parse_score,
    read_json,
)
from darkloom.datasets.formats.rings import part_rings
from darkloom.datasets.formats.run_lengths import parse_png, traced
from darkloom.datasets.formats.shapes import (
    BadShape,
    Figure,
    around,
    ellipse,
    parse_ring,
    polygon,
    rectangle_or_polygon,
    united,
)
from darkloom.datasets.formats.stated_sizes import Size
from darkloom.datasets.records import Annotation, Dataset, clean_class_name
from darkloom.errors import FileError
from darkloom.vision.shapes import Polygon, Ring, RotatedBox

_POLYGONS = ("polygon", "quadrilateral")
_ROTATED = ("oriented_rectangle", "rotation")
_AREAS = ("rectangle", "circle", "mask", *_POLYGONS, *_ROTATED)
_VERSION = "6.3.1"


class _Shape(Struct):
    label: Any = None
    points: Any = None
    shape_type: Any = None
    group_id: Any = None
    flags: Any = None
    difficult: Any = None
    score: Any = None
    mask: Any = None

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
    objects: dict[object, list[tuple[_Shape, Figure, Place]]] = defaultdict(list)
    for number, shape in enumerate(content.shapes, 1):
        place = Place(file, item=f"shape {number}")
        if figure := _figure_of(collector, picture, shape, place):
            is_part = as_text(shape.group_id) and isinstance(figure.shape, Polygon)
            name = clean_class_name(as_text(shape.label))
            key = (name, as_text(shape.group_id)) if is_part else number
            objects[key].append((shape, figure, place))
    for parts in objects.values():
        _add_object(collector, picture, parts)


def _figure_of(collector: Collector, picture: Path, shape: _Shape, place: Place) -> Figure | None:
    why = None
    if shape.kind in _AREAS:
        try:
            return _figure(shape, collector.stated_size(picture, place.file))
        except (ValueError, TypeError) as error:
            why = error
    collector.skip_shape(picture, as_text(shape.label), shape.kind, place, why)
    return None


def _figure(shape: _Shape, size: Size) -> Figure:
    ring = parse_ring(shape.points)
    if shape.kind in _POLYGONS:
        return polygon(ring)
    if shape.kind in _ROTATED:
        return rectangle_or_polygon(ring)
    if shape.kind == "circle":
        centre, on_it = ring.tolist()
        return ellipse(centre[0], centre[1], radius := math.dist(centre, on_it), radius)
    if shape.kind == "rectangle":
        return Figure(around(ring))
    # The points are its first and its last pixel.
    box, mask = around(ring), parse_png(as_text(shape.mask), size)
    if max(abs(box.height + 1 - mask.shape[0]), abs(box.width + 1 - mask.shape[1])) > 1:
        raise BadShape('has a mask of another size than its "points" give.')
    return Figure(traced(mask, int(box.left), int(box.top)))


def _add_object(
    collector: Collector, picture: Path, parts: list[tuple[_Shape, Figure, Place]]
) -> None:
    """Areas of one label and one group are the visible parts of one object."""
    shape, _, place = parts[0]
    try:
        figure = united([figure for _, figure, _ in parts])
    except BadShape as error:
        return collector.skip_box(picture, place, str(error))
    if len(former := figure.former_boxes) > 1:
        figure = Figure(figure.shape, (around(np.reshape(former, (-1, 2))),))
    difficult = is_true(shape.difficult) or is_true(as_object(shape.flags).get("difficult"))
    marks = {"difficult": difficult, "score": parse_score(shape.score)}
    return collector.add_figure(picture, as_text(shape.label), figure, place, **marks)


def write(dataset: Dataset, output: Output) -> None:
    for picture, name in output.copy_pictures(dataset, labelled_in(".")):
        if has_labels(picture):
            shapes = [
                shape
                for number, annotation in enumerate(picture.annotations, 1)
                for shape in _format(annotation, number, dataset.classes, output)
            ]
            content = {"version": _VERSION, "flags": {}, "shapes": shapes, "imagePath": name.name}
            size = {"imageData": None, "imageHeight": picture.height, "imageWidth": picture.width}
            output.write_lines(name.with_suffix(".json"), [json.dumps(content | size)])
    output.write_lines("classes.txt", dataset.classes)
    output.note_lost_flags(dataset, keeps_difficult=True)


def _format(
    annotation: Annotation, number: int, classes: tuple[str, ...], output: Output
) -> list[dict[str, object]]:
    rings: list[Ring]
    match annotation.outline:
        case Polygon() as outline:
            kind, rings = "polygon", part_rings(outline, output)
        case RotatedBox() as outline:
            kind, rings = "oriented_rectangle", [outline.corners]
        case None:
            kind, rings = "rectangle", [np.reshape(annotation.box, (2, 2))]
    shared = {
        "label": classes[annotation.class_index],
        "group_id": number if len(rings) > 1 else None,
        "shape_type": kind,
        "flags": {"difficult": True} if annotation.difficult else {},
    }
    return [shared | {"points": ring.round(4).tolist()} for ring in rings]

"""The VGG Image Annotator, versions 1 and 2, as JSON, as a project or as CSV.

It has no classes, only attributes that the user names, so one of those is chosen as the class.
"""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from darkloom.datasets.formats.class_lists import classes_in_listed_order
from darkloom.datasets.formats.collector import NAMELESS_CLASS, Collector
from darkloom.datasets.formats.notes import Place
from darkloom.datasets.formats.output import Output, has_labels, labelled_in
from darkloom.datasets.formats.parsing import (
    as_keyword,
    as_object,
    as_text,
    parse_json,
    parse_number,
    read_json,
)
from darkloom.datasets.formats.rings import one_ring
from darkloom.datasets.formats.shapes import Figure, ellipse, parse_ring, polygon
from darkloom.datasets.formats.tables import TableFile, heading, headings_with
from darkloom.datasets.records import Dataset, Status
from darkloom.errors import FileError
from darkloom.vision.boxes import Box
from darkloom.vision.shapes import RotatedBox, Shape

_CLASS_HEADINGS = ("class", "classname", "label", "category", "type", "object", "name")
_AREAS = ("rect", "polygon", "circle", "ellipse")


@dataclass(frozen=True)
class _Region:
    picture: Path
    shape: dict[str, Any]
    attributes: dict[str, str]
    place: Place


def read(collector: Collector) -> None:
    regions: list[_Region] = []
    for file in collector.source.files_of("via"):
        is_json = file.suffix.lower() == ".json"
        regions += _json_regions(collector, file) if is_json else _csv_regions(collector, file)
    key = _class_attribute(collector, regions)
    with classes_in_listed_order(collector):
        for region in collector.each("Reading labels", regions):
            # VIA lists every picture that was opened, so one without regions is not a negative.
            collector.labels.set_status(region.picture, Status.DONE)
            _read_region(collector, region, key)


def _json_regions(collector: Collector, file: Path) -> Iterator[_Region]:
    content = read_json(file, object, "VIA", collector.source.encoding)
    known = as_object(as_object(as_object(content).get("_via_attributes")).get("region"))
    content = as_object(content).get("_via_img_metadata", content)
    for number, item in enumerate(collector.each("Reading pictures", _values(content)), 1):
        item, place = as_object(item), Place(file, item=f"entry {number}")
        name, embedded = as_text(item.get("filename")), as_text(item.get("base64_img_data"))
        regions = _values(item.get("regions"))
        picture = collector.find_picture(name, place, embedded=embedded, labels=len(regions))
        if not picture:
            continue
        if as_object(item.get("file_attributes")).get("darkloom") == Status.DONE:
            collector.labels.set_status(picture, Status.DONE)
        for count, region in enumerate(map(as_object, regions), 1):
            attributes = _attributes(region.get("region_attributes"), known)
            place = Place(file, item=f'region {count} of "{name}"')
            yield _Region(picture, as_object(region.get("shape_attributes")), attributes, place)


def _values(content: object) -> list[Any]:
    """Version 1 has numbered objects where version 2 has lists."""
    return content if isinstance(content, list) else list(as_object(content).values())


def _csv_regions(collector: Collector, file: Path) -> Iterator[_Region]:
    needed = "filename", "regionshapeattributes", "regionattributes"
    table = TableFile(file, headings_with(*needed), collector.source.encoding)
    if not table.columns:
        problem = "lacks a column filename, region_shape_attributes or region_attributes."
        raise FileError(file, problem)
    pictures: dict[str, Path | None] = {}
    counts = table.count("filename")
    for place, row in table.rows(collector):
        name, *cells = (row[column] for column in needed)
        if name not in pictures:
            pictures[name] = collector.find_picture(name, place, labels=counts[name])
        if not (picture := pictures[name]):
            continue
        try:
            shape, attributes = (parse_json(cell or "{}", dict) for cell in cells)
        except ValueError:
            collector.skip_box(picture, place, "has attributes that are not valid JSON.")
            continue
        if shape:
            yield _Region(picture, shape, _attributes(attributes, {}), place)


def _attributes(values: object, known: dict[str, Any]) -> dict[str, str]:
    """Those that are filled in, as text. A project also says what numbered options mean."""
    texts = {}
    for key, value in as_object(values).items():
        options = as_object(as_object(known.get(key)).get("options"))
        ticked = [option for option, on in as_object(value).items() if on] or [as_text(value)]
        named = ((id.isdecimal() and as_text(options.get(id))) or id for id in ticked)
        if text := " ".join(named):
            texts[key] = text
    return texts


def _class_attribute(collector: Collector, regions: list[_Region]) -> str | None:
    uses = Counter(key for region in regions for key in region.attributes)
    if not uses:
        return None

    most_uses = max(uses.values())

    def fitness(key: str) -> tuple[bool, int]:
        rank = (*_CLASS_HEADINGS, heading(key)).index(heading(key))
        return 2 * uses[key] >= most_uses, -rank

    key = max((key for key, _ in uses.most_common()), key=fitness)
    if others := ", ".join(f'"{other}"' for other in uses if other != key):
        problem = f'has several attributes. "{key}" is taken as the class, and not {others[:200]}.'
        collector.note(Place(regions[0].place.file), problem)
    return key


def _read_region(collector: Collector, region: _Region, key: str | None) -> None:
    picture, shape, place = region.picture, region.shape, region.place
    name = region.attributes.get(key or "", "")
    if (kind := as_keyword(shape.get("name"))) not in _AREAS:
        return collector.skip_shape(picture, name, kind, place)
    try:
        figure = _figure(kind, shape)
    except (KeyError, TypeError, ValueError) as error:
        return collector.skip_shape(picture, name, kind, place, error)
    if not name:
        name = NAMELESS_CLASS
        collector.tally(place, f'has no class. Kept as "{name}".', picture)
    return collector.add_figure(picture, name, figure, place)


def _figure(kind: str, shape: dict[str, Any]) -> Figure:
    if kind == "polygon":
        points = zip(shape["all_points_x"], shape["all_points_y"], strict=True)
        return polygon(parse_ring(list(points)))
    if kind == "rect":
        x, y, width, height = (parse_number(shape[key]) for key in ("x", "y", "width", "height"))
        return Figure(Box(x, y, x + width, y + height))
    radii = ("r", "r") if kind == "circle" else ("rx", "ry")
    x, y, x_radius, y_radius = (parse_number(shape[key]) for key in ("cx", "cy", *radii))
    radians = math.remainder(parse_number(shape.get("theta") or 0), math.tau)
    return ellipse(x, y, x_radius, y_radius, math.degrees(radians))


def write(dataset: Dataset, output: Output) -> None:
    """As VIA 2 exports its annotations, in a folder for each split."""
    folders: defaultdict[PurePosixPath, dict[str, object]] = defaultdict(dict)
    for picture, name in output.copy_pictures(dataset, labelled_in(".")):
        if has_labels(picture):
            regions = [
                {
                    "shape_attributes": _format(it.shape, output),
                    "region_attributes": {"class": dataset.classes[it.class_index]},
                }
                for it in picture.annotations
            ]
            size = output.size_bytes(name)
            # Ours. It tells a negative from work not yet begun.
            marks = {} if regions else {"darkloom": Status.DONE}
            item = {"filename": name.name, "size": size, "regions": regions}
            folders[name.parent][f"{name.name}{size}"] = item | {"file_attributes": marks}
    for folder, items in folders.items():
        output.write_lines(folder / "via_region_data.json", [json.dumps(items)])
    output.write_lines("classes.txt", dataset.classes)
    output.note_lost_flags(dataset)


def _format(shape: Shape, output: Output) -> dict[str, object]:
    if isinstance(shape, Box):
        sides = {"x": shape.left, "y": shape.top, "width": shape.width, "height": shape.height}
        return {"name": "rect"} | {key: round(value, 4) for key, value in sides.items()}
    if isinstance(shape, RotatedBox):
        output.tally("has no rotated boxes, so each is written as a polygon of its corners")
    xs, ys = one_ring(shape, output).round(4).T.tolist()
    return {"name": "polygon", "all_points_x": xs, "all_points_y": ys}

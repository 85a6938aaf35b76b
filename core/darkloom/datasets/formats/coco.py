"""COCO: JSON that lists pictures, categories, and boxes as left, top, width, height in pixels.

The format has no place for splits, status or kinds of shape, so ours are extra keys that other
tools ignore.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec
from msgspec import Struct

from darkloom.datasets.formats.coco_outlines import (
    are_just_boxes,
    format_outline,
    read_outline,
)
from darkloom.datasets.formats.collector import Collector
from darkloom.datasets.formats.layout import split_named
from darkloom.datasets.formats.notes import Place
from darkloom.datasets.formats.output import Output, has_labels
from darkloom.datasets.formats.parsing import (
    as_object,
    as_text,
    is_true,
    parse_number,
    parse_score,
    read_json,
)
from darkloom.datasets.formats.shapes import BadShape, Figure, beside_box, is_just_its_box, rotated
from darkloom.datasets.records import Annotation, Dataset, Origin, Picture, Status, clean_class_name
from darkloom.errors import FileError
from darkloom.vision.boxes import Box
from darkloom.vision.shapes import RotatedBox, ShapeKind, kind_of
from darkloom.wording import counted

Id = int | float | str | None
Copies = list[tuple[Picture, PurePosixPath]]

UNFINISHED = "to-review.json"

_OTHER_TASK = re.compile(r"\A(captions|person_keypoints|stuff|panoptic|labels|image_info)_")


class _Image(Struct):
    id: Id
    file_name: Id
    width: Any = None
    height: Any = None
    split: Any = None
    status: Any = None


class _Category(Struct):
    id: Id
    name: Id
    supercategory: Any = None


class _Object(Struct, gc=False):
    """Loosely typed, so that one bad object is skipped and the rest are read."""

    id: Any = None
    image_id: Any = None
    category_id: Any = None
    bbox: Any = None
    iscrowd: Any = None
    difficult: Any = None
    score: Any = None
    origin: Any = None
    file_name: Any = None
    attributes: Any = None
    shape: Any = None
    segmentation: msgspec.Raw = msgspec.Raw(b"null")
    """Outlines fill most files, so they are decoded one at a time."""


class _File(Struct):
    images: list[_Image] | None = None
    categories: list[_Category] | None = None
    annotations: list[_Object] | None = None


_CONTENT: Any = _File | list[_Object]


def read(collector: Collector) -> None:
    results, listed = {}, list[tuple[dict[str, Path | None], dict[str, str]]]()
    for file in _files_with_boxes(collector):
        content = read_json(file, _CONTENT, "COCO", collector.source.encoding)
        if isinstance(content, list):
            results[file] = content
        elif content.images is None or content.categories is None:
            collector.note(Place(file), 'lacks "images" or "categories". Skipped.')
        else:
            names = _read_categories(collector, file, content.categories)
            # A list of pictures with no annotations at all says nothing of what is on them.
            status = Status.DONE if content.annotations else Status.UNLABELLED
            counts = Counter(_key(item.image_id) for item in content.annotations or [])
            pictures = _read_images(collector, file, content.images, status, counts)
            _read_objects(collector, file, content.annotations or [], pictures, names)
            listed.append((pictures, names))
    for file, items in results.items():
        _read_results(collector, file, items, listed)


def _read_results(
    collector: Collector,
    file: Path,
    items: list[_Object],
    listed: list[tuple[dict[str, Path | None], dict[str, str]]],
) -> None:
    """A model's results have the ids of another file, or else the names of pictures for ids."""
    ids = {_key(item.image_id): item for item in items}
    fitting = [(pictures, names) for pictures, names in listed if ids.keys() <= pictures.keys()]
    if len({tuple(map(pictures.get, ids)) for pictures, _ in fitting}) > 1:
        problem = "has results whose image ids fit several files. Skipped."
        return collector.note(Place(file), problem, labels=len(items))
    if fitting:
        return _read_objects(collector, file, items, *fitting[0])
    pictures = {}
    for id, item in ids.items():
        padded = id.zfill(12)  # As COCO names its own pictures.
        stem = padded if collector.source.pictures_called(padded) else id
        name = as_text(item.file_name) or stem
        pictures[id] = collector.find_picture(name, Place(file, item=f"image {id}"))
    return _read_objects(collector, file, items, pictures, {})


def _read_objects(
    collector: Collector,
    file: Path,
    items: list[_Object],
    pictures: dict[str, Path | None],
    names: dict[str, str],
) -> None:
    if are_just_boxes(it.segmentation for it in items if it.shape is None):
        for item in items:
            item.shape = item.shape or ShapeKind.BOX
    for index, item in enumerate(collector.each("Reading labels", items)):
        title = f"number {index + 1}" if item.id is None else item.id
        _read_object(collector, item, pictures, names, Place(file, item=f"annotation {title}"))


def _files_with_boxes(collector: Collector) -> Iterator[Path]:
    """COCO and CVAT put the labels for other tasks beside `instances_val.json`."""
    files = dict.fromkeys(collector.source.files_of("coco"))
    for file in files:
        twin = file.with_name(_OTHER_TASK.sub("instances_", file.name))
        if twin != file and twin in files:
            collector.note(Place(file), f"is for another task than {twin.name}. Skipped.")
        else:
            yield file


def _key(id: object) -> str:
    """7, 7.0 and "7" are one id."""
    return str(id).strip().removesuffix(".0")


def _read_categories(collector: Collector, file: Path, items: list[_Category]) -> dict[str, str]:
    names: dict[str, str] = {}
    ids: dict[int, str] = {}
    headings = _headings(items)
    for item in sorted(items, key=lambda item: _key(item.id).zfill(20)):
        if item.id is None:
            collector.note(Place(file), f'has no id for the category "{item.name}". Skipped.')
            continue
        if not (name := clean_class_name(as_text(item.name))):
            name = f"class {_key(item.id)}"
            collector.note(Place(file), f'has a category with no name. Kept as "{name}".')
        if names.setdefault(_key(item.id), name) != name:
            raise FileError(file, f"gives two categories the id {item.id}.")
        if item.id == 0 and str(item.name) in headings:
            continue
        first = ids.setdefault(collector.labels.add_class(name, Place(file)), _key(item.id))
        if first != _key(item.id):
            problem = f'calls both category {first} and {item.id} "{name}". Merged.'
            collector.note(Place(file), problem)
    return names


def _headings(items: list[_Category]) -> set[str]:
    """Roboflow puts the name of the whole dataset first. It is a class only if a box uses it."""
    roots = {str(item.name) for item in items if item.id == 0 and item.supercategory == "none"}
    return roots & {as_text(item.supercategory) for item in items}


def _read_images(
    collector: Collector, file: Path, items: list[_Image], status: Status, counts: Counter[str]
) -> dict[str, Path | None]:
    pictures: dict[str, Path | None] = {}
    for item in collector.each("Reading pictures", items):
        place, name = Place(file, item=f"image {item.id}"), as_text(item.file_name)
        if item.id is None:
            collector.note(Place(file), f'has no id for the image "{name}". Skipped.')
            continue
        size, split = (item.width, item.height), split_named(str(item.split))
        picture = collector.find_picture(name, place, size, split, labels=counts[_key(item.id)])
        if pictures.setdefault(_key(item.id), picture) != picture:
            raise FileError(file, f"gives two images the id {item.id}.")
        if picture:
            stated = next((s for s in Status if s == item.status), status)
            collector.labels.set_status(picture, stated, file)
    return pictures


def _read_object(
    collector: Collector,
    item: _Object,
    pictures: dict[str, Path | None],
    names: dict[str, str],
    place: Place,
) -> None:
    if _key(item.image_id) not in pictures:
        problem = f"is on image {item.image_id}, which is not listed. Skipped."
        return collector.note(place, problem, labels=1)
    if (picture := pictures[_key(item.image_id)]) is None:
        return None
    if not collector.scan(picture).width:
        return None
    try:
        figure = _figure(collector, picture, item, place)
    except BadShape as error:
        return collector.skip_box(picture, place, str(error))
    except (ValueError, TypeError):
        return collector.skip_box(picture, place, 'has no "bbox" of four numbers.')
    if item.category_id is None:
        return collector.skip_box(picture, place, 'has no "category_id".')
    if (name := names.get(_key(item.category_id))) is None:
        name = f"class {_key(item.category_id)}"
        change = f'has a category that is not listed. Kept as "{name[:60]}".'
        collector.tally(place, change, picture)
    marks = {
        "crowd": is_true(item.iscrowd),
        "difficult": is_true(item.difficult),
        "score": parse_score(item.score),
        "origin": Origin.MODEL if item.origin == Origin.MODEL else Origin.FILE,
    }
    return collector.add_figure(picture, name, figure, place, **marks)


def _figure(collector: Collector, picture: Path, item: _Object, place: Place) -> Figure:
    size = collector.stated_size(picture, place.file)
    if not item.bbox:
        if not (outline := read_outline(item.segmentation, item.shape, size)):
            raise ValueError(item.id)
        return outline
    left, top, width, height = map(parse_number, item.bbox if isinstance(item.bbox, list) else [])
    box = Box(left, top, left + width, top + height)
    # CVAT gives a rotated box as it was before it was turned.
    turned = rotated(box, parse_number(as_object(item.attributes).get("rotation") or 0))
    is_turned = isinstance(turned.shape, RotatedBox)
    try:
        outline = read_outline(item.segmentation, item.shape, size)
        is_box = is_turned or item.shape == ShapeKind.BOX
        if not outline or (is_box and is_just_its_box(outline.shape)):
            return turned
        if is_turned or isinstance(outline.shape, RotatedBox):
            return Figure(outline.shape, turned.former_boxes or (box,))
        return beside_box(outline, box, size)
    except ValueError as error:
        collector.skip_outline(picture, place, error)
        return turned


def write(dataset: Dataset, output: Output) -> None:
    def folder_for(picture: Picture) -> str:
        return "." if has_labels(picture) else f"unlabelled/{picture.split}"

    copies = [it for it in output.copy_pictures(dataset, folder_for) if has_labels(it[0])]
    output.write_lines("annotations.json", [_format_file(dataset.classes, copies, output)])


def write_unfinished(classes: tuple[str, ...], output: Output) -> None:
    """For every format: boxes that await review come back to Darkloom, but train no other tool."""
    if output.unfinished:
        output.write_lines(UNFINISHED, [_format_file(classes, output.unfinished, None)])
        pictures = counted(
            len(output.unfinished), "picture has boxes but is", "pictures have boxes but are"
        )
        output.note(f"{pictures} not done, and so set aside. The boxes are in {UNFINISHED}.")


def _format_file(classes: tuple[str, ...], copies: Copies, output: Output | None) -> str:
    """Without an `output` to tell of changes, it is for Darkloom alone, and rounds no outline."""
    # Tools that train on outlines want one for each object. To CVAT, each would be a polygon.
    has_outlines = any(it.outline for picture, _ in copies for it in picture.annotations)
    images: list[dict[str, object]] = []
    objects: list[dict[str, object]] = []
    for picture, name in copies:
        image_id = len(images) + 1
        size = {"width": picture.width, "height": picture.height}
        ours = {"split": picture.split, "status": picture.status}
        images.append({"id": image_id, "file_name": str(name), **size, **ours})
        for annotation in picture.annotations:
            objects.append({"id": len(objects) + 1, "image_id": image_id, **_format(annotation)})
            if has_outlines:
                objects[-1]["segmentation"] = format_outline(annotation, picture, output)
                objects[-1]["shape"] = kind_of(annotation.shape)
    categories = [{"id": id, "name": name} for id, name in enumerate(classes, 1)]
    content = {"info": {}, "images": images, "annotations": objects, "categories": categories}
    # Escaped to ASCII, because many readers open it in whatever encoding their system uses.
    return json.dumps(content)


def _format(annotation: Annotation) -> dict[str, object]:
    box = annotation.box
    return {
        "category_id": annotation.class_index + 1,
        "bbox": [round(number, 4) for number in (box.left, box.top, box.width, box.height)],
        "area": round(annotation.shape.area, 4),
        "iscrowd": int(annotation.crowd),
        **({"difficult": 1} if annotation.difficult else {}),
        **({"origin": annotation.origin} if annotation.origin == Origin.MODEL else {}),
    }

"""COCO: JSON that lists pictures, categories, and boxes as left, top, width, height in pixels.

The format has no place for splits or status, so ours are extra keys that other tools ignore.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from darkloom.datasets.formats.collector import Collector
from darkloom.datasets.formats.layout import split_named
from darkloom.datasets.formats.notes import Place
from darkloom.datasets.formats.output import Output
from darkloom.datasets.formats.parsing import as_text, is_true, parse_number, read_json
from darkloom.datasets.formats.shapes import around_points, around_rotated, paired
from darkloom.datasets.records import Annotation, Dataset, Status, clean_class_name
from darkloom.errors import FileError
from darkloom.vision.boxes import Box

Id = int | float | str

_OTHER_TASK = re.compile(r"\A(captions|person_keypoints|stuff|panoptic|labels|image_info)_")


class _Image(Struct):
    id: Id
    file_name: str
    width: Id | None = None
    height: Id | None = None
    split: Any = None
    status: Any = None


class _Category(Struct):
    id: Id
    name: str | int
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
    attributes: Any = None
    segmentation: msgspec.Raw = msgspec.Raw(b"null")
    """Outlines fill most files, so one is decoded only where there is no box."""


class _File(Struct):
    images: list[_Image] | None = None
    categories: list[_Category] | None = None
    annotations: list[_Object] | None = None


def read(collector: Collector) -> None:
    for file in _files_with_boxes(collector):
        content = read_json(file, _File, "COCO", collector.source.encoding)
        if content.images is None or content.categories is None:
            collector.note(Place(file), 'lacks "images" or "categories". Skipped.')
            continue
        names = _read_categories(collector, file, content.categories)
        # A list of pictures with no annotations at all says nothing of what is on them.
        status = Status.DONE if content.annotations else Status.UNLABELLED
        pictures = _read_images(collector, file, content.images, status)
        for index, item in enumerate(collector.each("Reading labels", content.annotations or [])):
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
        if not (name := clean_class_name(str(item.name))):
            name = f"class {item.id}"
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
    collector: Collector, file: Path, items: list[_Image], status: Status
) -> dict[str, Path | None]:
    pictures: dict[str, Path | None] = {}
    for item in collector.each("Reading pictures", items):
        place, name = Place(file, item=f"image {item.id}"), item.file_name.strip()
        size, split = (item.width, item.height), split_named(str(item.split))
        picture = collector.find_picture(name, place, size, split)
        if pictures.setdefault(_key(item.id), picture) != picture:
            raise FileError(file, f"gives two images the id {item.id}.")
        if picture:
            stated = next((s for s in Status if s == item.status), status)
            collector.labels.set_status(picture, stated)
    return pictures


def _read_object(
    collector: Collector,
    item: _Object,
    pictures: dict[str, Path | None],
    names: dict[str, str],
    place: Place,
) -> None:
    if _key(item.image_id) not in pictures:
        return collector.note(place, f"is on image {item.image_id}, which is not listed. Skipped.")
    if (picture := pictures[_key(item.image_id)]) is None:
        return None
    try:
        shape, box = _shape(item)
    except (ValueError, TypeError):
        return collector.skip_box(picture, place, 'has no "bbox" of four numbers.')
    if item.category_id is None:
        return collector.skip_box(picture, place, 'has no "category_id".')
    if (name := names.get(_key(item.category_id))) is None:
        name = f"class {item.category_id}"
        collector.note(place, f'has a category that is not listed. Kept as "{name}".')
    if item.score is not None:
        collector.tally(place, "has a score, as a model's prediction does. Kept without it.")
    flags = {"crowd": is_true(item.iscrowd), "difficult": is_true(item.difficult)}
    return collector.add_outline(picture, name, shape, box, place, **flags)


def _shape(item: _Object) -> tuple[str | None, Box]:
    """The box, and what it was before if it was not a plain one."""
    if not item.bbox:
        parts = msgspec.json.decode(item.segmentation, type=list[list[float]])
        return "polygon", around_points([point for part in parts for point in paired(part)])
    left, top, width, height = map(parse_number, item.bbox if isinstance(item.bbox, list) else [])
    box = Box(left, top, left + width, top + height)
    attributes = item.attributes if isinstance(item.attributes, dict) else {}
    if degrees := parse_number(attributes.get("rotation") or 0):  # CVAT writes this.
        return "rotated box", around_rotated(box, degrees, box.centre)
    return None, box


def write(dataset: Dataset, output: Output) -> None:
    images: list[dict[str, object]] = []
    objects: list[dict[str, object]] = []
    for picture, name in output.copy_pictures(dataset, lambda _: "."):
        image_id = len(images) + 1
        size = {"width": picture.width, "height": picture.height}
        ours = {"split": picture.split, "status": picture.status}
        images.append({"id": image_id, "file_name": str(name), **size, **ours})
        for annotation in picture.annotations:
            objects.append({"id": len(objects) + 1, "image_id": image_id, **_format(annotation)})
    categories = [{"id": id, "name": name} for id, name in enumerate(dataset.classes, 1)]
    content = {"info": {}, "images": images, "annotations": objects, "categories": categories}
    # Escaped to ASCII, because many readers open it in whatever encoding their system uses.
    output.write_lines("annotations.json", [json.dumps(content)])
    if unfinished := sum(image["status"] != Status.DONE for image in images):
        output.note(
            f'{unfinished:,} pictures are not done. Other tools ignore their "status" key, '
            "and would learn that they hold nothing more."
        )


def _format(annotation: Annotation) -> dict[str, object]:
    box = annotation.box
    return {
        "category_id": annotation.class_index + 1,
        "bbox": [round(number, 4) for number in (box.left, box.top, box.width, box.height)],
        "area": round(box.area, 4),
        "iscrowd": int(annotation.crowd),
        **({"difficult": 1} if annotation.difficult else {}),
    }

"""COCO: JSON that lists pictures, categories, and boxes as left, top, width, height in pixels.

The format has no place for splits or status, so ours are extra keys that other tools ignore.
"""

import json
import re
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from darkloom.datasets.formats.collector import Collector, Place, is_true, parse_number
from darkloom.datasets.formats.layout import split_ending, split_named
from darkloom.datasets.formats.output import Output
from darkloom.datasets.formats.source import Source, glimpse
from darkloom.datasets.records import Annotation, Dataset, Status
from darkloom.errors import FileError
from darkloom.files import read_text
from darkloom.vision.boxes import Box

MAX_JSON_MB = 2_000

Id = int | float | str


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


class _Object(Struct, gc=False):
    """Loosely typed, so that one bad object is skipped and the rest are read."""

    id: Any = None
    image_id: Any = None
    category_id: Any = None
    bbox: Any = None
    iscrowd: Any = None
    difficult: Any = None


class _File(Struct):
    """Decoding skips all that is not named here, such as the outlines that fill most files."""

    images: list[_Image] | None = None
    categories: list[_Category] | None = None
    annotations: list[_Object] | None = None


def count_labelled(source: Source) -> int:
    return max(1, len(source.pictures)) if _json_files(source) else 0


def _json_files(source: Source) -> list[Path]:
    def looks_like_coco(ends: bytes) -> bool:
        has_lists = re.search(rb'"(images|annotations|categories)"\s*:\s*\[', ends)
        has_keys = re.search(rb'"(file_name|category_id)"\s*:', ends)
        return not ends.startswith(b"[") and bool(has_lists and has_keys)

    files = (file for file in source.with_suffix(".json") if source.chosen in (None, file))
    return [file for file in files if looks_like_coco(glimpse(file))]


def read(collector: Collector) -> None:
    for file in _json_files(collector.source):
        content = _decode(file)
        if content.images is None or content.categories is None:
            collector.note(Place(file), 'lacks "images" or "categories". Skipped.')
            continue
        names = _read_categories(collector, file, content.categories)
        # A list of pictures with no "annotations" at all says nothing of what is on them.
        status = Status.UNLABELLED if content.annotations is None else Status.DONE
        pictures = _read_images(collector, file, content.images, status)
        for index, item in enumerate(collector.each("Reading labels", content.annotations or [])):
            title = f"number {index + 1}" if item.id is None else item.id
            _read_object(collector, item, pictures, names, Place(file, item=f"annotation {title}"))


def _decode(file: Path) -> _File:
    text = read_text(file, MAX_JSON_MB)
    try:
        return msgspec.json.decode(text, type=_File)
    except msgspec.ValidationError as error:
        raise FileError(file, f"is not laid out as COCO: {error}.") from error
    except (msgspec.DecodeError, RecursionError) as error:
        offset = re.search(r"\(byte (\d+)\)", str(error))
        line = text.encode().count(b"\n", 0, int(offset[1])) + 1 if offset else None
        raise FileError(file, f"is not valid JSON: {error}.", line) from error


def _key(id: object) -> str:
    """7, 7.0 and "7" are one id."""
    return str(id).strip().removesuffix(".0")


def _read_categories(collector: Collector, file: Path, items: list[_Category]) -> dict[str, str]:
    names: dict[str, str] = {}
    for item in sorted(items, key=lambda item: _key(item.id).zfill(20)):
        name = str(item.name).strip() or f"class {item.id}"
        if names.setdefault(_key(item.id), name) != name:
            raise FileError(file, f"gives two categories the id {item.id}.")
        collector.add_class(name, Place(file))
    return names


def _read_images(
    collector: Collector, file: Path, items: list[_Image], status: Status
) -> dict[str, Path | None]:
    source, file_split = collector.source, split_ending(file.stem)
    pictures: dict[str, Path | None] = {}
    for item in collector.each("Reading pictures", items):
        place, name = Place(file, item=f"image {item.id}"), item.file_name.strip()
        split = split_named(str(item.split)) or file_split
        found = source.pictures_at(name, file, split or source.split_of(file))
        picture = collector.one_of(found, name, place)
        if pictures.setdefault(_key(item.id), picture) != picture:
            raise FileError(file, f"gives two images the id {item.id}.")
        if picture:
            collector.set_status(picture, next((s for s in Status if s == item.status), status))
            collector.set_split(picture, split, place)
            collector.check_size(picture, str(item.width), str(item.height), place)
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
        numbers = item.bbox if isinstance(item.bbox, list) else []
        left, top, width, height = (parse_number(str(number)) for number in numbers)
    except ValueError:
        return collector.skip_box(picture, place, 'has no "bbox" of four numbers.')
    if item.category_id is None:
        return collector.skip_box(picture, place, 'has no "category_id".')
    if (name := names.get(_key(item.category_id))) is None:
        name = f"class {item.category_id}"
        collector.note(place, f'has a category that is not listed. Kept as "{name}".')
    box = Box(left, top, left + width, top + height)
    return collector.add_box(
        picture, name, box, place, is_true(item.iscrowd), is_true(item.difficult)
    )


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

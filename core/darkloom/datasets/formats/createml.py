"""Apple's Create ML: a JSON list of pictures, with each box as its centre and size in pixels."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from darkloom.datasets.formats.class_lists import classes_in_listed_order
from darkloom.datasets.formats.collector import Collector
from darkloom.datasets.formats.notes import Place
from darkloom.datasets.formats.output import Output, has_labels, labelled_in
from darkloom.datasets.formats.parsing import (
    as_object,
    as_text,
    parse_number,
    parse_score,
    read_json,
)
from darkloom.datasets.records import Annotation, Dataset, Status
from darkloom.errors import FileError
from darkloom.vision.boxes import Box

_NUMBERS = ("x", "y", "width", "height")


def read(collector: Collector) -> None:
    source = collector.source
    with classes_in_listed_order(collector):
        for file in collector.each("Reading labels", source.files_of("createml")):
            try:
                items = read_json(file, list[dict[str, Any]], "CreateML", source.encoding)
            except FileError as error:
                if not source.pictures_beside(file):
                    raise
                collector.skip_file(error)
                continue
            for number, item in enumerate(collector.each("Reading labels", items), 1):
                _read_item(collector, item, Place(file, item=f"entry {number}"))


def _read_item(collector: Collector, item: dict[str, Any], place: Place) -> None:
    """Apple's own documents have used both spellings of both keys."""
    item = {key.lower(): value for key, value in item.items()}
    name = as_text(item.get("image") or item.get("imagefilename"))
    objects = item.get("annotations", item.get("annotation"))
    count = len(objects) if isinstance(objects, list) else 0
    if not (picture := collector.find_picture(name, place, labels=count)):
        return
    if not isinstance(objects, list):
        collector.skip_box(picture, place, 'has no list of "annotations".')
        return
    collector.labels.set_status(picture, Status.DONE, place.file)
    for value in objects:
        _read_box(collector, picture, as_object(value), place)


def _read_box(collector: Collector, picture: Path, item: dict[str, Any], place: Place) -> None:
    coordinates = as_object(item.get("coordinates"))
    try:
        box = Box.around(*(parse_number(coordinates.get(key)) for key in _NUMBERS))
    except ValueError:
        problem = 'has "coordinates" that are not the numbers x, y, width and height.'
        return collector.skip_box(picture, place, problem)
    score = parse_score(item.get("confidence", item.get("score")))
    return collector.add_box(picture, as_text(item.get("label")), box, place, score=score)


def write(dataset: Dataset, output: Output) -> None:
    """Create ML takes a folder for each split, with the pictures and one JSON file."""
    folders = defaultdict(list)
    for picture, name in output.copy_pictures(dataset, labelled_in(".")):
        if has_labels(picture):
            objects = [_format(annotation, dataset.classes) for annotation in picture.annotations]
            folders[name.parent].append({"image": name.name, "annotations": objects})
    for folder, items in folders.items():
        output.write_lines(folder / "annotations.json", [json.dumps(items)])
    output.write_lines("classes.txt", dataset.classes)
    output.note_lost_flags(dataset)


def _format(annotation: Annotation, classes: tuple[str, ...]) -> dict[str, object]:
    box = annotation.box
    numbers = (round(number, 4) for number in (*box.centre, box.width, box.height))
    coordinates = dict(zip(_NUMBERS, numbers, strict=True))
    return {"label": classes[annotation.class_index], "coordinates": coordinates}

"""Roboflow's YOLOv3 Keras and YOLOv4 PyTorch: one text file, with a line for each picture.

After the picture's name comes `left,top,right,bottom,class` for each box, in pixels.
"""

import re
from pathlib import Path

from darkloom.datasets.formats.class_lists import ClassLists
from darkloom.datasets.formats.collector import Collector
from darkloom.datasets.formats.darknet_lines import class_name
from darkloom.datasets.formats.notes import Place
from darkloom.datasets.formats.parsing import MAX_LIST_MB, numbered_lines, parse_number
from darkloom.datasets.records import Status
from darkloom.vision.boxes import Box

_NAME_AND_BOXES = re.compile(
    r"(.*?\.(?:jpe?g|png|bmp|tiff?|webp|avif|hei[cf]))(?:\s(.*))?", re.IGNORECASE
)


def read(collector: Collector) -> None:
    class_lists = ClassLists(collector.source, {})
    for file in collector.source.files_of("keras"):
        names = class_lists.names_in(file.parent)
        if not names:
            collector.note(Place(file), "has no _classes.txt, so its classes are numbered.")
        for name in names:
            collector.labels.add_class(name, Place(file))
        lines = numbered_lines(file, MAX_LIST_MB, collector.source.encoding)
        for number, line in collector.each("Reading labels", lines):
            place, match = Place(file, number), _NAME_AND_BOXES.fullmatch(line)
            name, texts = (match[1], (match[2] or "").split()) if match else (line, [])
            if picture := collector.find_picture(name, place, labels=len(texts)):
                collector.labels.set_status(picture, Status.DONE)
                for text in texts:
                    _read_box(collector, picture, text, names, place)


def _read_box(
    collector: Collector, picture: Path, text: str, names: list[str], place: Place
) -> None:
    try:
        left, top, right, bottom, class_id = map(parse_number, text.split(","))
    except ValueError:
        return collector.skip_box(picture, place, f'"{text[:60]}" is not four corners and a class.')
    if (name := class_name(collector, class_id, names, place)) is None:
        return collector.skip_box(picture, place, f"{class_id:g} is not a class id.")
    return collector.add_box(picture, name, Box(left, top, right, bottom), place)

"""Pascal VOC: an XML file for each picture, with corners in pixels.

Corners are taken as written. Today's tools do not count pixels from 1 as the first VOC sets did.
"""

import json
import math
import re
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

from darkloom.datasets.file_names import folded
from darkloom.datasets.formats.class_lists import classes_in_listed_order
from darkloom.datasets.formats.collector import Collector
from darkloom.datasets.formats.layout import split_named
from darkloom.datasets.formats.notes import Place
from darkloom.datasets.formats.output import (
    Output,
    add_children,
    format_number,
    format_xml,
    has_labels,
)
from darkloom.datasets.formats.parsing import (
    MAX_LABEL_FILE_MB,
    MAX_LIST_MB,
    XmlFile,
    is_true,
    numbered_lines,
    parse_number,
    parse_score,
)
from darkloom.datasets.formats.shapes import (
    BadShape,
    Figure,
    beside_box,
    paired,
    parse_ring,
    polygon,
    rotated,
)
from darkloom.datasets.records import Dataset, Picture, Split
from darkloom.errors import FileError
from darkloom.grouping import grouped
from darkloom.vision.boxes import Box

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read(collector: Collector) -> None:
    source, described = collector.source, {}
    looks_right = set(source.files_of("voc"))
    with classes_in_listed_order(collector):
        for file in collector.nearest_first(source.to_read(".xml")):
            if file in looks_right or source.pictures_beside(file):
                described[file] = _read_file(collector, file)
    if not source.chosen:
        read_image_sets(collector, {file: p for file, p in described.items() if p}, "main")


def _read_file(collector: Collector, file: Path) -> Path | None:
    try:
        xml = XmlFile(file, MAX_LABEL_FILE_MB, collector.source.encoding)
        if xml.root.tag != "annotation":
            raise FileError(file, "is not a Pascal VOC <annotation>.")
    except FileError as error:
        collector.skip_file(error)
        return None
    stated = _text(xml.root, "filename")
    size = _text(xml.root, "size/width"), _text(xml.root, "size/height")
    found = collector.source.pictures_described_by(file, stated)
    objects = [it for it in xml.root.iter("object") if not is_true(_text(it, "deleted"))]
    picture = collector.one_of(found, stated or file.stem, Place(file), size, labels=len(objects))
    if not (picture and collector.takes_file(file, picture)):
        return None
    for element in objects:
        _read_object(collector, picture, element, Place(file, xml.lines[element]))
    return picture


def _read_object(collector: Collector, picture: Path, element: Element, place: Place) -> None:
    try:
        figure = _figure(element)
    except ValueError as error:
        problem = str(error) if isinstance(error, BadShape) else f"has a box whose {error}."
        return collector.skip_box(picture, place, problem)
    if isinstance(figure.shape, Box) and (outline := element.find("polygon")) is not None:
        try:  # Roboflow writes both.
            figure = beside_box(
                _polygon(outline), figure.shape, collector.stated_size(picture, place.file)
            )
        except ValueError as error:
            collector.skip_outline(picture, place, error)
    if len(element.findall("bndbox")) > 1:
        collector.note(place, "has an object with several boxes. Only the first is kept.", picture)
    name = _text(element, "name")
    crowd, difficult = is_true(_text(element, "iscrowd")), is_true(_text(element, "difficult"))
    score = parse_score(_text(element, "confidence") or _text(element, "score") or None)
    marks = {"crowd": crowd, "difficult": difficult, "score": score}
    return collector.add_figure(picture, name, figure, place, **marks)


def _figure(element: Element) -> Figure:
    if (turned := element.find("robndbox")) is not None:  # roLabelImg's.
        box = Box.around(*(_number(turned, tag) for tag in ("cx", "cy", "w", "h")))
        degrees = math.degrees(_number(turned, "angle"))
    elif element.find("bndbox") is None and (outline := element.find("polygon")) is not None:
        return _polygon(outline)
    else:
        box = Box(*(_number(element, f"bndbox/{corner}") for corner in _CORNERS))
        rotation = element.find("attributes/attribute[name='rotation']")  # CVAT's.
        degrees = 0 if rotation is None else _number(rotation, "value")
    return rotated(box, degrees)


def _polygon(element: Element) -> Figure:
    tags = (tag for tag in element.iter() if re.fullmatch(r"[xy]\d*", tag.tag))
    return polygon(parse_ring(paired([_number(tag, ".") for tag in tags])))


def _number(element: Element, path: str) -> float:
    try:
        return parse_number(value := _text(element, path))
    except ValueError as error:
        tag = element.tag if path == "." else path.rpartition("/")[2]
        raise ValueError(f'<{tag}> is "{value[:30]}", not a plain number') from error


def _text(element: Element, path: str) -> str:
    return (element.findtext(path) or "").strip()


def read_image_sets(collector: Collector, described: dict[Path, Path], task: str) -> None:
    """Pictures that only trainval.txt lists get no split here, and so end up in train."""
    source = collector.source
    by_label_name = grouped((folded(file.stem), picture) for file, picture in described.items())
    for file in (it for it in source.with_suffix(".txt") if _is_for_task(it, task)):
        split = split_named(file.stem)
        if split is None or source.pictures_beside(file):
            continue
        lines = numbered_lines(file, MAX_LIST_MB, source.encoding)
        for number, line in collector.each("Reading lists", lines):
            found = (
                by_label_name.get(folded(line))
                or source.pictures_called(line)
                or source.pictures_at(line, file, split)
                or source.pictures_at(line.split()[0], file, split)
            )
            if len(found) > 1:  # Several datasets side by side, each with its own ImageSets.
                found = [p for p in found if p.is_relative_to(file.parent.parent.parent)] or found
            if listed := collector.one_of(found, line, Place(file, number)):
                collector.labels.set_split(listed, split, Place(file, number))


def _is_for_task(file: Path, task: str) -> bool:
    """The sets in Main and in Segmentation divide the same pictures differently."""
    return folded(file.parent.parent.name) != "imagesets" or folded(file.parent.name) == task


def write(dataset: Dataset, output: Output) -> None:
    def folder_for(picture: Picture) -> str:
        return "JPEGImages" if has_labels(picture) else f"unlabelled/{picture.split}"

    listed: dict[Split | None, list[str]] = {split: [] for split in Split}
    for picture, name in output.copy_pictures(dataset, folder_for):
        if has_labels(picture):
            xml = _format_file(picture, name.name, dataset.classes)
            output.write_lines(f"Annotations/{name.stem}.xml", [xml])
            listed[picture.split].append(name.stem)
    for split, stems in listed.items():
        output.write_lines(f"ImageSets/Main/{split}.txt", stems)
    output.write_lines("classes.txt", dataset.classes)
    _write_label_map(dataset.classes, output)


def _write_label_map(classes: tuple[str, ...], output: Output) -> None:
    """Without it, CVAT and Datumaro know only the twenty classes of Pascal VOC."""
    plain = [name for name in classes if ":" not in name and not name.startswith("#")]
    output.write_lines("labelmap.txt", [f"{name}:::" for name in plain])
    if len(plain) < len(classes):  # They prefer this file, which can hold any name.
        output.write_lines("dataset_meta.json", [json.dumps({"labels": classes})])


def _format_file(picture: Picture, name: str, classes: tuple[str, ...]) -> str:
    root = Element("annotation")
    add_children(root, folder="JPEGImages", filename=name)
    add_children(SubElement(root, "size"), width=picture.width, height=picture.height, depth=3)
    for annotation in picture.annotations:
        element = SubElement(root, "object")
        add_children(element, name=classes[annotation.class_index], pose="Unspecified", truncated=0)
        add_children(element, difficult=int(annotation.difficult))
        if annotation.crowd:
            add_children(element, iscrowd=1)
        corners = (format_number(corner, 3) for corner in annotation.box)
        add_children(SubElement(element, "bndbox"), **dict(zip(_CORNERS, corners, strict=True)))
    return format_xml(root)

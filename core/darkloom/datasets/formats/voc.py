"""Pascal VOC: an XML file for each picture, with corners in pixels.

Corners are taken as written. Today's tools do not count pixels from 1 as the first VOC sets did.
"""

import re
from collections import defaultdict
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, SubElement, indent, tostring

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from darkloom.darknet_files.names import read_names
from darkloom.datasets.file_names import folded
from darkloom.datasets.formats.class_lists import find_class_lists
from darkloom.datasets.formats.collector import (
    MAX_LABEL_FILE_MB,
    MAX_LIST_MB,
    Collector,
    Place,
    format_number,
    is_true,
    numbered_lines,
    parse_number,
)
from darkloom.datasets.formats.layout import split_named
from darkloom.datasets.formats.output import Output
from darkloom.datasets.formats.source import Source, glimpse
from darkloom.datasets.records import Dataset, Picture, Split, Status
from darkloom.errors import FileError
from darkloom.files import read_text
from darkloom.vision.boxes import Box

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def count_labelled(source: Source) -> int:
    return sum(map(_looks_like_voc, _xml_files(source)))


def _xml_files(source: Source) -> list[Path]:
    return [file for file in source.with_suffix(".xml") if source.chosen in (None, file)]


def _looks_like_voc(file: Path) -> bool:
    return bool(re.search(rb"<annotation[\s>]", glimpse(file)))


def read(collector: Collector) -> None:
    source = collector.source
    for file in find_class_lists(source):
        for name in read_names(file):
            collector.add_class(name, Place(file))
    listed_classes = len(collector.class_names)
    described = {}
    for file in collector.each("Reading labels", _xml_files(source)):
        if source.pictures_beside(file) or _looks_like_voc(file):
            try:
                described[file] = _read_file(collector, file)
            except FileError as error:
                collector.notes.append(error)
    collector.sort_classes(start=listed_classes)
    if not source.chosen:
        _read_image_sets(collector, {file: p for file, p in described.items() if p})


def _read_file(collector: Collector, file: Path) -> Path | None:
    text = read_text(file, MAX_LABEL_FILE_MB)
    root = _parse(file, text)
    picture = _find_picture(collector, file, _text(root, "filename"))
    if picture is None:
        return None
    collector.set_status(picture, Status.DONE)
    collector.check_size(
        picture, _text(root, "size/width"), _text(root, "size/height"), Place(file)
    )
    objects = list(root.iter("object"))
    for element, line in zip(objects, _object_lines(text, len(objects)), strict=True):
        _read_object(collector, picture, element, Place(file, line))
    return picture


def _parse(file: Path, text: str) -> Element:
    try:
        root: Element = fromstring(text.lstrip())
    except ParseError as error:
        line = error.position[0] + text[: len(text) - len(text.lstrip())].count("\n")
        problem = f"is not valid XML ({str(error).partition(':')[0]}). Skipped."
        raise FileError(file, problem, line) from error
    except DefusedXmlException as error:
        raise FileError(file, "declares XML entities, which are not read. Skipped.") from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != "annotation":
        raise FileError(file, "is not a Pascal VOC <annotation>. Skipped.")
    return root


def _find_picture(collector: Collector, file: Path, stated: str) -> Path | None:
    """The file's own name comes first, because <filename> goes stale when files are renamed."""
    found = collector.source.pictures_for(file)
    if len(found) > 1:
        found = [picture for picture in found if folded(picture.name) == folded(stated)] or found
    if not found:
        named = collector.source.pictures_at(stated, file, collector.source.split_of(file))
        found = [p for p in named if not file.with_stem(p.stem).exists() or p.stem == file.stem]
    return collector.one_of(found, stated or file.stem, Place(file))


def _object_lines(text: str, count: int) -> list[int | None]:
    rows = enumerate(text.lower().split("\n"), 1)
    lines: list[int | None] = [n for n, row in rows for _ in re.finditer(r"<object[\s>/]", row)]
    return lines if len(lines) == count else [None] * count


def _read_object(collector: Collector, picture: Path, element: Element, place: Place) -> None:
    corners = []
    for corner in _CORNERS:
        value = _text(element, f"bndbox/{corner}")
        try:
            corners.append(parse_number(value))
        except ValueError:
            problem = f'has a box whose <{corner}> is "{value[:30]}", not a plain number.'
            return collector.skip_box(picture, place, problem)
    flags = is_true(_text(element, "iscrowd")), is_true(_text(element, "difficult"))
    return collector.add_box(picture, _text(element, "name"), Box(*corners), place, *flags)


def _text(element: Element, path: str) -> str:
    return (element.findtext(path) or "").strip()


def _read_image_sets(collector: Collector, described: dict[Path, Path]) -> None:
    """Pictures that only trainval.txt lists get no split here, and so end up in train."""
    source, by_label_name = collector.source, defaultdict(list)
    for file, picture in described.items():
        by_label_name[folded(file.stem)].append(picture)
    for file in filter(_is_detection_set, source.with_suffix(".txt")):
        split = split_named(file.stem)
        if split is None or source.pictures_beside(file):
            continue
        for number, line in collector.each("Reading lists", numbered_lines(file, MAX_LIST_MB)):
            found = (
                by_label_name.get(folded(line))
                or source.pictures_called(line)
                or source.pictures_at(line, file, split)
                or source.pictures_at(line.split()[0], file, split)
            )
            if len(found) > 1:  # Several datasets side by side, each with its own ImageSets.
                found = [p for p in found if p.is_relative_to(file.parent.parent.parent)] or found
            if listed := collector.one_of(found, line, Place(file, number)):
                collector.set_split(listed, split, Place(file, number))


def _is_detection_set(file: Path) -> bool:
    """The sets for other tasks, such as Segmentation, divide the same pictures differently."""
    return folded(file.parent.parent.name) != "imagesets" or folded(file.parent.name) == "main"


def write(dataset: Dataset, output: Output) -> None:
    def has_labels(picture: Picture) -> bool:
        return picture.status == Status.DONE or bool(picture.annotations)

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
    output.write_lines("ImageSets/Main/trainval.txt", listed[Split.TRAIN] + listed[Split.VAL])
    output.write_lines("classes.txt", dataset.classes)


def _format_file(picture: Picture, name: str, classes: tuple[str, ...]) -> str:
    root = Element("annotation")
    _add(root, folder="JPEGImages", filename=name)
    _add(SubElement(root, "size"), width=picture.width, height=picture.height, depth=3)
    for annotation in picture.annotations:
        element = SubElement(root, "object")
        _add(element, name=classes[annotation.class_index], pose="Unspecified", truncated=0)
        _add(element, difficult=int(annotation.difficult))
        if annotation.crowd:
            _add(element, iscrowd=1)
        corners = (format_number(corner, 3) for corner in annotation.box)
        _add(SubElement(element, "bndbox"), **dict(zip(_CORNERS, corners, strict=True)))
    indent(root)
    return tostring(root, encoding="unicode")


def _add(parent: Element, /, **children: object) -> None:
    for tag, value in children.items():
        SubElement(parent, tag).text = str(value)

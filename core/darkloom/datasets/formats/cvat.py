"""CVAT XML 1.1: one file, with shapes under each <image> or, for video, under each <track>."""

import re
from collections import defaultdict
from pathlib import Path
from xml.etree.ElementTree import Element

from darkloom.datasets.formats.collector import Collector
from darkloom.datasets.formats.layout import split_named
from darkloom.datasets.formats.notes import Place
from darkloom.datasets.formats.parsing import MAX_LIST_MB, XmlFile, is_true, parse_number
from darkloom.datasets.formats.shapes import around_points, around_rotated
from darkloom.datasets.records import Status
from darkloom.errors import FileError
from darkloom.vision.boxes import Box

_FRAME = re.compile(r"frame_\d{6,}")


def read(collector: Collector) -> None:
    for file in collector.source.files_of("cvat"):
        xml = XmlFile(file, MAX_LIST_MB, collector.source.encoding)
        if xml.root.find("image") is None and xml.root.find("meta") is None:
            raise FileError(file, "is not laid out as CVAT XML: it has no <meta> and no <image>.")
        for label in xml.root.iterfind("meta/*/labels/label"):
            name = label.findtext("name", "").strip()
            if name and label.findtext("type") != "tag" and label.find("parent") is None:
                collector.labels.add_class(name, Place(file, xml.lines[label]))
        images = _read_images(collector, file, xml)
        if tracks := xml.root.findall("track"):
            _read_tracks(collector, file, xml, tracks, images)


def _read_images(collector: Collector, file: Path, xml: XmlFile) -> dict[str, Path | None]:
    pictures = {}
    for image in collector.each("Reading labels", xml.root.findall("image")):
        name, subset = image.get("name", "").strip(), image.get("subset", "")
        size, place = (image.get("width"), image.get("height")), Place(file, xml.lines[image])
        picture = pictures[image.get("id", "")] = _picture(collector, subset, name, size, place)
        for shape in image:
            if picture:
                label = shape.get("label", "")
                _read_shape(collector, picture, label, shape, Place(file, xml.lines[shape]))
    return pictures


def _picture(
    collector: Collector, subset: str, name: str, size: tuple[object, object], place: Place
) -> Path | None:
    """A project keeps the pictures of each subset in a folder of that name."""
    path = f"{subset}/{name}" if subset else name
    if picture := collector.find_picture(path, place, size, split_named(subset)):
        collector.labels.set_status(picture, Status.DONE)
    return picture


def _read_tracks(
    collector: Collector,
    file: Path,
    xml: XmlFile,
    tracks: list[Element],
    images: dict[str, Path | None],
) -> None:
    """CVAT writes a track's shape on every frame, so nothing is left to interpolate."""
    frames, has_frames = defaultdict(list), False
    for track in tracks:
        for shape in track:
            if "frame" in shape.attrib and not is_true(shape.get("outside")):
                key = track.get("subset", ""), shape.attrib["frame"].strip()
                frames[key].append((track.get("label", ""), shape))
    width, height = (xml.root.findtext(f"meta//original_size/{s}") for s in ("width", "height"))
    for (subset, frame), shapes in collector.each("Reading labels", list(frames.items())):
        name, place = f"frame_{frame.zfill(6)}", Place(file, xml.lines[shapes[0][1]])
        picture = images.get(frame) or _picture(collector, subset, name, (width, height), place)
        has_frames |= picture is not None
        for label, shape in shapes:
            if picture:
                _read_shape(collector, picture, label, shape, Place(file, xml.lines[shape]))
    if has_frames:  # One that no track crosses is a negative.
        for picture in collector.source.pictures_under(file.parent):
            if _FRAME.fullmatch(picture.stem):
                collector.labels.set_status(picture, Status.DONE)


def _read_shape(
    collector: Collector, picture: Path, label: str, shape: Element, place: Place
) -> None:
    if shape.tag == "tag":
        return collector.tally(place, "has a tag for a whole picture. Skipped.")
    if shape.tag not in ("box", "polygon"):
        return collector.skip_shape(picture, shape.tag, place)
    try:
        kind, box = _outline(shape)
    except ValueError:
        return collector.skip_box(picture, place, f"has a <{shape.tag}> with unreadable corners.")
    ticked = {a.get("name", "").lower() for a in shape.iterfind("attribute") if is_true(a.text)}
    flags = {"crowd": bool(ticked & {"iscrowd", "is_crowd"}), "difficult": "difficult" in ticked}
    return collector.add_outline(picture, label, kind, box, place, **flags)


def _outline(shape: Element) -> tuple[str | None, Box]:
    if shape.tag == "polygon":
        points = shape.get("points", "").strip("; ").split(";")
        return "polygon", around_points(point.split(",") for point in points)
    box = Box(*(parse_number(shape.get(corner)) for corner in ("xtl", "ytl", "xbr", "ybr")))
    if degrees := parse_number(shape.get("rotation") or 0):
        return "rotated box", around_rotated(box, degrees, box.centre)
    return None, box

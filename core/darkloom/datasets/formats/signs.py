"""Telling what a file holds by a glimpse of it, without parsing it."""

import re
from contextlib import suppress
from pathlib import Path

GLIMPSE_BYTES = 32_768

_FIVE_NUMBERS = re.compile(rb"(?m)^[ \t]*\d[\d.e+]*(?:[ \t,;\xc2\xa0]+[-+.\d][-+.\de]*){4}")
_CELL = rb'(?<![^\s,;"|])(%s)(?![^\s,;"|])'
_PICTURE = rb"(?m)\.(jpe?g|png|bmp|tiff?|webp|avif|hei[cf])"
_RETINANET_ROW = _PICTURE + rb'"?([,;\t][ "]*-?\d[-+.\de]*"?){4}[,;\t]("[^"]*"|[^,;\t\n]+)[,;\t]*$'
_LABEL_STUDIO = rb'"((rectangle|polygon|ellipse|brush)labels|original_width|from_name)"+\s*:'
_ONE_LABEL = {
    ".json": rb'"(bbox|points|coordinates|shape_attributes|box2d|from_name|exterior)"\s*:',
    ".xml": rb"<(object|box|polygon)[\s>]",
}
_ROW_WITH_NUMBERS = rb"(?m)^[^\n\d]*\d[^\n]*"

# A file is of the first format whose patterns it all has.
_SIGNS: dict[str, tuple[tuple[str, *tuple[bytes, ...]], ...]] = {
    ".json": (
        (
            "coco",
            rb"\A[^\[]",
            rb'"(images|annotations|categories)"\s*:\s*\[',
            rb'"(file_name|category_id)"\s*:',
        ),
        ("coco", *(rb'"%s"\s*:\s*\[' % key for key in (b"images", b"annotations", b"categories"))),
        ("coco", rb"\A\[", rb'"image_id"\s*:', rb'"category_id"\s*:', rb'"bbox"\s*:'),
        ("via", rb'"(shape_attributes|file_attributes|_via_settings|_via_img_metadata)"\s*:'),
        ("labelme", rb"\A[^\[]", rb'"shapes"\s*:\s*\[', rb'"(imagepath|points)"\s*:'),
        ("label-studio", _LABEL_STUDIO),
        ("label-studio", rb'"data"\s*:\s*\{\s*"image"\s*:', rb'"result"\s*:\s*\[\s*\]'),
        ("createml", rb'"coordinates"\s*:\s*\{'),
        ("createml", rb'\A\[\s*\{\s*"image\w*"\s*:', rb'"annotations?"\s*:\s*\[\s*\]'),
    ),
    ".xml": (("cvat", rb"<annotations[\s>]"), ("voc", rb"<annotation[\s>]")),
    ".csv": (
        ("via", rb"region[_ ]shape[_ ]attributes"),
        ("label-studio", _LABEL_STUDIO),
        ("csv", _CELL % rb"x[_ -]?min|x1|bbox[_ ]x|left", _CELL % rb"y[_ -]?min|y1|bbox[_ ]y|top"),
        # Roboflow's tags have such rows, and a header.
        ("csv", rb"\A(?!filename)", _RETINANET_ROW),
    ),
    ".yaml": (
        ("yolo", rb"""(?m)^[ \t]*["']?names["']?\s*:"""),
        ("yolo", rb"(?m)^nc\s*:", rb"(?m)^train\s*:"),
    ),
    ".txt": (
        ("keras", _PICTURE + rb"[ \t]+(-?[\d.][-+.\de]*,){4}\d+(\s|$)"),
        ("dota", rb"\A(imagesource|gsd)\s*:"),
        ("dota", rb"(?m)^[ \t]*([-+]?[\d.][-+.,\de]*[ \t]+){8}(?!nan\b|inf\b)[a-z_\x80-\xff]"),
    ),
}
_SIGNS |= {".yml": _SIGNS[".yaml"], ".tsv": _SIGNS[".csv"]}
SUFFIXES = tuple(_SIGNS)


def format_of(path: Path) -> str | None:
    """Darknet's files are not told here, as it takes a picture beside them to be sure."""
    return _format_by(path, glimpse(path))


def holds_boxes(path: Path, ends: bytes) -> bool:
    """In any format that is read. `ends` is a glimpse of the file."""
    is_darknet = path.suffix.lower() == ".txt" and _FIVE_NUMBERS.search(ends)
    return bool(is_darknet or _format_by(path, ends))


def _format_by(path: Path, ends: bytes) -> str | None:
    if path.suffix.lower() == ".txt" and path.parent.name.lower().startswith("labeltxt"):
        return "dota"  # Whatever it holds, as a class may be called 0.
    for name, *patterns in _SIGNS.get(path.suffix.lower(), ()):
        if all(re.search(pattern, ends) for pattern in patterns):
            return name
    return None


def glimpse(path: Path) -> bytes:
    """Both ends of a file, enough to tell its format by ASCII words in any Unicode encoding."""
    try:
        if not path.is_file():
            return b""
        with path.open("rb") as file:
            ends = file.read(GLIMPSE_BYTES)
            file.seek(max(file.tell(), path.stat().st_size - GLIMPSE_BYTES))
            ends += file.read(GLIMPSE_BYTES)
    except OSError:
        return b""
    return as_glimpse(ends)


def as_glimpse(ends: bytes) -> bytes:
    ends = ends.translate(bytes.maketrans(b"\r", b"\n"), delete=b"\0")
    return ends.lstrip(b"\xef\xbb\xbf\xff\xfe \t\n").lower()


def has_darknet_lines(path: Path) -> bool:
    return bool(_FIVE_NUMBERS.search(glimpse(path)))


def count_labels(path: Path) -> int:
    """Roughly, to say how much is lost with a file that is not read."""
    ends = glimpse(path)
    count = len(re.findall(_ONE_LABEL.get(path.suffix.lower(), _ROW_WITH_NUMBERS), ends))
    with suppress(OSError):
        return round(count * max(1, path.stat().st_size / (2 * GLIMPSE_BYTES)))
    return count

"""Recognising label formats that we cannot read, so that their labels are not lost in silence."""

import re
from pathlib import Path

from darkloom.datasets.file_names import folded
from darkloom.datasets.formats.class_lists import may_list_classes
from darkloom.datasets.formats.layout import LABEL_FOLDERS, split_ending
from darkloom.datasets.formats.signs import format_of, glimpse
from darkloom.datasets.formats.source import Source
from darkloom.datasets.predictions import RECORD
from darkloom.errors import FileError

_SIGNS = (
    ("VIA 3", ".json", rb'"vid"\s*:[^}]*"xy"\s*:'),
    ("JSON", ".json", rb'"(bbox|box2d|bounding_?box(es)?|x_?min|exterior|shapes|polygon)"\s*:'),
    ("JSON Lines", ".jsonl", rb'"(bbox|annotations|objects|suffix)"\s*:'),
    ("CSV", ".csv", rb"\A.*([xy]_?min|x_?cent|bbox|region_attributes)"),
    ("one-file text", ".txt", rb"\A\S+\.(jpe?g|png)[ ,]\d"),
    ("KITTI", ".txt", rb"\A[a-z]\S*( +-?[\d.]+){14}"),
    ("Datumaro", ".json", rb'"items"\s*:\s*\[[^\]]*"annotations"'),
    ("TFRecord", ".tfrecord", rb""),
)
_FILES_TO_TRY = 50
_MADE_FOR_LABELS = re.compile(
    r"\.(geojson|gpkg|ndjson|odgt|ods|record|roi|shp|tfrecords|vbb|xgtf|xlsx?)"
)
"""And spreadsheets, which cannot be glimpsed."""
_FOR_ANY_DATA = re.compile(r"\.(arrow|csv|gz|h5|jsonl?|mat|np[yz]|parquet|pickle|pkl|tsv|txt|xml)")
_NAMED_FOR_LABELS = re.compile(r"label(?!_?map)|annot|box|ground.?truth|(?<![a-z])gt(?![a-z])")
_NAMES_A_PICTURE = re.compile(rb"\w\.(jpe?g|png|bmp|tiff?|webp|avif|hei[cf])\b")
_NAMES_A_BOX = re.compile(rb"box|x_?min")
_FOUR_NUMBERS = re.compile(rb"(?:\d[\s,;]{1,3}-?[\d.]{0,20}){3}\d")


class UnreadLabels(FileError):
    def __init__(self, path: Path, kind: str, advice: str = "") -> None:
        problem = f"holds {kind} labels in a layout that Darkloom cannot read."
        super().__init__(path, f"{problem} {advice}".strip())
        self.kind = kind


def unread_kind(file: Path) -> str | None:
    signs = [(kind, sign) for kind, suffix, sign in _SIGNS if suffix == file.suffix.lower()]
    ends = glimpse(file) if signs else b""
    return next((kind for kind, sign in signs if re.search(sign, ends)), None)


def may_hold_labels(source: Source, file: Path) -> bool:
    """By its name, its place or its mention of pictures, for a file of no known format."""
    suffix, name = file.suffix.lower(), file.name.lower()
    if suffix in (".yaml", ".yml"):
        return bool(_NAMES_A_PICTURE.search(glimpse(file)) and _NAMES_A_BOX.search(glimpse(file)))
    if not _FOR_ANY_DATA.fullmatch(suffix) or name == RECORD:
        return bool(_MADE_FOR_LABELS.fullmatch(suffix))
    if source.pictures_beside(file):  # A picture, too, may be called "classes".
        return not may_list_classes(name) or bool(_FOUR_NUMBERS.search(glimpse(file)))
    if suffix in (".csv", ".tsv") and "class" not in name and _FOUR_NUMBERS.search(glimpse(file)):
        return True
    if suffix == ".txt":  # Lists of classes and of pictures have no boxes.
        is_list = may_list_classes(name) or split_ending(file.stem)
        return not is_list and bool(_FOUR_NUMBERS.search(glimpse(file)))
    if "class" in name and not _NAMES_A_PICTURE.search(glimpse(file)):
        return False
    is_placed = folded(file.parent.name) in LABEL_FOLDERS
    return bool(
        is_placed or _NAMED_FOR_LABELS.search(name) or _NAMES_A_PICTURE.search(glimpse(file))
    )


def find_unread(source: Source, has_other_labels: bool) -> UnreadLabels | None:
    for kind, suffix, sign in _SIGNS:
        for file in source.to_read(suffix)[:_FILES_TO_TRY]:
            if re.search(sign, glimpse(file)) and not format_of(file):
                return UnreadLabels(file, kind)
    if not has_other_labels:
        for file in source.with_suffix(".txt", ".xml")[:_FILES_TO_TRY]:
            if source.pictures_beside(file) and glimpse(file):
                return UnreadLabels(file, "text" if file.suffix.lower() == ".txt" else "XML")
    return None

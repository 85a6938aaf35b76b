"""Recognising label formats that we cannot read, so that their labels are not lost in silence."""

import re
from pathlib import Path

from darkloom.datasets.formats.class_lists import find_class_lists
from darkloom.datasets.formats.source import Source, glimpse
from darkloom.errors import FileError

_SIGNS = (
    ("CVAT XML", ".xml", rb"<annotations[\s>]"),
    ("LabelMe", ".json", rb'"shapes"\s*:'),
    ("CreateML", ".json", rb'"coordinates"\s*:\s*\{'),
    ("Label Studio JSON", ".json", rb'"(rectanglelabels|polygonlabels|original_width)"'),
    ("VIA", ".json", rb'"shape_attributes"|"_via_'),
    ("VIA", ".csv", rb"region_shape_attributes"),
    ("CSV", ".csv", rb"\A.*(x_?min|\bx1\b|bbox)"),
    ("JSON", ".json", rb'"(bbox|box2d|bounding_?box(es)?|x_?min|exterior)"\s*:'),
    ("one-file text", ".txt", rb"\A\S+\.(jpe?g|png)[ ,]\d"),
)
_FILES_TO_TRY = 50


class UnreadLabels(FileError):
    def __init__(self, path: Path, kind: str, advice: str = "") -> None:
        super().__init__(path, f"holds {kind} labels, which Darkloom cannot read yet.{advice}")
        self.kind = kind


def find_unread(source: Source, claimed_suffix: str | None) -> UnreadLabels | None:
    """`claimed_suffix` is that of the label files being read, which need no second look."""
    for kind, suffix, sign in _SIGNS:
        files = [file for file in source.with_suffix(suffix) if source.chosen in (None, file)]
        for file in files[:_FILES_TO_TRY] if suffix != claimed_suffix else []:
            if re.search(sign, glimpse(file)):
                return UnreadLabels(file, kind)
    if claimed_suffix is None:
        for file in source.with_suffix(".txt", ".xml")[:_FILES_TO_TRY]:
            if source.pictures_beside(file) and glimpse(file):
                return UnreadLabels(file, "an unknown kind of")
    return None


def find_ultralytics(source: Source) -> UnreadLabels | None:
    """Its label files are Darknet's, but without its YAML their classes would have no names."""
    for file in source.with_suffix(".yaml", ".yml"):
        is_needed = file == source.chosen or not (source.chosen or find_class_lists(source))
        if is_needed and re.search(rb"(?m)^names\s*:", glimpse(file)):
            advice = " Copy its names into a classes.txt, one a line, and import the folder."
            return UnreadLabels(file, "Ultralytics YOLO", advice)
    return None

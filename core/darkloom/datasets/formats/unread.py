"""Recognising label formats that we cannot read, so that their labels are not lost in silence."""

import re
from pathlib import Path

from darkloom.datasets.formats.signs import format_of, glimpse
from darkloom.datasets.formats.source import Source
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


class UnreadLabels(FileError):
    def __init__(self, path: Path, kind: str, advice: str = "") -> None:
        problem = f"holds {kind} labels in a layout that Darkloom cannot read."
        super().__init__(path, f"{problem} {advice}".strip())
        self.kind = kind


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

"""The record of which Darknet label files hold a model's output. The files themselves cannot say.

Each folder of such files has one, in JSON Lines. A line is added before its label file is
written, so that an interrupted run leaves no file without one.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

import msgspec

from darkloom.datasets.file_names import folded
from darkloom.datasets.records import Origin, Picture
from darkloom.datasets.scanning import short_hash
from darkloom.errors import FileError
from darkloom.files import append_line, file_errors, make_folder, read_bytes
from darkloom.vision.boxes import Box

RECORD = "darkloom-predictions.jsonl"
MAX_RECORD_MB = 2_000
_MAX_LABEL_FILE_MB = 20


class PredictedBox(NamedTuple):
    """Its centre and size are fractions of the picture's, as in the label file."""

    name: str
    x: float
    y: float
    width: float
    height: float
    score: float | None

    @classmethod
    def of(cls, name: str, box: Box, width: int, height: int, score: float | None) -> Self:
        """From a box in the pixels of a picture of this size."""
        box = box.scaled(1 / width, 1 / height)
        return cls(name, *box.centre, box.width, box.height, score)

    def in_pixels(self, width: int, height: int) -> Box:
        return Box.around(*self[1:5]).scaled(width, height).clipped(width, height)


def proposed_labels(picture: Picture, classes: Sequence[str]) -> list[PredictedBox]:
    return [
        PredictedBox.of(classes[it.class_index], it.box, picture.width, picture.height, None)
        for it in picture.annotations
        if it.origin == Origin.MODEL
    ]


class PredictedFile(msgspec.Struct, frozen=True, omit_defaults=True):
    """The boxes that a model gave to one label file."""

    file: str
    content_hash: str
    model: str
    boxes: tuple[PredictedBox, ...]
    is_reviewed: bool = False
    """A person has accepted them, and the file may hold that person's boxes too."""


def record_prediction(
    label: Path,
    content: bytes,
    boxes: Sequence[PredictedBox],
    model: str,
    is_reviewed: bool = False,
) -> None:
    """Call it before writing `content` to `label`."""
    line = record_line(label.name, content, boxes, model, is_reviewed)
    path = make_folder(label.parent) / RECORD
    with file_errors(path, "written"):
        append_line(path, line, sync=True)


def record_line(
    name: str, content: bytes, boxes: Sequence[PredictedBox], model: str, is_reviewed: bool
) -> bytes:
    rounded = tuple(map(_rounded, boxes))
    entry = PredictedFile(_text(name), _hash(content), _text(model), rounded, is_reviewed)
    return msgspec.json.encode(entry)


class PredictionRecords:
    """Each record is read when it is first needed."""

    def __init__(self, records: Iterable[Path] = ()) -> None:
        """Label files that were moved or renamed are looked up in these `records` too."""
        self._by_folder: dict[Path, dict[str, list[PredictedFile]]] = {}
        self._moved: dict[str, list[PredictedFile]] = defaultdict(list)
        self._by_content: dict[str, PredictedFile] = {}
        for record in records:
            for entries in self._in(record.parent).values():
                if not os.path.lexists(record.parent / entries[0].file):
                    self._moved[folded(entries[0].file)] += entries
                self._by_content |= {entry.content_hash: entry for entry in entries if entry.boxes}

    def find(self, label: Path) -> tuple[PredictedFile, bool] | None:
        """What was last predicted for a label file, and whether the file is still just that."""
        name = folded(_text(label.name))
        entries = self._in(label.parent).get(name) or self._moved.get(name, [])
        if not (entries or self._by_content):
            return None
        try:
            content_hash = _hash(read_bytes(label, _MAX_LABEL_FILE_MB))
        except FileError:  # Whoever reads its labels will say so.
            return None
        same = (entry for entry in reversed(entries) if entry.content_hash == content_hash)
        if found := next(same, None) or self._by_content.get(content_hash):
            return found, True
        return (entries[-1], False) if entries else None

    def is_unchanged(self, label: Path) -> bool:
        """Whether a file holds a model's output, and nobody's work."""
        with suppress(FileError):
            if found := self.find(label):
                return found[1] and not found[0].is_reviewed
        return False

    def _in(self, folder: Path) -> dict[str, list[PredictedFile]]:
        if folder not in self._by_folder:
            self._by_folder[folder] = _read(folder / RECORD)
        return self._by_folder[folder]


def _read(record: Path) -> dict[str, list[PredictedFile]]:
    if not os.path.lexists(record):
        return {}
    entries, decoder = defaultdict(list), msgspec.json.Decoder(PredictedFile)
    lines = read_bytes(record, MAX_RECORD_MB).removeprefix(b"\xef\xbb\xbf").splitlines()
    for number, line in enumerate(lines, 1):
        try:
            entry = decoder.decode(line)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            # A line that was cut short belongs to a file that was never written.
            if not line.rstrip().endswith(b"}"):
                continue
            problem = "is damaged, so a model’s boxes cannot be told from checked ones. "
            advice = "Delete the line to take its file as checked."
            raise FileError(record, problem + advice, number) from error
        entries[folded(entry.file)].append(entry)
    return entries


def _rounded(box: PredictedBox) -> PredictedBox:
    x, y, width, height = (round(float(number), 6) for number in box[1:5])
    score = None if box.score is None else round(float(box.score), 6)
    return PredictedBox(box.name, x, y, width, height, score)


def _hash(content: bytes) -> str:
    """The same after Git or an editor has changed the line endings."""
    return short_hash(b" ".join(content.removeprefix(b"\xef\xbb\xbf").split()))


def _text(name: str) -> str:
    return name.encode(errors="backslashreplace").decode()

"""Darknet label files that a model wrote, whose boxes are suggestions until a person edits them."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path, PurePosixPath

import numpy as np
from msgspec.structs import replace

from darkloom.datasets.formats.collector import Collector
from darkloom.datasets.formats.darknet_lines import format_lines
from darkloom.datasets.formats.notes import Place
from darkloom.datasets.formats.output import Output
from darkloom.datasets.predictions import RECORD, PredictedBox, PredictionRecords, record_line
from darkloom.datasets.records import Annotation, Origin, Picture, Status
from darkloom.files import encode_lines
from darkloom.vision.generated import is_yolo_run, names_in

UNKNOWN_SCORE = 1.0
"""So that no threshold hides the box."""
RESAVED_PX = 1.5
"""Editors round the boxes that they load to whole pixels."""

_SUGGESTED = "holds a model’s output, so its boxes are only suggestions."


class PredictedFiles:
    def __init__(self, collector: Collector) -> None:
        self._collector = collector
        records = (file for file in collector.source.with_suffix(".jsonl") if file.name == RECORD)
        self._find, self._is_in_run = cache(PredictionRecords(records).find), cache(_is_in_run)

    def is_unreviewed(self, file: Path) -> bool:
        if not (found := self._find(file)):
            return self._is_in_run(file.parent)
        prediction, is_unchanged = found
        return is_unchanged and not prediction.is_reviewed

    def mark(self, file: Path, picture: Path, first: int) -> None:
        """Say which of a picture's boxes, from the `first` that `file` gave it, are a model's."""
        found, is_unreviewed = self._find(file), self.is_unreviewed(file)
        if not (found or is_unreviewed) or (picture, file) in self._collector.deferred:
            return
        entry = self._collector.labels.entries[picture]
        labels = entry.annotations[first:]
        scores = self._scores(found[0].boxes if found else (), picture, labels)
        for index, label in enumerate(labels):
            if is_unreviewed or index in scores:
                score = (scores.get(index) or UNKNOWN_SCORE) if is_unreviewed else None
                entry.annotations[first + index] = replace(label, origin=Origin.MODEL, score=score)
        if is_unreviewed and labels:
            entry.needs_review = True
            self._collector.tally(Place(file), _SUGGESTED, picture, len(labels))
        elif is_unreviewed and not first:
            entry.status = Status.UNLABELLED  # A model that found nothing makes no negative.

    def _scores(
        self, boxes: Sequence[PredictedBox], picture: Path, labels: list[Annotation]
    ) -> dict[int, float | None]:
        """For each label that is still where the model put it."""
        scan, scores = self._collector.scan(picture), {}
        proposed = np.array([box.in_pixels(scan.width, scan.height) for box in boxes], float)
        for index, label in enumerate(labels if boxes else ()):
            distances = np.abs(proposed - label.box).max(axis=1)
            if distances[nearest := distances.argmin()] <= RESAVED_PX:
                scores[index] = boxes[nearest].score
                proposed[nearest] = np.inf  # Two classes may share a box, each with its score.
        return scores


def _is_in_run(folder: Path) -> bool:
    return folder.name == "labels" and is_yolo_run(folder.parent, names_in(folder.parent))


def proposed_labels(picture: Picture, classes: Sequence[str]) -> list[PredictedBox]:
    return [
        PredictedBox.of(classes[it.class_index], it.box, picture.width, picture.height, None)
        for it in picture.annotations
        if it.origin == Origin.MODEL
    ]


def write_label_files(
    pictures: dict[PurePosixPath, Picture], classes: Sequence[str], output: Output
) -> None:
    """With a record of the labels that a model proposed, which the files have no column for."""
    records: dict[PurePosixPath, list[str]] = {}
    for name, picture in pictures.items():
        output.write_lines(name, lines := format_lines(picture))
        if proposed := proposed_labels(picture, classes):
            line = record_line(name.name, encode_lines(lines), proposed, "", is_reviewed=True)
            records.setdefault(name.with_name(RECORD), []).append(line.decode())
    for name, lines in records.items():
        output.write_lines(name, lines)

"""Darknet label files that a model wrote, whose boxes are suggestions until a person edits them."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from darkloom.datasets.formats.collector import FoundBox
from darkloom.datasets.formats.source import Source
from darkloom.datasets.formats.stated_sizes import Size
from darkloom.datasets.predictions import RECORD, PredictedBox, PredictionRecords
from darkloom.datasets.records import Origin
from darkloom.vision.boxes import pair_equal
from darkloom.vision.generated import is_yolo_run, names_in

UNKNOWN_SCORE = 1.0
"""So that no threshold hides the box."""
RESAVED_PX = 1.5
"""Editors round the boxes that they load to whole pixels."""


class PredictedFiles:
    def __init__(self, source: Source) -> None:
        records = (file for file in source.with_suffix(".jsonl") if file.name == RECORD)
        self._find, self._is_in_run = cache(PredictionRecords(records).find), cache(_is_in_run)

    def is_unreviewed(self, file: Path) -> bool:
        if not (found := self._find(file)):
            return self._is_in_run(file.parent)
        prediction, is_unchanged = found
        return is_unchanged and not prediction.is_reviewed

    def marked(self, file: Path, boxes: list[FoundBox], size: Size) -> list[FoundBox]:
        """The boxes of one file, with the origin and the score that its lines have no place for."""
        found = self._find(file)
        scores = _recorded_scores(found[0].boxes, boxes, size) if found else {}
        if not self.is_unreviewed(file):
            return [
                it._replace(origin=Origin.MODEL) if index in scores else it
                for index, it in enumerate(boxes)
            ]
        return [
            it._replace(origin=Origin.MODEL, score=it.score or scores.get(index) or UNKNOWN_SCORE)
            for index, it in enumerate(boxes)
        ]


def _recorded_scores(
    recorded: Sequence[PredictedBox], boxes: list[FoundBox], size: Size
) -> dict[int, float | None]:
    """By index, for each box that is still where the model put it."""
    proposed = [it.in_pixels(*size) for it in recorded]
    pairs = pair_equal((it.box.clipped(*size) for it in boxes), proposed, RESAVED_PX)
    return {index: recorded[other].score for index, other in pairs.items()}


def _is_in_run(folder: Path) -> bool:
    return folder.name == "labels" and is_yolo_run(folder.parent, names_in(folder.parent))

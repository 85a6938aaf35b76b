"""Every mistake that a detector makes at any threshold, sorted into kinds.

A false alarm that lies on a missed object is one mistake, a wrong class or a loose box. Each
mistake holds for a range of thresholds, so moving the threshold needs no matching again.
"""

from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from darkloom.datasets.records import Annotation
from darkloom.evaluation.matching import IOU_THRESHOLDS, must_be_found
from darkloom.evaluation.scorer import THRESHOLDS, ClassRanking, Ranking, Verdicts
from darkloom.vision.boxes import Box, pairwise_iou

NOTHING = -1
"""In place of a class: no label is there, or nothing was detected."""

NEAR_IOU = 0.25
"""From here up to 0.5, a box is on the object but loose."""

_SURE_SCORE = 0.5
_CREDIBLE_AP = 0.5
_NOWHERE = (0.0, 0.0, 0.0, 0.0)


class MistakeKind(IntEnum):
    MISSED = 0
    FALSE_ALARM = 1
    WRONG_CLASS = 2
    LOOSE_BOX = 3

    @property
    def words(self) -> str:
        return self.name.lower().replace("_", " ")


Table: TypeAlias = NDArray[np.void]
ROW = np.dtype(
    [
        ("kind", "i1"),
        ("picture", "i4"),
        ("label_class", "i4"),
        ("label_box", "f4", 4),
        ("found_class", "i4"),
        ("found_box", "f4", 4),
        ("score", "f8"),
        ("above", "f8"),  # It is a mistake at thresholds above this,
        ("up_to", "f8"),  # and up to and including this.
        ("suspicion", "f8"),
        ("is_suspect", "?"),
    ]
)


class Mistake(NamedTuple):
    """A miss has no `found_box`, and its score is the best that the detector gave the object."""

    kind: MistakeKind
    picture: int
    label_class: int
    label_box: Box | None
    found_class: int
    found_box: Box | None
    score: float
    is_suspect: bool
    """The detector is so sure that the label may be what is wrong."""

    @classmethod
    def of(cls, row: Any) -> "Mistake":
        labelled, found = int(row["label_class"]), int(row["found_class"])
        return cls(
            MistakeKind(row["kind"]),
            int(row["picture"]),
            labelled,
            None if labelled == NOTHING else Box(*row["label_box"].tolist()),
            found,
            None if found == NOTHING else Box(*row["found_box"].tolist()),
            float(row["score"]),
            bool(row["is_suspect"]),
        )

    @property
    def place(self) -> Box:
        box = self.label_box or self.found_box
        assert box
        return box


def picture_mistakes(
    picture: int, labels: Sequence[Annotation], verdicts: Verdicts, indices: Mapping[str, int]
) -> Table:
    """`indices` gives each class's place by its name."""
    rows = _rows(picture, labels, verdicts, indices)
    table: Table = np.array([(*row, False) for row in rows], ROW)
    return table.compress(table["above"] < table["up_to"])


def _rows(
    picture: int, labels: Sequence[Annotation], verdicts: Verdicts, indices: Mapping[str, int]
) -> Iterator[tuple[object, ...]]:
    alarms = sorted(verdicts.false_alarms, key=lambda alarm: -alarm.score)
    alarms = [alarm for alarm in alarms if alarm.score >= THRESHOLDS[0]]
    overlaps = pairwise_iou([alarm.xyxy for alarm in alarms], [label.box for label in labels])
    classes = np.array([label.class_index for label in labels])
    found_at = np.array(verdicts.found_at)
    seen_at = found_at.copy()
    free = np.array([must_be_found(label) for label in labels], bool)
    for alarm, overlap in zip(alarms, overlaps, strict=True):
        index, score = indices[alarm.label], alarm.score
        found, alone_up_to = (index, alarm.xyxy, score), score
        near = overlap >= np.where(classes == index, NEAR_IOU, IOU_THRESHOLDS[0])
        if (on_offer := overlap * (near & free & (found_at < score))).any():
            n = int(on_offer.argmax())
            free[n], seen_at[n], alone_up_to = False, score, found_at[n]
            kind = MistakeKind.LOOSE_BOX if classes[n] == index else MistakeKind.WRONG_CLASS
            suspicion = score - found_at[n]
            yield kind, picture, classes[n], labels[n].box, *found, found_at[n], score, suspicion
        # A second box on a labelled object does not suggest that a label is lacking.
        suspicion = score / 2 if near.any() else score
        yield MistakeKind.FALSE_ALARM, picture, NOTHING, _NOWHERE, *found, 0, alone_up_to, suspicion
    for label, score in zip(labels, seen_at, strict=True):
        if must_be_found(label):
            # Hard objects are missed too, so a miss says less against its label.
            unseen = (NOTHING, _NOWHERE, score, score, 1, (1 - score) * _SURE_SCORE * 0.99)
            yield MistakeKind.MISSED, picture, label.class_index, label.box, *unseen


def in_order_of_suspicion(tables: Sequence[Table], ranking: Ranking) -> Table:
    table = np.concatenate([np.empty(0, ROW), *tables])
    needed = np.array([*map(_sure_score, ranking.classes), np.inf])
    table["is_suspect"] = table["suspicion"] >= needed[table["found_class"]]
    return table[np.lexsort((-table["suspicion"], ~table["is_suspect"]))]


def _sure_score(one: ClassRanking) -> float:
    """As sure as the detector usually is when right. In a class that it is bad at, none will do."""
    if one.precisions is None or one.precisions[0].mean() < _CREDIBLE_AP:
        return np.inf
    return max(float(np.median(one.hits)), _SURE_SCORE)


def at_threshold(table: Table, threshold: float) -> Table:
    return table[(table["above"] < threshold) & (threshold <= table["up_to"])]


def count_kinds(table: Table) -> dict[MistakeKind, int]:
    counts = np.bincount(table["kind"], minlength=len(MistakeKind))
    return {kind: int(counts[kind]) for kind in MistakeKind}

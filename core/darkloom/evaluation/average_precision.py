"""Average precision and plain counts, gathered a picture at a time."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from darkloom.datasets.records import Annotation
from darkloom.evaluation.matching import IOU_THRESHOLDS, Outcome, match, must_be_found
from darkloom.evaluation.overlaps import overlaps
from darkloom.inference.manifest import DEFAULT_THRESHOLD
from darkloom.inference.prediction import Prediction
from darkloom.vision.shapes import ShapeKind

SCORING_THRESHOLD = 0.005
"""Detect down to this score: average precision needs the doubtful detections too."""

THRESHOLDS = np.arange(1, 100) / 100
"""Those that a user can choose."""

RECALLS = np.linspace(0, 1, 101)

_MAX_DETECTIONS = 100


@dataclass(frozen=True)
class ClassRanking:
    """One class's detections, summed up so that any threshold is a look-up."""

    objects: int
    hits: NDArray[np.float64]
    """The scores of the right detections, ascending."""
    false_alarms: NDArray[np.float64]
    precisions: NDArray[np.float64] | None
    """At each IoU threshold and each of `RECALLS`. None if there is nothing to find."""

    def counts_from(self, thresholds: ArrayLike) -> NDArray[np.intp]:
        """How many hits, and how many false alarms, score at least each threshold."""
        both = self.hits, self.false_alarms
        return np.array([len(scores) - np.searchsorted(scores, thresholds) for scores in both])


@dataclass(frozen=True)
class Ranking:
    classes: Sequence[ClassRanking]

    def best_threshold(self) -> float:
        """Where F1 peaks. A few pictures give a wide peak, whose middle is the safest guess."""
        found, alarms = np.sum([one.counts_from(THRESHOLDS) for one in self.classes], axis=0)
        if not found.any():
            return DEFAULT_THRESHOLD
        f1 = 2 * found / (found + alarms + sum(one.objects for one in self.classes))
        peak = THRESHOLDS[f1 == f1.max()]
        return float(peak[len(peak) // 2])

    def mean_precisions(self) -> NDArray[np.float64]:
        """The precision-recall curve whose mean height is mAP@0.5."""
        curves = [one.precisions[0] for one in self.classes if one.precisions is not None]
        return np.asarray(np.mean(curves or [np.zeros_like(RECALLS)], axis=0))


@dataclass
class ClassOutcomes:
    """One class: how many objects there are, and each detection's score and outcomes."""

    objects: int = 0
    confidences: list[float] = field(default_factory=list)
    outcomes: list[NDArray[np.int8]] = field(default_factory=list)

    def add(
        self, labels: list[Annotation], found: Prediction, kind: ShapeKind
    ) -> Iterable[tuple[int, int, int]]:
        """Returns each row that counts, with its outcome and partner at IoU 0.5."""
        self.objects += sum(map(must_be_found, labels))
        if not len(scores := found.score):
            return ()
        # COCO's fixed limit would make a perfect detector miss things on a crowded picture.
        best = np.argsort(-scores, kind="stable")[: max(_MAX_DETECTIONS, 2 * len(labels))]
        outcomes, partners = match(overlaps(found[best], labels, kind), labels)
        self.confidences += scores[best].tolist()
        self.outcomes.append(outcomes)
        return zip(best.tolist(), outcomes[:, 0].tolist(), partners.tolist(), strict=True)

    def rank(self) -> ClassRanking:
        order = np.argsort(-np.array(self.confidences), kind="stable")
        confidences = np.array(self.confidences)[order]
        outcomes = np.concatenate([np.empty((0, len(IOU_THRESHOLDS)), np.int8), *self.outcomes])
        levels = outcomes[order].T
        hits = np.sort(confidences[levels[0] == Outcome.HIT])
        false_alarms = np.sort(confidences[levels[0] == Outcome.FALSE_ALARM])
        precisions = None
        if self.objects:
            precisions = np.array([_precisions(level, self.objects) for level in levels])
        return ClassRanking(self.objects, hits, false_alarms, precisions)


def average_precision(ranked_outcomes: NDArray[np.int8], objects: int, points: int = 101) -> float:
    return float(_precisions(ranked_outcomes, objects, points).mean())


def _precisions(
    ranked_outcomes: NDArray[np.int8], objects: int, points: int = len(RECALLS)
) -> NDArray[np.float64]:
    """At each recall, the best precision there or beyond. 0 points means one for each object."""
    hits = np.cumsum(ranked_outcomes[ranked_outcomes != Outcome.IGNORED] == Outcome.HIT)
    precision = np.append(hits / np.arange(1, len(hits) + 1), 0.0)
    best_from_here = np.maximum.accumulate(precision[::-1])[::-1]
    recalls = np.linspace(0, 1, points) if points else np.arange(1, objects + 1) / objects
    return np.asarray(best_from_here[np.searchsorted(hits / objects, recalls)])

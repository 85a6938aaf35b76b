"""Average precision and plain counts, gathered a picture at a time."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from darkloom.datasets.records import Annotation, Origin
from darkloom.evaluation.matching import IOU_THRESHOLDS, Outcome, match, must_be_found
from darkloom.evaluation.scores import ClassScores, Scores
from darkloom.inference.detection import Detection
from darkloom.inference.manifest import DEFAULT_THRESHOLD
from darkloom.vision.boxes import as_corners

SCORING_THRESHOLD = 0.005
"""Detect down to this score: average precision needs the doubtful detections too."""

THRESHOLDS = np.arange(1, 100) / 100
"""Those that a user can choose."""

RECALLS = np.linspace(0, 1, 101)

_MAX_DETECTIONS = 100
_SAME_PX = 0.02


class Verdicts(NamedTuple):
    """What became of one picture's labels and detections, at IoU 0.5."""

    found_at: list[float]
    """For each label, the score of the detection that hits it, or 0."""
    false_alarms: list[Detection]


def _is_saved_from(label: Annotation, detection: Detection) -> bool:
    """A label file can lose its record, but no person matches a model to a fiftieth of a pixel.

    Whole pixels prove nothing: both may have been clipped to the picture.
    """
    is_same = all(abs(a - b) <= _SAME_PX for a, b in zip(label.box, detection.xyxy, strict=True))
    return is_same and any(abs(it - round(it)) > _SAME_PX for it in label.box)


class Scorer:
    """A detection belongs to the class that its label names. Other labels are not scored."""

    def __init__(self, classes: Sequence[str]) -> None:
        self._classes = list(classes)
        self._tallies = {name: _ClassOutcomes() for name in classes}
        self._pictures = self._proposed = 0

    def add(self, labels: Sequence[Annotation], detections: Iterable[Detection]) -> Verdicts:
        """Take in one picture."""
        by_class: dict[str, tuple[list[int], list[Detection]]] = defaultdict(lambda: ([], []))
        for place, label in enumerate(labels):
            by_class[self._classes[label.class_index]][0].append(place)
        for detection in detections:
            if detection.label in self._tallies:
                by_class[detection.label][1].append(detection)
        verdicts = Verdicts([0.0] * len(labels), [])
        proposed = {place for place, it in enumerate(labels) if it.origin == Origin.MODEL}
        for name, (places, found) in by_class.items():
            judged = self._tallies[name].add([labels[place] for place in places], found)
            for detection, outcome, partner in judged:
                if outcome == Outcome.HIT:
                    verdicts.found_at[places[partner]] = detection.score
                    if _is_saved_from(labels[places[partner]], detection):
                        proposed.add(places[partner])
                elif outcome == Outcome.FALSE_ALARM:
                    verdicts.false_alarms.append(detection)
        self._pictures += 1
        self._proposed += sum(must_be_found(labels[place]) for place in proposed)
        return verdicts

    def ranking(self) -> "Ranking":
        classes = [tally.rank(name) for name, tally in self._tallies.items()]
        return Ranking(classes, self._pictures, self._proposed)

    def scores(self, threshold: float = DEFAULT_THRESHOLD) -> Scores:
        return self.ranking().scores(threshold)


@dataclass(frozen=True)
class ClassRanking:
    """One class's detections, summed up so that any threshold is a look-up."""

    name: str
    objects: int
    hits: NDArray[np.float64]
    """The scores of the right detections, ascending."""
    false_alarms: NDArray[np.float64]
    precisions: NDArray[np.float64] | None
    """At each IoU threshold and each of `RECALLS`. None if there is nothing to find."""

    def scores(self, threshold: float) -> ClassScores:
        found = int(_count_from(self.hits, threshold))
        false_alarms = int(_count_from(self.false_alarms, threshold))
        if self.precisions is None:
            return ClassScores(self.name, None, None, 0, 0, false_alarms)
        ap50, ap50_95 = float(self.precisions[0].mean()), float(self.precisions.mean())
        return ClassScores(self.name, ap50, ap50_95, found, self.objects - found, false_alarms)


@dataclass(frozen=True)
class Ranking:
    classes: Sequence[ClassRanking]
    pictures: int
    proposed_labels: int

    def best_threshold(self) -> float:
        """Where F1 peaks. A few pictures give a wide peak, whose middle is the safest guess."""
        found = np.sum([_count_from(one.hits, THRESHOLDS) for one in self.classes], axis=0)
        if not found.any():
            return DEFAULT_THRESHOLD
        alarms = np.sum([_count_from(one.false_alarms, THRESHOLDS) for one in self.classes], axis=0)
        f1 = 2 * found / (found + alarms + sum(one.objects for one in self.classes))
        peak = THRESHOLDS[f1 == f1.max()]
        return float(peak[len(peak) // 2])

    def mean_precisions(self) -> NDArray[np.float64]:
        """The precision-recall curve whose mean height is mAP@0.5."""
        curves = [one.precisions[0] for one in self.classes if one.precisions is not None]
        return np.asarray(np.mean(curves or [np.zeros_like(RECALLS)], axis=0))

    def scores(self, threshold: float) -> Scores:
        classes = [one.scores(threshold) for one in self.classes]
        return Scores(
            map50=_mean(scores.ap50 for scores in classes),
            map50_95=_mean(scores.ap50_95 for scores in classes),
            pictures=self.pictures,
            threshold=threshold,
            found=sum(scores.found for scores in classes),
            missed=sum(scores.missed for scores in classes),
            false_alarms=sum(scores.false_alarms for scores in classes),
            classes=tuple(classes),
            proposed_labels=self.proposed_labels,
        )


@dataclass
class _ClassOutcomes:
    """One class: how many objects there are, and each detection's score and outcomes."""

    objects: int = 0
    confidences: list[float] = field(default_factory=list)
    outcomes: list[NDArray[np.int8]] = field(default_factory=list)

    def add(
        self, labels: list[Annotation], detections: list[Detection]
    ) -> Iterable[tuple[Detection, int, int]]:
        """Returns each detection that counts, with its outcome and partner at IoU 0.5."""
        self.objects += sum(map(must_be_found, labels))
        if not detections:
            return ()
        # COCO's fixed limit would make a perfect detector miss things on a crowded picture.
        limit = max(_MAX_DETECTIONS, 2 * len(labels))
        best = sorted(detections, key=lambda detection: -detection.score)[:limit]
        outcomes, partners = match(as_corners([found.xyxy for found in best]), labels)
        self.confidences += [detection.score for detection in best]
        self.outcomes.append(outcomes)
        return zip(best, outcomes[:, 0].tolist(), partners.tolist(), strict=True)

    def rank(self, name: str) -> ClassRanking:
        order = np.argsort(-np.array(self.confidences), kind="stable")
        confidences = np.array(self.confidences)[order]
        outcomes = np.concatenate([np.empty((0, len(IOU_THRESHOLDS)), np.int8), *self.outcomes])
        levels = outcomes[order].T
        hits = np.sort(confidences[levels[0] == Outcome.HIT])
        false_alarms = np.sort(confidences[levels[0] == Outcome.FALSE_ALARM])
        precisions = None
        if self.objects:
            precisions = np.array([_precisions(level, self.objects) for level in levels])
        return ClassRanking(name, self.objects, hits, false_alarms, precisions)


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


def _count_from(ascending: NDArray[np.float64], thresholds: ArrayLike) -> NDArray[np.intp]:
    return np.asarray(len(ascending) - np.searchsorted(ascending, thresholds))


def _mean(values: Iterable[float | None]) -> float:
    return fmean([value for value in values if value is not None] or [0.0])

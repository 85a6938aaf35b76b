"""Average precision and plain counts, gathered a picture at a time."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from darkloom.datasets.records import Annotation
from darkloom.evaluation.matching import IOU_THRESHOLDS, Outcome, match, must_be_found
from darkloom.evaluation.scores import ClassScores, Scores
from darkloom.inference.detection import Detection
from darkloom.vision.boxes import as_corners

SCORING_THRESHOLD = 0.005
"""Detect down to this score: average precision needs the doubtful detections too."""

COUNTING_THRESHOLD = 0.25

_MAX_DETECTIONS = 100
_RECALLS = np.linspace(0, 1, 101)


class Scorer:
    """A detection belongs to the class that its label names. Other labels are not scored."""

    def __init__(self, classes: Sequence[str]) -> None:
        self._classes = list(classes)
        self._tallies = {name: _Tally() for name in classes}
        self._pictures = 0

    def add(self, labels: Iterable[Annotation], detections: Iterable[Detection]) -> None:
        """Take in one picture."""
        by_class: dict[str, tuple[list[Annotation], list[Detection]]]
        by_class = defaultdict(lambda: ([], []))
        for label in labels:
            by_class[self._classes[label.class_index]][0].append(label)
        for detection in detections:
            by_class[detection.label][1].append(detection)
        for name in by_class.keys() & self._tallies.keys():
            self._tallies[name].add(*by_class[name])
        self._pictures += 1

    def scores(self, threshold: float = COUNTING_THRESHOLD) -> Scores:
        classes = [tally.scores(name, threshold) for name, tally in self._tallies.items()]
        return Scores(
            map50=_mean(scores.ap50 for scores in classes),
            map50_95=_mean(scores.ap50_95 for scores in classes),
            pictures=self._pictures,
            threshold=threshold,
            found=sum(scores.found for scores in classes),
            missed=sum(scores.missed for scores in classes),
            false_alarms=sum(scores.false_alarms for scores in classes),
            classes=tuple(classes),
        )


@dataclass
class _Tally:
    """One class: how many objects there are, and each detection's score and outcomes."""

    objects: int = 0
    confidences: list[float] = field(default_factory=list)
    outcomes: list[NDArray[np.int8]] = field(default_factory=list)

    def add(self, labels: list[Annotation], detections: list[Detection]) -> None:
        self.objects += sum(map(must_be_found, labels))
        # COCO's fixed limit would make a perfect detector miss things on a crowded picture.
        limit = max(_MAX_DETECTIONS, 2 * len(labels))
        if best := sorted(detections, key=lambda detection: -detection.score)[:limit]:
            self.confidences += [detection.score for detection in best]
            self.outcomes.append(match(as_corners([found.xyxy for found in best]), labels))

    def scores(self, name: str, threshold: float) -> ClassScores:
        confidences = np.array(self.confidences)
        outcomes = np.concatenate([np.empty((0, len(IOU_THRESHOLDS)), np.int8), *self.outcomes])
        counted = outcomes[confidences >= threshold, 0]
        found = int(np.sum(counted == Outcome.HIT))
        false_alarms = int(np.sum(counted == Outcome.FALSE_ALARM))
        if not self.objects:
            return ClassScores(name, None, None, 0, 0, false_alarms)
        ranked = outcomes[np.argsort(-confidences, kind="stable")]
        precisions = [_average_precision(level, self.objects) for level in ranked.T]
        missed = self.objects - found
        return ClassScores(name, precisions[0], fmean(precisions), found, missed, false_alarms)


def _average_precision(ranked_outcomes: NDArray[np.int8], objects: int) -> float:
    """The mean, over 101 recalls, of the best precision at that recall or a higher one."""
    hits = np.cumsum(ranked_outcomes[ranked_outcomes != Outcome.IGNORED] == Outcome.HIT)
    precision = np.append(hits / np.arange(1, len(hits) + 1), 0.0)
    best_from_here = np.maximum.accumulate(precision[::-1])[::-1]
    return float(best_from_here[np.searchsorted(hits / objects, _RECALLS)].mean())


def _mean(values: Iterable[float | None]) -> float:
    return fmean([value for value in values if value is not None] or [0.0])

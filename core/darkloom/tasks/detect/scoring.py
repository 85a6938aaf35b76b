"""Scoring boxes by COCO's rules, and sorting a detector's mistakes into kinds.

A false alarm that lies on a missed object is one mistake, a wrong class or a loose box.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from darkloom.datasets.records import Annotation, Origin
from darkloom.evaluation.average_precision import (
    SCORING_THRESHOLD,
    THRESHOLDS,
    ClassOutcomes,
    ClassRanking,
    Ranking,
)
from darkloom.evaluation.matching import IOU_THRESHOLDS, Outcome, must_be_found
from darkloom.evaluation.mistakes import NO_BOX, NOTHING, ROW, MistakeKind, Table
from darkloom.evaluation.overlaps import overlaps, scored_outline
from darkloom.evaluation.scorer import Scorer
from darkloom.inference.prediction import Prediction
from darkloom.tasks.detect.scores import ClassAP, DetectionScores
from darkloom.vision.boxes import pairwise_iou

NEAR_IOU = 0.25
"""From here up to 0.5, a box is on the object but loose."""

_SURE_SCORE = 0.5
_CREDIBLE_AP = 0.5
_SAME_PX = 0.02


class DetectionScorer(Scorer):
    """Detections of a class that it was not given are not scored."""

    lowest_score, labels_noun = SCORING_THRESHOLD, "boxes"
    mistake_kinds = tuple(kind for kind in MistakeKind if kind != MistakeKind.NONE)
    scores_type: ClassVar[type[DetectionScores]] = DetectionScores

    def __init__(self, classes: Sequence[str]) -> None:
        super().__init__(classes)
        self._outcomes = [ClassOutcomes() for _ in classes]
        self._ranking: Ranking | None = None
        self._tables = [np.empty(0, ROW)]
        self._pictures = self._proposed = 0

    def add(
        self, labels: Sequence[Annotation], prediction: Prediction, picture: int | None = None
    ) -> None:
        found_at, alarms = self._match(labels, prediction)
        self._pictures, self._ranking = self._pictures + 1, None
        if picture is not None:
            rows = self._mistake_rows(labels, found_at, alarms[alarms.score >= THRESHOLDS[0]])
            table = np.array([(kind, picture, *rest, False) for kind, *rest in rows], ROW)
            self._tables.append(table.compress(table["above"] < table["up_to"]))

    @property
    def ranking(self) -> Ranking:
        self._ranking = self._ranking or Ranking([it.rank() for it in self._outcomes])
        return self._ranking

    def scores(self, threshold: float | None = None) -> DetectionScores:
        threshold = self.ranking.best_threshold() if threshold is None else threshold
        ranked = zip(self.classes, self.ranking.classes, strict=True)
        classes = tuple(_class_scores(name, one, threshold) for name, one in ranked)
        return self.scores_type(
            map50=_mean(one.ap50 for one in classes),
            map50_95=_mean(one.ap50_95 for one in classes),
            pictures=self._pictures,
            threshold=threshold,
            found=sum(one.found for one in classes),
            missed=sum(one.missed for one in classes),
            false_alarms=sum(one.false_alarms for one in classes),
            classes=classes,
            proposed_labels=self._proposed,
        )

    def mistakes(self) -> Table:
        table = np.concatenate(self._tables)
        needed = np.array([*map(_sure_score, self.ranking.classes), np.inf])
        table["is_suspect"] = table["suspicion"] >= needed[table["found_class"]]
        return table[np.lexsort((-table["suspicion"], ~table["is_suspect"]))]

    def _match(
        self, labels: Sequence[Annotation], prediction: Prediction
    ) -> tuple[NDArray[np.float64], Prediction]:
        """At IoU 0.5: the score that hits each label or 0, and the false alarms, best first."""
        by_class: dict[int, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for place, label in enumerate(labels):
            by_class[label.class_index][0].append(place)
        for row, name in enumerate(prediction.labels):
            if name in self._indices:
                by_class[self._indices[name]][1].append(row)
        found_at, alarms = np.zeros(len(labels)), []
        proposed = {place for place, it in enumerate(labels) if it.origin == Origin.MODEL}
        for index, (places, rows) in by_class.items():
            found = prediction[np.array(rows, np.intp)]
            own = [labels[it] for it in places]
            matches = self._outcomes[index].add(own, found, self.shape_kind)
            for n, outcome, partner in matches:
                if outcome == Outcome.HIT:
                    found_at[places[partner]] = found.score[n]
                    if _is_saved_from(own[partner], found, n):
                        proposed.add(places[partner])
                elif outcome == Outcome.FALSE_ALARM:
                    alarms.append(rows[n])
        self._proposed += sum(must_be_found(labels[place]) for place in proposed)
        return found_at, prediction[np.array(alarms, np.intp)].best_first()

    def _mistake_rows(
        self, labels: Sequence[Annotation], found_at: NDArray[np.float64], alarms: Prediction
    ) -> Iterator[tuple[object, ...]]:
        assert alarms.xyxy is not None
        ious = overlaps(alarms, labels, self.shape_kind).iou
        classes = np.array([label.class_index for label in labels])
        seen_at = found_at.copy()
        free = np.array([must_be_found(label) for label in labels], bool)
        # A score vouches for the box. A bad mask or angle within it is the model's own fault.
        boxes_fit = pairwise_iou(alarms.xyxy, [it.box for it in labels]) >= IOU_THRESHOLDS[0]
        theirs = [scored_outline(label, self.shape_kind) for label in labels]
        ours = [None] * len(alarms) if alarms.outline is None else alarms.outline.tolist()
        columns = alarms.labels, alarms.xyxy, ours, alarms.score, ious, boxes_fit
        for name, box, outline, score, overlap, box_fits in zip(*columns, strict=True):
            index = self._indices[name]
            found, alone_up_to = (index, box, score), score
            is_loose = box_fits | (overlap >= NEAR_IOU)
            near = np.where(classes == index, is_loose, overlap >= IOU_THRESHOLDS[0])
            if (on_offer := near & free & (found_at < score)).any():
                n = int(np.where(on_offer, overlap, -1).argmax())
                free[n], seen_at[n], alone_up_to = False, score, found_at[n]
                kind = MistakeKind.LOOSE_BOX if classes[n] == index else MistakeKind.WRONG_CLASS
                is_own_fault = box_fits[n] and classes[n] == index
                ranks = found_at[n], score, (score - found_at[n]) / (2 if is_own_fault else 1)
                yield kind, classes[n], labels[n].box, *found, *ranks, theirs[n], outline
            # A second box on a labelled object does not suggest that a label is lacking.
            ranks = 0, alone_up_to, score / 2 if near.any() else score
            yield MistakeKind.FALSE_ALARM, NOTHING, NO_BOX, *found, *ranks, None, outline
        for label, outline, score in zip(labels, theirs, seen_at, strict=True):
            if must_be_found(label):
                # Hard objects are missed too, so a miss says less against its label.
                unseen = (NOTHING, NO_BOX, score, score, 1, (1 - score) * _SURE_SCORE * 0.99)
                yield MistakeKind.MISSED, label.class_index, label.box, *unseen, outline, None


class ShapeScorer(DetectionScorer):
    """Outlines take time to trace and to compare, and a weak model finds thousands."""

    most_rows, rows_per_label = 100, 2


def _class_scores(name: str, one: ClassRanking, threshold: float) -> ClassAP:
    found, alarms = map(int, one.counts_from(threshold))
    curves = one.precisions
    return ClassAP(
        name=name,
        ap50=None if curves is None else float(curves[0].mean()),
        ap50_95=None if curves is None else float(curves.mean()),
        found=found,
        missed=one.objects - found,
        false_alarms=alarms,
    )


def _is_saved_from(label: Annotation, found: Prediction, row: int) -> bool:
    """A label file can lose its record, but no person matches a model to a fiftieth of a pixel.

    Whole pixels prove nothing: both may have been clipped to the picture.
    """
    assert found.xyxy is not None
    boxes = [found.xyxy[row]]
    if found.outline is not None and (outline := found.outline[row]):
        boxes.append(outline.bounds)  # A mask need not fill its box.
    is_same = any(
        all(abs(a - b) <= _SAME_PX for a, b in zip(label.box, box, strict=True)) for box in boxes
    )
    return is_same and any(abs(it - round(it)) > _SAME_PX for it in label.box)


def _sure_score(one: ClassRanking) -> float:
    """As sure as the detector usually is when right. In a class that it is bad at, none will do."""
    if one.precisions is None or one.precisions[0].mean() < _CREDIBLE_AP:
        return np.inf
    return max(float(np.median(one.hits)), _SURE_SCORE)


def _mean(values: Iterable[float | None]) -> float:
    return fmean([value for value in values if value is not None] or [0.0])

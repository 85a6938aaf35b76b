"""Scoring the likeliest class of each picture against its label."""

from collections.abc import Callable, Sequence
from statistics import fmean, median
from typing import NamedTuple

import numpy as np

from darkloom.datasets.records import ClassLabel, Dataset, Origin, Split
from darkloom.evaluation.mistakes import NO_BOX, ROW, MistakeKind, Table
from darkloom.evaluation.scorer import Scorer
from darkloom.grouping import grouped
from darkloom.inference.prediction import Prediction
from darkloom.tasks.classify.scores import ClassAccuracy, ClassificationScores
from darkloom.wording import counted, quoted

CLASSES_FOR_TOP5 = 20

_SURE_SCORE = 0.5
_CREDIBLE_PRECISION = 0.5


class _Answer(NamedTuple):
    picture: int | None
    labelled: int
    predicted: int
    score: float
    brier: float
    is_in_top5: bool

    @property
    def is_right(self) -> bool:
        return self.labelled == self.predicted


class ClassificationScorer(Scorer):
    """An answer that is none of the given classes is wrong, and its class joins `classes`."""

    most_rows, labels_noun = 20, "labelled pictures"
    mistake_kinds = (MistakeKind.WRONG_CLASS,)

    def __init__(self, classes: Sequence[str]) -> None:
        super().__init__(classes)
        self._answers: list[_Answer] = []
        self._scores: ClassificationScores | None = None
        self._proposed = self._model_classes = 0
        self._given_classes = len(classes)

    def add(
        self, labels: Sequence[ClassLabel], prediction: Prediction, picture: int | None = None
    ) -> None:
        (label,), best = labels, prediction[: self.most_rows]
        names, scores = best.labels, np.nan_to_num(best.score)
        if names[0] not in self._indices:
            self._indices[names[0]] = len(self.classes)
            self.classes.append(names[0])
        is_true = np.array([name == self.classes[label.class_index] for name in names])
        brier = float(1 - 2 * scores[is_true].sum() + scores @ scores) / 2
        classes = label.class_index, self._indices[names[0]]
        self._answers.append(_Answer(picture, *classes, scores[0], brier, bool(is_true[:5].any())))
        self._proposed += label.origin == Origin.MODEL
        self._model_classes, self._scores = len(prediction.names), None

    def scores(self, threshold: float | None = None) -> ClassificationScores:
        self._scores = self._scores or self._count()
        return self._scores

    def _count(self) -> ClassificationScores:
        answers = self._answers
        labelled, predicted = np.array([it[1:3] for it in answers], np.intp).reshape(-1, 2).T
        is_right = labelled == predicted
        columns = labelled[is_right], labelled[~is_right], predicted[~is_right]
        counts = [np.bincount(it, minlength=len(self.classes)).tolist() for it in columns]
        right, has_top5 = int(is_right.sum()), self._model_classes >= CLASSES_FOR_TOP5
        return ClassificationScores(
            pictures=len(answers),
            found=right,
            missed=len(answers) - right,
            false_alarms=len(answers) - right,
            classes=tuple(
                ClassAccuracy(name=name, found=found, missed=missed, false_alarms=alarms)
                for name, found, missed, alarms in zip(self.classes, *counts, strict=True)
            ),
            brier=fmean([it.brier for it in answers] or [1.0]),
            top5_accuracy=fmean(it.is_in_top5 for it in answers) if has_top5 else None,
            proposed_labels=self._proposed,
        )

    def mistakes(self) -> Table:
        """The surest first. In a class that the model never gets right, no label is doubted."""
        wrong = sorted((it for it in self._answers if not it.is_right), key=lambda it: -it.score)
        table, classes = _table(MistakeKind.WRONG_CLASS, wrong), self.scores().classes
        needed = np.array(self._sure_scores(classes))[table["found_class"]]
        is_learnt = np.array([one.found > 0 for one in classes])[table["label_class"]]
        table["is_suspect"] = (table["score"] >= needed) & is_learnt
        return table

    def right_answers(self) -> Table:
        right = sorted((it for it in self._answers if it.is_right), key=lambda it: it.score)
        return _table(MistakeKind.NONE, right)

    def unlearnt_notes(self, names: Sequence[str], run_dataset: Callable[[], Dataset]) -> list[str]:
        return [*self._untaught_notes(names, run_dataset), *self._removed_notes()]

    def _removed_notes(self) -> list[str]:
        """A class may have been deleted since the run, or merged into another."""
        if not (removed := self.classes[self._given_classes :]):
            return []
        wrong = sum(it.predicted >= self._given_classes for it in self._answers)
        return [
            f"The run still answers {quoted(removed, 3, 'or')}, which the project does not have, "
            f"so {counted(wrong, 'picture counts', 'pictures count')} as wrong. Improve the run."
        ]

    def _untaught_notes(
        self, names: Sequence[str], run_dataset: Callable[[], Dataset]
    ) -> list[str]:
        """A class that had no training pictures is not learnt either, though the model names it."""
        counts = run_dataset().class_counts(Split.TRAIN)
        untaught = {name for name, count in zip(names, counts, strict=False) if not count}
        taught = set(names) - untaught
        # One that it gets right all the same was learnt by the run that it goes on from.
        lost = [it for it in self.scores().classes if it.missed and not it.found]
        if not (lost := [it for it in lost if it.name not in taught]):
            return []
        pictures = counted(sum(it.missed for it in lost), "picture counts", "pictures count")
        unlearnt = quoted([it.name for it in lost], 3, "or")
        return [f"The run was not trained on {unlearnt}, so {pictures} as wrong."]

    def _sure_scores(self, classes: Sequence[ClassAccuracy]) -> list[float]:
        """For each class, as sure as the model usually is when it gives that answer rightly."""
        right = grouped((it.predicted, it.score) for it in self._answers if it.is_right)
        return [
            max(median(right[index]), _SURE_SCORE)
            if (one.precision or 0) >= _CREDIBLE_PRECISION
            else np.inf
            for index, one in enumerate(classes)
        ]


def _table(kind: MistakeKind, answers: list[_Answer]) -> Table:
    unmarked = None, None, False
    rows = [
        (kind, picture, labelled, NO_BOX, predicted, NO_BOX, score, 0, 1, score, *unmarked)
        for picture, labelled, predicted, score, *_ in answers
        if picture is not None
    ]
    return np.array(rows, ROW)

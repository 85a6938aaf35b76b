"""A classifier's scores, as runs store them."""

from statistics import fmean
from typing import ClassVar

from darkloom.evaluation.sample_size import few_trials_warning, rare_classes_warning
from darkloom.evaluation.scores import ClassScores, Metric, Scores
from darkloom.wording import counted

ENOUGH_PICTURES = 100


class ClassAccuracy(ClassScores, frozen=True, kw_only=True):
    """A class without pictures has no score."""

    @property
    def recall(self) -> float | None:
        return self.found / self.labels if self.labels else None

    @property
    def precision(self) -> float | None:
        answers = self.found + self.false_alarms
        return self.found / answers if self.labels and answers else None

    @property
    def metrics(self) -> list[Metric]:
        return [
            Metric("recall", "recall", self.recall),
            Metric("precision", "precision", self.precision),
            Metric("right", "right", self.found),
            Metric("wrong", "wrong", self.missed),
            Metric("taken_for_it", "others taken for it", self.false_alarms),
        ]


class ClassificationScores(Scores, frozen=True, kw_only=True, tag="classify"):
    """`found` counts the right answers. A wrong one is both missed and a false alarm."""

    fitness_noise: ClassVar[float] = 0.25

    classes: tuple[ClassAccuracy, ...]
    brier: float
    """The Brier score, halved so that a sure mistake costs 1."""
    top5_accuracy: float | None = None
    """Only where there are many classes."""

    @property
    def accuracy(self) -> float:
        return self.found / max(self.pictures, 1)

    @property
    def metrics(self) -> list[Metric]:
        recalls = [one.recall for one in self.classes if one.recall is not None]
        metrics = [
            Metric("accuracy", "accuracy", self.accuracy),
            Metric("mean_class_accuracy", "mean per-class accuracy", fmean(recalls or [0.0])),
            Metric("top5_accuracy", "top-5 accuracy", self.top5_accuracy),
        ]
        return [it for it in metrics if it.value is not None]

    @property
    def counts(self) -> dict[str, int]:
        return {"right": self.found, "wrong": self.missed}

    @property
    def overall(self) -> ClassAccuracy:
        right, wrong = self.found, self.missed
        return ClassAccuracy(name="All classes", found=right, missed=wrong, false_alarms=wrong)

    @property
    def fitness(self) -> float:
        """On a few pictures accuracy ties, or jumps with one close call. The Brier score does not.

        Unlike log loss it is bounded, so one wrong label cannot decide.
        """
        return 1 - self.brier

    @property
    def sentence(self) -> str:
        return f"Right on {self.found:,} of {counted(self.pictures, 'picture')}."

    @property
    def sample_size_warning(self) -> str | None:
        if not 0 < self.pictures < ENOUGH_PICTURES:
            return rare_classes_warning(self.classes, "pictures")
        amount = counted(self.pictures, "picture")
        return few_trials_warning(amount, "the accuracy", self.accuracy, self.pictures)

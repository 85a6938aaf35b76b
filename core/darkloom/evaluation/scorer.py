"""What the scorers of all tasks share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from darkloom.evaluation.average_precision import Ranking
from darkloom.evaluation.mistakes import MistakeKind, Table
from darkloom.evaluation.scores import Scores
from darkloom.inference.prediction import Prediction


class Scorer(ABC):
    """Takes in one picture after another. Classes are matched by name."""

    lowest_score: ClassVar[float] = 0
    """The threshold to predict with."""
    mistake_kinds: ClassVar[tuple[MistakeKind, ...]]
    labels_noun: ClassVar[str]

    def __init__(self, classes: Sequence[str]) -> None:
        self.classes = list(classes)
        self._indices = {name: index for index, name in enumerate(classes)}

    @abstractmethod
    def add(
        self, labels: Sequence[Any], prediction: Prediction, picture: int | None = None
    ) -> None:
        """With a number for the picture, its mistakes are kept too."""

    @abstractmethod
    def scores(self, threshold: float | None = None) -> Scores:
        """By default at the threshold that does best, if the task has one."""

    @abstractmethod
    def mistakes(self) -> Table:
        """At every threshold, with the likeliest label errors first."""

    @property
    def ranking(self) -> Ranking | None:
        """The precision-recall curves, if the task has them."""
        return None

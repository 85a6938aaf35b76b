"""What the scorers of all tasks share."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from darkloom.datasets.records import Dataset, Picture
from darkloom.evaluation.average_precision import Ranking
from darkloom.evaluation.mistakes import ROW, MistakeKind, Table
from darkloom.evaluation.scores import Scores
from darkloom.inference.prediction import Prediction
from darkloom.vision.shapes import ShapeKind
from darkloom.wording import some_of


class Scorer(ABC):
    """Takes in one picture after another. Classes are matched by name."""

    lowest_score: ClassVar[float] = 0
    """The threshold to predict with."""
    most_rows: ClassVar[int] = sys.maxsize
    """How many of a prediction's best rows matter, on a picture without labels."""
    rows_per_label: ClassVar[int] = 0
    mistake_kinds: ClassVar[tuple[MistakeKind, ...]]
    labels_noun: ClassVar[str]
    shape_kind: ClassVar[ShapeKind] = ShapeKind.BOX
    """Unless it is boxes, predictions must come with their outlines."""
    shape_noun: ClassVar[str] = "box"

    def __init__(self, classes: Sequence[str]) -> None:
        self.classes = list(classes)
        self._indices = {name: index for index, name in enumerate(classes)}

    def rows_for(self, picture: Picture) -> int:
        return self.most_rows + self.rows_per_label * len(picture.labels)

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

    def right_answers(self) -> Table:
        """The least sure first, if the task lists them."""
        return np.empty(0, ROW)

    def label_notes(self, pictures: Sequence[Picture]) -> list[str]:
        """About labels that cannot be scored as the others are."""
        return []

    def unlearnt_notes(self, names: Sequence[str], run_dataset: Callable[[], Dataset]) -> list[str]:
        """Once all pictures are in. `names` are those that the run's classes have now."""
        unknown = some_of([name for name in self.classes if name not in names])
        return [f"The run was not trained to find: {unknown}."] if unknown else []

    @property
    def ranking(self) -> Ranking | None:
        """The precision-recall curves, if the task has them."""
        return None

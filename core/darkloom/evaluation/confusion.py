"""What each class is taken for."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from darkloom.evaluation.mistakes import NOTHING, MistakeKind, Table
from darkloom.evaluation.scores import Scores


@dataclass(frozen=True)
class Confusion:
    """Counts by labelled and detected class. It is sparse, since classes may be thousands.

    A loose box counts as the scores count it: once as a miss, and once as a false alarm.
    """

    cells: Counter[tuple[int, int]]
    has_nothing: bool
    """Whether a label can go without an answer, or an answer without a label."""

    @classmethod
    def of(cls, scores: Scores, mistakes: Table, kinds: tuple[MistakeKind, ...]) -> "Confusion":
        cells = Counter({(n, n): one.found for n, one in enumerate(scores.classes) if one.found})
        is_loose = mistakes["kind"] == MistakeKind.LOOSE_BOX
        cells.update(mistakes[~is_loose][["label_class", "found_class"]].tolist())
        for index in mistakes["label_class"][is_loose].tolist():
            cells.update([(index, NOTHING), (NOTHING, index)])
        return cls(cells, MistakeKind.MISSED in kinds)

    @cached_property
    def classes(self) -> list[int]:
        """Those that occur: first the most confused with others, then by their other mistakes."""
        trouble = {index: [0, 0] for cell in self.cells for index in cell}
        for (labelled, detected), count in self.cells.items():
            for index in (labelled, detected) if labelled != detected else ():
                trouble[index][NOTHING in (labelled, detected)] += count
        trouble.pop(NOTHING, None)
        return sorted(sorted(trouble), key=trouble.__getitem__, reverse=True)

    def matrix(self, classes: list[int]) -> NDArray[np.int64]:
        """Labels down and detections across: these classes, all others together, and nothing.

        The cell where the others meet holds only their mistakes with each other.
        """
        others = len(classes)
        places = {index: place for place, index in enumerate(classes)} | {NOTHING: others + 1}
        matrix = np.zeros((others + 2, others + 2), np.int64)
        for (labelled, detected), count in self.cells.items():
            if labelled != detected or labelled in places:
                matrix[places.get(labelled, others), places.get(detected, others)] += count
        return matrix


def in_cell(mistakes: Table, labelled: int, detected: int) -> Table:
    """The mistakes that one cell counts."""
    is_loose = mistakes["kind"] == MistakeKind.LOOSE_BOX
    exact = (mistakes["label_class"] == labelled) & (mistakes["found_class"] == detected)
    loose = (mistakes["label_class"] == max(labelled, detected)) & (NOTHING in (labelled, detected))
    return mistakes.compress(np.where(is_loose, loose, exact))

"""A table of the mistakes that a model makes.

Each holds for a range of thresholds, so moving the threshold needs no matching again.
"""

from enum import IntEnum
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from darkloom.vision.boxes import Box
from darkloom.vision.shapes import Outline, Shape

NOTHING = -1
"""In place of a class: no label is there, or nothing was detected."""
NO_BOX = (np.nan,) * 4


class MistakeKind(IntEnum):
    NONE = -1
    """A right answer, where those are listed too."""
    MISSED = 0
    FALSE_ALARM = 1
    WRONG_CLASS = 2
    LOOSE_BOX = 3

    def words(self, shape_noun: str) -> str:
        if self == MistakeKind.LOOSE_BOX:
            return f"loose {shape_noun}"
        return "right" if self == MistakeKind.NONE else self.name.lower().replace("_", " ")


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
        ("label_outline", "O"),
        ("found_outline", "O"),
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
    """The model is so sure that the label may be what is wrong."""
    label_outline: Outline | None
    """What the label was scored as, unless that is its box."""
    found_outline: Outline | None

    @classmethod
    def of(cls, row: Any) -> "Mistake":
        kind, picture, labelled, label_box, found, found_box, score, *_, is_suspect = row.item()
        sides = labelled, _box(label_box), found, _box(found_box)
        outlines = row["label_outline"], row["found_outline"]
        return cls(MistakeKind(kind), picture, *sides, score, is_suspect, *outlines)

    @property
    def place(self) -> Box | None:
        return self.label_box or self.found_box

    @property
    def label_shape(self) -> Shape | None:
        return self.label_outline or self.label_box

    @property
    def found_shape(self) -> Shape | None:
        return self.found_outline or self.found_box


def _box(corners: NDArray[np.float32]) -> Box | None:
    return None if np.isnan(corners[0]) else Box(*corners.tolist())


def at_threshold(table: Table, threshold: float) -> Table:
    return table[(table["above"] < threshold) & (threshold <= table["up_to"])]


def count_kinds(table: Table, kinds: tuple[MistakeKind, ...]) -> dict[MistakeKind, int]:
    return {kind: int(np.count_nonzero(table["kind"] == kind)) for kind in kinds}

"""What a picture remembers of the labels last imported, so that deleted ones do not come back."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from darkloom.datasets.formats.former_boxes import FormerBoxes
from darkloom.datasets.records import Annotation
from darkloom.datasets.scanning import short_hash

NO_LABEL_FILE = "no label file"
"""Stands for the hash of a background picture's labels."""
_OUTLINED = " outlined"
"""Once a picture has been given outlines, a box without one is so by the user's choice."""


class OfferedLabels(NamedTuple):
    """Hashes of class names and boxes, to a tenth of a pixel."""

    hash: str
    former_hash: str
    """That of the same file, read by a version without outlines."""
    has_outlines: bool
    are_suggestions: bool

    @classmethod
    def of(
        cls, labels: Sequence[Annotation], names: Sequence[str], former: FormerBoxes
    ) -> "OfferedLabels":
        are_suggestions = bool(labels) and all(it.score is not None for it in labels)
        prefix = "suggested " * are_suggestions  # The same boxes may come again, as labels.
        boxes = [(names[it.class_index], box) for it in labels for box in former.of(it)]
        former_hash = prefix + _hash(boxes)
        if not any(it.outline for it in labels):
            return cls(former_hash, former_hash, False, are_suggestions)
        shapes = [(names[it.class_index], (*it.box, it.shape.area)) for it in labels]
        own = prefix + _hash(shapes)
        return cls(own, former_hash if boxes else own, True, are_suggestions)

    def were_seen(self, stored: str | None) -> bool:
        return stored is not None and stored.removesuffix(_OUTLINED) in self[:2]

    def to_store(self, stored: str | None) -> str:
        return self.hash + _OUTLINED * (self.has_outlines or had_outlines(stored))


def had_outlines(stored: str | None) -> bool:
    return stored is not None and stored.endswith(_OUTLINED)


def as_outlined(stored: str) -> str:
    return stored.removesuffix(_OUTLINED) + _OUTLINED


def _hash(labels: Sequence[tuple[str, Sequence[float]]]) -> str:
    rounded = [(name, [round(float(x), 1) for x in numbers]) for name, numbers in labels]
    return short_hash(msgspec.json.encode(rounded))

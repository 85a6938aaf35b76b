"""What the losses of Darknet's detection heads have in common."""

from collections.abc import Iterator
from typing import Any, TypeAlias

from darkloom.kernels.arrays import Array, namespace
from darkloom.kernels.portable.boxes import BoxPairs
from darkloom.kernels.portable.yolo import OBJECTNESS, Head, listed_truth

_PAIRS_AT_ONCE = 1 << 18

Slot: TypeAlias = tuple[Array, ...]
"""Index arrays: picture, row, column and anchor."""


class Assignment:
    """One batch. `fields` and `delta` are (picture, row, column, anchor, field)."""

    def __init__(
        self, fields: Array, delta: Array, truth: Array, head: Head, class_map: tuple[int, ...]
    ) -> None:
        self.xp = xp = namespace(fields)
        self.head, self.grid = head, fields.shape[1:3]
        self.fields: Any = fields
        self.delta: Any = delta
        self.pictures, self.boxes, self.classes = listed_truth(truth)
        if class_map:
            self.classes = xp.asarray(class_map)[self.classes]

    def turns(self, slots: Slot) -> Iterator[Array]:
        return turns(self.xp.ravel_multi_index(slots, self.fields.shape[:4]))

    def predicted(self, slot: Slot) -> Any:
        _, row, column, anchor = slot
        return self.head.boxes(self.fields[*slot, :OBJECTNESS], row, column, anchor, self.grid)

    def best_fits(self, candidates: Array) -> Iterator[tuple[Slot, Any, Any]]:
        """Slots of one picture at a time, with the truth that each fits best and their IoU."""
        xp = self.xp
        for picture in xp.unique(self.pictures).tolist():
            (truths,) = xp.nonzero(self.pictures == picture)
            places = xp.nonzero(candidates[picture])
            slots = (xp.full_like(places[0], picture), *places)
            step = max(_PAIRS_AT_ONCE // len(truths), 1)
            for start in range(0, len(slots[0]), step):
                slot = pick(slots, slice(start, start + step))
                iou = BoxPairs(self.predicted(slot)[:, None], self.boxes[truths]).iou
                yield slot, truths[iou.argmax(axis=1)], iou.max(axis=1)


def cells_of(points: Array, grid: tuple[int, ...]) -> tuple[Any, Any]:
    """The row and the column that each point lies in."""
    row, column = (
        (points[:, axis] * cells).clip(0, cells - 1).astype("int64")
        for axis, cells in zip((1, 0), grid, strict=True)
    )
    return row, column


def focus(q: Array) -> Any:
    """The weight that focal loss gives to a slot whose true class scores `q`."""
    q = (q + 1e-15).astype("float64")  # In this order, a score of 1 weighs exactly nothing.
    return 0.5 * (1 - q) * (1 - q - 2 * q * namespace(q).log(q))


def pick(slots: Slot, which: Array | slice) -> Slot:
    return tuple(index[which] for index in slots)


def turns(keys: Array) -> Iterator[Array]:
    """Positions of each key's first occurrence, then of its second, and so on.

    Darknet visits truths one by one, and order matters where they share a slot. Within one
    turn no slot repeats, so a turn can be done all at once.
    """
    xp = namespace(keys)
    waiting = xp.arange(len(keys))
    while len(waiting):
        _, first = xp.unique(keys[waiting], return_index=True)
        yield waiting[first]
        waiting = xp.delete(waiting, first)

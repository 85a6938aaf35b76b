"""The head of the first YOLO and its loss."""

from dataclasses import dataclass
from typing import Any

from darkloom.kernels.arrays import Array, namespace
from darkloom.kernels.portable.boxes import BoxPairs, area
from darkloom.kernels.portable.clock import SEEN
from darkloom.kernels.portable.formulas import Formula, softmax
from darkloom.kernels.portable.target_assignment import cells_of
from darkloom.kernels.portable.yolo import Head, listed_truth

_RANDOM_PICTURES = 64_000


@dataclass(frozen=True)
class GridHead(Head, Formula):
    """Its output is one vector. It has no anchors, and a cell's boxes share their classes."""

    side: int = 7
    softmax: bool = False
    sqrt: bool = False

    bounded = False

    def parts(self, y: Array) -> tuple[Any, Any, Any]:
        """Views of each cell's classes, and of each of its boxes' confidence and place."""
        cells, count = (*y.shape[:-3], self.side, self.side), len(self.mask)
        first, second = self.side**2 * self.classes, self.side**2 * (self.classes + count)
        return (
            y[..., :first].reshape(*cells, self.classes),
            y[..., first:second].reshape(*cells, count),
            y[..., second:].reshape(*cells, count, 4),
        )

    def forward(self, x: Array) -> Any:
        y = x.copy()
        if self.softmax:
            self.parts(y)[0][...] = softmax(self.parts(x)[0])
        return y

    def predictions(self, y: Array) -> Any:
        xp, (classes, confidence, places) = namespace(y), self.parts(y)
        each = xp.broadcast_to(classes[..., None, :], (*confidence.shape, self.classes))
        return xp.concatenate([places, confidence[..., None], each], axis=-1)

    def boxes(
        self, fields: Array, row: Array, column: Array, anchor: Array, grid: tuple[int, ...]
    ) -> Any:
        boxes = fields[..., :4].copy()
        boxes[..., 0] = (column + fields[..., 0]) / self.side
        boxes[..., 1] = (row + fields[..., 1]) / self.side
        boxes[..., 2:] **= 2 if self.sqrt else 1
        return boxes


@dataclass(frozen=True)
class GridRules:
    """The fields are the [detection] options of the same names."""

    rescore: bool
    forced: bool
    random: float
    coord_scale: float
    object_scale: float
    noobject_scale: float
    class_scale: float
    class_map: tuple[int, ...]


def detection_loss(
    x: Array,
    truth: Array,
    delta: Array,
    cost: Array,
    clock: Array,
    random: Any,
    head: GridHead,
    rules: GridRules,
) -> None:
    xp, (classes, confidence, places) = namespace(x), head.parts(x)
    class_delta, confidence_delta, place_delta = head.parts(delta)
    cell, boxes, labels = _first_in_each_cell(truth, head.side)
    labels = xp.asarray(rules.class_map)[labels] if rules.class_map else labels
    _, row, column = cell
    guesses = head.boxes(places[cell], row[:, None], column[:, None], labels, ())
    iou = BoxPairs(guesses, boxes[:, None]).iou
    nearest = ((guesses - boxes[:, None]) ** 2).sum(axis=-1).argmin(axis=1)
    chosen = xp.where(iou.max(axis=1) > 0, iou.argmax(axis=1), nearest)
    if rules.forced:
        chosen = 1 * (area(boxes[:, 2:]) < 0.1)
    if rules.random and len(boxes):
        drawn = random.integers(0, len(head.mask), len(boxes))
        chosen = xp.where(clock[SEEN] < _RANDOM_PICTURES, drawn, chosen)
    slot = (*cell, chosen)

    delta[...] = 0
    is_true = xp.arange(head.classes) == labels[:, None]
    class_delta[cell] = rules.class_scale * (is_true - classes[cell])
    confidence_delta[...] = -rules.noobject_scale * confidence
    target = iou[xp.arange(len(boxes)), chosen] if rules.rescore else 1
    confidence_delta[slot] = rules.object_scale * (target - confidence[slot])
    offset = boxes[:, :2] * head.side - xp.stack([column, row], axis=1)
    place = xp.concatenate([offset, boxes[:, 2:] ** (0.5 if head.sqrt else 1)], axis=1)
    place_delta[slot] = rules.coord_scale * (place - places[slot])
    cost[...] = (delta**2).sum()


def _first_in_each_cell(truth: Array, side: int) -> tuple[tuple[Any, Any, Any], Any, Any]:
    pictures, boxes, labels = listed_truth(truth)
    row, column = cells_of(boxes, (side, side))
    _, first = namespace(truth).unique((pictures * side + row) * side + column, return_index=True)
    return (pictures[first], row[first], column[first]), boxes[first], labels[first]

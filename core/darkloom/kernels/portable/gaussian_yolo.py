"""The YOLO head that also says how unsure it is of each number of a box."""

from dataclasses import dataclass
from math import pi, sqrt
from typing import Any

from darkloom.kernels.arrays import Array
from darkloom.kernels.portable.activations import logistic
from darkloom.kernels.portable.boxes import BoxPairs, area
from darkloom.kernels.portable.formulas import Formula
from darkloom.kernels.portable.target_assignment import Slot
from darkloom.kernels.portable.yolo import FIRST_CLASS, OBJECTNESS, Head
from darkloom.kernels.portable.yolo_box_delta import overlap_delta
from darkloom.kernels.portable.yolo_loss import YoloAssignment, YoloRules, deceive

DOUBTS = slice(1, 8, 2)
"""Each of x, y, width and height is followed by its standard deviation."""
_LEAST_DOUBT = 0.3


@dataclass(frozen=True)
class GaussianHead(Head, Formula):
    corner: int = 0
    """x and y place a box's centre (0), its first corner (-1) or its last (1)."""

    @property
    def usual_fields(self) -> list[int]:
        return [0, 2, 4, 6, *range(8, 9 + self.classes)]

    def forward(self, x: Array) -> Any:
        y = logistic(x)
        fields = self.slots(y)
        fields[..., 4:8:2] = self.slots(x)[..., 4:8:2]
        fields[..., 0:4:2] = fields[..., 0:4:2] * self.scale_xy - (self.scale_xy - 1) / 2
        return y

    def predictions(self, y: Array) -> Any:
        fields = self.slots(y)[..., self.usual_fields]
        fields[..., FIRST_CLASS:] *= 1 - self.slots(y)[..., DOUBTS].mean(axis=-1, keepdims=True)
        return fields

    def anchor_points(self, boxes: Array) -> Any:
        return boxes[..., :2] + self.corner * boxes[..., 2:] / 2

    def boxes(
        self, fields: Array, row: Array, column: Array, anchor: Array, grid: tuple[int, ...]
    ) -> Any:
        boxes = super().boxes(fields, row, column, anchor, grid)
        boxes[..., :2] -= self.corner * boxes[..., 2:] / 2
        return boxes


def gaussian_loss(
    x: Array,
    truth: Array,
    delta: Array,
    cost: Array,
    head: GaussianHead,
    rules: YoloRules,
    doubt_weight: float,
) -> None:
    delta[...] = 0
    assignment = _GaussianAssignment(x, truth, delta, head, rules, doubt_weight)
    assignment.assign_background()
    assignment.assign_truths()
    slot, labels = assignment.share_box_deltas()
    assignment.doubt_delta[slot] /= labels
    head.slots(delta)[..., head.usual_fields] = assignment.delta
    cost[...] = (delta**2).sum()


def gaussian_deception(
    x: Array, truth: Array, delta: Array, cost: Array, head: GaussianHead
) -> None:
    delta[...] = 0
    head.slots(delta)[..., head.usual_fields] = deceive(head.slots(x)[..., head.usual_fields], head)
    cost[...] = (delta**2).sum()


class _GaussianAssignment(YoloAssignment):
    def __init__(
        self,
        x: Array,
        truth: Array,
        delta: Array,
        head: GaussianHead,
        rules: YoloRules,
        doubt_weight: float,
    ) -> None:
        fields, deltas = head.slots(x), head.slots(delta)
        usual = head.usual_fields
        super().__init__(fields[..., usual], deltas[..., usual], truth, head, rules)
        self.doubts, self.doubt_delta = fields[..., DOUBTS], deltas[..., DOUBTS]
        self._corner, self._doubt_weight = head.corner, doubt_weight

    def _spare(self, slot: Slot, truth: Array, iou: Array) -> None:
        super()._spare(slot, truth, iou**2)
        if self.rules.objectness_smooth:
            self._assign_classes(slot, truth)

    def _keeps_objectness(self, slot: Slot) -> Any:
        return self.xp.zeros(len(slot[0]), bool)

    def _is_taught(self, earlier: Array, is_true: Array) -> Any:
        return earlier[:, 0] != 0

    def _assign_boxes(self, slot: Slot, truth: Array) -> BoxPairs:
        xp, rules, pairs = self.xp, self.rules, self._pairs(slot, truth)
        doubt = xp.maximum(self.doubts[slot].astype("float64"), 1e-30)
        surprise = self._box_error(slot, truth) / doubt
        density = xp.exp(-(surprise**2) / 2) / (sqrt(2 * pi) * (doubt + _LEAST_DOUBT))
        strength = (2 - area(pairs.b[:, 2:]))[:, None] / 2 * density / (density + 1e-9)
        neg_grad = strength * surprise / doubt
        if rules.iou_loss != "mse":
            fields = self.fields[*slot, :OBJECTNESS]
            neg_grad = overlap_delta(fields, pairs, rules.iou_loss, self.head, self._corner)
        weight = rules.iou_normalizer * self.weights[truth, None]
        self.delta[*slot, :OBJECTNESS] += self._capped(weight * neg_grad)
        widening = strength * (surprise**2 / doubt - 1 / (doubt + _LEAST_DOUBT))
        self.doubt_delta[slot] += self._capped(self._doubt_weight * widening)
        return pairs

"""Overlap measures for boxes whose last axis is centre x, centre y, width, height."""

from functools import cached_property
from math import pi
from typing import Any

from darkloom.kernels.arrays import Array, namespace

TINY = 1e-20
"""Keeps a division by an empty box's area finite."""


class BoxPairs:
    """Boxes `a` beside boxes `b`, broadcast. Lengths and edges have a last axis of x and y."""

    def __init__(self, a: Array, b: Array) -> None:
        self.xp = xp = namespace(a)
        self.a, self.b = a, b
        self.low, self.high = a[..., :2] - a[..., 2:] / 2, a[..., :2] + a[..., 2:] / 2
        self.b_low, self.b_high = b[..., :2] - b[..., 2:] / 2, b[..., :2] + b[..., 2:] / 2
        self.shared = xp.minimum(self.high, self.b_high) - xp.maximum(self.low, self.b_low)
        """Negative along an axis on which the boxes lie apart."""
        self.areas = area(a[..., 2:]) + area(b[..., 2:])
        self.intersection = area(xp.maximum(self.shared, 0))
        self.union = self.areas - self.intersection + TINY
        self.iou = self.intersection / self.union

    @cached_property
    def hull(self) -> Any:
        """The sides of the smallest box around both."""
        return self.xp.maximum(self.high, self.b_high) - self.xp.minimum(self.low, self.b_low)

    @cached_property
    def offset(self) -> Any:
        """From the centre of `a` to that of `b`."""
        return self.b[..., :2] - self.a[..., :2]

    @cached_property
    def diagonal(self) -> Any:
        """The square of the hull's diagonal."""
        return (self.hull**2).sum(axis=-1) + TINY

    @cached_property
    def distance(self) -> Any:
        """The square of the distance between the centres, as a share of `diagonal`."""
        return (self.offset**2).sum(axis=-1) / self.diagonal

    @cached_property
    def angle(self) -> Any:
        """How much the slant of `b`'s diagonal exceeds that of `a`'s."""
        arctan2 = self.xp.arctan2
        return arctan2(self.b[..., 2], self.b[..., 3]) - arctan2(self.a[..., 2], self.a[..., 3])

    @cached_property
    def aspect(self) -> Any:
        return 4 / pi**2 * self.angle**2

    def aspect_weight(self, iou: Array) -> Any:
        return self.aspect / (1 - iou + self.aspect + 1e-6)

    def overlap(self, kind: str) -> Any:
        if kind == "giou":
            return self.iou - 1 + self.union / (area(self.hull) + TINY)
        if kind == "diou":
            return self.iou - self.distance**0.6
        if kind == "ciou":
            return self.iou - self.distance - self.aspect_weight(self.iou) * self.aspect
        return self.iou


def area(sides: Array) -> Any:
    return sides[..., 0] * sides[..., 1]


def centred(sides: Array) -> Array:
    """Boxes of these sizes at the origin, so that only their shapes are compared."""
    xp = namespace(sides)
    boxes: Array = xp.concatenate([xp.zeros_like(sides), sides], axis=-1)
    return boxes

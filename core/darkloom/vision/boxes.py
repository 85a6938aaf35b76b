"""Boxes: one as a value, many as an (n, 4) array of left, top, right, bottom."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

View: TypeAlias = tuple[int, int, int, int]
"""Part of a picture: left, top, right and bottom, in whole pixels."""


class Box(NamedTuple):
    """Pixel corners on the upright picture. (0, 0, width, height) is the whole picture."""

    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def between(cls, x1: float, y1: float, x2: float, y2: float) -> "Box":
        """The box with these two opposite corners, given in either order."""
        return cls(min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2))

    @classmethod
    def around(cls, x: float, y: float, width: float, height: float) -> "Box":
        return cls(x - width / 2, y - height / 2, x + width / 2, y + height / 2)

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def centre(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    @property
    def area(self) -> float:
        return 0.0 if self.is_empty else self.width * self.height

    @property
    def is_empty(self) -> bool:
        """True also for corners in the wrong order, and for NaN."""
        return not (self.width > 0 and self.height > 0)

    def contains(self, x: float, y: float) -> bool:
        return self.left <= x <= self.right and self.top <= y <= self.bottom

    def moved(self, dx: float, dy: float) -> "Box":
        return Box(self.left + dx, self.top + dy, self.right + dx, self.bottom + dy)

    def scaled(self, x_factor: float, y_factor: float) -> "Box":
        left, top, right, bottom = self
        return Box(left * x_factor, top * y_factor, right * x_factor, bottom * y_factor)

    def clipped(self, width: float, height: float) -> "Box":
        """The part inside a picture of this size, which is empty if there is none."""
        return Box(
            float(min(max(self.left, 0), width)),
            float(min(max(self.top, 0), height)),
            float(min(max(self.right, 0), width)),
            float(min(max(self.bottom, 0), height)),
        )


def as_corners(boxes: ArrayLike) -> NDArray[np.float64]:
    """An (n, 4) array, also for an empty list."""
    return np.asarray(boxes, np.float64).reshape(-1, 4)


def corners_around(boxes: NDArray[np.floating]) -> NDArray[np.float64]:
    """From rows that begin with centre and size."""
    centres, halves = boxes[:, :2].astype(np.float64), boxes[:, 2:4] / 2
    return np.hstack([centres - halves, centres + halves])


def areas(boxes: ArrayLike) -> NDArray[np.float64]:
    corners = as_corners(boxes)
    sides = np.maximum(corners[:, 2:] - corners[:, :2], 0)
    return sides[:, 0] * sides[:, 1]


def pair_equal(boxes: Iterable[Box], others: Sequence[Box], tolerance_px: float) -> dict[int, int]:
    """By index, each box that has one of `others` to itself, with every side within the tolerance.

    A grid of their first corners keeps the time linear.
    """
    grid, pairs = defaultdict(list), {}
    for index, other in enumerate(others):
        grid[other.left // tolerance_px, other.top // tolerance_px].append(index)
    for index, box in enumerate(boxes):
        x, y = box.left // tolerance_px, box.top // tolerance_px
        cells = product((x, x - 1, x + 1), (y, y - 1, y + 1))
        for cell, near in ((key, it) for key in cells for it in grid.get(key, ())):
            if all(abs(a - b) <= tolerance_px for a, b in zip(box, others[near], strict=True)):
                pairs[index] = near
                grid[cell].remove(near)
                break
    return pairs


def pairwise_intersection(first: ArrayLike, second: ArrayLike) -> NDArray[np.float64]:
    """The area that each of n boxes shares with each of m, as an (n, m) array."""
    a, b = as_corners(first)[:, None], as_corners(second)[None]
    sides = np.maximum(np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2]), 0)
    shared: NDArray[np.float64] = sides[..., 0] * sides[..., 1]
    return shared


def pairwise_iou(first: ArrayLike, second: ArrayLike) -> NDArray[np.float64]:
    """Intersection over union, as an (n, m) array. An empty box overlaps nothing."""
    shared = pairwise_intersection(first, second)
    union = areas(first)[:, None] + areas(second)[None] - shared
    return shared / np.where(union > 0, union, 1)

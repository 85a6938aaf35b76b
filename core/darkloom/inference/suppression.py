"""Non-maximum suppression (NMS), as Darknet does it: greedy, and for each class by itself."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from darkloom.kernels.portable.boxes import BoxPairs
from darkloom.vision.boxes import pairwise_intersection
from darkloom.vision.parallelograms import areas_within, four_corners

_BLOCK = 96

Indexes = NDArray[np.intp]


@dataclass(frozen=True)
class Suppression:
    """A box loses to a better one if their overlap, less `distance ** beta`, is over `limit`."""

    limit: float
    beta: float | None = None

    @classmethod
    def of_kind(cls, kind: str, beta: float, limit: float) -> "Suppression":
        """From a head's `nms_kind` and `beta_nms`. Despite its name, greedynms is not plain IoU."""
        return cls(limit, {"greedynms": 0.6, "diounms": beta}.get(kind))

    def nms(
        self, boxes: NDArray[np.float32], classes: Indexes, scores: NDArray[np.floating]
    ) -> Indexes:
        """Their positions, best first. Boxes are centre and size."""
        waiting = np.lexsort((-scores, classes))
        kept = [waiting[:0]]
        # A block at a time: its winners remove most of the boxes after it, unexamined by others.
        while len(waiting):
            block, waiting = waiting[:_BLOCK], waiting[_BLOCK:]
            alive = np.ones(len(block), bool)
            clashes = np.triu(self._clashes(boxes, classes, block, block), 1)
            for place, spared in enumerate(~clashes):
                if alive[place]:
                    alive &= spared
            kept.append(block[alive])
            if not len(waiting):
                break
            rivals = np.searchsorted(classes[waiting], classes[block[-1]], side="right")
            beaten = self._clashes(boxes, classes, kept[-1], waiting[:rivals]).any(axis=0)
            waiting = np.delete(waiting, np.flatnonzero(beaten))
        winners = np.concatenate(kept)
        return winners[np.argsort(-scores[winners], kind="stable")]

    def _clashes(
        self, boxes: NDArray[np.float32], classes: Indexes, first: Indexes, second: Indexes
    ) -> NDArray[np.bool_]:
        """For each of `first`, which of `second` overlap it too much."""
        a, b = boxes[first], boxes[second].T.copy()
        # An IoU over the limit needs this much overlap along each axis, which few pairs have.
        near: NDArray[np.bool_] = classes[first, None] == classes[second]
        for axis in (0, 1):
            sizes = a[:, axis + 2, None] + b[axis + 2]
            near &= np.abs(a[:, axis, None] - b[axis]) <= sizes * ((1 - self.limit) / 2)
        i, j = np.nonzero(near)
        pairs = BoxPairs(np.asfortranarray(a[i]), b[:, j].T)
        overlap = pairs.iou if self.beta is None else pairs.iou - pairs.distance**self.beta
        near[i, j] = overlap > self.limit
        return near


class RotatedSuppression(Suppression):
    """For rows of centre, size and radians. Crossed boxes may share their bounds and no more."""

    def _clashes(
        self, boxes: NDArray[np.float32], classes: Indexes, first: Indexes, second: Indexes
    ) -> NDArray[np.bool_]:
        a, b = (four_corners(boxes[rows]) for rows in (first, second))
        areas = boxes[:, 2] * boxes[:, 3]
        needed = np.add.outer(areas[first], areas[second]) * (self.limit / (1 + self.limit))
        # Two share no more than their bounds do, nor than the smaller has. That settles most pairs.
        bounds = (np.hstack([it.min(axis=1), it.max(axis=1)]) for it in (a, b))
        near: NDArray[np.bool_] = pairwise_intersection(*bounds) > needed
        near &= np.minimum.outer(areas[first], areas[second]) > needed
        near &= classes[first, None] == classes[second]
        i, j = np.nonzero(near)
        near[i, j] = areas_within(boxes[first[i]], b[j]) > needed[i, j]
        return near

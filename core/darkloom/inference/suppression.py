"""Non-maximum suppression, as Darknet does it: greedy, and for each class by itself."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from darkloom.kernels.portable.boxes import BoxPairs

_BLOCK = 512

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

    def survivors(
        self, boxes: NDArray[np.float32], classes: Indexes, scores: NDArray[np.float32]
    ) -> Indexes:
        """Their positions, best first. Boxes are centre and size."""
        order = np.lexsort((-scores, classes))
        kept = order[:0]
        # In blocks, so that the table of pairs stays small however many boxes there are.
        for start in range(0, len(order), _BLOCK):
            block = order[start : start + _BLOCK]
            earlier = kept[classes[kept] == classes[block[0]]]
            alive = np.ones(len(block), bool)
            alive[self._clashes(boxes, classes, earlier, block)[1]] = False
            for winner, loser in zip(*self._clashes(boxes, classes, block, block), strict=True):
                if winner < loser and alive[winner]:
                    alive[loser] = False
            kept = np.concatenate([kept, block[alive]])
        return kept[np.argsort(-scores[kept], kind="stable")]

    def _clashes(
        self, boxes: NDArray[np.float32], classes: Indexes, first: Indexes, second: Indexes
    ) -> tuple[list[int], list[int]]:
        """Positions in `first` and `second` of the pairs that overlap too much, in order."""
        a, b = boxes[first], boxes[second]
        # An IoU over the limit needs this much overlap along each axis, which few pairs have.
        near = classes[first, None] == classes[second]
        for axis in (0, 1):
            sizes = a[:, None, axis + 2] + b[:, axis + 2]
            near &= np.abs(a[:, None, axis] - b[:, axis]) <= sizes * ((1 - self.limit) / 2)
        i, j = np.nonzero(near)
        pairs = BoxPairs(a[i], b[j])
        overlap = pairs.iou if self.beta is None else pairs.iou - pairs.distance**self.beta
        return i[overlap > self.limit].tolist(), j[overlap > self.limit].tolist()

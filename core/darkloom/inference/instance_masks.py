"""From a network's prototypes and coefficients to masks, their suppression and their outlines.

An exported script carries this source. A mask is a smooth function over its box, so it is sampled
as finely as each use needs, and an outline passes between the samples.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import ceil, isqrt
from typing import Any

import contourpy
import cv2
import numpy as np

MASK_NMS_LIMIT = 0.45
OVERLAP_SAMPLES = 32
"""Along each side of a box, to compare masks."""
FEWEST_SAMPLES, MOST_SAMPLES = 24, 104
"""Along a side, to trace an outline. In between, there are two for each cell of a prototype."""
SMOOTHING = 0.2
"""An outline drops the vertices that move it by less than this share of a sample."""
SPECK_SHARE = 0.02
"""Of a mask's largest part. Smaller parts and holes are noise, which a person would delete."""


@dataclass(eq=False)
class InstanceMask:
    box: Any
    """In the picture's pixels."""
    span: list[float]
    """The box's corner and size, in the cells of `mixed`."""
    mixed: Any
    """The part of the prototypes that is under the box, times their coefficients."""
    waves: Any
    coarse: Any = None
    """Which of a few points in the box are inside, for comparing masks."""

    def logits(self, across: int, down: int) -> Any:
        """At the middles of a grid that fills the box."""
        return self.warped(across, down) + _summed(self.waves, across, down)

    def warped(self, across: int, down: int) -> Any:
        x, y, width, height = self.span
        dx, dy = width / across, height / down
        warp = np.array([[dx, 0, x + dx / 2], [0, dy, y + dy / 2]])
        flags, edge = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
        return cv2.warpAffine(self.mixed, warp, (across, down), flags=flags, borderMode=edge)

    def parts(self) -> list[list[Any]]:
        """Each is an outer ring and then its holes, in the picture's pixels."""
        counts = [min(max(ceil(2 * it), FEWEST_SAMPLES), MOST_SAMPLES) for it in self.span[2:]]
        logits = cv2.copyMakeBorder(self.logits(*counts), 1, 1, 1, 1, cv2.BORDER_REPLICATE)
        tracer = contourpy.contour_generator(z=logits, fill_type="OuterOffset")
        # The samples at the rim count up to the box's edge, half a step away.
        parts = [
            np.split((points - 0.5).clip(0, counts).astype(np.float32), ends[1:-1])
            for points, ends in zip(*tracer.filled(0, np.inf), strict=True)
        ]
        least = SPECK_SHARE * max((cv2.contourArea(part[0]) for part in parts), default=0)
        step = (self.box[2:] - self.box[:2]) / counts
        return [
            [
                cv2.approxPolyDP(ring[:-1], SMOOTHING, True)[:, 0] * step + self.box[:2]
                for ring in part
                if cv2.contourArea(ring) > least
            ]
            for part in parts
            if cv2.contourArea(part[0]) > least
        ]


def instance_masks(
    boxes: Any, coefficients: Any, prototypes: Any, extent: Any
) -> list[InstanceMask]:
    """`prototypes` are (row, column, channel), and cover `extent`. That and the boxes are corners.

    Each mask keeps only its own part of them, so those of many tiles need not all be held.
    """
    rows, columns, count = prototypes.shape
    zoom, last = (columns, rows) / (extent[2:] - extent[:2]), (columns - 1, rows - 1)
    starts, sides = (boxes[:, :2] - extent[:2]) * zoom - 0.5, (boxes[:, 2:] - boxes[:, :2]) * zoom
    near, far = starts.clip(0, last).astype(int), (starts + sides + 1).clip(0, last).astype(int) + 1
    spans, cells = np.hstack([starts - near, sides]).tolist(), np.hstack([near, far]).tolist()
    side, grid = isqrt(coefficients.shape[1] - count), (OVERLAP_SAMPLES, OVERLAP_SAMPLES)
    waves = coefficients[:, count:].reshape(-1, side, side)
    mixed = [
        prototypes[top:bottom, left:right] @ own
        for (left, top, right, bottom), own in zip(cells, coefficients[:, :count], strict=True)
    ]
    masks = list(map(InstanceMask, boxes, spans, mixed, waves))
    inside = np.reshape([it.warped(*grid) for it in masks], (-1, *grid)) > -_summed(waves, *grid)
    # An empty mask counts as its whole box, so that its duplicates are suppressed too.
    inside[~inside.any(axis=(1, 2))] = True
    for mask, coarse in zip(masks, inside, strict=True):
        mask.coarse = coarse
    return masks


def unsuppressed(masks: Sequence[InstanceMask], classes: Any, limit: float) -> Iterator[int]:
    """Greedy NMS by the masks' own IoU, for each class. They come, and are given, best first."""
    boxes = np.reshape([mask.box for mask in masks], (-1, 4))
    alive, (left, top, right, bottom) = np.ones(len(masks), bool), boxes.T.copy()
    for best, mask in enumerate(masks):
        if not alive[best]:
            continue
        yield best
        alive[best] = False
        near = alive & (classes == classes[best]) & (left < right[best]) & (right > left[best])
        (rivals,) = np.nonzero(near & (top < bottom[best]) & (bottom > top[best]))
        if len(rivals):
            others = np.stack([masks[it].coarse for it in rivals.tolist()])
            alive[rivals] = _ious(mask, boxes[rivals], others) <= limit


def _ious(mask: InstanceMask, boxes: Any, others: Any) -> Any:
    """Each of the others looks up its own samples in `mask`."""
    sides, own_sides = boxes[:, 2:] - boxes[:, :2], mask.box[2:] - mask.box[:2]
    steps = (np.arange(OVERLAP_SAMPLES)[:, None, None] + 0.5) / OVERLAP_SAMPLES
    places = (boxes[:, :2] + steps * sides - mask.box[:2]) / own_sides * OVERLAP_SAMPLES
    columns, rows = (np.floor(places).clip(-1, OVERLAP_SAMPLES).astype(int) + 1).T
    framed = np.zeros((OVERLAP_SAMPLES + 2,) * 2, bool)
    framed[1:-1, 1:-1] = mask.coarse
    under = framed.take(rows[:, :, None] * len(framed) + columns[:, None])
    counts = [[np.count_nonzero(it) for it in masks] for masks in (under & others, others)]
    shared, areas = counts * sides.prod(axis=1)
    own_area = np.count_nonzero(mask.coarse) * own_sides.prod()
    return shared / np.maximum(areas + own_area - shared, 1e-30)


def _summed(waves: Any, across: int, down: int) -> Any:
    return _cosines(down, waves.shape[-1]) @ waves @ _cosines(across, waves.shape[-1]).T


@lru_cache(maxsize=256)
def _cosines(samples: int, count: int) -> Any:
    places = (np.arange(samples)[:, None] + 0.5) / samples
    return np.cos(np.pi * places * np.arange(count)).astype(np.float32)

"""One of SAM's masks, tidied, as a box, a rotated box or a polygon."""

from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from darkloom.assist.kernel_ridge import Floats
from darkloom.assist.sam import Click, Encoding, Sam
from darkloom.vision.boxes import Box
from darkloom.vision.masks import simplified, trace
from darkloom.vision.shapes import Polygon, Shape, ShapeKind, converted

LEAST_PART, LEAST_HOLE = 0.1, 0.03
"""As shares of the largest part. Smaller ones are noise."""
TOLERANCE_CELLS = 0.25
_TRACED_SIDE = 600
_OUTSIDE = -10.0


class Segment:
    def __init__(
        self, logits: Floats, score: float, encoding: Encoding, clicks: Sequence[Click] = ()
    ) -> None:
        """`score` is the IoU that SAM expects. A part with a click in it stays, however small."""
        left, top, right, bottom = encoding.view
        self.score, self._view, self._origin = score, encoding.view, (left, top)
        self._cell = (right - left) / logits.shape[1], (bottom - top) / logits.shape[0]
        self.stability = int((logits > 1).sum()) / max(int((logits > -1).sum()), 1)
        cells = [self._cell_at(it, logits.shape) for it in clicks if it.is_inside]
        self.logits = _without_specks(logits, cells)
        self.mask = self.logits > 0

    @cached_property
    def box(self) -> Box:
        """Empty if the mask is."""
        if not self.mask.any():
            return Box(0, 0, 0, 0)
        (left, right), (top, bottom) = (_extent(self.logits.max(axis=it)) for it in (0, 1))
        return Box(left, top, right, bottom).scaled(*self._cell).moved(*self._origin)

    @property
    def area(self) -> float:
        return float(self.mask.sum() * self._cell[0] * self._cell[1])

    def is_cut(self, size: tuple[int, int]) -> bool:
        """Whether it reaches an edge of its view, where a picture of this size goes on."""
        sides = self.mask[:, 0], self.mask[0], self.mask[:, -1], self.mask[-1]
        edges = zip(sides, self._view, (0, 0, *size), strict=True)
        return any(side.any() and edge != limit for side, edge, limit in edges)

    def covers(self, click: Click) -> bool:
        return bool(self.mask[self._cell_at(click, self.mask.shape)])

    def shape(self, kind: ShapeKind) -> Shape:
        polygon = None if kind == ShapeKind.BOX else self._polygon
        return converted(polygon or self.box, kind)

    @cached_property
    def _polygon(self) -> Polygon | None:
        """Traced on enlarged logits, whose edge is smooth where that of the mask has steps."""
        x, y, width, height = cv2.boundingRect(self.mask.view(np.uint8))
        left, top = max(x - 1, 0), max(y - 1, 0)
        part = self.logits[top : y + height + 1, left : x + width + 1]
        zoom = min(max(_TRACED_SIDE // max(part.shape), 3), 16)
        traced = trace(cv2.resize(part, None, fx=zoom, fy=zoom) > 0, left * zoom, top * zoom)
        if traced is None:
            return None
        plain = simplified(traced, max(TOLERANCE_CELLS * zoom, 1.2))
        return plain.scaled(self._cell[0] / zoom, self._cell[1] / zoom).moved(*self._origin)

    def _cell_at(self, click: Click, shape: tuple[int, ...]) -> tuple[int, int]:
        place = (np.array(click[:2]) - self._origin) // self._cell
        column, row = np.clip(place, 0, (shape[1] - 1, shape[0] - 1))
        return int(row), int(column)


def segments(
    sam: Sam,
    encoding: Encoding,
    clicks: Sequence[Click] = (),
    box: Box | None = None,
    limit: Box | None = None,
) -> list[Segment]:
    """In the model's order, without those that are empty. Each is cut off at the `limit`."""
    masks, scores = sam.decode(encoding, clicks, box)
    if limit:
        masks = np.minimum(masks, _depths(encoding, limit, masks.shape[1]))
    answers = zip(masks, scores, strict=True)
    every = (Segment(logits, float(score), encoding, clicks) for logits, score in answers)
    return [it for it in every if not it.box.is_empty]


def _depths(encoding: Encoding, box: Box, cells: int) -> Floats:
    """Logits whose edge is the box."""
    first, last = encoding.fractions([box[:2], box[2:]]) * cells
    centres = np.arange(cells, dtype=np.float32)[:, None] + np.float32(0.5)
    across, down = np.minimum(centres - first, last - centres).T
    depths: Floats = np.minimum.outer(down, across) * -_OUTSIDE
    return depths


def _without_specks(logits: Floats, keep: Sequence[tuple[int, int]]) -> Floats:
    parts, sizes = _components(logits > 0)
    largest = sizes[1:].max(initial=0)
    is_speck = sizes < LEAST_PART * largest
    is_speck[[0, *(parts[cell] for cell in keep)]] = False
    if is_speck.any():
        logits = np.where(is_speck[parts], np.float32(_OUTSIDE), logits)
    gaps, sizes = _components(logits <= 0)
    is_pinhole = sizes < LEAST_HOLE * largest
    is_pinhole[np.concatenate([[0], gaps[0], gaps[-1], gaps[:, 0], gaps[:, -1]])] = False
    return np.where(is_pinhole[gaps], np.float32(-_OUTSIDE), logits) if is_pinhole.any() else logits


def _components(mask: NDArray[np.bool_]) -> tuple[NDArray[np.int32], NDArray[np.intp]]:
    count, numbers = cv2.connectedComponents(mask.view(np.uint8))
    return np.asarray(numbers, np.int32), np.bincount(numbers.ravel(), minlength=count)


def _extent(profile: Floats) -> tuple[float, float]:
    """Where it first and last crosses 0, between the centres of its cells."""

    def first(values: Floats) -> float:
        at = int(np.argmax(values > 0))
        return at and at + 0.5 - float(values[at] / (values[at] - values[at - 1]))

    return first(profile), len(profile) - first(profile[::-1])

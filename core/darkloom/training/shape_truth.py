"""Placed objects as the losses read them."""

from collections.abc import Callable

import numpy as np

from darkloom.kernels.portable.angle_loss import FIRST_ANGLE_FIELD
from darkloom.kernels.portable.mask_loss import FIRST_MASK_ROW, GRID
from darkloom.training.mosaic import Floats
from darkloom.training.placed_objects import Placed, half_sides
from darkloom.vision.masks import sample_in_boxes
from darkloom.vision.parallelograms import ANGLE_FIELDS, encode_sides
from darkloom.vision.shapes import ShapeKind

TRUTH_COLUMNS = {
    ShapeKind.BOX: 5,
    ShapeKind.ROTATED: FIRST_ANGLE_FIELD + ANGLE_FIELDS,
    ShapeKind.POLYGON: FIRST_MASK_ROW + GRID,
}


def truth_rows(placed: Placed, kind: ShapeKind, size: tuple[int, int]) -> Floats:
    """Centre and size as fractions of the canvas, class, and what this kind of shape adds."""
    centres, sides, shapes = _FIELDS[kind](placed)
    return np.column_stack([centres / size, sides / size, placed.classes, shapes])


def _of_boxes(placed: Placed) -> tuple[Floats, Floats, Floats]:
    near, far = np.hsplit(placed.corners, 2)
    return (near + far) / 2, far - near, near[:, :0]


def _of_rotated_boxes(placed: Placed) -> tuple[Floats, Floats, Floats]:
    centres, halves = half_sides(placed.outlines)
    return centres, *encode_sides(halves)


def _of_polygons(placed: Placed) -> tuple[Floats, Floats, Floats]:
    inside = sample_in_boxes(placed.outlines, placed.corners, GRID)
    return *_of_boxes(placed)[:2], (inside @ (1 << np.arange(GRID))).astype(np.float64)


_FIELDS: dict[ShapeKind, Callable[[Placed], tuple[Floats, Floats, Floats]]] = {
    ShapeKind.BOX: _of_boxes,
    ShapeKind.ROTATED: _of_rotated_boxes,
    ShapeKind.POLYGON: _of_polygons,
}

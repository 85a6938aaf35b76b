"""Boxes that were drawn on a picture of another size than the one that is there."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely

from darkloom.datasets.formats.parsing import parse_number
from darkloom.datasets.formats.shapes import around, scaled
from darkloom.errors import FileError
from darkloom.vision.boxes import Box
from darkloom.vision.headers import MAX_MEGAPIXELS
from darkloom.vision.pictures import parse_header
from darkloom.vision.shapes import Polygon, Ring, RotatedBox, Shape

Size = tuple[int, int]

OVERHANG = 0.05
"""Of a side. People drag a little past the edge, and some tools let them."""
SHAPE_TOLERANCE = 0.02


class Fit(NamedTuple):
    change: str
    move: Callable[[Shape], Shape] = lambda shape: shape
    needs_review: bool = True


def parse_size(width: object, height: object) -> Size | None:
    try:
        size = round(parse_number(width)), round(parse_number(height))
    except ValueError:  # It is optional in every format.
        return None
    return size if min(size) > 0 and size[0] * size[1] <= MAX_MEGAPIXELS * 1e6 else None


def have_one_shape(first: Size, second: Size) -> bool:
    """But for the whole pixel to which resizing rounds a side."""
    (width, height), (large_width, large_height) = sorted((first, second))
    difference = abs(width * large_height - height * large_width)
    is_rounding = difference <= max(large_width, large_height)
    return is_rounding and difference <= SHAPE_TOLERANCE * width * large_height


def fit_boxes(boxes: Sequence[Box], stated: Size, picture: Path, size: Size) -> Fit:
    """Only scaling is certain. Anything else is the likeliest place, for a person to check."""
    stretch = partial(resized, old=stated, new=size)
    fits_stated, fits_picture = _lie_within(boxes, stated), _lie_within(boxes, size)
    if have_one_shape(stated, size):
        if fits_stated or not fits_picture:
            return Fit("Its boxes are scaled.", stretch, needs_review=False)
        return Fit("Its boxes fit only the picture, and are kept as written.")
    if have_one_shape(stated, size[::-1]):
        if fits_stated and (orientation := _orientation(picture)) >= 5:
            change = "The camera stored it sideways, so its boxes are turned with it."
            return Fit(
                change, lambda it: _upright(resized(it, stated, size[::-1]), orientation, size)
            )
        if fits_picture:
            return Fit("Width and height are swapped. Its boxes are kept as written.")
    if fits_stated and not fits_picture:
        return Fit("The shape differs. Its boxes are stretched to fit.", stretch)
    return Fit("The shape differs. Its boxes are kept as written.")


def resized(shape: Shape, old: Size, new: Size) -> Shape:
    return shape if old == new else scaled(shape, new[0] / old[0], new[1] / old[1])


def _lie_within(boxes: Sequence[Box], size: Size) -> bool:
    width, height = (side * (1 + OVERHANG) for side in size)
    return all(box.right <= width and box.bottom <= height for box in boxes)


def _orientation(picture: Path) -> int:
    try:
        return parse_header(picture).orientation
    except FileError:
        return 1


def _upright(shape: Shape, orientation: int, size: Size) -> Shape:
    """For the four EXIF orientations that swap the sides. `size` is the upright one."""
    flips = np.array([orientation in (6, 7), orientation in (7, 8)])

    def turn(points: Ring) -> Ring:
        return np.where(flips, size - points[:, ::-1], points[:, ::-1])

    if isinstance(shape, Polygon):
        return Polygon.from_geometry(shapely.transform(shape.geometry, turn)) or Box(0, 0, 0, 0)
    if isinstance(shape, Box):
        return shape if shape.is_empty else around(turn(np.reshape(shape, (2, 2))))
    [(x, y)] = turn(np.array([(shape.x, shape.y)])).tolist()
    is_mirrored = orientation in (5, 7)
    return RotatedBox(x, y, shape.height, shape.width, -shape.angle if is_mirrored else shape.angle)

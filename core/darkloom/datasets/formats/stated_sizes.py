"""Boxes that were drawn on a picture of another size than the one that is there."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from darkloom.datasets.formats.parsing import parse_number
from darkloom.errors import FileError
from darkloom.vision.boxes import Box
from darkloom.vision.headers import MAX_MEGAPIXELS
from darkloom.vision.pictures import parse_header

Size = tuple[int, int]

OVERHANG = 0.05
"""Of a side. People drag a little past the edge, and some tools let them."""
SHAPE_TOLERANCE = 0.02


class FittedBoxes(NamedTuple):
    boxes: list[Box]
    change: str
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


def fit_boxes(boxes: Sequence[Box], stated: Size, picture: Path, size: Size) -> FittedBoxes:
    """Only scaling is certain. Anything else is the likeliest place, for a person to check."""
    scaled = [box.scaled(size[0] / stated[0], size[1] / stated[1]) for box in boxes]
    fits_stated, fits_picture = _lie_within(boxes, stated), _lie_within(boxes, size)
    if have_one_shape(stated, size):
        if fits_stated or not fits_picture:
            return FittedBoxes(scaled, "Its boxes are scaled.", needs_review=False)
        return FittedBoxes(list(boxes), "Its boxes fit only the picture, and are kept as written.")
    if have_one_shape(stated, size[::-1]):
        if fits_stated and (orientation := _orientation(picture)) >= 5:
            shares = (box.scaled(1 / stated[0], 1 / stated[1]) for box in boxes)
            turned = [_upright(box, orientation).scaled(*size) for box in shares]
            change = "The camera stored it sideways, so its boxes are turned with it."
            return FittedBoxes(turned, change)
        if fits_picture:
            change = "Width and height are swapped. Its boxes are kept as written."
            return FittedBoxes(list(boxes), change)
    if fits_stated and not fits_picture:
        return FittedBoxes(scaled, "The shape differs. Its boxes are stretched to fit.")
    return FittedBoxes(list(boxes), "The shape differs. Its boxes are kept as written.")


def _lie_within(boxes: Sequence[Box], size: Size) -> bool:
    width, height = (side * (1 + OVERHANG) for side in size)
    return all(box.right <= width and box.bottom <= height for box in boxes)


def _orientation(picture: Path) -> int:
    try:
        return parse_header(picture).orientation
    except FileError:
        return 1


def _upright(box: Box, orientation: int) -> Box:
    """For a box in fractions, and the four EXIF orientations that swap the sides."""
    top, left, bottom, right = box
    if orientation in (6, 7):
        left, right = 1 - right, 1 - left
    if orientation in (7, 8):
        top, bottom = 1 - bottom, 1 - top
    return Box(left, top, right, bottom)

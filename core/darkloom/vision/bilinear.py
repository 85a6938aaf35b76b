"""Darknet's own resizing, which its published results depend on.

It joins the corner pixels' centres and does not smooth, so it differs visibly from OpenCV's.
"""

from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from darkloom.vision.pictures import Pixels

Floats: TypeAlias = NDArray[np.float32]


def network_colours(picture: Pixels, channels: int) -> Pixels:
    """RGB or grey, with an axis for the channels either way."""
    conversion = cv2.COLOR_BGR2GRAY if channels == 1 else cv2.COLOR_BGR2RGB
    return np.atleast_3d(np.asarray(cv2.cvtColor(picture, conversion), np.uint8))


def stretch(picture: NDArray[Any], width: int, height: int) -> Floats:
    rows = np.linspace(0, picture.shape[0] - 1, height)
    return _sample(picture, rows, np.linspace(0, picture.shape[1] - 1, width))


def between_bars(picture: Floats, size: tuple[int, int]) -> Floats:
    """In the middle of a grey picture of this size."""
    spare = size[1] - picture.shape[0], size[0] - picture.shape[1]
    bars = [(it // 2, it - it // 2) for it in spare]
    return np.pad(picture, [*bars, (0, 0)], constant_values=np.float32(0.5))


def centre_crop(picture: NDArray[Any], width: int, height: int) -> Floats:
    """The middle, once the shorter side is `width` long. Beyond the picture, its edge repeats."""
    sides, places = picture.shape[:2], []
    for side, wanted in zip(sides, (height, width), strict=True):
        last = side * width // min(sides) - 1
        kept = np.arange(wanted) + int((last + 1 - wanted) / 2)
        places.append(kept.clip(0, last) * (side - 1) / max(last, 1))
    return _sample(picture, *places)


def _sample(picture: NDArray[Any], rows: NDArray[Any], columns: NDArray[Any]) -> Floats:
    """(row, column, channel) from 0 to 1, which floats are taken to be already."""
    values = picture
    for axis, places in enumerate((rows, columns)):
        before = places.astype(np.intp)
        share = (places - before).astype(np.float32).reshape(-1, *[1] * (2 - axis))
        low = values.take(before, axis).astype(np.float32, copy=False)
        values = low + share * (values.take(before + 1, axis, mode="clip") - low)
    return values / np.float32(255) if picture.dtype == np.uint8 else values

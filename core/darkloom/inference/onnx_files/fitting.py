"""How Ultralytics fits a picture to a model's input, and the way back from there."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from darkloom.vision.bilinear import Floats, network_colours
from darkloom.vision.boxes import Box
from darkloom.vision.masks import simplified, trace
from darkloom.vision.pictures import Pixels
from darkloom.vision.shapes import Polygon

PADDING_GREY = 114
MOST_MASK_SIDE = 512
"""A larger object is traced more coarsely. Its mask has far less detail than this."""
SPECK_SHARE = 0.02
"""Of a mask's largest part. Smaller parts are noise, which a person would have to delete."""


@dataclass(frozen=True)
class Fit:
    """Sizes are width and height. Unlike `Letterbox`, it rounds and pads by whole pixels."""

    picture: tuple[int, int]
    room: tuple[int, int]
    is_stretched: bool = False

    @property
    def fitted(self) -> tuple[int, int]:
        if self.is_stretched:
            return self.room
        (width, height), scale = self.picture, min(np.divide(self.room, self.picture).tolist())
        return max(round(width * scale), 1), max(round(height * scale), 1)

    @property
    def corner(self) -> NDArray[np.intp]:
        """Of the picture in the input. An odd row of padding goes below, and a column right."""
        return np.asarray(np.subtract(self.room, self.fitted) // 2)

    @property
    def zoom(self) -> NDArray[np.float64]:
        """The picture's pixels in one of the input's."""
        return np.asarray(np.divide(self.picture, self.fitted))

    def to_input(self, picture: Pixels, channels: int) -> Floats:
        (left, top), (width, height) = self.corner, self.fitted
        x = np.full((*self.room[::-1], channels), PADDING_GREY, np.uint8)
        # In one step, however far it shrinks, since that is what the model was trained on.
        resized = np.asarray(cv2.resize(picture, self.fitted), np.uint8)
        x[top : top + height, left : left + width] = network_colours(resized, channels)
        return np.divide(x, 255, dtype=np.float32)

    def to_pixels(self, boxes: Floats) -> NDArray[np.float64]:
        """Rows of centre and size."""
        return np.hstack([(boxes[:, :2] - self.corner) * self.zoom, boxes[:, 2:] * self.zoom])

    def outline(self, logits: Floats, box: Box) -> Polygon | None:
        """Where a map that covers the whole input is positive, within a box of the picture."""
        left, top, right, bottom = map(math.ceil, box)
        step = math.ceil(max(right - left, bottom - top, 1) / MOST_MASK_SIDE)
        across = self._weights(0, np.arange(left + step / 2, right, step), logits.shape[1])
        down = self._weights(1, np.arange(top + step / 2, bottom, step), logits.shape[0])
        mask = down @ logits @ across.T > 0
        if not mask.any() or (traced := trace(mask)) is None:
            return None
        # Enough to smooth the stairs of the pixels, or a tenth of one of the map's cells.
        tolerance_px = max(0.75 * step, 0.1 * self.zoom[0] * self.room[0] / logits.shape[1])
        return simplified(_without_specks(traced).scaled(step, step).moved(left, top), tolerance_px)

    def _weights(self, axis: int, places: NDArray[np.float64], cells: int) -> Floats:
        """For each place in the picture, its bilinear share of each cell. Padding gets none."""
        start, scale = self.corner[axis], cells / self.room[axis]
        first, end = math.floor(start * scale), math.ceil((start + self.fitted[axis]) * scale)
        at = ((places / self.zoom[axis] + start) * scale - 0.5).clip(first, end - 1)
        return np.asarray(np.maximum(1 - abs(at[:, None] - np.arange(cells)), 0), np.float32)


def _without_specks(polygon: Polygon) -> Polygon:
    parts = polygon.parts
    areas = [cv2.contourArea(part[0].astype(np.float32)) for part in parts]
    least = SPECK_SHARE * max(areas)
    kept = [part for part, area in zip(parts, areas, strict=True) if area >= least]
    return Polygon.from_parts(kept) or polygon


def middle_of(picture: Pixels, size: tuple[int, int], channels: int) -> Floats:
    """For a classifier: a square from the middle, or for another size the whole, stretched."""
    sides, part = np.array(picture.shape[1::-1]), None
    if size[0] == size[1]:
        resized = sides * size[0] // sides.min()
        near = np.round((resized - size) / 2)
        part = tuple(np.concatenate([near * sides / resized, (near + size) * sides / resized]))
    # Pillow smooths as it shrinks, and the scores depend on that.
    middle = Image.fromarray(picture).resize(size, Image.Resampling.BILINEAR, part)
    return np.divide(network_colours(np.asarray(middle), channels), 255, dtype=np.float32)

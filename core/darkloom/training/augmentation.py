"""Our recipe's random changes to a picture and its boxes: mirror, turn, zoom, colour and mosaic.

Like detection, it first stretches a picture to the network's size, so a zoom of 1 fills the canvas.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias, cast

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from darkloom.training.recipe_options import Variety
from darkloom.vision.boxes import areas
from darkloom.vision.pictures import Pixels, resize

Truth: TypeAlias = NDArray[np.float32]
"""A row an object: centre x, centre y, width and height as fractions of the canvas, and class."""

MAX_ZOOM = 1.4
MAX_ASPECT_CHANGE = 1.08
MAX_SHIFT = 0.08
MAX_GAIN = 1.5
MAX_HUE_TURN = 0.015
GREY_SHARE = 0.1
"""Of the pictures, where colour does not matter."""
MOSAIC_ZOOMS = (0.5, 1.0)
MOSAIC_CUTS = (0.3, 0.7)
MIN_VISIBLE_SHARE = 0.25
MIN_SIDE_PX = 2
GREY = (127, 127, 127)

_TO_GREY = np.full((3, 3), 1 / 3)
_QUARTER_TURN = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]]) / math.sqrt(3)


class Example(NamedTuple):
    """A picture, and a row an object: left, top, right and bottom as fractions, and class."""

    pixels: Pixels
    objects: NDArray[np.float64]


@dataclass(frozen=True)
class Augmenter:
    """Makes canvases of this width and height."""

    size: tuple[int, int]
    variety: Variety

    def single(self, example: Example, random: Generator) -> tuple[Pixels, Truth]:
        """One picture, near the middle."""
        example, extent = self._posed(example, random)
        corner = (self.size - extent) / 2 + random.uniform(-MAX_SHIFT, MAX_SHIFT, 2) * self.size
        pixels, objects = self._place(example, self.size, corner, extent, random)
        return pixels, _as_truth(objects, self.size)

    def mosaic(self, examples: Sequence[Example], random: Generator) -> tuple[Pixels, Truth]:
        """Four pictures, each in its own corner."""
        width, height = self.size
        x, y = (round(side * random.uniform(*MOSAIC_CUTS)) for side in self.size)
        tiles = [(0, 0, x, y), (x, 0, width, y), (0, y, x, height), (x, y, width, height)]
        canvas = np.empty((height, width, 3), np.uint8)
        all_objects = []
        for example, (left, top, right, bottom) in zip(examples, tiles, strict=True):
            tile = (right - left, bottom - top)
            example, extent = self._posed(example, random)
            extent *= random.uniform(*MOSAIC_ZOOMS)
            # Any position that shows as much of the picture as the tile has room for.
            corner = (tile - extent) * random.uniform(0, 1, 2)
            pixels, objects = self._place(example, tile, corner, extent, random)
            canvas[top:bottom, left:right] = pixels
            all_objects.append(objects + np.array([left, top, left, top, 0]))
        return canvas, _as_truth(np.concatenate(all_objects), self.size)

    def _posed(self, example: Example, random: Generator) -> tuple[Example, NDArray[np.float64]]:
        """The example, perhaps a quarter turned, and how many pixels wide and high to draw it."""
        extent = _random_zoom(random) * self.size
        if not (self.variety.turn and random.random() < 0.5):
            return example, extent
        left, top, right, bottom, classes = example.objects.T
        objects = np.column_stack([1 - bottom, left, 1 - top, right, classes])
        pixels = cast(Pixels, cv2.rotate(example.pixels, cv2.ROTATE_90_CLOCKWISE))
        return Example(pixels, objects), extent[::-1]

    def _place(
        self,
        example: Example,
        tile: tuple[int, int],
        corner: NDArray[np.float64],
        extent: NDArray[np.float64],
        random: Generator,
    ) -> tuple[Pixels, NDArray[np.float64]]:
        """A tile with the picture at `corner`, `extent` pixels large, and its objects in pixels."""
        mirrored, upside_down = random.random(2) < 0.5
        mirrored, upside_down = mirrored and self.variety.mirror, upside_down and self.variety.turn
        # An axis that is reversed starts at the far edge and has a negative extent.
        reversed_ = np.array([mirrored != upside_down, upside_down], float)
        corner, extent = corner + extent * reversed_, extent * (1 - 2 * reversed_)
        pixels = self._recolour(_warp(example.pixels, tile, corner, extent), random)
        ends = example.objects[:, :4].reshape(-1, 2, 2) * extent + corner
        whole = np.hstack([ends.min(axis=1), ends.max(axis=1)])
        shown = whole.clip(0, tile * 2)
        large_enough = (shown[:, 2:] - shown[:, :2]).min(axis=1) >= MIN_SIDE_PX
        kept = large_enough & (areas(shown) >= MIN_VISIBLE_SHARE * areas(whole))
        return pixels, np.hstack([shown, example.objects[:, 4:]])[kept]

    def _recolour(self, pixels: Pixels, random: Generator) -> Pixels:
        """Hue turns colours around the grey axis, so that all three changes are one matrix."""
        most_turn = MAX_HUE_TURN if self.variety.colour_matters else 0.5
        angle = math.tau * random.uniform(-most_turn, most_turn)
        saturation, brightness = (_random_factor(MAX_GAIN, random) for _ in range(2))
        saturation *= self.variety.colour_matters or random.random() >= GREY_SHARE
        turned = math.cos(angle) * (np.eye(3) - _TO_GREY) + math.sin(angle) * _QUARTER_TURN
        return cast(Pixels, cv2.transform(pixels, brightness * (_TO_GREY + saturation * turned)))


def _random_factor(limit: float, random: Generator) -> float:
    """As likely to be 1 / f as f."""
    return math.pow(limit, random.uniform(-1, 1))


def _random_zoom(random: Generator) -> NDArray[np.float64]:
    aspect = _random_factor(MAX_ASPECT_CHANGE, random)
    zoom = _random_factor(MAX_ZOOM, random)
    return np.array([zoom * aspect, zoom / aspect])


def _warp(
    pixels: Pixels, tile: tuple[int, int], corner: NDArray[np.float64], extent: NDArray[np.float64]
) -> Pixels:
    size = np.array(pixels.shape[1::-1])
    if (too_fine := size > 2 * abs(extent)).any():  # The warp would skip pixels.
        size = np.where(too_fine, (size + 1) // 2, size)
        pixels = resize(pixels, int(size[0]), int(size[1]))
    scale = extent / size
    shift = corner + (scale - 1) / 2  # OpenCV counts from the centres of pixels, boxes from edges.
    matrix = np.array([[scale[0], 0, shift[0]], [0, scale[1], shift[1]]])
    return cast(Pixels, cv2.warpAffine(pixels, matrix, tile, borderValue=GREY))


def _as_truth(objects: NDArray[np.float64], size: tuple[int, int]) -> Truth:
    near, far = objects[:, :2] / size, objects[:, 2:4] / size
    return np.hstack([(near + far) / 2, far - near, objects[:, 4:]]).astype(np.float32)

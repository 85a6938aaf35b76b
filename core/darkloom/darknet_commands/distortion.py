"""The random changes of colour that Darknet makes to training pictures."""

from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.random import Generator

from darkloom.layers.loading import PictureLoading
from darkloom.vision.pictures import Pixels

_HUES = 180
_LEVELS = np.arange(256)


def random_scale(most: float, random: Generator) -> float:
    """Between 1 and `most`, and half of the time one over that."""
    scale = 1 + ((most or 1) - 1) * random.random()
    return scale if random.random() < 0.5 else 1 / scale


class Tint(NamedTuple):
    hue: float
    saturation: float
    exposure: float

    @classmethod
    def draw(cls, net: PictureLoading, random: Generator) -> Self:
        scales = random_scale(net.saturation, random), random_scale(net.exposure, random)
        return cls(net.hue * random.uniform(-1, 1), *scales)

    def apply(self, picture: Pixels) -> Pixels:
        """To an RGB or a grey picture."""
        if self == (0, 1, 1):  # The way through HSV would round.
            return picture
        hues = np.rint(_LEVELS + self.hue * _HUES) % _HUES
        tables = np.dstack([hues, _LEVELS * self.saturation, _LEVELS * self.exposure])
        tables = tables.round().clip(0, 255).astype(np.uint8)
        if picture.shape[2] == 1:
            return np.take(tables[0, :, 2], picture)
        changed = cv2.LUT(cv2.cvtColor(picture, cv2.COLOR_RGB2HSV), tables)
        return np.asarray(cv2.cvtColor(changed, cv2.COLOR_HSV2RGB), np.uint8)


def blurred(picture: Pixels, size: int) -> Pixels:
    side = size // 2 * 2 + 1
    return np.asarray(cv2.GaussianBlur(picture, (side, side), 0), np.uint8).reshape(picture.shape)


def blended(first: Pixels, second: Pixels) -> Pixels:
    return np.asarray(cv2.addWeighted(first, 0.5, second, 0.5, 0), np.uint8).reshape(first.shape)

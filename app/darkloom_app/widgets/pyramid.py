"""A decoded picture, ready to be shown at any zoom for the price of one screenful."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self, cast

import cv2
import numpy as np
from PySide6.QtCore import QRect, QRectF

from darkloom.vision.pictures import Pixels

SMALLEST_SIDE = 512


class Tone(NamedTuple):
    """A change for the eye alone. Each runs from -1 to 1, and 0 changes nothing."""

    brightness: float = 0
    contrast: float = 0

    def table(self, mean_level: float) -> Pixels:
        """Brightness is a gamma, so it opens shadows without burning the highlights."""
        gamma = 4.0**-self.brightness
        levels, pivot = np.linspace(0, 1, 256) ** gamma, (mean_level / 255) ** gamma
        stretched = pivot + (levels - pivot) * 6.0**self.contrast
        return cast(Pixels, np.rint(stretched.clip(0, 1) * 255).astype(np.uint8))


@dataclass(frozen=True, eq=False)
class Pyramid:
    """A picture and its halvings: shrinking in one step skips pixels, so detail shimmers."""

    levels: tuple[Pixels, ...]

    @classmethod
    def of(cls, pixels: Pixels) -> Self:
        """`pixels` is kept, not copied."""
        levels = [pixels]
        while max(pixels.shape[:2]) > 2 * SMALLEST_SIDE and min(pixels.shape[:2]) > 1:
            halved = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            levels.append(pixels := cast(Pixels, halved))
        return cls(tuple(levels))

    @property
    def pixels(self) -> Pixels:
        return self.levels[0]

    @property
    def bounds(self) -> QRectF:
        return QRectF(0, 0, self.pixels.shape[1], self.pixels.shape[0])

    @cached_property
    def mean_level(self) -> float:
        return float(self.levels[-1][::4, ::4].mean())

    def view(self, whole: QRectF, part: QRect, *, sharp: bool, tone: Tone) -> Pixels:
        """The pixels in `part` of a screen on which the picture covers `whole`."""
        zoom = whole.width() / self.pixels.shape[1]
        halvings = min(max(math.floor(-math.log2(zoom)), 0), len(self.levels) - 1)
        level, step = self.levels[halvings], 1 / (zoom * 2**halvings)
        # Where the centre of the first screen pixel falls among the centres of the level's.
        x = (part.left() + 0.5 - whole.left()) * step - 0.5
        y = (part.top() + 0.5 - whole.top()) * step - 0.5
        # OpenCV warps nothing wider than 32,767 pixels, so cut out what is needed first.
        left = min(max(int(x), 0), level.shape[1] - 1)
        top = min(max(int(y), 0), level.shape[0] - 1)
        wide, high = (int(side * step) + 3 for side in (part.width(), part.height()))
        shown = cv2.warpAffine(
            level[top : top + high, left : left + wide],
            np.array([[step, 0, x - left], [0, step, y - top]]),
            (part.width(), part.height()),
            flags=cv2.WARP_INVERSE_MAP | (cv2.INTER_NEAREST if sharp else cv2.INTER_LINEAR),
            borderMode=cv2.BORDER_REPLICATE,
        )
        return cast(Pixels, cv2.LUT(shown, tone.table(self.mean_level)) if any(tone) else shown)

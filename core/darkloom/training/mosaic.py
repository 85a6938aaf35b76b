"""Mosaic tiles: the parts of a batch's canvases, each with a picture and its random draws."""

from typing import NamedTuple, Self, TypeAlias

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]

CORNERS = 4
"""Of a mosaic, in reading order. Any other canvas is one tile, which counts as its first corner."""
PASTES = 6
"""Attempts on a canvas, each of which draws an object and a place."""

_DRAWS = np.dtype(
    [
        *((name, float) for name in ("other", "substitute")),
        *((name, float) for name in ("overview", "on_object", "object")),
        *((name, float) for name in ("zoom", "aspect", "mosaic_zoom", "rot90", "flip", "rot180")),
        *((name, float) for name in ("hue", "saturation", "brightness", "grey")),
        *((name, float, 2) for name in ("window", "position")),
        *((name, float) for name in ("any_angle", "angle", "paste")),
        ("pastes", float, (PASTES, 3)),
    ]
)


class MosaicTiles(NamedTuple):
    """Arrays with a row for each tile, canvas after canvas."""

    canvases: Integers
    corners: Integers
    in_mosaic: NDArray[np.bool_]
    is_own: NDArray[np.bool_]
    """One tile of each canvas shows the picture whose turn it is."""
    cuts: Floats
    """Two draws for where a mosaic is cut, which its tiles share."""
    draws: NDArray[np.void]
    """By name, a number from 0 to 1 for each choice, whether or not it has to be made."""

    @classmethod
    def draw(cls, random: Generator, batch: int, rows: range, mosaic_share: float) -> Self:
        """For these rows of a batch, which come out the same whatever other rows are asked for."""
        shared = random.random((batch, 4))[rows.start : rows.stop]
        own = random.random((batch, CORNERS, _DRAWS.itemsize // 8))[rows.start : rows.stop]
        is_mosaic = shared[:, 0] < mosaic_share
        canvases, corners = np.nonzero(is_mosaic[:, None] | (np.arange(CORNERS) == 0))
        shared, in_mosaic = shared[canvases], is_mosaic[canvases]
        is_own = ~in_mosaic | (corners == pick(shared[:, 1], CORNERS))
        draws = own[canvases, corners].view(_DRAWS)[:, 0]
        return cls(canvases, corners, in_mosaic, is_own, shared[:, 2:], draws)


def between(draws: Floats, low: float, high: float) -> Floats:
    return low + (high - low) * draws


def factor(draws: Floats, limit: float) -> Floats:
    """As likely to be 1 / f as f."""
    return np.power(limit, between(draws, -1, 1))


def pick(draws: Floats, count: int | Integers) -> Integers:
    """Whole numbers from 0 up to, but not with, `count`."""
    return (draws * count).astype(np.int64)

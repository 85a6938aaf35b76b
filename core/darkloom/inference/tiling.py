"""Sliced inference, as in SAHI, so that small objects reach the network large enough."""

from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import NDArray

from darkloom.vision.boxes import View

MOST_ACROSS = 128
EDGE_SHARE = 0.01
"""A box that comes this near the edge of a tile, as a share of its side, is taken as cut off."""


class Tiling(msgspec.Struct, frozen=True):
    """Square tiles, `across` along a picture's longer side, overlapping by this share of a tile.

    Counting tiles instead of pixels gives the same views at any resolution, until a tile's side
    would be under `least_px`. A smaller picture has fewer tiles, or none.
    """

    across: Annotated[int, msgspec.Meta(ge=2, le=MOST_ACROSS)]
    overlap: Annotated[float, msgspec.Meta(ge=0, le=0.5)] = 0.2
    least_px: Annotated[int, msgspec.Meta(ge=0)] = 0

    @property
    def zoom(self) -> float:
        """How many times longer than a tile the picture is."""
        return self.across - (self.across - 1) * self.overlap

    def tile_size(self, width: int, height: int) -> tuple[int, int]:
        side = max(int(np.ceil(max(width, height) / self.zoom)), self.least_px)
        return min(side, width), min(side, height)

    def views(self, width: int, height: int) -> list[View]:
        """The whole picture, in which large objects are found, and then the tiles."""
        tile_width, tile_height = self.tile_size(width, height)
        tiles = [
            (left, top, left + tile_width, top + tile_height)
            for top in self._starts(height, tile_height)
            for left in self._starts(width, tile_width)
        ]
        return [(0, 0, width, height), *(tiles if len(tiles) > 1 else ())]

    def _starts(self, length: int, tile: int) -> list[int]:
        count = 1 + int(np.ceil((length - tile) / (tile * (1 - self.overlap)) - 1e-6))
        return [round(start) for start in np.linspace(0, length - tile, count)]


def is_cut_off(
    corners: NDArray[np.float64], view: View, picture: tuple[int, int]
) -> NDArray[np.bool_]:
    """Which boxes reach an edge of the view beyond which the picture goes on.

    Another view shows such an object whole: a tile if it is small, else the whole picture.
    """
    near, far = np.array(view[:2]), np.array(view[2:])
    margin = EDGE_SHARE * (far - near)
    at_near = (corners[:, :2] < near + margin) & (near > 0)
    at_far = (corners[:, 2:] > far - margin) & (far < picture)
    return np.asarray((at_near | at_far).any(axis=1))

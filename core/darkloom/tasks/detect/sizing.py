"""Choosing a network's input and its tiles, so that the small objects stay visible."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from darkloom.datasets.health import SMALLEST_OBJECT_PX
from darkloom.inference.tiling import EDGE_SHARE, MOST_ACROSS, Tiling
from darkloom.runs.request import SIZE_STEP
from darkloom.training.dataset_statistics import DatasetStatistics, Size, object_px

LARGE_ENOUGH_PX = 32
"""Small objects are found better up to about this size at the network."""
TILED_PX = 18
"""Tiles are made small enough for this, which gives the objects room to be zoomed out."""
TOO_SMALL_PX = 12
"""Small objects that would be under `SMALLEST_OBJECT_PX` are brought to this, whatever the time."""
PICTURES_BEFORE_GROWING = 5_000
"""Otherwise an input grows past the model's own only while there is time for this many pictures."""
PICTURES_BEFORE_SHRINKING = 12_000
"""With time for fewer, it shrinks as far as the objects allow."""
ENOUGH_EPOCHS = 150
"""Few pictures are soon learnt, so neither limit asks for more passes over them."""
MOST_ENLARGEMENT = 1.15
"""Growing for the sake of accuracy stops at this multiple of the pictures' own side."""
SMALLEST_SIDE = 256
UNTILED_SHARE, LARGEST_SHARE = 1.5, 2.0
"""Of the side that the model was made for. Tiles train faster than an input past the first."""
LONGEST_ASPECT = 3.0
LEAST_TILE_GAIN = 1.25
OVERLAPS, MOST_CUT_SHARE = (0.2, 0.3, 0.4), 0.02


class NetworkInput(NamedTuple):
    """How pictures reach a network."""

    size: Size
    tiling: Tiling | None = None

    def __str__(self) -> str:
        return "{}×{}".format(*self.size) + " in tiles" * bool(self.tiling)

    @property
    def side_px(self) -> float:
        """Of a square as large."""
        return _side(self.size)

    def object_px(self, sides: NDArray[Any], picture_sizes: NDArray[Any]) -> NDArray[np.float64]:
        """How large objects are there. Both arrays have a width and a height for each."""
        parts = 1 + len(sides) // 50_000  # A million at once would take 100 MB on the way.
        pairs = zip(np.array_split(sides, parts), np.array_split(picture_sizes, parts), strict=True)
        return np.concatenate([object_px(*pair, self.size, self.tiling) for pair in pairs])


@dataclass(frozen=True)
class Sizing:
    stats: DatasetStatistics
    usual: Size
    """The input that the model was made for or, without `side_for`, the one that it must have."""
    side_for: Callable[[int], float] | None = None
    """The side of the square input that leaves time for this many pictures."""
    earlier: Size = (0, 0)
    """What a run has learnt of small objects would be lost at a smaller size than its own."""
    enough_epochs: int = ENOUGH_EPOCHS

    def choose(self, tiles: bool | None, inherited: Tiling | None) -> NetworkInput:
        """Tiles come last, since each costs the detector a pass of the network."""
        tiling = None if tiles is False else inherited or (self._fewest_tiles() if tiles else None)
        size = self._affordable(tiling)
        if tiles is not False and self._are_lost(size, tiling):
            largest_untiled = self._enlarged(size, tiling, UNTILED_SHARE)
            tiling = self.finer_tiling(largest_untiled, tiling) or tiling
            size = self._affordable(tiling)
        if self._are_lost(size, tiling):
            size = self._enlarged(size, tiling, LARGEST_SHARE)
        return NetworkInput(size, tiling)

    def finer_tiling(self, size: Size, tiling: Tiling | None) -> Tiling | None:
        """If the small objects are too small as it is, and the pictures have detail to spare."""
        if self._are_visible(size, tiling) or max(self.stats.largest_picture) < 1.5 * max(size):
            return None
        finer = self._fewest_tiles()
        tiled = self._enlarged(self._affordable(finer), finer, UNTILED_SHARE)
        wanted_px = min(LEAST_TILE_GAIN * self._least_px(size, tiling), TOO_SMALL_PX)
        return finer if self._least_px(tiled, finer) >= wanted_px else None

    def _fewest_tiles(self) -> Tiling:
        """That are enough, or else that do best. One smaller than the input shows nothing new."""
        tilings = []
        for across in range(2, MOST_ACROSS + 1):
            tilings.append(tiling := self._overlapping(across))
            is_finest = max(self.stats.largest_picture) / tiling.zoom <= tiling.least_px
            if is_finest or self._least_px(self.usual, tiling) >= TILED_PX:
                break
        return max(tilings, key=lambda it: self._least_px(self.usual, it))

    def _are_lost(self, size: Size, tiling: Tiling | None) -> bool:
        sizes_px = self.stats.visible_px(size, tiling), self.stats.plain_px(size, tiling)
        return min(sizes_px) < SMALLEST_OBJECT_PX

    def _are_visible(self, size: Size, tiling: Tiling | None) -> bool:
        return self._least_px(size, tiling) >= TOO_SMALL_PX

    def _least_px(self, size: Size, tiling: Tiling | None) -> float:
        """A few objects may be smaller than the rest, as long as they do not vanish."""
        few_px = self.stats.plain_px(size, tiling) * TOO_SMALL_PX / SMALLEST_OBJECT_PX
        return min(self.stats.visible_px(size, tiling), few_px)

    def _overlapping(self, across: int) -> Tiling:
        """An object too small for the whole picture's view must lie whole in some tile."""
        is_unseen = self.stats.object_px(self.usual, None) < TOO_SMALL_PX
        for overlap in OVERLAPS:
            tiling = Tiling(across, overlap, min(self.usual))
            is_cut = self.stats.tile_shares(tiling) > overlap - 2 * EDGE_SHARE
            if (is_unseen & is_cut).mean() <= MOST_CUT_SHARE:
                break
        return tiling

    def _affordable(self, tiling: Tiling | None) -> Size:
        """As large as the objects need and the time allows."""
        if self.side_for is None:
            return self.usual
        usual, enough = _side(self.usual), self.enough_epochs * self.stats.pictures
        needed = usual * LARGE_ENOUGH_PX / self.stats.small_px(self.usual, tiling)
        own = _side(self._view(tiling))
        if needed > usual:
            roomy = self.side_for(min(PICTURES_BEFORE_GROWING, enough))
            side = min(
                needed, max(usual, min(roomy, MOST_ENLARGEMENT * own, UNTILED_SHARE * usual))
            )
        else:
            roomy = self.side_for(min(PICTURES_BEFORE_SHRINKING, enough))
            side = max(needed, min(roomy, own, usual))
        return max(self._shaped(side, tiling), self.earlier, key=math.prod)

    def _enlarged(self, size: Size, tiling: Tiling | None, share: float) -> Size:
        """Until the objects are visible, up to this share of the usual side."""
        side, largest = _side(size), share * _side(self.usual) if self.side_for else 0
        while side < largest and not self._are_visible(size, tiling):
            side += SIZE_STEP / 2
            size = self._shaped(side, tiling)
        return size

    def _shaped(self, side: float, tiling: Tiling | None) -> Size:
        """About the area of a square with this side, in the shape of what the network is shown."""
        usual, (width, height) = _side(self.usual), self._view(tiling)
        side = min(max(side, min(SMALLEST_SIDE, usual)), LARGEST_SHARE * usual)
        stretch = math.sqrt(min(max(width / height, 1 / LONGEST_ASPECT), LONGEST_ASPECT))
        return _rounded(side * stretch), _rounded(side / stretch)

    def _view(self, tiling: Tiling | None) -> Size:
        return tiling.tile_size(*self.stats.picture_size) if tiling else self.stats.picture_size


def _side(size: Size) -> float:
    return math.sqrt(math.prod(size))


def _rounded(side: float) -> int:
    return SIZE_STEP * max(1, round(side / SIZE_STEP))

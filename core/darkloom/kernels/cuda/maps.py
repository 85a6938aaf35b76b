"""How threads are laid over maps. source/maps.cuh is the other half."""

from collections.abc import Sequence
from math import gcd
from typing import Any

import numpy as np

from darkloom.kernels.arrays import Array
from darkloom.kernels.cuda.launch import THREADS, Launch, blocks_for, c_type, lanes, pitch, record

MOST_PARTS = 65535
"""The height of the tallest grid."""

_MOST_LANES = 8
_MOST_COLUMNS = 16
_PIXELS_AT_ONCE = 4
_ENOUGH_BLOCKS = 1024


def pack_by_pack(source: str, kernel: str, maps: Sequence[Array], *others: Any) -> Launch:
    """A thread for each pack of the last map. The kernel takes the maps, `Packs` and `others`."""
    count, channels = lanes(*maps), maps[-1].shape[-1]
    total = maps[-1].size // count
    arguments = (*_with_pitches(maps), record(np.int64(total), channels // count), *others)
    return Launch(source, _instance(kernel, maps, count), blocks_for(total), arguments)


def flattened(*maps: Array) -> Sequence[Array]:
    """For a kernel to which channels mean nothing: an odd number of them then costs nothing."""
    if not all(it.flags.c_contiguous for it in maps):
        return maps
    return [it.reshape(-1, gcd(it.size, _MOST_LANES)) for it in maps]


class Columns:
    """Each thread keeps to one pack of channels, and each block to one part of the pixels.

    The parts depend on the shape alone, so sums come out the same on every run and every GPU.
    """

    def __init__(self, *arrays: Array, parts: int | None = None) -> None:
        """The first array is a map. The others are all else that is moved a pack at a time."""
        self.channels = arrays[0].shape[-1]
        self.pixels = arrays[0].size // self.channels
        self._lanes = lanes(*arrays)
        self._strips = blocks_for(self.channels // self._lanes, _MOST_COLUMNS)
        columns = blocks_for(self.channels // self._lanes, self._strips)
        self._block = columns, THREADS // columns
        least = _PIXELS_AT_ONCE * self._block[1]
        run = least * blocks_for(self.pixels * self._strips, least * _ENOUGH_BLOCKS)
        run = self.pixels // parts if parts else run
        self.parts = blocks_for(self.pixels, run)
        self.record = record(self.pixels, self.channels, run)

    def launch(self, source: str, kernel: str, maps: Sequence[Array], *others: Any) -> Launch:
        """The kernel takes the maps, `Columns` and `others`."""
        function, grid = _instance(kernel, maps, self._lanes), (self._strips, self.parts)
        arguments = (*_with_pitches(maps), self.record, *others)
        return Launch(source, function, grid, arguments, self._block)


def _instance(kernel: str, maps: Sequence[Array], count: int) -> str:
    return f"{kernel}<{', '.join(map(c_type, maps))}, {count}>"


def _with_pitches(maps: Sequence[Array]) -> list[Any]:
    return [argument for it in maps for argument in (it, pitch(it))]

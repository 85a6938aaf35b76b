"""Maps seen as lines of floats, for work that treats all pixels alike.

Where no map is a slice, a line is several pixels long, so that vectors stay full however few
the channels. Whatever is given for each channel is then repeated along the line.
"""

from math import gcd, lcm
from typing import NamedTuple

from darkloom.kernels.arrays import Array
from darkloom.kernels.cpu.blocks import ceil_div, paired_block
from darkloom.kernels.cpu.compiling import inlined
from darkloom.kernels.cpu.copies import PART_FLOATS
from darkloom.kernels.cpu.jobs import Floats, Map
from darkloom.kernels.cpu.simd import WIDE_LANES, prefetch

_LONG_ENOUGH = 8 * WIDE_LANES
_MOST_PARTS = 256
_AHEAD_FLOATS = 512


class Lines(NamedTuple):
    data: Floats
    pitch: int


class Layout(NamedTuple):
    lines: int
    length: int
    channels: int
    block: int
    """How many lines make a part."""

    @property
    def parts(self) -> int:
        return ceil_div(self.lines, self.block)


def as_lines(*arrays: Array) -> tuple[Layout, list[Lines]]:
    """For maps of one shape."""
    maps = [Map.of(array) for array in arrays]
    pixels, channels = maps[0].pixels, maps[0].channels
    joined = 1
    if all(it.pitch == channels for it in maps):
        wanted = lcm(channels, WIDE_LANES) // channels
        while wanted * channels < _LONG_ENOUGH:
            wanted *= 2
        joined = gcd(wanted, pixels)
    lines, length = pixels // joined, channels * joined
    block = paired_block(lines, max(PART_FLOATS // length, lines // _MOST_PARTS))
    return Layout(lines, length, channels, block), [
        Lines(it.data, it.pitch * joined) for it in maps
    ]


@inlined
def lines_of(layout: Layout, part: int) -> range:
    return range(part * layout.block, min((part + 1) * layout.block, layout.lines))


@inlined
def place(lines: Lines, line: int, at: int) -> Floats:
    """Also sends for what follows, sooner than the processor would by itself."""
    pointer = lines.data + (line * lines.pitch + at)
    prefetch(pointer + _AHEAD_FLOATS)
    return pointer

"""The masks inside label files: run lengths in three codes, and PNG files in base64."""

import base64
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image

from darkloom.datasets.formats.shapes import (
    MAX_CROSSINGS,
    MAX_VERTICES,
    TANGLED,
    BadShape,
    check_vertices,
)
from darkloom.datasets.formats.stated_sizes import Size
from darkloom.vision.headers import MAX_MEGAPIXELS, MAX_PIXELS
from darkloom.vision.masks import rasterize, trace, view_around
from darkloom.vision.shapes import Outline, Polygon

MAX_RUNS = 2 * MAX_VERTICES
_LONGEST_NUMBER = 7
"""Characters, in COCO's text. Each has five bits."""
_TOO_MANY_RUNS = f"has a mask over the limit of {MAX_RUNS:,} runs."
_DAMAGED = "has a mask that is damaged."


def traced(mask: NDArray[Any], left: float = 0, top: float = 0) -> Polygon:
    """Its vertices are counted first, as tracing noise takes minutes."""
    padded = np.pad(mask != 0, 1).view(np.int8)
    turns = np.abs(np.diff(np.diff(padded, axis=0), axis=1))
    check_vertices(int(turns.sum()))
    if np.count_nonzero(turns == 2) > MAX_CROSSINGS:  # Pixels that meet only at a corner.
        raise BadShape(TANGLED)
    if not (outline := trace(mask, left, top)):
        raise BadShape("has an empty mask.")
    return outline


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise BadShape(f"has a mask over the limit of {MAX_MEGAPIXELS} megapixels.")
    if min(width, height) < 1:
        raise BadShape("has an empty mask.")


def from_runs(runs: Sequence[int], size: Size, is_by_column: bool = False) -> Polygon:
    """Runs take turns, from the background on."""
    check_size(*size)
    if len(runs) > MAX_RUNS:
        raise BadShape(_TOO_MANY_RUNS)
    if min(runs, default=0) < 0 or sum(runs) != size[0] * size[1]:
        raise BadShape(f"has a mask whose runs do not add up to {size[0]}×{size[1]} pixels.")
    length, count = size[::-1] if is_by_column else size
    lines, places = np.divmod(np.cumsum([0, *runs]), length)
    # Lines and places in which no run starts repeat the one before. Leaving them out makes the
    # work depend on the runs, and not on the size that a file claims.
    across = np.unique(np.append(places, length))
    down = np.unique(np.minimum([lines, lines + 1], count))
    starts = down.searchsorted(lines) * (len(across) - 1) + across.searchsorted(places)
    cells = (np.arange(len(runs)) % 2 == 1).repeat(np.diff(starts)).reshape(len(down) - 1, -1)
    xs, ys = (down, across) if is_by_column else (across, down)

    def spread(corners: NDArray[np.float64]) -> NDArray[np.float64]:
        columns, rows = corners.round().astype(np.intp).T
        return np.column_stack([xs[columns], ys[rows]]).astype(np.float64)

    small = traced(cells.T if is_by_column else cells)
    outline = Polygon.from_geometry(shapely.transform(small.geometry, spread))
    assert outline
    return outline


def column_runs(outline: Outline, size: Size) -> list[int]:
    """As COCO counts them. There is only one if the outline holds no pixel's centre."""
    width, height = size
    left, top, right, bottom = np.clip(view_around(outline), 0, [*size, *size]).tolist()
    mask = np.pad(rasterize(outline, (left, top, right, bottom)).T, ((0, 0), (1, 1)))
    columns, rows = np.nonzero(np.diff(mask, axis=1))
    # A run that goes on from the foot of one column to the head of the next changes twice there.
    changes, counts = np.unique((columns + left) * height + rows + top, return_counts=True)
    changes = changes[(counts == 1) & (changes < width * height)]
    return list(np.diff(changes, prepend=0, append=width * height).tolist())


def parse_coco_counts(text: str) -> list[int]:
    """Five bits a character, lowest first. From the fourth on, a run is told by its change."""
    if len(text) > MAX_RUNS * _LONGEST_NUMBER:
        raise BadShape(_TOO_MANY_RUNS)
    runs: list[int] = []
    number = bits = 0
    for code in (ord(character) - ord("0") for character in text.strip()):
        if not 0 <= code < 64 or bits == 5 * _LONGEST_NUMBER:
            raise BadShape(_DAMAGED)
        number, bits = number + ((code % 32) << bits), bits + 5
        if code < 32:  # The last of its number, whose top bit is the sign.
            number -= (code >= 16) << bits
            runs.append(number + (runs[-2] if len(runs) > 2 else 0))
            number = bits = 0
    if bits:
        raise BadShape(_DAMAGED)
    return runs


class _Bits:
    """Numbers of any width, highest bit first."""

    def __init__(self, data: bytes) -> None:
        self._data, self._place = data, 0

    def _take(self, width: int) -> tuple[bytes, int]:
        start, self._place = self._place, self._place + width
        if self._place > 8 * len(self._data):
            raise BadShape(_DAMAGED)
        return self._data[start // 8 : (self._place + 7) // 8], start % 8

    def number(self, width: int) -> int:
        data, _ = self._take(width)
        return (int.from_bytes(data) >> (-self._place % 8)) & ((1 << width) - 1)

    def are_set(self, count: int, width: int) -> NDArray[np.bool_]:
        """For each of `count` numbers, whether it is above 0."""
        data, skipped = self._take(count * width)
        bits = np.unpackbits(np.frombuffer(data, np.uint8))[skipped : skipped + count * width]
        return np.asarray(bits.reshape(count, width).any(axis=1))


def parse_brush(data: bytes, size: Size) -> list[int]:
    """The runs of Label Studio's brush, which packs a whole RGBA picture. Alpha is the mask."""
    check_size(*size)
    bits, runs, done = _Bits(data), [0], 0
    total, value_bits = bits.number(32), bits.number(5) + 1
    length_bits = [bits.number(4) + 1 for _ in range(4)]
    if total != 4 * size[0] * size[1]:
        raise BadShape(f"has a mask whose runs do not add up to {size[0]}×{size[1]} pixels.")
    while done < total:
        is_repeat, count = bits.number(1), bits.number(length_bits[bits.number(2)]) + 1
        if is_repeat:
            stretches = [(bits.number(value_bits) > 0, (done + count) // 4 - done // 4)]
        else:
            stretches = _stretches(bits.are_set(count, value_bits)[(3 - done) % 4 :: 4])
        for is_set, pixels in stretches:
            if is_set == (len(runs) % 2 == 0):
                runs[-1] += pixels
            elif pixels:
                runs.append(pixels)
        if len(runs) > MAX_RUNS:
            raise BadShape(_TOO_MANY_RUNS)
        done += count
    return runs


def _stretches(flags: NDArray[np.bool_]) -> list[tuple[bool, int]]:
    starts = np.flatnonzero(np.diff(flags, prepend=~flags[:1]))
    lengths = np.diff(starts, append=len(flags))
    return list(zip(flags[starts].tolist(), lengths.tolist(), strict=True))


def parse_png(text: str, largest: Size) -> NDArray[np.bool_]:
    """From base64 or a data URL. `largest` is that of the picture that it is for."""
    try:
        data = base64.b64decode(text.rpartition(",")[2])
        with Image.open(io.BytesIO(data), formats=["PNG"]) as image:
            if image.width > 2 * largest[0] or image.height > 2 * largest[1]:
                raise BadShape("has a mask far larger than its picture.")
            has_alpha = image.mode in ("RGBA", "LA") and image.getchannel("A").getextrema()[0] == 0
            pixels = np.asarray(image.getchannel("A") if has_alpha else image)
    except BadShape:
        raise
    except Exception as error:  # Pillow has many kinds.
        raise BadShape(_DAMAGED) from error
    return np.asarray(np.atleast_3d(pixels)[..., :3].any(axis=2))

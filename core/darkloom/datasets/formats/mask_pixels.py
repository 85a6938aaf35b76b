"""The numbers in a mask's file, and the objects that they make."""

import io
from collections.abc import Iterator
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from darkloom.errors import FileError
from darkloom.files import read_bytes
from darkloom.vision.headers import decoding_errors
from darkloom.vision.pictures import MAX_PICTURE_MB, parse_header

MAX_MASK_OBJECTS = 10_000
WHITE = 0xFFFFFF
FLAT_SHARE = 0.8
"""Of a mask's pixels, at least this many equal their neighbour. In a photo, far fewer do."""

_FEW_CHANGES = 64
_FEW_THIN_VALUES = 8
_NEAR_LEVELS = 48
_BLACK_OR_WHITE_SHARE = 0.9

Values = NDArray[Any]
Crop = tuple[slice, slice]


class MaskKind(Enum):
    PALETTE = auto()
    GREY = auto()
    COLOUR = auto()


class Mask(NamedTuple):
    values: Values
    """Indices, grey levels, or colours as 0xRRGGBB."""
    kind: MaskKind
    palette: tuple[int, ...] = ()
    is_blurred: bool = False
    """Its edges have values of their own, and it is not just black and white."""

    def colour_of(self, value: int) -> int | None:
        if self.kind == MaskKind.PALETTE:
            return self.palette[value] if value < len(self.palette) else None
        if self.kind == MaskKind.GREY:
            return value * 0x010101 if value < 256 else None
        return value


class NotAMask(FileError):
    def __init__(self, path: Path) -> None:
        super().__init__(path, "lies among masks, but looks like an ordinary picture.")


def read_mask(path: Path, is_sure: bool = False) -> Mask:
    """Raises FileError. Unless its place makes it sure, it must have areas of one value."""
    data = read_bytes(path, MAX_PICTURE_MB)
    is_lossy = parse_header(path, data).format == "JPEG"
    with decoding_errors(path), Image.open(io.BytesIO(data)) as image:
        mask = _decoded(image)
    may_be_soft = mask.kind == MaskKind.COLOUR or (
        mask.kind == MaskKind.GREY and mask.values.dtype == np.uint8
    )
    if is_lossy or (may_be_soft and _has_soft_edges(mask.values)):
        if (sharp := _black_and_white(mask)) is None and is_lossy:
            raise NotAMask(path)
        mask = mask._replace(is_blurred=True) if sharp is None else Mask(sharp, MaskKind.GREY)
    changes = np.count_nonzero(mask.values[:, 1:] != mask.values[:, :-1])
    if not is_sure and changes > _FEW_CHANGES + (1 - FLAT_SHARE) * mask.values.size:
        raise NotAMask(path)
    return mask


def _decoded(image: Image.Image) -> Mask:
    if image.mode == "P":
        palette = tuple(_packed(np.reshape(image.getpalette() or [], (-1, 3))).tolist())
        is_grey = palette == tuple(range(0, WHITE + 1, 0x010101))
        return Mask(np.asarray(image), MaskKind.GREY if is_grey else MaskKind.PALETTE, palette)
    if image.mode in ("1", "L") or image.mode[0] in "IF":
        values = np.asarray(image.convert("L") if image.mode == "1" else image)
        return Mask(values if values.dtype == np.uint8 else values.astype(np.int32), MaskKind.GREY)
    pixels = np.asarray(image.convert("RGBA"))
    colours, is_shown = _packed(pixels), pixels[..., 3] > 0
    if not is_shown.all():
        # Black on a clear ground is a mask too.
        colours = np.where(is_shown, colours if colours[is_shown].any() else WHITE, 0)
    return Mask(colours, MaskKind.COLOUR)


def _packed(rgb: NDArray[Any]) -> Values:
    red, green, blue = (rgb[..., channel].astype(np.int32) for channel in range(3))
    return red << 16 | green << 8 | blue


def _has_soft_edges(values: Values) -> bool:
    """Smoothing and resizing leave many values that fill no square of four pixels."""
    corner = values[1:, 1:]
    is_solid = (corner == values[1:, :-1]) & (corner == values[:-1, 1:])
    is_solid &= corner == values[:-1, :-1]
    on_edges = np.unique(corner[~is_solid])
    if len(on_edges) <= _FEW_THIN_VALUES:
        return False
    return len(np.setdiff1d(on_edges, corner[is_solid])) > _FEW_THIN_VALUES


def _black_and_white(mask: Mask) -> Values | None:
    """A two-tone mask that was smoothed or saved as JPEG, as it was before."""
    levels = mask.values
    if mask.kind == MaskKind.COLOUR:
        levels = mask.values & 255
        if np.abs(levels - (mask.values >> 16)).max() > _NEAR_LEVELS:
            return None
    is_between = (levels > _NEAR_LEVELS) & (levels < 255 - _NEAR_LEVELS)
    is_pure = (levels <= 1) | (levels >= 254)
    if is_between.mean() > 1 - _BLACK_OR_WHITE_SHARE or is_pure.mean() < 0.5:
        return None
    sharp = np.where(levels > 127, 255, 0).astype(np.uint8)
    return sharp if sharp.any() or levels.max() <= 1 else None


def _run_starts(values: Values) -> NDArray[np.intp]:
    """Counting along the rows. Each row starts a run."""
    is_start = np.ones(values.shape, np.bool_)
    is_start[:, 1:] = values[:, 1:] != values[:, :-1]
    return np.flatnonzero(is_start)


def values_in(values: Values) -> list[int]:
    return list(np.unique(values.ravel()[_run_starts(values)]).tolist())


def crops_by_value(values: Values) -> Iterator[tuple[int, Crop]]:
    """The rows and columns around each value, found in one pass."""
    starts = _run_starts(values)
    rows, lefts = np.divmod(starts, values.shape[1])
    rights = lefts + np.diff(starts, append=values.size)
    order = np.argsort(held := values.ravel()[starts], kind="stable")
    found, firsts = np.unique(held[order], return_index=True)
    lows = np.minimum.reduceat(np.column_stack([rows, lefts])[order], firsts).tolist()
    highs = np.maximum.reduceat(np.column_stack([rows + 1, rights])[order], firsts).tolist()
    for value, (top, left), (bottom, right) in zip(found.tolist(), lows, highs, strict=True):
        yield value, (slice(top, bottom), slice(left, right))


def regions(is_set: NDArray[np.bool_]) -> Values:
    """Numbered from 1. Pixels that touch, even at a corner, are of one region."""
    return cv2.connectedComponents(np.ascontiguousarray(is_set).view(np.uint8), connectivity=8)[1]

"""Reading, writing and resizing pictures.

Editor, thumbnails, training and detection all read here, so all see the same pixels.
"""

import io
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from darkloom.files import read_bytes
from darkloom.vision.boxes import View
from darkloom.vision.decoding import JPEG_REDUCTIONS, decode, to_bgr
from darkloom.vision.headers import Header, decoding_errors, read_header
from darkloom.vision.pixel_range import PixelRange, PixelRanges

Pixels: TypeAlias = NDArray[np.uint8]
"""An upright picture: (height, width, 3), in the order blue, green, red."""

MAX_PICTURE_MB = 1_000


class PictureKey(NamedTuple):
    """A picture as the key of a cache. A file that is replaced has another."""

    path: Path
    size: tuple[int, int]
    modified_ns: int
    pixel_ranges: PixelRanges

    @property
    def whole(self) -> View:
        return 0, 0, *self.size

    def read(self) -> Pixels:
        return read_picture(self.path, self.pixel_ranges)


def read_picture(path: Path, ranges: PixelRanges = ()) -> Pixels:
    """The upright picture in 8-bit BGR, whatever its format, depth and colour model."""
    data = read_bytes(path, MAX_PICTURE_MB)
    parse_header(path, data)  # It refuses what is too large.
    with decoding_errors(path):
        return cast(Pixels, to_bgr(decode(io.BytesIO(data)), ranges))


def read_reduced(path: Path, width: int, height: int, ranges: PixelRanges = ()) -> Pixels:
    """The same picture, perhaps smaller where that is faster, but not below the size given."""
    data = read_bytes(path, MAX_PICTURE_MB)
    header = parse_header(path, data)
    spare = min(header.width / width, header.height / height)
    reduction = next((k for k in JPEG_REDUCTIONS if k <= spare), 1)
    with decoding_errors(path):
        return cast(Pixels, to_bgr(decode(io.BytesIO(data), reduction), ranges))


def parse_header(path: Path, data: bytes | None = None) -> Header:
    """Give `data` if the file has already been read."""
    return read_header(path, read_bytes(path, MAX_PICTURE_MB) if data is None else data)


def measure_range(path: Path, data: bytes, header: Header) -> PixelRange | None:
    """The values that a picture uses, unless they are 8-bit. Lone hot or dead pixels are ignored.

    A percentile would ignore small objects too, which are often the brightest thing in view.
    """
    if not header.is_deep:
        return None
    with decoding_errors(path):
        samples = np.atleast_3d(decode(io.BytesIO(data)))
        if samples.dtype == np.uint8:
            return None
        colour = samples[..., :3].astype(np.float32)
        is_missing = ~np.isfinite(colour) | (colour == np.float32(header.no_data))
        if samples.shape[2] == 4 and samples[..., 3].any():
            is_missing |= samples[..., 3:] == 0
        low, high = -_brightest_block(-colour, is_missing), _brightest_block(colour, is_missing)
    return PixelRange(samples.dtype.name, low, high) if low <= high else None


def _brightest_block(values: NDArray[Any], is_missing: NDArray[np.bool_]) -> float:
    """The highest value that all of some 2×2 block reach, or a pixel if there is no such block."""
    values = np.where(is_missing, -np.inf, values)
    pairs = np.minimum(values[1:], values[:-1])
    high = np.minimum(pairs[:, 1:], pairs[:, :-1]).max(initial=-np.inf)
    return float(high if np.isfinite(high) else values.max())


def encode_picture(picture: Pixels, suffix: str) -> bytes:
    """The bytes of a `.jpg` or `.png` file."""
    # JPEG would otherwise halve the resolution of colour.
    full_colour = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
    return cv2.imencode(suffix, picture, full_colour if suffix == ".jpg" else [])[1].tobytes()


def resize(picture: Pixels, width: int, height: int) -> Pixels:
    """Stretch to this size. The result is always a new array."""
    halvings, is_averaged = shrinking((picture.shape[1], picture.shape[0]), (width, height))
    for half in halvings:
        picture = cast(Pixels, cv2.resize(picture, half))
    if is_averaged:
        smaller = min(picture.shape[1], width), min(picture.shape[0], height)
        picture = cast(Pixels, cv2.resize(picture, smaller, interpolation=cv2.INTER_AREA))
    return cast(Pixels, cv2.resize(picture, (width, height)))


def shrinking(size: tuple[int, int], wanted: tuple[int, int]) -> tuple[list[tuple[int, int]], bool]:
    """The sizes that `resize` halves its way through, and whether it then averages areas."""
    # INTER_AREA is slow on large pictures, but exact halving is fast. A video frame then ends
    # with a linear step, which skips no pixel down to half size. Large photos can afford better.
    (width, height), halvings = wanted, []
    shrinks_a_lot = size[0] >= 8 * width and size[1] >= 8 * height
    while (half := (_halved(size[0], width), _halved(size[1], height))) != size:
        halvings.append(size := half)
    return halvings, shrinks_a_lot or size[0] > 2 * width or size[1] > 2 * height


def _halved(side: int, wanted: int) -> int:
    return side // 2 if side % 2 == 0 and side > 2 * wanted else side

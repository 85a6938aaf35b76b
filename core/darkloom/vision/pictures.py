"""Decoding and resizing pictures.

Editor, thumbnails, training and detection all decode here, so all see the same pixels.
"""

import io
import struct
import warnings
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, cast

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from darkloom.errors import FileError
from darkloom.files import read_bytes

Pixels: TypeAlias = NDArray[np.uint8]
"""An upright picture: (height, width, 3), in the order blue, green, red."""

MAX_MEGAPIXELS = 250
MAX_PICTURE_MB = 1_000

_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP")
_JPEG_REDUCTIONS = {
    8: cv2.IMREAD_REDUCED_COLOR_8,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    2: cv2.IMREAD_REDUCED_COLOR_2,
}
# For each EXIF orientation, what is left to flip once those from 5 up are transposed.
_FLIPS = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}
_TOO_LARGE = f"has more than the limit of {MAX_MEGAPIXELS} megapixels. Shrink it or cut it up."
DAMAGED = "is damaged or cut short, and cannot be shown."

# Pillow's own limit is below ours, and below what some phones take.
if Image.MAX_IMAGE_PIXELS:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_MEGAPIXELS * 1_000_000)
# Up to twice its limit it only warns, of pictures that we refuse with words of our own.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class PixelRange(NamedTuple):
    """The values of this NumPy type that become 0 and 255."""

    sample_type: str
    low: float
    high: float


PixelRanges: TypeAlias = tuple[PixelRange, ...]


class Header(NamedTuple):
    """What a picture file says of itself. The size is that of the upright picture."""

    width: int
    height: int
    format: str
    orientation: int
    is_plain: bool
    """Whether it is stored upright, opaque, and in 8-bit grey or RGB."""
    is_deep: bool


def read_picture(path: Path, ranges: PixelRanges = ()) -> Pixels:
    """The upright picture in 8-bit BGR, whatever its format, depth and colour model."""
    data = read_bytes(path, MAX_PICTURE_MB)
    return _decode(path, data, parse_header(path, data), ranges)


def read_reduced(path: Path, width: int, height: int, ranges: PixelRanges = ()) -> Pixels:
    """The same picture, perhaps smaller where that is faster, but not below the size given."""
    data = read_bytes(path, MAX_PICTURE_MB)
    header = parse_header(path, data)
    spare = min(header.width / width, header.height / height)
    return _decode(path, data, header, ranges, next((k for k in _JPEG_REDUCTIONS if k <= spare), 1))


def parse_header(path: Path, data: bytes | None = None) -> Header:
    """The size is upright. Give `data` if the file has already been read."""
    try:
        with Image.open(path if data is None else io.BytesIO(data), formats=_FORMATS) as image:
            (width, height), orientation = image.size, _orientation(image)
            kind = "JPEG" if image.format == "MPO" else str(image.format)
            is_deep = image.mode[0] in "IF" or any(";16" in str(it.args) for it in image.tile)
            is_plain = orientation == 1 and _has_plain_pixels(image)
    except Image.DecompressionBombError as error:
        raise FileError(path, _TOO_LARGE) from error
    except UnidentifiedImageError as error:
        kinds = "JPEG, PNG, BMP, GIF, PNM, TIFF or WebP"
        raise FileError(path, f"is empty, damaged, or not a {kinds} picture.") from error
    except (OSError, ValueError, EOFError) as error:
        reason = getattr(error, "strerror", None)
        raise FileError(path, f"cannot be read: {reason}." if reason else DAMAGED) from error
    if width * height > MAX_MEGAPIXELS * 1_000_000:
        raise FileError(path, _TOO_LARGE)
    # Pillow and OpenCV both turn a TIFF upright by themselves.
    if orientation >= 5 and kind != "TIFF":
        width, height = height, width
    return Header(width, height, kind, orientation, is_plain, is_deep)


def measure_range(path: Path, data: bytes, header: Header) -> PixelRange | None:
    """The values that a picture uses, unless they are 8-bit."""
    stored = header.is_deep and cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if not isinstance(stored, np.ndarray) or stored.dtype == np.uint8:
        return None
    colour = np.nan_to_num(np.atleast_3d(stored)[..., :3], posinf=0, neginf=0)
    return PixelRange(stored.dtype.name, float(colour.min()), float(colour.max()))


def _has_plain_pixels(image: ImageFile.ImageFile) -> bool:
    is_deep = any(";16" in str(tile.args) for tile in image.tile)  # Its mode may still be RGB.
    return image.mode in ("L", "RGB") and not is_deep and not image.has_transparency_data


def _orientation(image: Image.Image) -> int:
    try:
        if image.format == "TIFF":
            exif = image.getexif()
        else:  # Not getexif(), which decodes a whole PNG in search of late metadata.
            exif = Image.Exif()
            exif.load(image.info.get("exif", b""))
        orientation = exif.get(ExifTags.Base.Orientation, 1)
    except (SyntaxError, ValueError, OSError, struct.error):
        return 1
    return int(orientation) if orientation in range(1, 9) else 1


def _decode(
    path: Path, data: bytes, header: Header, ranges: PixelRanges, reduction: int = 1
) -> Pixels:
    flags = cv2.IMREAD_UNCHANGED
    if header.format == "JPEG":
        flags = _JPEG_REDUCTIONS.get(reduction, cv2.IMREAD_COLOR) | cv2.IMREAD_IGNORE_ORIENTATION
    try:
        stored = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error as error:
        problem = "needs more memory than is free." if error.code == cv2.Error.StsNoMem else DAMAGED
        raise FileError(path, problem) from error
    if stored is None:
        raise FileError(path, DAMAGED)
    picture = _to_bgr(stored, ranges)
    return picture if header.format == "TIFF" else _turn_upright(picture, header.orientation)


def _to_bgr(stored: NDArray[Any], ranges: PixelRanges) -> Pixels:
    """Transparent parts become white, as on a page."""
    stored = np.atleast_3d(stored)
    has_alpha = stored.shape[2] in (2, 4)
    colour = stored[..., :-1] if has_alpha else stored
    if colour.dtype != np.uint8:
        colour = _stretch_to_bytes(colour, ranges)
    if has_alpha:
        opaque = np.iinfo(stored.dtype).max if stored.dtype.kind in "ui" else 1
        opacity = (stored[..., -1] / np.float32(opaque)).astype(np.float32)
        colour = cv2.blendLinear(colour, np.full_like(colour, 255), opacity, 1 - opacity)
    if colour.shape[2:] != (3,):
        colour = cv2.cvtColor(colour, cv2.COLOR_GRAY2BGR)
    return cast(Pixels, colour)


def _stretch_to_bytes(deep: NDArray[Any], ranges: PixelRanges) -> Pixels:
    """Deep pictures seldom fill their range, so spread the part in use, hot pixels aside."""
    values = np.nan_to_num(deep.astype(np.float32), copy=False, posinf=0, neginf=0)
    step = max(1, min(values.shape[:2]) // 512)
    given = [each[1:] for each in ranges if each.sample_type == deep.dtype.name]
    low, high = given[0] if given else np.percentile(values[::step, ::step], [0.1, 99.9])
    if low == high:
        low, high = min(values.min(), 0), max(values.max(), 1)
    values -= low
    values *= 255 / (high - low)
    return np.rint(values.clip(0, 255, out=values), out=values).astype(np.uint8)


def _turn_upright(picture: Pixels, orientation: int) -> Pixels:
    if orientation >= 5:
        picture = cast(Pixels, cv2.transpose(picture))
    if orientation in _FLIPS:
        picture = cast(Pixels, cv2.flip(picture, _FLIPS[orientation]))
    return picture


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

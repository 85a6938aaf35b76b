"""What a picture file says of itself, and why one cannot be read."""

import io
import logging
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import cv2
from PIL import Image, UnidentifiedImageError

from darkloom.errors import FileError
from darkloom.vision.decoding import exif_orientation, family_of, main_page

MAX_MEGAPIXELS = 250
MAX_PIXELS = MAX_MEGAPIXELS * 1_000_000
MAX_SAMPLES = 4 * MAX_PIXELS
DAMAGED = "is damaged or cut short, and cannot be shown."

_PILLOWS_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "JPEG2000")
_KINDS = "JPEG, PNG, HEIC, AVIF, WebP, TIFF, BMP, GIF, PNM, TGA or JPEG 2000"
_TOO_LARGE = f"has more than the limit of {MAX_MEGAPIXELS} megapixels. Shrink it or cut it up."
_DNG_VERSION = 50706

# Pillow's own limit is below ours, and below what some phones take.
if Image.MAX_IMAGE_PIXELS:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
# Up to twice its limit it only warns, of pictures that we refuse with words of our own.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # It tells of every odd tag.


class Header(NamedTuple):
    """The size is that of the upright picture."""

    width: int
    height: int
    format: str
    is_plain: bool = False
    """Whether it is stored upright, opaque, and in 8-bit grey or RGB."""
    is_deep: bool = False
    """Whether it may have more than 8 bits a sample."""
    no_data: float = math.nan
    """The value by which a map marks the places that were not measured."""
    orientation: int = 1
    """EXIF's number for how it is stored. From 5 on, the sides are swapped."""


def read_header(path: Path, data: bytes) -> Header:
    family = family_of(data[:64])
    with decoding_errors(path):
        if family == "TIFF":
            header = _tiff_header(path, data)
        elif family == "HEIF":
            import pillow_heif

            width, height = pillow_heif.open_heif(io.BytesIO(data)).size
            header = Header(width, height, family)
        else:
            header = _pillow_header(data, (family,) if family else _PILLOWS_FORMATS)
    if header.width * header.height > MAX_PIXELS:
        raise FileError(path, _TOO_LARGE)
    if not header.width or not header.height:
        raise FileError(path, DAMAGED)
    return header


@contextmanager
def decoding_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except FileError:
        raise
    except Image.DecompressionBombError as error:
        raise FileError(path, _TOO_LARGE) from error
    except UnidentifiedImageError as error:
        raise FileError(path, f"is empty, damaged, or not a {_KINDS} picture.") from error
    except ImportError as error:
        raise FileError(path, f"needs {error.name}, which cannot be loaded: {error}.") from error
    except Exception as error:  # Each library, and each of its codecs, has errors of its own.
        is_opencvs = isinstance(error, cv2.error) and error.code == cv2.Error.StsNoMem
        is_memory = is_opencvs or isinstance(error, MemoryError)
        problem = "needs more memory than is free." if is_memory else DAMAGED
        raise FileError(path, problem) from error


def _pillow_header(data: bytes, formats: tuple[str, ...]) -> Header:
    with Image.open(io.BytesIO(data), formats=formats) as image:
        kind = "JPEG" if image.format == "MPO" else str(image.format)
        orientation = exif_orientation(image.info.get("exif", b""))
        # A 16-bit colour file may still have the mode RGB.
        is_deep = image.mode[0] in "IF" or any(";16" in str(tile.args) for tile in image.tile)
        is_deep |= kind in ("PPM", "JPEG2000")
        is_opaque = image.mode in ("L", "RGB") and not image.has_transparency_data
        width, height = image.size[::-1] if orientation >= 5 else image.size
    is_plain = orientation == 1 and is_opaque and not is_deep
    return Header(width, height, kind, is_plain, is_deep, orientation=orientation)


def _tiff_header(path: Path, data: bytes) -> Header:
    import tifffile

    with tifffile.TiffFile(io.BytesIO(data)) as tiff:
        if _DNG_VERSION in tiff.pages.first.tags:
            raise FileError(path, "is a camera's raw file. Develop it into a JPEG or a TIFF first.")
        page = main_page(tiff)
        if page.size > MAX_SAMPLES:
            limit = f"{MAX_MEGAPIXELS} megapixels of four bands"
            raise FileError(path, f"holds more than the limit of {limit}. Shrink it or cut it up.")
        orientation = page.tags.valueof("Orientation", 1)
        is_turned = orientation in (5, 6, 7, 8)
        width, height = (page.imagewidth, page.imagelength)[:: -1 if is_turned else 1]
        no_data = page.nodata if "GDAL_NODATA" in page.tags else math.nan
        is_deep, orientation = page.dtype != "uint8", int(orientation) if is_turned else 1
        return Header(width, height, "TIFF", False, is_deep, no_data, orientation)

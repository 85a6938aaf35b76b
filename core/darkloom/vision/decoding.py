"""From a picture file to the 8-bit pixels that a network sees.

An export's `detect.py` carries this source, so that both give the same pixels. So it imports
nothing of Darkloom, and no library but OpenCV and NumPy until a file needs one.
"""

from typing import Any

import cv2
import numpy as np

# For each EXIF orientation, what is left to flip once those from 5 up are transposed.
FLIPS = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}
JPEG_REDUCTIONS = {
    8: cv2.IMREAD_REDUCED_COLOR_8,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    2: cv2.IMREAD_REDUCED_COLOR_2,
}


def family_of(start: bytes) -> str:
    """By a file's first 64 bytes: JPEG, TIFF, HEIF, AVIF, TGA, or else nothing."""
    if start.startswith(b"\xff\xd8"):
        return "JPEG"
    if start.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        return "TIFF"
    if start[4:8] == b"ftyp":
        return "AVIF" if b"avif" in start or b"avis" in start else "HEIF"
    # It has no signature, but no other format starts with such a palette flag and image type.
    return "TGA" if len(start) > 2 and start[1] < 2 and start[2] in (1, 2, 3, 9, 10, 11) else ""


def decode(file: Any, reduction: int = 1) -> Any:
    """The upright picture in an open file, as grey, BGR or BGRA of its own depth.

    A JPEG may be made smaller by one of `JPEG_REDUCTIONS`.
    """
    family = family_of(file.read(64))
    file.seek(0)
    if family == "TIFF":
        return decode_tiff(file)
    if family == "HEIF":
        import pillow_heif

        return opencv_order(np.asarray(pillow_heif.open_heif(file)))  # It comes upright.
    if family in ("AVIF", "TGA"):
        from PIL import Image, ImageOps

        image = ImageOps.exif_transpose(Image.open(file, formats=[family]))
        mode = "RGBA" if image.has_transparency_data else "RGB"
        return opencv_order(np.asarray(image.convert(mode)))
    if family == "JPEG":
        flags = JPEG_REDUCTIONS.get(reduction, cv2.IMREAD_COLOR) | cv2.IMREAD_IGNORE_ORIENTATION
        # Some cameras leave out the end marker, and the decoder reads a few bytes ahead.
        return decode_with_opencv(file.read() + bytes(8), flags)
    return decode_with_opencv(file.read(), cv2.IMREAD_UNCHANGED)


def decode_with_opencv(data: bytes, flags: int) -> Any:
    stored, kinds, blocks = cv2.imdecodeWithMetadata(np.frombuffer(data, np.uint8), flags=flags)
    if stored is None:
        raise ValueError("OpenCV cannot decode it")
    exif = dict(zip(kinds, blocks, strict=True)).get(cv2.IMAGE_METADATA_EXIF)
    # As in browsers, a PNG's orientation counts only if it comes before the pixels.
    if exif is None or (data.startswith(b"\x89PNG") and b"eXIf" not in data[: data.find(b"IDAT")]):
        return stored
    return turn_upright(stored, exif_orientation(exif.tobytes()))


def exif_orientation(exif: bytes) -> int:
    """From 1, which is upright, to 8."""
    exif = exif.removeprefix(b"Exif\0\0")

    def number(at: int, size: int = 2) -> int:
        return int.from_bytes(exif[at : at + size], "little" if exif[:2] == b"II" else "big")

    first = number(4, 4) + 2
    for entry in range(first, min(first + 12 * number(first - 2), len(exif)), 12):
        if number(entry) == 0x0112:
            orientation = number(entry + 8, 4 if number(entry + 2) == 4 else 2)
            return orientation if 1 <= orientation <= 8 else 1
    return 1


def turn_upright(stored: Any, orientation: int) -> Any:
    stored = cv2.transpose(stored) if orientation in (5, 6, 7, 8) else stored
    return cv2.flip(stored, FLIPS[orientation]) if orientation in FLIPS else stored


def decode_tiff(file: Any) -> Any:
    import tifffile

    with tifffile.TiffFile(file) as tiff:
        page = main_page(tiff)
        model = tifffile.PHOTOMETRIC(page.photometric).name
        if model == "YCBCR" and page.compression == tifffile.COMPRESSION.JPEG:
            model = "RGB"  # The codec converts it.
        if model not in ("MINISWHITE", "MINISBLACK", "RGB", "PALETTE", "SEPARATED"):
            file.seek(0)  # OpenCV's libtiff converts YCbCr and Lab, and turns them upright.
            return decode_with_opencv(file.read(), cv2.IMREAD_UNCHANGED)
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
        colour = tiff_colours(page, model, np.dstack(list(planes)))
        return turn_upright(opencv_order(colour), page.tags.valueof("Orientation", 1))


def tiff_colours(page: Any, model: str, bands: Any) -> Any:
    """Grey or RGB, and alpha. Other bands, such as infrared, are left out."""
    top = 2**page.bitspersample - 1 if bands.dtype.kind in "bu" else 1
    if page.bitspersample < 8 and model != "PALETTE":
        bands, top = np.rint(bands * (255 / top)).astype(np.uint8), 255
    # Of the extra bands, kind 1 is premultiplied alpha, 2 is plain alpha, and 0 is anything else.
    extras = enumerate(page.extrasamples, bands.shape[2] - len(page.extrasamples))
    alphas = [(band, kind) for band, kind in extras if kind]
    colour = bands[..., : 3 if bands.shape[2] - len(alphas) >= 3 else 1]
    if model == "PALETTE":
        table = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
        colour = table.astype(np.uint8)[bands[..., 0].astype(np.uint16)]
    elif model == "SEPARATED":
        colour = ((top - colour) * (1 - bands[..., 3:4] / np.float32(top))).astype(bands.dtype)
    elif model == "MINISWHITE":
        colour = top - colour
    if colour.dtype.name not in ("uint8", "uint16", "int16", "float32", "float64"):
        colour = colour.astype(np.float32)  # OpenCV has no use for the other types.
    for band, kind in alphas[:1]:
        alpha = bands[..., band, None]
        # GDAL and others write 255 for opaque, whatever the depth.
        full = (
            255 if alpha.max() == 255 else top if alpha.dtype.kind == "u" else opaque(alpha.dtype)
        )
        alpha = (alpha * np.float32(opaque(colour.dtype) / full)).astype(colour.dtype)
        if kind == 1:
            plain = colour / np.maximum(opacity_of(alpha), 1e-6)
            colour = np.minimum(plain, opaque(alpha.dtype)).astype(colour.dtype)
        colour = np.dstack([colour, alpha])
    return colour


def main_page(tiff: Any) -> Any:
    """The first that is not a thumbnail."""
    return next((page for page in tiff.pages if not page.is_reduced), tiff.pages.first)


def opencv_order(rgb: Any) -> Any:
    """From grey or RGB, with or without alpha."""
    rgb = np.atleast_3d(rgb)
    order = {1: [0], 2: [0, 0, 0, 1], 3: [2, 1, 0], 4: [2, 1, 0, 3]}[rgb.shape[2]]
    return np.take(rgb, order, axis=2)


def to_bgr(samples: Any, pixel_ranges: Any = ()) -> Any:
    """8-bit BGR from grey, BGR or BGRA of any depth. Transparent parts become white, as on a page.

    Each range is the name of a sample type, and the values of it that become 0 and 255.
    """
    samples = np.atleast_3d(samples)
    colour = samples[..., :3]
    if colour.dtype != np.uint8:
        known = {name: ends for name, *ends in pixel_ranges}
        colour = stretch(colour, *known.get(colour.dtype.name) or own_range(colour))
    colour = np.ascontiguousarray(colour)
    # Screen grabs have a fourth channel of zeros, which means nothing.
    if samples.shape[2] == 4 and samples[..., 3].any():
        opacity = opacity_of(samples[..., 3])
        colour = cv2.blendLinear(colour, np.full_like(colour, 255), opacity, 1 - opacity)
    return colour if colour.shape[2] == 3 else cv2.cvtColor(colour, cv2.COLOR_GRAY2BGR)


def opaque(dtype: Any) -> float:
    return float(np.iinfo(dtype).max) if dtype.kind in "ui" else 1.0


def opacity_of(alpha: Any) -> Any:
    return (alpha / np.float32(opaque(alpha.dtype))).astype(np.float32)


def own_range(deep: Any) -> tuple[float, float]:
    """For a model that has no range: the part that this picture uses, hot pixels aside."""
    step = max(1, min(deep.shape[:2]) // 512)
    low, high = np.percentile(finite(deep[::step, ::step]), [0.1, 99.9])
    return (low, high) if low < high else (min(finite(deep).min(), 0), max(finite(deep).max(), 1))


def finite(deep: Any) -> Any:
    return np.nan_to_num(deep.astype(np.float32), copy=False, posinf=0, neginf=0)


def stretch(deep: Any, low: float, high: float) -> Any:
    values = finite(deep).clip(low, high)
    values -= low
    values *= 255 / (high - low or 1)
    return np.rint(values.clip(0, 255, out=values), out=values).astype(np.uint8)

"""A picture's fingerprint: a small grey sketch, with its size and the way that it was saved.

Fingerprints find the pictures that may be copies or near duplicates. Only the pixels can then
tell a copy from a fixed camera's view of another part, which `vision/copies.py` does.
"""

import io
import zlib
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from darkloom.files import read_bytes
from darkloom.vision.decoding import decode, to_bgr
from darkloom.vision.headers import Header, decoding_errors
from darkloom.vision.pictures import MAX_PICTURE_MB, Pixels, parse_header
from darkloom.vision.pixel_range import PixelRanges

SKETCH_SIDE = 32
FINGERPRINT = np.dtype(
    [
        ("size", "<u4", 2),
        ("compression", "<u4"),
        ("is_deep", "?"),
        ("sketch", "u1", (SKETCH_SIDE, SKETCH_SIDE)),
    ]
)
"""Projects and runs store these bytes, so a change needs a migration."""
Fingerprints: TypeAlias = NDArray[Any]
"""Of the type `FINGERPRINT`."""

UNKNOWN_COMPRESSION, LOSSLESS = 0, 1
"""Any other compression is a checksum of a JPEG file's quantisation tables."""
SYMMETRIES = range(8)
"""The ways to flip and turn a picture. 0 leaves it as it is."""

_CROPPED_SIDES, _RIM, _COARSE_CELLS = (32, 28, 25, 22), 3, 1.5
_LOSSLESS_FORMATS = ("PNG", "BMP", "PPM", "TIFF")
_LEAST_DECODED_SIDE, _UNPADDED_SIDE = 128, 1024
_UNCHANGED_GREY, _ALIKE_CORRELATION = 8, 0.85


def read_fingerprint(path: Path, own_range: PixelRanges = ()) -> bytes:
    """`own_range` is that of the picture itself, if it is deep."""
    data = read_bytes(path, MAX_PICTURE_MB)
    header = parse_header(path, data)
    with decoding_errors(path):
        samples = decode(io.BytesIO(data), _exact_reduction(header.width, header.height))
        picture, compression = to_bgr(samples, own_range), _compression(data, header)
    fields = (header.width, header.height), compression, bool(own_range), _sketch(picture)
    return np.array(fields, FINGERPRINT).tobytes()


def look_alike(first: Pixels, second: Pixels) -> bool:
    """A rough test that they show one scene, whatever their sizes, brightness and contrast."""
    pair = np.stack([_sketch(first), _sketch(second)])
    a, b = standardised(pair)
    is_unchanged = cv2.absdiff(*pair).max() <= _UNCHANGED_GREY  # Flat ones have no correlation.
    return bool(is_unchanged or (a * b).mean() > _ALIKE_CORRELATION)


def as_fingerprints(listed: Iterable[bytes]) -> Fingerprints:
    return np.frombuffer(b"".join(listed), FINGERPRINT)


def turned(maps: NDArray[Any], symmetry: int) -> NDArray[Any]:
    """A view, flipped and turned in the last two axes."""
    if symmetry & 4:
        maps = maps.swapaxes(-1, -2)
    return maps[..., :: -1 if symmetry & 2 else 1, :: -1 if symmetry & 1 else 1]


def each_turned(
    sketches: NDArray[np.uint8], indices: NDArray[np.intp], symmetries: NDArray[np.intp]
) -> NDArray[np.uint8]:
    result = np.empty((len(indices), SKETCH_SIDE, SKETCH_SIDE), np.uint8)
    for symmetry in SYMMETRIES:
        chosen = symmetries == symmetry
        result[chosen] = turned(sketches[indices[chosen]], symmetry)
    return result


def standardised(sketches: NDArray[np.uint8]) -> NDArray[np.float32]:
    """A row for each, without its brightness and contrast."""
    rows = sketches.reshape(-1, SKETCH_SIDE**2).astype(np.float32)
    rows -= rows.mean(axis=1, keepdims=True)
    rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows) / rows.shape[1])[:, None] + 1
    return rows


def canonical_symmetries(
    sketches: NDArray[np.uint8], margin: float
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Pairs of a sketch's index and a symmetry, such that a picture and its turned copies meet.

    The first pairs, one for each sketch, turn it to agree best with a fixed pattern. The rest have
    the symmetries within `margin` of the best, where a slightly different copy may have ended up.
    """
    waves = np.zeros((SKETCH_SIDE, SKETCH_SIDE), np.float32)
    waves[:4, :4] = np.random.RandomState(0).standard_normal((4, 4))
    pattern = cv2.idct(waves / np.linalg.norm(waves) / SKETCH_SIDE).ravel()
    cells = np.arange(pattern.size).reshape(waves.shape)
    patterns = np.stack([pattern[turned(cells, it).ravel().argsort()] for it in SYMMETRIES], 1)
    parts = np.array_split(sketches, len(sketches) // 4096 + 1)
    agreement = np.concatenate([standardised(part) @ patterns for part in parts])
    indices, best = np.arange(len(sketches)), agreement.argmax(axis=1)
    is_close = agreement >= agreement[indices, best, None] - margin
    is_close[indices, best] = False
    more_indices, more = np.nonzero(is_close)
    return np.concatenate([indices, more_indices]), np.concatenate([best, more])


def _sketch(picture: Pixels) -> NDArray[Any]:
    grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
    return cv2.resize(grey, (SKETCH_SIDE, SKETCH_SIDE), interpolation=cv2.INTER_AREA)


@lru_cache(maxsize=1024)
def resemblance(first: bytes, second: bytes) -> float:
    """The best correlation, up to 1, between the detail of one sketch and a part of the other's.

    It outlasts a crop, a tilt and other light, and so cannot tell one camera's pictures apart.
    """
    sketches, best = as_fingerprints((first, second))["sketch"], 0.0
    for whole, other in (sketches, sketches[::-1]):
        detail = _detail(whole)
        for side in _CROPPED_SIDES:
            part = _detail(cv2.resize(other, (side, side), interpolation=cv2.INTER_AREA))
            for symmetry in SYMMETRIES:
                view = turned(part[_RIM:-_RIM, _RIM:-_RIM], symmetry).copy()
                best = max(best, cv2.matchTemplate(detail, view, cv2.TM_CCOEFF_NORMED).max())
    return float(best)


def _detail(sketch: NDArray[Any]) -> NDArray[np.float32]:
    """Flattened, so that a few strong edges do not decide."""
    values = sketch.astype(np.float32)
    detail = values - cv2.GaussianBlur(values, (0, 0), _COARSE_CELLS)
    return np.asarray(np.tanh(detail / (2 * np.median(np.abs(detail)) + 1)), np.float32)


def _exact_reduction(width: int, height: int) -> int:
    """A reduced JPEG is padded to whole pixels, which would shift a sketch of a small picture."""
    for reduction in (8, 4, 2):
        is_whole = width % reduction == height % reduction == 0
        if min(width, height) // reduction >= (_LEAST_DECODED_SIDE if is_whole else _UNPADDED_SIDE):
            return reduction
    return 1


def _compression(data: bytes, header: Header) -> int:
    if header.format in _LOSSLESS_FORMATS or data[8:16] == b"WEBPVP8L":
        return LOSSLESS
    if header.format != "JPEG":
        return UNKNOWN_COMPRESSION
    with Image.open(io.BytesIO(data)) as image:
        tables = [getattr(image, name) for name in ("quantization", "layer")]
    return zlib.crc32(repr(tables).encode()) | 2  # Never one of the two special values.

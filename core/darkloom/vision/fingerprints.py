"""Recognising a picture after it has been resized, saved again or brightened.

A fingerprint is a small grey sketch. Its 256-bit perceptual hash finds candidates quickly, and
the sketches themselves then tell a copy from a fixed camera's view of a different object.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from darkloom.vision.pictures import Pixels, read_reduced

Fingerprints: TypeAlias = NDArray[np.uint8]
"""(n, FINGERPRINT_BYTES)."""

HASH_SIDE = 16
SKETCH_SIDE = 16
HASH_BYTES = HASH_SIDE**2 // 8
FINGERPRINT_BYTES = HASH_BYTES + SKETCH_SIDE**2
MOST_DIFFERENT_BITS = 36
"""Unrelated pictures differ in about 128, and different views of one subject in 80 or more."""
MOST_DIFFERENT_GREY = 16
"""In any one cell of the sketches, once their brightness and contrast are matched."""

_WORKING_SIDE = 64
_MOST_DIFFERENT_BRIGHTNESS = 64


def fingerprint(picture: Pixels) -> bytes:
    grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
    size = _WORKING_SIDE, _WORKING_SIDE
    small = cv2.resize(grey, size, interpolation=cv2.INTER_AREA).astype(np.float32)
    waves = cv2.dct(small)[:HASH_SIDE, :HASH_SIDE]
    sketch = cv2.resize(small, (SKETCH_SIDE, SKETCH_SIDE), interpolation=cv2.INTER_AREA)
    return (
        np.packbits(waves > np.median(waves)).tobytes() + np.rint(sketch).astype(np.uint8).tobytes()
    )


def read_fingerprint(path: Path) -> bytes:
    return fingerprint(read_reduced(path, 3 * _WORKING_SIDE, 3 * _WORKING_SIDE))


def as_fingerprints(listed: Sequence[bytes]) -> Fingerprints:
    return np.frombuffer(b"".join(listed), np.uint8).reshape(-1, FINGERPRINT_BYTES)


def sketches_match(first: Fingerprints, second: Fingerprints) -> NDArray[np.bool_]:
    """For each pair of rows."""
    sketches = np.stack([first[:, HASH_BYTES:], second[:, HASH_BYTES:]]).astype(np.float32)
    brightness = sketches.mean(axis=2, keepdims=True)
    contrast = sketches.std(axis=2, keepdims=True) + 1
    a, b = (sketches - brightness) * (contrast.mean(axis=0) / contrast)
    is_as_bright = np.abs(brightness[0] - brightness[1])[:, 0] <= _MOST_DIFFERENT_BRIGHTNESS
    matches: NDArray[np.bool_] = is_as_bright & (np.abs(a - b).max(axis=1) <= MOST_DIFFERENT_GREY)
    return matches

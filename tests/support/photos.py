"""Pictures that behave like photographs, and the ways in which people copy them."""

import cv2
import numpy as np

from darkloom.vision.boxes import Box
from darkloom.vision.fingerprints import FINGERPRINT

CHANGES = {
    "saved again": lambda it: it,
    "shrunk": lambda it: cv2.resize(it, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA),
    "stretched": lambda it: cv2.resize(it, (224, 224)),
    "mirrored": lambda it: it[:, ::-1],
    "upside down": lambda it: it[::-1],
    "turned": np.rot90,
    "turned twice": lambda it: np.rot90(it, 2),
    "turned back": lambda it: np.rot90(it, 3),
    "transposed": lambda it: it.swapaxes(0, 1),
    "transverse and shrunk": lambda it: CHANGES["shrunk"](np.rot90(it, 2).swapaxes(0, 1)),
}


def photo(seed, size=(200, 152)):
    """It has detail at several scales."""
    random = np.random.default_rng(seed)
    layers = (
        cv2.resize(random.normal(0, 140 / cells, (cells, cells, 1 if cells > 9 else 3)), size)
        for cells in (4, 9, 24)
    )
    return (128 + sum(map(np.atleast_3d, layers))).clip(5, 250).astype(np.uint8)


def part(seed, side=5, contrast=50, noise=0.0):
    """A fixed camera's view of a part with one small defect, and the defect's box."""
    random, pixels = np.random.default_rng(seed), photo(99).astype(float)
    left, top = 10 + 22 * (seed % 8), 10 + 22 * (seed // 8)
    pixels[top : top + side, left : left + side] -= contrast
    pixels += random.normal(0, noise, (*pixels.shape[:2], 1))
    return pixels.clip(0, 255).astype(np.uint8), Box(left, top, left + side, top + side)


def encoded(pixels, suffix=".jpg", quality=90):
    options = [cv2.IMWRITE_JPEG_QUALITY, quality] if suffix == ".jpg" else []
    return cv2.imencode(suffix, np.ascontiguousarray(pixels), options)[1].tobytes()


def sketched(sketches):
    """The fingerprints of pictures that have these sketches."""
    return np.array([((640, 480), 0, False, it) for it in sketches], FINGERPRINT)

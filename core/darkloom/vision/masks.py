"""Between masks and polygons. A mask comes back the same after any number of round trips."""

import math
from typing import Any

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from darkloom.vision.boxes import View
from darkloom.vision.shapes import Outline, Polygon, Ring


def trace(mask: NDArray[Any], left: float = 0, top: float = 0) -> Polygon | None:
    """Along the edges of the pixels that are set. `left` and `top` place the mask's corner."""
    pixels = np.ascontiguousarray(mask != 0).view(np.uint8)
    x, y, width, height = cv2.boundingRect(pixels)
    if not width:
        return None
    # OpenCV's contours run through pixel centres. At twice the size, each lies next to one corner.
    doubled = pixels[y : y + height, x : x + width].repeat(2, axis=0).repeat(2, axis=1)
    contours, hierarchy = cv2.findContours(doubled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    rings = [_turns((it[:, 0] + 1) // 2) + np.array([left + x, top + y], float) for it in contours]
    parents = hierarchy[0, :, 3].tolist()
    parts = {index: [rings[index]] for index, parent in enumerate(parents) if parent < 0}
    for ring, parent in zip(rings, parents, strict=True):
        if parent >= 0:
            parts[parent].append(ring)
    return Polygon.from_parts(parts.values())


def _turns(ring: NDArray[Any]) -> NDArray[Any]:
    """Without repeated vertices."""
    distinct: NDArray[Any] = ring[(ring != np.roll(ring, 1, axis=0)).any(axis=1)]
    return distinct


def simplified(polygon: Polygon, tolerance_px: float) -> Polygon:
    """With fewer vertices, and no edge further than the tolerance from where it was."""
    return Polygon.from_geometry(shapely.simplify(polygon.geometry, tolerance_px)) or polygon


def view_around(outline: Outline) -> View:
    left, top, right, bottom = outline.bounds
    return math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)


def rasterize(outline: Outline, view: View) -> NDArray[np.bool_]:
    """For each pixel of the view, whether its centre is inside."""
    left, top, right, bottom = view
    flips = np.zeros((bottom - top, right - left + 1), np.uint8)
    for part in outline.parts:
        for ring in part:
            np.bitwise_xor.at(flips, _crossings(ring - (left + 0.5, top + 0.5), flips.shape), 1)
    return np.bitwise_xor.accumulate(flips, axis=1)[:, :-1].astype(np.bool_)


def _crossings(ring: Ring, shape: tuple[int, ...]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each row that an edge crosses, and the first column to the right of it there."""
    ends = np.roll(ring, -1, axis=0)
    first, stop = np.ceil(np.sort([ring[:, 1], ends[:, 1]], axis=0)).clip(0, shape[0]).astype(int)
    counts = stop - first
    edges = np.arange(len(ring)).repeat(counts)
    rows = np.arange(len(edges)) + (first + counts - counts.cumsum())[edges]
    (x0, y0), (x1, y1) = ring[edges].T, ends[edges].T
    columns = np.ceil(x0 + (rows - y0) * (x1 - x0) / (y1 - y0)).clip(0, shape[1] - 1)
    return rows, columns.astype(np.intp)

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
            starts = ring - (left + 0.5, top + 0.5)
            np.bitwise_xor.at(flips, _crossings(starts, np.roll(starts, -1, 0), flips.shape)[1:], 1)
    return np.bitwise_xor.accumulate(flips, axis=1)[:, :-1].astype(np.bool_)


def sample_in_boxes(
    geometries: NDArray[np.object_], boxes: NDArray[np.float64], side: int
) -> NDArray[np.bool_]:
    """Many at once, each on a square grid that fills its own box. None covers nothing."""
    parts, owners = shapely.get_parts(geometries, return_index=True)
    rings, of_part = shapely.get_rings(parts, return_index=True)
    points, of_ring = shapely.get_coordinates(rings, return_index=True)
    owners, (starts,) = owners[of_part][of_ring], np.nonzero(of_ring[1:] == of_ring[:-1])
    near, far = boxes[owners, :2], boxes[owners, 2:]
    points = (points - near) / (far - near) * side - 0.5
    flips = np.zeros((len(boxes), side, side + 1), np.uint8)
    edges, rows, columns = _crossings(points[starts], points[starts + 1], flips.shape[1:])
    np.bitwise_xor.at(flips, (owners[starts][edges], rows, columns), 1)
    return np.bitwise_xor.accumulate(flips, axis=2)[..., :-1].astype(np.bool_)


def _crossings(starts: Ring, ends: Ring, shape: tuple[int, ...]) -> tuple[NDArray[np.intp], ...]:
    """Each edge, a row that it crosses, and the first column to the right of it there."""
    first, stop = np.ceil(np.sort([starts[:, 1], ends[:, 1]], axis=0)).clip(0, shape[0]).astype(int)
    counts = stop - first
    edges = np.arange(len(starts)).repeat(counts)
    rows = np.arange(len(edges)) + (first + counts - counts.cumsum())[edges]
    (x0, y0), (x1, y1) = starts[edges].T, ends[edges].T
    columns = np.ceil(x0 + (rows - y0) * (x1 - x0) / (y1 - y0)).clip(0, shape[1] - 1)
    return edges, rows, columns.astype(np.intp)

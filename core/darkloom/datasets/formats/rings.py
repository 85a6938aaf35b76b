"""Shapes for formats that have only rings of vertices, with no holes or no parts."""

import numpy as np
import shapely

from darkloom.datasets.formats.output import Output
from darkloom.vision.boxes import Box
from darkloom.vision.shapes import Part, Polygon, Ring, RotatedBox, Shape

_CUT = "has no holes, so each is reached by a cut of no width"
_JOINED = "has one ring for an object, so its parts are joined by lines of no width"


def corners_of(shape: Box | RotatedBox) -> Ring:
    return RotatedBox.around(shape).corners


def follows_pixel_edges(polygon: Polygon) -> bool:
    """Whether a mask holds it exactly."""
    return all(
        (ring == ring.round()).all() and (ring == np.roll(ring, 1, axis=0)).any(axis=1).all()
        for part in polygon.parts
        for ring in part
    )


def rotated_corners(shape: Shape, output: Output) -> Ring:
    if isinstance(shape, Polygon):
        output.tally(
            "has only four corners, so each polygon is written as the rotated box around it"
        )
    return RotatedBox.around(shape).corners


def part_rings(polygon: Polygon, output: Output | None) -> list[Ring]:
    """One for each part. Filled, they cover just what the polygon does."""
    parts = polygon.parts
    if all(len(part) == 1 for part in parts):
        return [ring for [ring] in parts]
    if output:
        output.tally(_CUT)
    return [_joined(part) for part in _oriented(polygon)]


def one_ring(shape: Shape, output: Output | None = None) -> Ring:
    """Filled, it covers just what the shape does."""
    if not isinstance(shape, Polygon):
        return corners_of(shape)
    parts = shape.parts
    if len(parts) == len(parts[0]) == 1:
        return parts[0][0]
    if output and len(parts) > 1:
        output.tally(_JOINED)
    if output and any(len(part) > 1 for part in parts):
        output.tally(_CUT)
    return _joined([_joined(part) for part in _oriented(shape)])


def _oriented(polygon: Polygon) -> list[Part]:
    """Holes run against their parts, so that every rule for filling leaves them open."""
    return Polygon(shapely.to_wkb(shapely.orient_polygons(polygon.geometry))).parts


def _joined(rings: list[Ring]) -> Ring:
    """It leaves for each further ring at a near vertex, goes round, and returns the same way."""
    path = rings[0]
    for ring in rings[1:]:
        entry = _nearest(ring, path[_nearest(path, ring[0])])
        turn = _nearest(path, ring[entry])
        path = np.concatenate([path[: turn + 1], ring[entry:], ring[: entry + 1], path[turn:]])
    return path


def _nearest(ring: Ring, point: Ring) -> int:
    return int(np.square(ring - point).sum(axis=1).argmin())

"""Shapes for formats that have only rings of vertices, with no holes or no parts."""

import numpy as np

from darkloom.datasets.formats.output import Output
from darkloom.vision.boxes import Box
from darkloom.vision.rings import single_ring
from darkloom.vision.shapes import Polygon, Ring, RotatedBox, Shape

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
    return [single_ring([part]) for part in parts]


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
    ring: Ring = single_ring(parts)
    return ring

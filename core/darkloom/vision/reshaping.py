"""Editing shapes: by vertex, and by splitting, joining and cutting.

An edit that would lose a shape, or a hole that it was not aimed at, raises `Refusal`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import ArrayLike
from shapely import ops

from darkloom.errors import DarkloomError
from darkloom.vision.shapes import (
    Part,
    Polygon,
    Shape,
    ShapeKind,
    converted,
    geometry_of,
    intersections,
    kind_of,
)


class Refusal(DarkloomError):
    pass


class Vertex(NamedTuple):
    """Indices into a polygon's `parts`. Rings after the first are holes."""

    part: int
    ring: int
    number: int


def with_vertex(
    parts: Sequence[Part], vertex: Vertex, at: ArrayLike | None, *, is_new: bool = False
) -> list[Part]:
    """The vertex is moved, inserted or, without a place, deleted. The rings may now cross."""
    ring = parts[vertex.part][vertex.ring]
    ring = ring if is_new else np.delete(ring, vertex.number, axis=0)
    changed = [list(part) for part in parts]
    ring = ring if at is None else np.insert(ring, vertex.number, at, axis=0)
    changed[vertex.part][vertex.ring] = ring
    return changed


def rebuilt(parts: Sequence[Part]) -> Polygon:
    """From rings that were edited, all of which must survive."""
    rings = [ring for part in parts for ring in part]
    if any(len(ring) < 3 for ring in rings):
        raise Refusal("An outline needs three corners.")
    polygon = Polygon.from_parts(parts)
    if polygon is None or not all(Polygon.from_parts([[ring]]) for ring in rings):
        raise Refusal("That would leave no area.")
    if _hole_count(polygon.parts) < _hole_count(parts):
        raise Refusal("That would lose a hole, so nothing was changed.")
    return polygon


def _hole_count(parts: Sequence[Part]) -> int:
    return sum(len(part) - 1 for part in parts)


def ring_around(polygon: Polygon, x: float, y: float) -> Vertex | None:
    """The first vertex of the innermost ring that encloses the point."""
    around = [
        (area.area, Vertex(n, m, 0))
        for n, part in enumerate(polygon.parts)
        for m, area in enumerate(map(shapely.Polygon, part))
        if shapely.intersects_xy(area, x, y)
    ]
    return min(around)[1] if around else None


def without_ring(polygon: Polygon, vertex: Vertex) -> Polygon:
    """With the vertex's hole filled or, if it is on an outer ring, without its part."""
    parts = polygon.parts
    if vertex.ring:
        del parts[vertex.part][vertex.ring]
    else:
        del parts[vertex.part]
    if (rest := Polygon.from_parts(parts)) is None:
        raise Refusal("That is its only part.")
    return rest


def separated(shape: Shape) -> list[Shape]:
    """A shape for each part, the largest first."""
    return _shapes(_pieces(geometry_of(shape)), kind_of(shape))


def split(shape: Shape, line: ArrayLike) -> list[Shape]:
    """Into shapes of its own kind, the largest first.

    A part that the line does not cut through stays with the nearest piece.
    """
    blade = shapely.LineString(np.asarray(line))
    cuts = [_pieces(ops.split(part, blade)) for part in _pieces(geometry_of(shape))]
    pieces = [piece for cut in cuts if len(cut) > 1 for piece in cut]
    if not pieces:
        raise Refusal("Draw the line right across the shape, from outside to outside.")
    groups = [[piece] for piece in pieces]
    for (whole,) in (cut for cut in cuts if len(cut) == 1):
        groups[int(np.argmin(shapely.distance(whole, pieces)))].append(whole)
    return _shapes([shapely.union_all(group) for group in groups], kind_of(shape))


def joined(shapes: Sequence[Shape]) -> Shape:
    """Boxes of one kind give the box of that kind around them. Any others give a polygon."""
    kinds = {kind_of(shape) for shape in shapes}
    whole = shapely.union_all([geometry_of(shape) for shape in shapes])
    return _shapes([whole], kinds.pop() if len(kinds) == 1 else ShapeKind.POLYGON)[0]


def with_area(shape: Shape, area: Shape) -> Polygon:
    """The area extends the shape if they overlap, and is a further part if not."""
    if shapely.covers(geometry_of(shape), geometry_of(area)):
        raise Refusal("That area is part of the shape already.")
    return _polygon(shapely.union(geometry_of(shape), geometry_of(area)))


def without_area(shape: Shape, area: Shape) -> Polygon:
    """The area leaves a hole if it is inside the shape, and a notch if it crosses its edge."""
    if not shapely.area(intersections(geometry_of(shape), geometry_of(area))):
        raise Refusal("That area lies outside the shape.")
    return _polygon(shapely.difference(geometry_of(shape), geometry_of(area)))


def _pieces(geometry: shapely.Geometry) -> list[shapely.Geometry]:
    return [piece for piece in shapely.get_parts(geometry) if piece.area > 0]


def _polygon(geometry: shapely.Geometry) -> Polygon:
    if (polygon := Polygon.from_geometry(geometry)) is None:
        raise Refusal("That would leave nothing of the shape.")
    return polygon


def _shapes(geometries: Sequence[shapely.Geometry], kind: ShapeKind) -> list[Shape]:
    polygons = sorted(map(_polygon, geometries), key=lambda it: -it.area)
    return [it if kind == ShapeKind.POLYGON else converted(it, kind) for it in polygons]

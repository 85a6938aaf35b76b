"""From the numbers in a label file to polygons and rotated boxes."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import shapely

from darkloom.datasets.formats.parsing import parse_number
from darkloom.vision.boxes import Box
from darkloom.vision.shapes import Polygon, Ring, RotatedBox, Shape, bounds_of, geometry_of

MAX_VERTICES = 100_000
MAX_CROSSINGS = 10_000
TANGLED = f"has an outline tangled past the limit of {MAX_CROSSINGS:,} crossings."
RECTANGLE_PX = 0.75
"""How far a rectangle's corner may be out, as files round them to whole pixels."""
RECTANGLE_SHARE = 0.05
"""The same as a share of its shorter side, or every tiny quadrilateral would be a rectangle."""

_FARTHEST_PX = 1e9
_FEW_VERTICES = 200
_MOST_NEAR_EDGES = 500_000
_ELLIPSE_VERTICES = 64

Value = TypeVar("Value")


class BadShape(ValueError):
    """Its message goes on from a file's name, as in "has a polygon with no area."."""


class Figure(NamedTuple):
    """A shape as a file gives it."""

    shape: Shape
    former_boxes: tuple[Box, ...] = ()
    """What Darkloom made of it before it had outlines. By these, older projects get theirs."""


def paired(values: Sequence[Value]) -> list[tuple[Value, Value]]:
    """x, y, x, y as points. Raises ValueError if one is left over."""
    if len(values) % 2:
        raise ValueError("last corner is incomplete")
    return list(zip(values[::2], values[1::2], strict=True))


def check_vertices(count: int) -> None:
    if count > MAX_VERTICES:
        raise BadShape(f"has an outline over the limit of {MAX_VERTICES:,} vertices.")


def parse_ring(points: Sequence[Any]) -> Ring:
    """Raises ValueError or TypeError unless there are points, each of two numbers."""
    check_vertices(len(points))
    if not points:
        raise ValueError("outline has no corners")
    return _in_range(np.array([(parse_number(x), parse_number(y)) for x, y in points]))


def _in_range(numbers: Ring) -> Ring:
    """Geometry multiplies coordinates, which must not overflow."""
    if np.abs(numbers).max(initial=0) > _FARTHEST_PX:
        raise BadShape("has a shape far outside the picture.")
    return numbers


def around(ring: Ring) -> Box:
    return Box(*ring.min(axis=0).tolist(), *ring.max(axis=0).tolist())


def polygon(*rings: Ring) -> Figure:
    """Each ring is a part. One that runs out to a hole or a part and back has that too."""
    check_vertices(sum(map(len, rings)))
    vertices = _in_range(np.concatenate(rings))
    _check_crossings(rings)
    if not (shape := Polygon.from_parts([ring] for ring in rings)):
        raise BadShape("has a polygon with no area.")
    return Figure(shape, (around(vertices),))


def _check_crossings(rings: Sequence[Ring]) -> None:
    """Untangling n edges can take n² steps, so they are counted first, a few at a time."""
    if sum(map(len, rings)) <= _FEW_VERTICES:
        return
    ends = [np.stack([ring, np.roll(ring, -1, axis=0)], axis=1) for ring in rings]
    edges = shapely.linestrings(np.concatenate(ends))
    tree, near, crossings = shapely.STRtree(edges), 0, 0
    step = max(1, _MOST_NEAR_EDGES // len(edges))
    for start in range(0, len(edges), step):
        ours, theirs = tree.query(edges[start : start + step])
        is_later = theirs > ours + start + 1
        near += int(is_later.sum())
        if near <= _MOST_NEAR_EDGES:
            pairs = edges[ours[is_later] + start], edges[theirs[is_later]]
            crossings += int(shapely.crosses(*pairs).sum())
        if near > _MOST_NEAR_EDGES or crossings > MAX_CROSSINGS:
            raise BadShape(TANGLED)


def united(parts: Sequence[Figure]) -> Figure:
    """One object, of polygons that a file groups."""
    if len(parts) == 1:
        return parts[0]
    pieces = shapely.get_parts([geometry_of(part.shape) for part in parts])
    check_vertices(int(shapely.get_num_coordinates(pieces).sum()))
    _check_crossings([shapely.get_coordinates(it) for it in shapely.get_rings(pieces)])
    whole = Polygon.from_geometry(shapely.multipolygons(pieces))
    assert whole
    return Figure(whole, tuple(box for part in parts for box in part.former_boxes))


def rotated(box: Box, degrees: float, pivot: tuple[float, float] | None = None) -> Figure:
    """Clockwise, as seen on the picture, and about its centre unless there is a `pivot`."""
    if box.is_empty or not (degrees := math.remainder(degrees, 360)):
        return Figure(box)
    _in_range(np.array(box))
    pivot = pivot or box.centre
    x, y = (_turned(np.subtract(box.centre, pivot), degrees) + pivot).tolist()
    shape = RotatedBox(x, y, box.width, box.height, degrees)
    return Figure(shape, (shape.bounds,))


def _turned(points: Ring, degrees: float) -> Ring:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    turned: Ring = points @ np.array([(cos, sin), (-sin, cos)])
    return turned


def rectangle_through(ring: Ring) -> RotatedBox | None:
    """If the ring is four corners of one. Its width runs from the first corner to the second."""
    if len(ring) != 4:
        return None
    a, b, c, d = (complex(*corner) for corner in ring.tolist())
    across, down, centre = (b - a + c - d) / 2, (d - a + c - b) / 2, (a + b + c + d) / 4
    if (down * across.conjugate()).imag < 0:  # They run anticlockwise.
        a, b, c, d, down = d, c, b, a, -down
    # Each side has a say in the angle by its length, so rounding a short one does not turn it.
    if not (heading := across * abs(across) - 1j * down * abs(down)):
        return None
    angle = math.degrees(math.atan2(heading.imag, heading.real))
    shape = RotatedBox(centre.real, centre.imag, abs(across), abs(down), round(angle, 9) + 0.0)
    error = np.abs(shape.corners @ (1, 1j) - (a, b, c, d)).max()
    is_near = error < min(RECTANGLE_PX, RECTANGLE_SHARE * min(shape.width, shape.height))
    return shape if is_near else None


def rectangle_or_polygon(ring: Ring) -> Figure:
    """For formats that write both alike."""
    shape = rectangle_through(_in_range(ring))
    return Figure(shape, (around(ring),)) if shape else polygon(ring)


def ellipse(x: float, y: float, x_radius: float, y_radius: float, degrees: float = 0) -> Figure:
    """As a polygon with a vertex at each end of its axes, turned clockwise about its centre."""
    _in_range(np.array([x, y, x_radius, y_radius]))
    if min(x_radius, y_radius) <= 0:
        raise BadShape("has a circle or an ellipse with no area.")
    angles = np.linspace(0, math.tau, _ELLIPSE_VERTICES, endpoint=False)
    ring = np.column_stack([np.cos(angles) * x_radius, np.sin(angles) * y_radius])
    return Figure(polygon(_turned(ring, math.remainder(degrees, 360)) + np.array([x, y])).shape)


def beside_box(figure: Figure, box: Box, size: tuple[int, int]) -> Figure:
    """For formats that give both. Tools that resize or crop often leave the outline behind."""
    if box.is_empty:
        return Figure(figure.shape)
    ours, theirs = bounds_of(figure.shape).clipped(*size), box.clipped(*size)
    slack = [4 + side / 5 for side in (box.width, box.height)] * 2
    if any(abs(a - b) > most for a, b, most in zip(ours, theirs, slack, strict=True)):
        raise BadShape("has an outline that lies elsewhere than its box.")
    return Figure(figure.shape, (box,))


def scaled(shape: Shape, x_factor: float, y_factor: float) -> Shape:
    """An empty box, if rounding leaves nothing of it."""
    try:
        return shape.scaled(x_factor, y_factor)
    except ValueError:
        return Box(0, 0, 0, 0)


def is_just_its_box(shape: Shape) -> bool:
    """An upright rectangle, as formats without plain boxes write those."""
    return math.isclose(shape.area, bounds_of(shape).area, rel_tol=1e-4)

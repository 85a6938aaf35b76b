"""The shapes that a label may have: a box, a rotated box, or a polygon with parts and holes.

Coordinates are pixels of the upright picture, measured at pixel edges, as those of a `Box` are.
"""

import math
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Any, TypeAlias

import numpy as np
import shapely
from msgspec import Struct
from numpy.typing import ArrayLike, NDArray

from darkloom.vision.boxes import Box

Ring: TypeAlias = NDArray[np.float64]
"""(n, 2) vertices. The first is not repeated at the end."""
Part: TypeAlias = list[Ring]
"""An outer ring, and then its holes."""

_GRID_PX = 2**-30


class ShapeKind(StrEnum):
    BOX = "box"
    ROTATED = "rotated box"
    POLYGON = "polygon"


class RotatedBox(Struct, frozen=True, tag="rotated", gc=False):
    """A centre, a size, and degrees clockwise about that centre. It may overhang its picture."""

    x: float
    y: float
    width: float
    height: float
    angle: float

    @classmethod
    def around(cls, shape: "Shape") -> "RotatedBox":
        """The smallest that holds the shape, turned by at most 45° either way."""
        if isinstance(shape, RotatedBox):
            return shape
        if isinstance(shape, Box):
            return cls(*shape.centre, shape.width, shape.height, 0.0)
        a, b, c, _ = shapely.get_coordinates(shapely.oriented_envelope(shape.geometry))[:4].tolist()
        angle = math.degrees(math.atan2(b[1] - a[1], b[0] - a[0]))
        quarters, sides = round(angle / 90), (math.dist(a, b), math.dist(b, c))
        width, height = sides[::-1] if quarters % 2 else sides
        return cls((a[0] + c[0]) / 2, (a[1] + c[1]) / 2, width, height, angle - 90 * quarters)

    @property
    def corners(self) -> Ring:
        """Clockwise, from the one that was at the top left before it was turned."""
        cos, sin = math.cos(math.radians(self.angle)), math.sin(math.radians(self.angle))
        offsets = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * (self.width, self.height) / 2
        turned: Ring = offsets @ np.array([(cos, sin), (-sin, cos)]) + (self.x, self.y)
        return turned

    @property
    def parts(self) -> list[Part]:
        return [[self.corners]]

    @property
    def geometry(self) -> shapely.Polygon:
        return shapely.Polygon(self.corners)

    @property
    def bounds(self) -> Box:
        corners = self.corners
        return Box(*corners.min(axis=0).tolist(), *corners.max(axis=0).tolist())

    @property
    def area(self) -> float:
        return self.width * self.height

    def moved(self, dx: float, dy: float) -> "RotatedBox":
        return RotatedBox(self.x + dx, self.y + dy, self.width, self.height, self.angle)

    def scaled(self, x_factor: float, y_factor: float) -> "RotatedBox":
        """Unequal factors would shear it. It keeps its area's share, and its long side's line."""
        is_wide = self.width >= self.height
        along = math.radians(self.angle + (0 if is_wide else 90))
        dx, dy = math.cos(along) * x_factor, math.sin(along) * y_factor
        turn = math.degrees(math.remainder(math.atan2(dy, dx) - along, math.tau))
        factors = math.hypot(dx, dy), x_factor * y_factor / math.hypot(dx, dy)
        across, down = factors if is_wide else factors[::-1]
        size = self.width * across, self.height * down
        return RotatedBox(self.x * x_factor, self.y * y_factor, *size, self.angle + turn)


class Polygon(Struct, frozen=True, tag="polygon", gc=False):
    """Always valid, and never empty. Make one with `from_parts` or `from_geometry`."""

    wkb: bytes
    """As well-known binary, it can be hashed and stored, at 16 bytes a vertex."""

    @classmethod
    def from_parts(cls, parts: Iterable[Iterable[ArrayLike]]) -> "Polygon | None":
        """Parts that overlap are united, and crossing edges are untangled. None without area."""
        pieces = []
        for part in parts:
            outer, *holes = (np.asarray(ring, np.float64).reshape(-1, 2) for ring in part)
            if len(outer) >= 3:
                pieces.append(shapely.Polygon(outer, [ring for ring in holes if len(ring) >= 3]))
        return cls.from_geometry(shapely.MultiPolygon(pieces))

    @classmethod
    def from_geometry(cls, geometry: shapely.Geometry) -> "Polygon | None":
        """Points and lines are dropped. A valid one keeps its vertices, in their order."""
        if not shapely.is_valid(geometry):
            geometry = shapely.make_valid(geometry, method="structure", keep_collapsed=False)
        every = shapely.get_parts(shapely.get_parts(geometry))
        pieces = every[shapely.area(every) > 0]
        whole = shapely.multipolygons(pieces)
        return cls(shapely.to_wkb(whole, byte_order=1)) if len(pieces) else None

    @property
    def geometry(self) -> shapely.Geometry:
        return shapely.from_wkb(self.wkb)

    @property
    def parts(self) -> list[Part]:
        pieces = shapely.get_parts(self.geometry)
        return [[shapely.get_coordinates(it)[:-1] for it in shapely.get_rings(p)] for p in pieces]

    @property
    def bounds(self) -> Box:
        return Box(*shapely.bounds(self.geometry).tolist())

    @property
    def area(self) -> float:
        return float(shapely.area(self.geometry))

    def moved(self, dx: float, dy: float) -> "Polygon":
        return self._mapped((1, 1), (dx, dy))

    def scaled(self, x_factor: float, y_factor: float) -> "Polygon":
        return self._mapped((x_factor, y_factor), (0, 0))

    def _mapped(self, factors: tuple[float, float], offset: tuple[float, float]) -> "Polygon":
        # Rounding can make rings cross where they only touched.
        mapped = shapely.transform(self.geometry, lambda points: points * factors + offset)
        if (polygon := Polygon.from_geometry(mapped)) is None:
            raise ValueError("No area is left of the polygon.")
        return polygon


Outline: TypeAlias = RotatedBox | Polygon
Shape: TypeAlias = Box | RotatedBox | Polygon


def kind_of(shape: Shape) -> ShapeKind:
    if isinstance(shape, Box):
        return ShapeKind.BOX
    return ShapeKind.ROTATED if isinstance(shape, RotatedBox) else ShapeKind.POLYGON


def bounds_of(shape: Shape) -> Box:
    return shape if isinstance(shape, Box) else shape.bounds


def outline_of(shape: Shape) -> Outline | None:
    return None if isinstance(shape, Box) else shape


def geometry_of(shape: Shape) -> shapely.Geometry:
    return shapely.box(*shape) if isinstance(shape, Box) else shape.geometry


def geometries_of(outlines: Sequence[Outline | None]) -> NDArray[np.object_]:
    return np.fromiter((it and it.geometry for it in outlines), object, len(outlines))


def converted(shape: Shape, kind: ShapeKind) -> Shape:
    """The smallest shape of that kind that holds this one."""
    if kind == ShapeKind.POLYGON:
        return Polygon.from_geometry(geometry_of(shape)) or shape
    return RotatedBox.around(shape) if kind == ShapeKind.ROTATED else bounds_of(shape)


def within(shape: Shape, width: float, height: float) -> tuple[Box, Outline | None] | None:
    """A label's `box` and `outline` on a picture of this size, or None if it lies outside.

    A rotated box stays whole, as a clipped one would be no rectangle. Only its bounds are clipped.
    """
    bounds = bounds_of(shape)
    box = bounds.clipped(width, height)
    if box.is_empty:
        return None
    if isinstance(shape, Box) or box == bounds:
        return box, outline_of(shape)
    inside = Polygon.from_geometry(shapely.intersection(shape.geometry, shapely.box(*box)))
    if inside is None:
        return None
    return (box, shape) if isinstance(shape, RotatedBox) else (inside.bounds, inside)


def intersections(first: Any, second: Any) -> Any:
    """Also of arrays. Without a grid, Shapely may find that near twins share nothing."""
    return shapely.intersection(first, second, grid_size=_GRID_PX)


def shape_iou(first: Shape, second: Shape) -> float:
    """By the shapes' own areas, not by their bounds."""
    shared = float(shapely.area(intersections(geometry_of(first), geometry_of(second))))
    return shared and shared / (first.area + second.area - shared)

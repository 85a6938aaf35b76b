"""The geometry of dragging a shape: where it can be held, and where it ends up."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from msgspec.structs import replace
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QTransform

from darkloom.vision.boxes import Box, as_corners
from darkloom.vision.reshaping import Vertex, with_vertex
from darkloom.vision.shapes import Part, Polygon, Ring, RotatedBox
from darkloom_app.widgets.boxes import Figure

REACH = 7
"""How near to a handle the pointer must be, in screen pixels."""
KNOB_OFFSET = 24
"""How far the handle that turns a rotated box stands off its side, in screen pixels."""
ANGLE_STEP = 15
CORNERS = ((-1, -1), (1, -1), (1, 1), (-1, 1))
SIDES = ((0, -1), (1, 0), (0, 1), (-1, 0))

Cursor = Qt.CursorShape
_RESIZING = Cursor.SizeHorCursor, Cursor.SizeFDiagCursor, Cursor.SizeVerCursor
_RESIZING_BY_EIGHTHS = (*_RESIZING, Cursor.SizeBDiagCursor)


@dataclass(frozen=True)
class SideGrip:
    """Which sides follow the pointer: -1 is left or top, 1 is right or bottom, 0 is neither."""

    box: Box | RotatedBox
    x: int
    y: int

    @property
    def place(self) -> QPointF:
        half = QPointF(self.x * self.box.width, self.y * self.box.height) / 2
        return _axes(self.box).map(half)

    @property
    def cursor(self) -> Qt.CursorShape:
        turn = self.box.angle if isinstance(self.box, RotatedBox) else 0
        eighths = round((math.degrees(math.atan2(self.y, self.x)) + turn) / 45)
        return _RESIZING_BY_EIGHTHS[eighths % 4]

    def pulled(self, by: QPointF, bounds: QRectF, stepped: bool) -> Box | RotatedBox:
        """Along the box's own axes. A side may cross the opposite side."""
        box = self.box
        if isinstance(box, Box):
            return self._pulled(box, by).clipped(bounds.width(), bounds.height())
        by = QTransform().rotate(-box.angle).map(by)
        own = self._pulled(Box.around(0, 0, box.width, box.height), by)
        x, y = _axes(box).map(QPointF(*own.centre)).toTuple()
        return RotatedBox(x, y, own.width, own.height, box.angle)

    def _pulled(self, box: Box, by: QPointF) -> Box:
        left, right = box.left + by.x() * (self.x < 0), box.right + by.x() * (self.x > 0)
        top, bottom = box.top + by.y() * (self.y < 0), box.bottom + by.y() * (self.y > 0)
        return Box.between(left, top, right, bottom)


@dataclass(frozen=True)
class TurnGrip:
    box: RotatedBox
    zoom: float
    cursor = Cursor.PointingHandCursor

    @property
    def place(self) -> QPointF:
        """Below the box, as its name is above."""
        return _axes(self.box).map(QPointF(0, self.box.height / 2 + KNOB_OFFSET / self.zoom))

    def pulled(self, by: QPointF, bounds: QRectF, stepped: bool) -> RotatedBox:
        to = self.place + by
        angle = math.degrees(math.atan2(self.box.x - to.x(), to.y() - self.box.y))
        return replace(self.box, angle=ANGLE_STEP * round(angle / ANGLE_STEP) if stepped else angle)


@dataclass(frozen=True)
class VertexGrip:
    parts: list[Part]
    vertex: Vertex
    place: QPointF
    is_new: bool = False
    """It is on an edge, where there is no vertex yet."""
    cursor = Cursor.PointingHandCursor

    def pulled(self, by: QPointF, bounds: QRectF, stepped: bool) -> list[Part]:
        """The rings may cross while it is on its way."""
        at = clamped(self.place + by, bounds).toTuple()
        return with_vertex(self.parts, self.vertex, at, is_new=self.is_new)


Grip: TypeAlias = SideGrip | TurnGrip | VertexGrip


def clamped(point: QPointF, bounds: QRectF) -> QPointF:
    x = min(max(point.x(), bounds.left()), bounds.right())
    return QPointF(x, min(max(point.y(), bounds.top()), bounds.bottom()))


def handles(box: Box | RotatedBox, zoom: float) -> list[SideGrip | TurnGrip]:
    """A small box has only its corners, to leave somewhere to move it by."""
    is_roomy = min(box.width, box.height) * zoom >= 5 * REACH
    sides = [SideGrip(box, *signs) for signs in (CORNERS + SIDES if is_roomy else CORNERS)]
    return [*sides, TurnGrip(box, zoom)] if isinstance(box, RotatedBox) else [*sides]


def handle_at(figure: Figure, at: QPointF, zoom: float) -> Grip | None:
    """Of a figure that is selected."""
    if isinstance(shape := figure.editable, Polygon):
        reach = min(REACH / zoom, min(figure.rect.width(), figure.rect.height()) / 5)
        is_close = figure.rect.adjusted(-reach, -reach, reach, reach).contains(at)
        return _vertex_at(figure.parts, at, reach) if is_close or figure.waiting else None

    def distance(place: QPointF) -> float:
        return max(abs(place.x() - at.x()), abs(place.y() - at.y()))

    nearest = min(handles(shape, zoom), key=lambda grip: distance(grip.place))
    reach = min(REACH / zoom, distance(_axes(shape).map(QPointF())))
    return nearest if distance(nearest.place) <= reach else None


def grip_within(figure: Figure, at: QPointF, zoom: float) -> Grip | None:
    """From inside, a box is held by any side that is near, so resizing needs no click first."""
    if isinstance(box := figure.editable, Polygon) or figure.waiting:
        return None

    def side(offset: float, size: float) -> int:
        inner = size / 2 - min(REACH / zoom, size / 5)
        return (offset >= inner) - (offset <= -inner)

    own = _axes(box).inverted()[0].map(at)
    x, y = side(own.x(), box.width), side(own.y(), box.height)
    return SideGrip(box, x, y) if x or y else None


def leeway(figures: Sequence[Figure], bounds: QRectF) -> QRectF:
    """The offsets by which all can move. A rotated box may overhang, as far as its centre."""
    corners = as_corners(
        [
            (box.x, box.y) * 2 if isinstance(box := it.outline, RotatedBox) else it.corners
            for it in figures
        ]
    )
    least = np.minimum(-corners[:, :2].min(axis=0), 0)
    most = np.maximum(bounds.size().toTuple() - corners[:, 2:].max(axis=0), 0)
    return QRectF(QPointF(*least), QPointF(*most))


def _axes(box: Box | RotatedBox) -> QTransform:
    """From offsets along the box's own sides to the picture."""
    if isinstance(box, Box):
        return QTransform.fromTranslate(*box.centre)
    return QTransform.fromTranslate(box.x, box.y).rotate(box.angle)


def _vertex_at(parts: list[Part], at: QPointF, reach: float) -> VertexGrip | None:
    """The nearest vertex or, failing that, a new one on the nearest edge."""
    point = np.array(at.toTuple())
    for is_new in (False, True):
        found = []
        for n, part in enumerate(parts):
            for m, ring in enumerate(part):
                places = _nearest_on_edges(ring, point) if is_new else ring
                k = int((distances := np.hypot(*(places - point).T)).argmin())
                found.append((distances[k], Vertex(n, m, k + is_new), places[k].tolist()))
        distance, vertex, place = min(found)
        if distance <= reach:
            return VertexGrip(parts, vertex, QPointF(*place), is_new)
    return None


def _nearest_on_edges(ring: Ring, point: Ring) -> Ring:
    edges = np.roll(ring, -1, axis=0) - ring
    shares = ((point - ring) * edges).sum(axis=1) / np.maximum((edges**2).sum(axis=1), 1e-12)
    nearest: Ring = ring + edges * shares.clip(0, 1)[:, None]
    return nearest

"""What the canvas paints besides shapes: crosshair, handles, rings, a hint and the overview."""

from collections.abc import Iterable, Sequence

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen, QPolygonF, QTransform

from darkloom.vision.shapes import Part, Polygon, RotatedBox
from darkloom_app.widgets.boxes import (
    HALO,
    Figure,
    are_crowded,
    outline_pen,
    paint_path,
    points_of,
)
from darkloom_app.widgets.grips import SideGrip, TurnGrip, handles
from darkloom_app.widgets.painting import faded

WHITE = QColor("white")
OVERVIEW_SIZE = QSizeF(96, 72)
DOT_RADIUS = 4.5
VERTEX_SPACING = 8
"""Of vertices that are closer on the screen than this, only some get a dot."""


def paint_crosshair(painter: QPainter, at: QPointF) -> None:
    size = painter.window()
    lines = [QLineF(0, at.y(), size.width(), at.y()), QLineF(at.x(), 0, at.x(), size.height())]
    for pen in (QPen(HALO), QPen(QColor(255, 255, 255, 170), 1, Qt.PenStyle.DashLine)):
        painter.setPen(pen)
        painter.drawLines(lines)


def paint_dots(
    painter: QPainter, places: Iterable[QPointF], radius: float = DOT_RADIUS, fill: QColor = WHITE
) -> None:
    """At places on the screen."""
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QPen(QColor("black"), 1))
    painter.setBrush(fill)
    for place in places:
        painter.drawEllipse(place, radius, radius)
    painter.restore()


def paint_line(
    painter: QPainter, corners: Sequence[QPointF], to_screen: QTransform, colour: QColor
) -> None:
    path = QPainterPath()
    path.addPolygon(QPolygonF(corners))
    paint_path(painter, to_screen.map(path), colour)


def paint_wash(painter: QPainter, figure: Figure, to_screen: QTransform) -> None:
    if figure.parts:
        painter.fillPath(to_screen.map(figure.path), faded(figure.colour, 50))
    else:
        painter.fillRect(to_screen.mapRect(figure.rect), faded(figure.colour, 50))


def paint_handles(painter: QPainter, figure: Figure, to_screen: QTransform) -> None:
    if isinstance(shape := figure.editable, Polygon):
        paint_vertices(painter, figure.parts, to_screen)
        return
    zoom = to_screen.m11()
    if isinstance(shape, RotatedBox):
        stalk = SideGrip(shape, 0, 1).place, TurnGrip(shape, zoom).place
        paint_line(painter, stalk, to_screen, figure.colour)
    radius = min(max(min(shape.width, shape.height) * zoom / 6, 2.5), DOT_RADIUS)
    paint_dots(painter, (to_screen.map(grip.place) for grip in handles(shape, zoom)), radius)


def paint_vertices(painter: QPainter, parts: Sequence[Part], to_screen: QTransform) -> None:
    every = np.concatenate([ring for part in parts for ring in part])
    places = every * to_screen.m11() + (to_screen.dx(), to_screen.dy())
    places = places[((places >= 0) & (places <= painter.window().size().toTuple())).all(axis=1)]
    _, apart = np.unique(places // VERTEX_SPACING @ (1, 1j), return_index=True)
    is_dense = len(apart) < 0.8 * len(places)
    paint_dots(painter, points_of(places[apart]).toList(), 2 if is_dense else 3.5)


def paint_rings(painter: QPainter, figures: Sequence[Figure], to_screen: QTransform) -> None:
    """Marks the members of a selection of several, which have no handles. It goes under them."""
    outlined = [it for it in figures if it.outline]
    is_crowded = are_crowded(outlined)
    boxed = [it for it in figures if is_crowded or not it.outline]
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.setPen(outline_pen(WHITE, 2))
    painter.drawRects([to_screen.mapRect(it.rect).toRect().adjusted(-3, -3, 3, 3) for it in boxed])
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    for figure in [] if is_crowded else outlined:
        painter.strokePath(to_screen.map(figure.path), QPen(WHITE, 7))
    painter.restore()


def paint_hint(painter: QPainter, text: str) -> None:
    window, metrics = QRectF(painter.window()), painter.fontMetrics()
    text = metrics.elidedText(text, Qt.TextElideMode.ElideRight, int(window.width()) - 40)
    pill = QRectF(0, 0, metrics.horizontalAdvance(text) + 24, metrics.height() + 8)
    pill.moveCenter(QPointF(window.center().x(), window.bottom() - pill.height() / 2 - 2))
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(0, 0, 0, 200))
    painter.drawRoundedRect(pill, 6, 6)
    painter.setPen(WHITE)
    painter.drawText(pill, Qt.AlignmentFlag.AlignCenter, text)
    painter.restore()


def paint_overview(painter: QPainter, bounds: QRectF, in_sight: QRectF) -> None:
    """Says that part of the picture is out of sight, which is easy to forget on the next one."""
    size = bounds.size().scaled(OVERVIEW_SIZE, Qt.AspectRatioMode.KeepAspectRatio)
    whole = QRectF(QPointF(), size)
    whole.moveBottomRight(QRectF(painter.window()).bottomRight() - QPointF(12, 12))
    scale = size.width() / bounds.width()
    shrink = QTransform(scale, 0, 0, scale, whole.left(), whole.top())
    for rect, fill in ((whole, HALO), (shrink.mapRect(in_sight & bounds), QColor("#80ffffff"))):
        painter.setPen(WHITE)
        painter.setBrush(fill)
        painter.drawRect(rect.toRect())

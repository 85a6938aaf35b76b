"""Lines and zones on the picture, with their handles while they are edited."""

from collections.abc import Sequence

from PySide6.QtCore import QLineF, QPointF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen, QPolygonF, QTransform

from darkloom.live.frame_results import RegionMark
from darkloom.vision.drawing import Point
from darkloom_app.widgets import marks
from darkloom_app.widgets.boxes import HALO, paint_path
from darkloom_app.widgets.painting import faded

WASH = 40
WIDEST_ARROW = 36
"""In screen pixels, however far the view is zoomed."""


def paint_region(
    painter: QPainter, mark: RegionMark, to_screen: QTransform, *, is_washed: bool = False
) -> None:
    """At rest a zone is not filled, which would tint the action and cost time in every frame."""
    colour = QColor(mark.region.colour)
    _paint_outline(painter, to_screen.map(_polygon(mark.corners)), colour, is_washed)
    if mark.arrow:
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(HALO, 1))
        painter.setBrush(colour)
        painter.drawPolygon(_within_limit(to_screen.map(_polygon(mark.arrow))))
        painter.restore()


def paint_handles(painter: QPainter, mark: RegionMark, to_screen: QTransform) -> None:
    marks.paint_dots(painter, to_screen.map(_polygon(mark.corners)).toList())


def paint_sketch(painter: QPainter, corners: Sequence[Point]) -> None:
    """The corners are on the screen, and the last is under the pointer."""
    polygon = _polygon(corners)
    _paint_outline(painter, polygon, marks.WHITE, True)
    marks.paint_dots(painter, polygon.toList()[1:], 3)
    marks.paint_dots(painter, polygon.toList()[:1])


def _paint_outline(painter: QPainter, polygon: QPolygonF, colour: QColor, is_washed: bool) -> None:
    path = QPainterPath()
    path.addPolygon(polygon)
    if polygon.size() > 2:
        path.closeSubpath()
        if is_washed:
            path.setFillRule(Qt.FillRule.OddEvenFill)  # As counting has it, where edges cross.
            painter.fillPath(path, faded(colour, WASH))
    paint_path(painter, path, colour)


def _within_limit(arrow: QPolygonF) -> QPolygonF:
    base = QLineF(arrow.at(0), arrow.at(1))
    scale, middle = WIDEST_ARROW / max(base.length(), WIDEST_ARROW), base.center()
    return QPolygonF([middle + (it - middle) * scale for it in arrow.toList()])


def _polygon(corners: Sequence[Point]) -> QPolygonF:
    return QPolygonF([QPointF(*it) for it in corners])

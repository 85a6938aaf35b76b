"""What the canvas paints besides boxes: crosshair, handles, rings and the overview."""

from collections.abc import Sequence

from PySide6.QtCore import QLineF, QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QTransform

from darkloom_app.widgets.boxes import HALO, Figure, outline_pen
from darkloom_app.widgets.grips import handles

WHITE = QColor("white")
OVERVIEW_SIZE = QSizeF(96, 72)


def paint_crosshair(painter: QPainter, at: QPointF) -> None:
    size = painter.window()
    lines = [QLineF(0, at.y(), size.width(), at.y()), QLineF(at.x(), 0, at.x(), size.height())]
    for pen in (QPen(HALO), QPen(QColor(255, 255, 255, 170), 1, Qt.PenStyle.DashLine)):
        painter.setPen(pen)
        painter.drawLines(lines)


def paint_handles(painter: QPainter, on_screen: QRectF) -> None:
    radius = min(max(min(on_screen.width(), on_screen.height()) / 6, 2.5), 4.5)
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QPen(QColor("black"), 1))
    painter.setBrush(WHITE)
    for grip in handles(on_screen):
        painter.drawEllipse(grip.on(on_screen), radius, radius)
    painter.restore()


def paint_rings(painter: QPainter, shapes: Sequence[Figure], to_screen: QTransform) -> None:
    """Marks the members of a selection of several, which have no handles."""
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.setPen(outline_pen(WHITE, 2))
    painter.drawRects([to_screen.mapRect(s.rect).toRect().adjusted(-3, -3, 3, 3) for s in shapes])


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

"""A class's name on its colour: filled for a label, dashed for a suggestion."""

from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QColor, QPainter

from darkloom_app.widgets import theme
from darkloom_app.widgets.boxes import ink_on, outline_pen

_PAD = 6


def paint_chip(
    painter: QPainter, room: QRect, colour: QColor, name: str, score: float | None = None
) -> None:
    """At the left of `room`. A long name gives way to the score."""
    metrics, ending = painter.fontMetrics(), "" if score is None else f"? {score:.0%}"
    most = room.width() - 2 * _PAD - metrics.horizontalAdvance(ending)
    text = metrics.elidedText(name, Qt.TextElideMode.ElideMiddle, most) + ending
    chip = QRectF(room).adjusted(0.5, 0.5, 0, -0.5)
    chip.setWidth(metrics.horizontalAdvance(text) + 2 * _PAD)
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    wash = QColor(colour.red(), colour.green(), colour.blue(), 255 if score is None else 40)
    painter.setBrush(wash)
    painter.setPen(outline_pen(colour, 1, dashed=score is not None))
    painter.drawRoundedRect(chip, 4, 4)
    painter.setPen(ink_on(colour) if score is None else QColor(theme.colours().text))
    painter.drawText(chip, Qt.AlignmentFlag.AlignCenter, text)
    painter.restore()

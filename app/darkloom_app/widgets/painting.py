"""Words and colours for the widgets that paint themselves."""

from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QColor, QPainter

from darkloom_app.widgets import theme
from darkloom_app.widgets.boxes import ink_on, outline_pen

Align, Elide = Qt.AlignmentFlag, Qt.TextElideMode
_PAD = 6


def write(
    painter: QPainter,
    place: QRect | QRectF,
    text: str,
    tone: str = "muted",
    align: Qt.AlignmentFlag = Align.AlignLeft,
    elide: Qt.TextElideMode = Elide.ElideNone,
) -> None:
    """Halfway down `place`. `tone` names one of the theme's colours."""
    painter.setPen(QColor(getattr(theme.colours(), tone)))
    text = painter.fontMetrics().elidedText(text, elide, int(place.width()))
    painter.drawText(place, align | Align.AlignVCenter, text)


def faded(colour: QColor | str, opacity: int) -> QColor:
    copy = QColor(colour)
    copy.setAlpha(opacity)
    return copy


def paint_chip(
    painter: QPainter, room: QRect, colour: QColor, name: str, score: float | None = None
) -> None:
    """At the left of `room`: filled for a label, dashed for a suggestion, which has a score."""
    metrics, ending = painter.fontMetrics(), "" if score is None else f"? {score:.0%}"
    most = room.width() - 2 * _PAD - metrics.horizontalAdvance(ending)
    text = metrics.elidedText(name, Qt.TextElideMode.ElideMiddle, most) + ending
    chip = QRectF(room).adjusted(0.5, 0.5, 0, -0.5)
    chip.setWidth(metrics.horizontalAdvance(text) + 2 * _PAD)
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setBrush(faded(colour, 255 if score is None else 40))
    painter.setPen(outline_pen(colour, 1, dashed=score is not None))
    painter.drawRoundedRect(chip, 4, 4)
    painter.setPen(ink_on(colour) if score is None else QColor(theme.colours().text))
    painter.drawText(chip, Qt.AlignmentFlag.AlignCenter, text)
    painter.restore()

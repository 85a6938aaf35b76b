"""Painting boxes, the same way on every page."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QPainter, QPen, QTransform

from darkloom.vision.boxes import Box

HALO = QColor(0, 0, 0, 130)
CHIP_WIDTH_LIMIT = 180
# Past this many, names hide the objects more than they help.
CHIP_COUNT_LIMIT = 60


@dataclass(frozen=True)
class Shape:
    """A box to show. `rect` is in pixels of the picture."""

    key: int
    rect: QRectF
    colour: QColor
    caption: str
    dashed: bool = False

    @cached_property
    def corners(self) -> Box:
        return box_of(self.rect)


def rect_of(corners: tuple[float, float, float, float]) -> QRectF:
    left, top, right, bottom = corners
    return QRectF(left, top, right - left, bottom - top)


def box_of(rect: QRectF) -> Box:
    return Box(rect.left(), rect.top(), rect.right(), rect.bottom())


def paint_shapes(
    painter: QPainter, shapes: Sequence[Shape], to_screen: QTransform, first: Shape | None = None
) -> None:
    """Outlines, then as many names as fit without covering each other, starting with `first`."""
    window = QRectF(painter.window())
    placed = [(shape, to_screen.mapRect(shape.rect)) for shape in shapes]
    placed = [(shape, rect) for shape, rect in placed if rect.intersects(window)]
    by_pen: dict[tuple[int, bool], list[QRect]] = defaultdict(list)
    for shape, rect in placed:
        by_pen[shape.colour.rgba(), shape.dashed].append(rect.toRect())
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.setPen(outline_pen(HALO, 4))
    for rects in by_pen.values():
        painter.drawRects(rects)
    for (colour, dashed), rects in by_pen.items():
        painter.setPen(outline_pen(QColor.fromRgba(colour), 2, dashed))
        painter.drawRects(rects)

    named = placed if len(placed) <= CHIP_COUNT_LIMIT else []
    if first:
        named = [(first, to_screen.mapRect(first.rect)), *named]
    _paint_chips(painter, named)


def _paint_chips(painter: QPainter, named: list[tuple[Shape, QRectF]]) -> None:
    painter.save()
    font = painter.font()
    font.setPointSizeF(font.pointSizeF() * 0.85)
    painter.setFont(font)
    metrics = QFontMetricsF(font)
    taken: list[QRectF] = []
    for shape, rect in named:
        text = metrics.elidedText(shape.caption, Qt.TextElideMode.ElideMiddle, CHIP_WIDTH_LIMIT)
        width, height = round(metrics.horizontalAdvance(text)), round(metrics.height())
        chip = QRectF(0, 0, width + 10, height + 2)
        chip.moveTo(round(rect.left()) - 1, max(0, round(rect.top()) - chip.height()))
        chip.moveLeft(max(min(chip.left(), painter.window().width() - chip.width()), 0))
        if text and not any(chip.intersects(other) for other in taken):
            taken.append(chip)
            painter.fillRect(chip, shape.colour)
            painter.setPen(ink_on(shape.colour))
            painter.drawText(chip, Qt.AlignmentFlag.AlignCenter, text)
    painter.restore()


def outline_pen(colour: QColor, width: int, dashed: bool = False) -> QPen:
    pen = QPen(colour, width)
    if dashed:
        pen.setCapStyle(Qt.PenCapStyle.FlatCap)
        pen.setDashPattern([3, 2.5])
    pen.setJoinStyle(Qt.PenJoinStyle.MiterJoin)
    return pen


def ink_on(colour: QColor) -> QColor:
    luma = 0.299 * colour.redF() + 0.587 * colour.greenF() + 0.114 * colour.blueF()
    return QColor("black" if luma > 0.4 else "white")

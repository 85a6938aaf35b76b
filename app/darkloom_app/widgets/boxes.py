"""Painting boxes and outlines, the same way on every page."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PySide6.QtCore import QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QPainter, QPainterPath, QPen, QPolygonF, QTransform

from darkloom.vision.boxes import Box
from darkloom.vision.captions import caption_anchor
from darkloom.vision.shapes import Outline, Part, Ring, Shape, bounds_of, outline_of

HALO = QColor(0, 0, 0, 130)
CHIP_WIDTH_LIMIT = 180
# Past this many, names hide the objects more than they help.
CHIP_COUNT_LIMIT = 60
WIDE_VERTEX_LIMIT = 2_000
"""Past this many, outlines are hairlines, which Qt draws many times faster."""
PATH_COST = 16
"""A path costs as much as this many more vertices."""


@dataclass(frozen=True)
class Figure:
    """A shape to show. `rect` is its bounds, in pixels of the picture."""

    key: int
    rect: QRectF
    colour: QColor
    caption: str
    dashed: bool = False
    outline: Outline | None = None
    waiting: Outline | None = None
    """An outline that is suggested for a plain box."""

    @classmethod
    def of(
        cls, key: int, shape: Shape, colour: QColor, caption: str = "", dashed: bool = False
    ) -> "Figure":
        return cls(key, rect_of(bounds_of(shape)), colour, caption, dashed, outline_of(shape))

    @cached_property
    def corners(self) -> Box:
        return box_of(self.rect)

    @property
    def shape(self) -> Shape:
        return self.outline or self.corners

    @property
    def editable(self) -> Shape:
        """What has the handles. Correcting a waiting outline accepts it."""
        return self.waiting or self.shape

    @cached_property
    def parts(self) -> list[Part]:
        """Of its outline, or of the one that waits."""
        return outline.parts if (outline := self.outline or self.waiting) else []

    @cached_property
    def path(self) -> QPainterPath:
        return path_through(self.parts)

    @cached_property
    def anchor(self) -> QPointF:
        """Where its name goes."""
        if self.outline is None:
            return self.rect.topLeft()
        return QPointF(*caption_anchor(np.concatenate([part[0] for part in self.parts])))

    def with_shape(self, shape: Shape) -> "Figure":
        return Figure.of(self.key, shape, self.colour, self.caption, self.dashed)

    def moved(self, by: QPointF) -> "Figure":
        outlines = (it and it.moved(by.x(), by.y()) for it in (self.outline, self.waiting))
        look = self.colour, self.caption, self.dashed
        return Figure(self.key, self.rect.translated(by), *look, *outlines)


def rect_of(corners: tuple[float, float, float, float]) -> QRectF:
    left, top, right, bottom = corners
    return QRectF(left, top, right - left, bottom - top)


def box_of(rect: QRectF) -> Box:
    return Box(rect.left(), rect.top(), rect.right(), rect.bottom())


def points_of(ring: Ring) -> QPolygonF:
    return QPolygonF([QPointF(x, y) for x, y in ring.tolist()])


def path_through(parts: Iterable[Part]) -> QPainterPath:
    """Filling it leaves the holes open."""
    path = QPainterPath()
    for part in parts:
        for ring in part:
            path.addPolygon(points_of(ring))
            path.closeSubpath()
    return path


def paint_shapes(
    painter: QPainter,
    shapes: Sequence[Figure],
    to_screen: QTransform,
    first: Figure | None = None,
    thin: bool = False,
) -> None:
    """Outlines, then as many names as fit without covering each other, starting with `first`."""
    window = QRectF(painter.window())
    placed = [(shape, to_screen.mapRect(shape.rect)) for shape in shapes]
    placed = [(shape, rect) for shape, rect in placed if rect.intersects(window)]
    rects: dict[tuple[int, bool], list[QRect]] = defaultdict(list)
    for shape, rect in placed:
        if shape.outline is None:
            rects[shape.colour.rgba(), shape.dashed].append(rect.toRect())
    _paint_rects(painter, rects)
    _paint_outlines(painter, [it for it, _ in placed if it.outline or it.waiting], to_screen, thin)

    named = [shape for shape, _ in placed] if len(placed) <= CHIP_COUNT_LIMIT else []
    named = [first, *named] if first else named
    _paint_chips(painter, [(shape, to_screen.map(shape.anchor)) for shape in named])


def paint_path(
    painter: QPainter, path: QPainterPath, colour: QColor, dashed: bool = False, thin: bool = False
) -> None:
    """With a halo. The path is in screen pixels."""
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    if thin or path.elementCount() > WIDE_VERTEX_LIMIT:
        style = Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine
        painter.strokePath(path.translated(1, 1), QPen(HALO, 0))
        painter.strokePath(path, QPen(colour, 0, style))
    else:
        for pen in (outline_pen(HALO, 4), outline_pen(colour, 2, dashed)):
            pen.setJoinStyle(Qt.PenJoinStyle.BevelJoin)  # A mitre would overshoot a sharp corner.
            painter.strokePath(path, pen)
    painter.restore()


def are_crowded(outlined: Iterable[Figure]) -> bool:
    return sum(it.path.elementCount() + PATH_COST for it in outlined) > WIDE_VERTEX_LIMIT


def _paint_outlines(
    painter: QPainter, figures: list[Figure], to_screen: QTransform, thin: bool
) -> None:
    """Wide lines are quickest one path at a time, and hairlines all at once."""
    if not (thin or are_crowded(figures)):
        for it in figures:
            paint_path(painter, to_screen.map(it.path), it.colour, it.dashed or not it.outline)
        return
    by_pen: dict[tuple[int, bool], QPainterPath] = defaultdict(QPainterPath)
    for it in figures:
        by_pen[it.colour.rgba(), it.dashed or not it.outline].addPath(it.path)
    for (colour, dashed), path in by_pen.items():
        paint_path(painter, to_screen.map(path), QColor.fromRgba(colour), dashed, thin=True)


def _paint_rects(painter: QPainter, by_pen: dict[tuple[int, bool], list[QRect]]) -> None:
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.setPen(outline_pen(HALO, 4))
    for rects in by_pen.values():
        painter.drawRects(rects)
    for (colour, dashed), rects in by_pen.items():
        painter.setPen(outline_pen(QColor.fromRgba(colour), 2, dashed))
        painter.drawRects(rects)


def _paint_chips(painter: QPainter, named: list[tuple[Figure, QPointF]]) -> None:
    painter.save()
    font = painter.font()
    font.setPointSizeF(font.pointSizeF() * 0.85)
    painter.setFont(font)
    metrics = QFontMetricsF(font)
    taken: list[QRectF] = []
    for shape, anchor in named:
        text = metrics.elidedText(shape.caption, Qt.TextElideMode.ElideMiddle, CHIP_WIDTH_LIMIT)
        width, height = round(metrics.horizontalAdvance(text)), round(metrics.height())
        chip = QRectF(0, 0, width + 10, height + 2)
        chip.moveTo(round(anchor.x()) - 1, max(0, round(anchor.y()) - chip.height()))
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

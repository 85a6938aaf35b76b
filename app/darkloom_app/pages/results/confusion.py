"""The confusion matrix, for as many classes as fit."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QPoint, QRect, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from darkloom.evaluation.confusion import Confusion
from darkloom.evaluation.mistakes import NOTHING
from darkloom.evaluation.review import Review
from darkloom_app.widgets import theme
from darkloom_app.widgets.controls import plain_tooltip
from darkloom_app.widgets.painting import Align, write

NAME_WIDTH, HEAD_HEIGHT, MARGIN = 144, 92, 16
CELL_HEIGHTS, CELL_WIDTHS = (24, 64), (48, 120)
"""Least and most."""


class ConfusionView(QWidget):
    cell_wanted = Signal(int, int)
    """With the labelled and the detected class, of which one may be `NOTHING`."""

    def __init__(self) -> None:
        super().__init__(accessibleName="Confusion matrix", mouseTracking=True)
        self._confusion: Confusion | None = None
        self._names: Sequence[str] = ()
        self._lists_right = False

    def show_confusion(self, review: Review) -> None:
        self._confusion, self._names = review.confusion, review.classes
        self._lists_right = bool(len(review.right_answers))
        self.update()

    @property
    def lines(self) -> list[int | None]:
        """The class of each row and column. None stands for all that there is no room for."""
        classes = self._confusion.classes if self._confusion else []
        area = self._area
        room = max(min(area.height() // CELL_HEIGHTS[0], area.width() // CELL_WIDTHS[0]), 3)
        nothing = [NOTHING] if self._confusion and self._confusion.has_nothing else []
        if len(classes) + len(nothing) <= room:
            return [*sorted(classes), *nothing]
        return [*classes[: room - 1 - len(nothing)], None, *nothing]

    def cell(self, down: int, across: int, lines: int) -> QRect:
        area = self._area
        width = min(area.width() // lines, CELL_WIDTHS[1])
        height = min(area.height() // lines, CELL_HEIGHTS[1])
        return QRect(area.left() + across * width, area.top() + down * height, width, height)

    @property
    def _area(self) -> QRect:
        return self.rect().adjusted(NAME_WIDTH + MARGIN, HEAD_HEIGHT, -4 * MARGIN, -MARGIN)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._confusion is None:
            return
        lines = self.lines
        classes = [n for n in lines if n is not None and n != NOTHING]
        places = [[*classes, None, NOTHING].index(line) for line in lines]
        counts = self._confusion.matrix(classes)[np.ix_(places, places)]
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._paint_names(painter, lines)
            for (down, across), count in np.ndenumerate(counts):
                is_right = down == across and lines[down] is not None
                cell = self.cell(down, across, len(lines))
                _paint_cell(painter, cell, int(count), shares[down, across], is_right)

    def _paint_names(self, painter: QPainter, lines: list[int | None]) -> None:
        metrics, elide = painter.fontMetrics(), Qt.TextElideMode.ElideRight
        painter.setPen(QColor(theme.colours().muted))
        corner = QRect(MARGIN, 0, NAME_WIDTH - 8, HEAD_HEIGHT - 4)
        axes = f"{'Detected' if NOTHING in lines else 'Taken for'} →\nLabelled ↓"
        painter.drawText(corner, Align.AlignRight | Align.AlignBottom, axes)
        for place, line in enumerate(lines):
            cell, name = self.cell(place, place, len(lines)), self._name(line)
            tone = "muted" if line in (None, NOTHING) else "text"
            left = QRect(MARGIN, cell.top(), NAME_WIDTH - 8, cell.height())
            write(painter, left, name, tone, Align.AlignRight, elide)
            painter.save()
            painter.translate(cell.center().x(), HEAD_HEIGHT - 8)
            if cell.width() == CELL_WIDTHS[1]:
                short = metrics.elidedText(name, elide, cell.width() - 8)
                painter.drawText(-metrics.horizontalAdvance(short) // 2, 0, short)
            else:
                painter.rotate(-40)
                painter.drawText(0, 0, metrics.elidedText(name, elide, HEAD_HEIGHT + 16))
            painter.restore()

    def _name(self, line: int | None) -> str:
        if line is None:
            return "Other classes"
        return "Nothing" if line == NOTHING else self._names[line]

    def _pair_at(self, point: QPoint) -> tuple[int, int] | None:
        lines = self.lines
        first = self.cell(0, 0, len(lines))
        down = (point.y() - first.top()) // max(first.height(), 1)
        across = (point.x() - first.left()) // max(first.width(), 1)
        is_listed = down != across or self._lists_right
        if self._confusion and is_listed and {down, across} <= set(range(len(lines))):
            labelled, detected = lines[down], lines[across]
            if labelled is not None and detected is not None:
                return (labelled, detected) if self._confusion.cells[labelled, detected] else None
        return None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        pair = self._pair_at(event.position().toPoint())
        self.setCursor(Qt.CursorShape.PointingHandCursor if pair else Qt.CursorShape.ArrowCursor)
        self.setToolTip(plain_tooltip(cell_words(*pair, self._names)) if pair else "")

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if pair := self._pair_at(event.position().toPoint()):
            self.cell_wanted.emit(*pair)


def cell_words(labelled: int, detected: int, names: Sequence[str]) -> str:
    if labelled == NOTHING:
        return f"{names[detected]} where no label fits"
    if detected == NOTHING:
        return f"{names[labelled]} that no detection fits"
    if labelled == detected:
        return f"{names[labelled]}, answered rightly"
    return f"{names[labelled]} taken for {names[detected]}"


def _paint_cell(painter: QPainter, cell: QRect, count: int, share: float, is_right: bool) -> None:
    colours = theme.colours()
    fill = QColor(colours.hover if not count else colours.accent if is_right else colours.bad)
    fill.setAlphaF(0.12 + 0.45 * share if count else 0.4)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(fill)
    painter.drawRoundedRect(cell.adjusted(1, 1, -1, -1), 4, 4)
    write(painter, cell, f"{count:,}" if count else "", "text", Align.AlignHCenter)

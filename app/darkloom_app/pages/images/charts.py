"""The Charts tab: class balance, box sizes and box positions."""

import math

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QLayout, QScrollArea, QWidget

from darkloom.datasets.health import SMALLEST_OBJECT_PX
from darkloom.datasets.records import Split
from darkloom.datasets.statistics import GRID, SIZE_EDGES, Balance, Statistics
from darkloom.tasks.detect.sizing import NetworkInput
from darkloom_app.widgets import theme
from darkloom_app.widgets.controls import Text
from darkloom_app.widgets.layout import STRETCH, column, panel, row
from darkloom_app.widgets.painting import Align, Elide, faded, write

Styles = dict[int, tuple[QColor, str]]


class _Plot(QWidget):
    def __init__(self, name: str) -> None:
        super().__init__(accessibleName=name)
        self.setMinimumSize(200, 180)
        self.is_ready = False

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.is_ready:
            with QPainter(self) as painter:
                font = painter.font()
                font.setPointSizeF(font.pointSizeF() * 0.9)
                painter.setFont(font)
                self.paint(painter, QRectF(event.rect()))

    def paint(self, painter: QPainter, in_sight: QRectF) -> None:
        raise NotImplementedError


class _Balance(_Plot):
    """A bar for each class, the commonest first, in which train, val and test fade in turn."""

    ROW, NAME, NUMBER = 24, 150, 72
    SHADES = (255, 160, 80)

    def __init__(self) -> None:
        super().__init__("Class balance")
        self.rows: list[tuple[QColor, str, list[int]]] = []

    def take(self, balance: Balance, styles: Styles) -> None:
        none = dict.fromkeys(Split, 0)
        rows = [(*s, [*balance.get(id, none).values()]) for id, s in styles.items()]
        self.rows = sorted(rows, key=lambda entry: -sum(entry[2]))
        self.setFixedHeight(self.ROW * (len(rows) + 1))

    def paint(self, painter: QPainter, in_sight: QRectF) -> None:
        self._paint_row(painter, 0, "", ["Train", "Validation", "Test"], "muted")
        room = self.width() - self.NAME - 3 * self.NUMBER
        most = max(sum(self.rows[0][2]), 1) if self.rows else 1
        first, last = (int(y // self.ROW) for y in (in_sight.top(), in_sight.bottom()))
        for line in range(max(first, 1), min(last, len(self.rows)) + 1):
            colour, name, counts = self.rows[line - 1]
            self._paint_row(painter, line, name, [f"{n:,}" for n in counts], "text")
            left = float(self.NAME)
            for count, shade in zip(counts, self.SHADES, strict=True):
                bar = QRectF(left, line * self.ROW + 5, room * count / most, self.ROW - 10)
                painter.fillRect(bar, faded(colour, shade))
                left = bar.right()

    def _paint_row(
        self, painter: QPainter, line: int, name: str, numbers: list[str], tone: str
    ) -> None:
        top = line * self.ROW
        write(painter, QRectF(0, top, self.NAME - 8, self.ROW), name, tone, elide=Elide.ElideRight)
        for place, number in enumerate(numbers, -3):
            cell = QRectF(self.width() + place * self.NUMBER, top, self.NUMBER, self.ROW)
            write(painter, cell, number, tone, Align.AlignRight)


class _Sizes(_Plot):
    counts: NDArray[np.int64]
    side_px: float
    """Of a square as large as the network's input."""

    def paint(self, painter: QPainter, in_sight: QRectF) -> None:
        colours, most = theme.colours(), max(int(self.counts.max()), 1)
        margin = painter.fontMetrics().horizontalAdvance(f"{most:,}") + 8
        area = QRectF(self.rect()).adjusted(margin, 8, -12, -22)
        edges_px = SIZE_EDGES * self.side_px

        def x_of(size_px: float) -> float:
            share = math.log(size_px / edges_px[0], edges_px[-1] / edges_px[0])
            return area.left() + area.width() * share

        for count, y in ((0, area.bottom()), (most, area.top())):
            painter.fillRect(QRectF(area.left(), y, area.width(), 1), QColor(colours.border))
            write(painter, QRectF(0, y - 8, margin - 8, 16), f"{count:,}", align=Align.AlignRight)
        for low, high, count in zip(edges_px, edges_px[1:], self.counts, strict=False):
            height = max(area.height() * count / most, 2 if count else 0)
            bar = QRectF(x_of(low), area.bottom() - height, x_of(high) - x_of(low) - 2, height)
            is_small = high <= SMALLEST_OBJECT_PX
            painter.fillRect(bar, QColor(colours.warning if is_small else colours.accent))
        powers = range(math.ceil(math.log2(edges_px[0])), int(self.side_px).bit_length())
        for tick in (2**power for power in powers):
            below = QRectF(x_of(tick) - 20, area.bottom() + 4, 40, 18)
            write(painter, below, str(tick), align=Align.AlignHCenter)
        limit = x_of(SMALLEST_OBJECT_PX)
        painter.setPen(QPen(QColor(colours.warning), 1, Qt.PenStyle.DashLine))
        painter.drawLine(QPointF(limit, area.top()), QPointF(limit, area.bottom()))
        zone = QRectF(area.left(), area.top() + 4, limit - area.left() - 6, 18)
        write(painter, zone, "Too small", "warning", Align.AlignRight)


class _Positions(_Plot):
    counts: NDArray[np.int64]

    def paint(self, painter: QPainter, in_sight: QRectF) -> None:
        colours, counts = theme.colours(), self.counts
        # A few boxes would be mere specks on the full grid.
        side = GRID if counts.sum() > 4 * GRID**2 else GRID // 2
        counts = counts.reshape(side, GRID // side, side, -1).sum(axis=(1, 3))
        across, down = self.width() / side, self.height() / side
        painter.fillRect(self.rect(), QColor(colours.raised))
        shades = 255 * np.sqrt(counts / max(counts.max(), 1))
        for y, x in np.argwhere(counts):
            cell = QRectF(x * across, y * down, across, down)
            painter.fillRect(cell, faded(colours.accent, int(shades[y, x])))


class Charts(QScrollArea):
    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self._balance, self._sizes = _Balance(), _Sizes("Box sizes")
        self._positions = _Positions("Box positions")
        self._positions.setFixedHeight(200)
        self._balance_note, self._sizes_note = Text(look="note"), Text(look="note")
        balance = panel(_titled(self._balance, self._balance_note), "card")
        sizes = panel(_titled(self._sizes, self._sizes_note), "card")
        where = Text("Where their centres lie in the picture.", "note")
        positions = panel(_titled(self._positions, where), "card")
        positions.setFixedWidth(300)
        self._of_boxes = panel(row(sizes, positions, gap=12, grow=sizes))
        self.setWidget(panel(column(self._of_boxes, balance, STRETCH, gap=12, margin=(8, 0))))

    def show_statistics(
        self, balance: Balance, styles: Styles, boxes: tuple[Statistics, NetworkInput] | None
    ) -> None:
        self._balance.take(balance, styles)
        labels = "Boxes" if boxes else "Pictures"
        self._balance_note.setText(
            f"{labels} of each class. One that has few will be learnt and scored poorly."
        )
        self._of_boxes.setVisible(bool(boxes))
        if boxes:
            statistics, usual = boxes
            self._sizes.counts, self._positions.counts = statistics.sizes, statistics.positions
            self._sizes.side_px = usual.side_px
            self._sizes_note.setText(f"Their sides in pixels at {usual}, a default run’s input.")
        for plot in (self._balance, self._sizes, self._positions) if boxes else (self._balance,):
            plot.is_ready = True
            plot.update()


def _titled(plot: _Plot, note: Text) -> QLayout:
    title = Text(plot.accessibleName(), "strong")
    return column(title, note, 8, plot, gap=2, margin=16, grow=plot)

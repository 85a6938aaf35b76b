"""The list of lines and zones, each with its totals by class."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from PySide6.QtCore import QEvent, QPoint, QPointF, QRect, QSignalBlocker, QSize, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QContextMenuEvent,
    QFont,
    QFontMetrics,
    QKeyEvent,
    QMouseEvent,
    QPainter,
)
from PySide6.QtWidgets import (
    QListWidget,
    QListWidgetItem,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
)

from darkloom.live.counting import Totals
from darkloom.live.regions import Region
from darkloom_app.pages.live.regions.editor import kind_of
from darkloom_app.widgets import theme
from darkloom_app.widgets.cells import Index
from darkloom_app.widgets.controls import plain_tooltip
from darkloom_app.widgets.count_list import ROW_HEIGHT
from darkloom_app.widgets.painting import Align, Elide, write

HEADINGS = "In", "Out", "Inside"
PAD, SCROLL_BAR = 8, 12
MOST_DESCRIBED_CLASSES = 20


class RegionEntry(NamedTuple):
    key: int
    region: Region
    totals: Mapping[str, Totals]
    """In the order in which the classes were first counted, so that a new one moves none."""

    @property
    def lines(self) -> int:
        return 1 + len(self.totals) * (1 if self.region.is_line else 2)

    def numbers(self, totals: Totals) -> list[str]:
        return [f"{it:,}" for it in totals[: 2 if self.region.is_line else 3]]

    def describe(self) -> str:
        lines = [self.region.name]
        for label, it in list(self.totals.items())[:MOST_DESCRIBED_CLASSES]:
            numbers = zip(self.numbers(it), HEADINGS, strict=False)
            lines.append(f"{label}: " + ", ".join(f"{n} {word.lower()}" for n, word in numbers))
            if not self.region.is_line:
                lines[-1] += f". {stays(it)}"
        return "\n".join(lines)


def stays(totals: Totals) -> str:
    if not totals.left:
        return "None has left yet"
    return f"Mean stay {_time(totals.mean_dwell_s)}, longest {_time(totals.longest_dwell_s)}"


def _time(seconds: float) -> str:
    for unit, length in (("h", 3600), ("min", 60)):
        if seconds >= 1.5 * length:
            return f"{seconds / length:,.{int(seconds < 10 * length)}f} {unit}"
    return f"{seconds:.{int(seconds < 10)}f} s"


class RegionList(QListWidget):
    """When totals gain or lose a line, the region under the pointer stays where it is."""

    picked = Signal(object)
    """With a key, or None."""
    rename_wanted = Signal()
    menu_wanted = Signal(int, QPoint)

    def __init__(self) -> None:
        super().__init__()
        self.entries: Sequence[RegionEntry] = ()
        self._pointer: QPoint | None = None
        self._held_at = 0
        """A place to scroll to, which the scroll bar must reach even if the entries do not."""
        self.setAccessibleName("Lines and zones")
        self.setProperty("look", "bare")
        self.setItemDelegate(_EntryDelegate(self))
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setAutoScroll(False)
        self.setMouseTracking(True)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.itemSelectionChanged.connect(self._pick)
        self.doubleClicked.connect(self.rename_wanted)

    @property
    def small_font(self) -> QFont:
        font = QFont(self.font())
        font.setPointSizeF(0.9 * font.pointSizeF())
        return font

    def show_entries(self, entries: Sequence[RegionEntry]) -> None:
        before, anchor = self.entries, self._anchor()
        scrolled = self.verticalScrollBar().value()
        with QSignalBlocker(self):
            if [it.key for it in entries] != [it.key for it in before]:
                self.entries, before, anchor = (), (), None
                self.clear()
                self.addItems([""] * len(entries))
            self.entries = entries
            for row, entry in enumerate(entries):
                if not before or entry != before[row]:
                    _fill(self.item(row), entry)
        if [it.lines for it in entries] != [it.lines for it in before]:
            self.doItemsLayout()
            if anchor:
                row, top = anchor
                scrolled = self.verticalScrollBar().value() + self.title_place(row).top() - top
                self._hold_at(scrolled)
            self.verticalScrollBar().setValue(scrolled)

    def mark(self, key: int | None) -> None:
        row = self.row_of(key)
        if [it.row() for it in self.selectedIndexes()] != ([row] if row >= 0 else []):
            with QSignalBlocker(self):
                self.clearSelection()
                self.setCurrentRow(row)
            self.bring_into_view(row)

    def row_of(self, key: int | None) -> int:
        return next((row for row, it in enumerate(self.entries) if it.key == key), -1)

    def title_place(self, row: int) -> QRect:
        place = self.visualItemRect(self.item(row))
        return QRect(0, place.top(), self.viewport().width(), ROW_HEIGHT)

    def bring_into_view(self, row: int) -> None:
        """As much as fits, from its name down."""
        if row >= 0:
            place, bar = self.visualItemRect(self.item(row)), self.verticalScrollBar()
            below = max(place.bottom() + 1 - self.viewport().height(), 0)
            bar.setValue(bar.value() + min(below, place.top()))

    def updateGeometries(self) -> None:
        bar = self.verticalScrollBar()
        scrolled = bar.value()
        super().updateGeometries()
        bar.setSingleStep(ROW_HEIGHT)
        if self._held_at:
            bar.setRange(min(self._held_at, 0), max(self._held_at, bar.maximum()))
            bar.setValue(scrolled)

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QMouseEvent):
            self._pointer = event.position().toPoint()
        elif event.type() == QEvent.Type.Leave:
            self._pointer = None
        return super().viewportEvent(event)

    def leaveEvent(self, event: QEvent) -> None:
        self._hold_at(0)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Keys that do not move through the list are the page's."""
        if event.key() == Qt.Key.Key_F2:
            self.rename_wanted.emit()
        elif event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_Home, Qt.Key.Key_End):
            super().keyPressEvent(event)
            if self.currentRow() >= 0:
                self.currentItem().setSelected(True)
                self.bring_into_view(self.currentRow())
            event.accept()
        else:
            event.ignore()

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if (row := self.indexAt(event.pos()).row()) >= 0:
            self.menu_wanted.emit(self.entries[row].key, event.globalPos())

    def _anchor(self) -> tuple[int, int] | None:
        """The row under the pointer, and where its top is."""
        row = -1 if self._pointer is None else self.indexAt(self._pointer).row()
        return (row, self.title_place(row).top()) if row >= 0 else None

    def _hold_at(self, scrolled: int) -> None:
        if scrolled != self._held_at:
            self._held_at = scrolled
            self.updateGeometries()

    def _pick(self) -> None:
        self.picked.emit(next((self.entries[it.row()].key for it in self.selectedIndexes()), None))


def _fill(item: QListWidgetItem, entry: RegionEntry) -> None:
    item.setText(entry.region.name)
    item.setData(Qt.ItemDataRole.AccessibleDescriptionRole, words := entry.describe())
    item.setToolTip(plain_tooltip(words))
    item.listWidget().update(item.listWidget().indexFromItem(item))


class _EntryDelegate(QStyledItemDelegate):
    def __init__(self, regions: RegionList) -> None:
        super().__init__(regions)
        self._list = regions

    @property
    def _step(self) -> int:
        return QFontMetrics(self._list.small_font).height() + 3

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        lines = self._list.entries[index.row()].lines if self._list.entries else 0
        return QSize(0, ROW_HEIGHT + lines * self._step + PAD)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        entry, colours, state = self._list.entries[index.row()], theme.colours(), QStyle.StateFlag
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        is_selected = bool(option.state & state.State_Selected)
        if is_selected or option.state & (state.State_MouseOver | state.State_HasFocus):
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(colours.accent_wash if is_selected else colours.hover))
            painter.drawRoundedRect(option.rect.adjusted(0, 1, 0, -1), 6, 6)
        # Room is kept for the scroll bar, so that no column moves when it comes.
        place = QRect(PAD, option.rect.top(), self._list.width() - PAD - SCROLL_BAR - 4, ROW_HEIGHT)
        self._paint_title(painter, place, entry.region)
        place.translate(0, ROW_HEIGHT - 2)
        place.setHeight(self._step)
        self._paint_totals(painter, place, entry)
        painter.restore()

    def _paint_title(self, painter: QPainter, place: QRect, region: Region) -> None:
        painter.setPen(QColor(theme.colours().faint))
        painter.setBrush(QColor(region.colour))
        painter.drawEllipse(QPointF(place.left() + 5, place.center().y() + 1), 5, 5)
        painter.setFont(self._list.small_font)
        write(painter, place, kind := kind_of(region), align=Align.AlignRight)
        room = place.adjusted(18, 0, -painter.fontMetrics().horizontalAdvance(kind) - PAD, 0)
        font = QFont(self._list.font())
        font.setWeight(QFont.Weight.DemiBold)
        painter.setFont(font)
        write(painter, room, region.name, "text", elide=Elide.ElideRight)

    def _paint_totals(self, painter: QPainter, place: QRect, entry: RegionEntry) -> None:
        painter.setFont(self._list.small_font)
        if not entry.totals:
            write(painter, place, "Nothing counted yet")
            return
        rows = [entry.numbers(it) for it in entry.totals.values()]
        headings, measure = HEADINGS[: len(rows[0])], painter.fontMetrics().horizontalAdvance
        widths = [
            max(measure(max(column, key=len)), measure(heading), measure("000")) + PAD + 2
            for heading, *column in zip(headings, *rows, strict=True)
        ]
        _paint_row(painter, place, "Class", headings, widths, "muted")
        for (label, totals), numbers in zip(entry.totals.items(), rows, strict=True):
            place.translate(0, place.height())
            is_in_sight = -2 * place.height() < place.top() < self._list.height()
            if is_in_sight:
                _paint_row(painter, place, label, numbers, widths, "text")
            if not entry.region.is_line:
                place.translate(0, place.height())
                if is_in_sight:
                    write(painter, place, stays(totals), elide=Elide.ElideRight)


def _paint_row(
    painter: QPainter, place: QRect, label: str, cells: Sequence[str], widths: list[int], tone: str
) -> None:
    room = QRect(place)
    for cell, width in zip(reversed(cells), reversed(widths), strict=True):
        write(painter, room, cell, tone, Align.AlignRight)
        room.setRight(room.right() - width)
    write(painter, room, label, tone, elide=Elide.ElideRight)

"""A list of names, each with a coloured dot and a count."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from PySide6.QtCore import QModelIndex, QPointF, QRectF, QSize, QStringListModel, Qt, Signal
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import (
    QListView,
    QSizePolicy,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
)

from darkloom_app.widgets import theme
from darkloom_app.widgets.cells import Index
from darkloom_app.widgets.painting import write

ROW_HEIGHT = 28


class Entry(NamedTuple):
    """`colour` may name one of the theme's. `key` is the key that chooses the entry."""

    value: Hashable
    name: str
    number: int
    colour: QColor | str = ""
    key: str = ""


class CountList(QListView):
    """It is as tall as its entries if there is room. Its owner decides which is `marked`."""

    picked = Signal(object)

    def __init__(self, name: str) -> None:
        super().__init__()
        self.entries: Sequence[Entry] = ()
        self.marked: Any = None
        self._names = QStringListModel(self)
        self.setModel(self._names)
        self.setItemDelegate(_EntryDelegate(self))
        self.setAccessibleName(name)
        self.setProperty("look", "bare")
        self.setUniformItemSizes(True)
        self.setSelectionMode(QListView.SelectionMode.NoSelection)
        self.setEditTriggers(QListView.EditTrigger.NoEditTriggers)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.clicked.connect(self._pick)

    def show_entries(self, entries: Sequence[Entry]) -> None:
        self.entries = entries
        if (names := [entry.name for entry in entries]) != self._names.stringList():
            self._names.setStringList(names)
            self.updateGeometry()
        self.viewport().update()

    def mark(self, value: Hashable) -> None:
        if value != self.marked:
            self.marked = value
            self.scrollTo(self.index_of(value))
            self.viewport().update()

    def index_of(self, value: Hashable) -> QModelIndex:
        rows = (row for row, entry in enumerate(self.entries) if entry.value == value)
        return self._names.index(next(rows, -1))

    def sizeHint(self) -> QSize:
        return QSize(0, ROW_HEIGHT * len(self.entries))

    def minimumSizeHint(self) -> QSize:
        return QSize(0, ROW_HEIGHT * min(len(self.entries), 3))

    def keyboardSearch(self, search: str) -> None:
        """The space bar does what a click does."""
        if search == " " and self.currentIndex().isValid():
            self._pick(self.currentIndex())
        else:
            super().keyboardSearch(search)

    def _pick(self, index: QModelIndex) -> None:
        self.picked.emit(self.entries[index.row()])


class _EntryDelegate(QStyledItemDelegate):
    def __init__(self, counts: CountList) -> None:
        super().__init__(counts)
        self._list = counts

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(0, ROW_HEIGHT)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        entry, colours = self._list.entries[index.row()], theme.colours()
        rect = QRectF(option.rect)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        marked = entry.value == self._list.marked
        near = QStyle.StateFlag.State_MouseOver | QStyle.StateFlag.State_HasFocus
        if marked or option.state & near:
            painter.setBrush(QColor(colours.accent_wash if marked else colours.hover))
            painter.drawRoundedRect(rect.adjusted(0, 1, 0, -1), 6, 6)
        rect.adjust(8, 0, -8, 0)
        if colour := entry.colour:
            dot = getattr(colours, colour) if isinstance(colour, str) else colour
            painter.setBrush(QColor(dot))
            painter.drawEllipse(QPointF(rect.left() + 5, rect.center().y()), 5, 5)
            rect.adjust(20, 0, 0, 0)
        self._paint_words(painter, rect, entry)
        painter.restore()

    def _paint_words(self, painter: QPainter, rect: QRectF, entry: Entry) -> None:
        number = f"{entry.number:,}"
        write(painter, rect, number, align=Qt.AlignmentFlag.AlignRight)
        if entry.key:
            cap = QRectF(rect.left(), rect.center().y() - 9, 18, 18)
            write(painter, cap, entry.key, align=Qt.AlignmentFlag.AlignHCenter)
            painter.setPen(QColor(theme.colours().border))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRoundedRect(cap, 4, 4)
            rect = rect.adjusted(26, 0, 0, 0)
        room = rect.adjusted(0, 0, -painter.fontMetrics().horizontalAdvance(number) - 12, 0)
        write(painter, room, entry.name, "text", elide=Qt.TextElideMode.ElideRight)

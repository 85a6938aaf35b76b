"""A list view of any length, which reads and paints only the cells in sight."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import (
    QItemSelection,
    QItemSelectionModel,
    QModelIndex,
    QPersistentModelIndex,
    QRect,
    QRectF,
    QSize,
    Qt,
    QTimer,
    Signal,
)
from PySide6.QtGui import (
    QColor,
    QHelpEvent,
    QImage,
    QKeyEvent,
    QPainter,
    QPen,
    QResizeEvent,
    QStandardItemModel,
)
from PySide6.QtWidgets import (
    QAbstractItemView,
    QListView,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QToolTip,
)

from darkloom.project.rows import IdArray, Ids
from darkloom_app.open_project.document import Document
from darkloom_app.tasks import Task
from darkloom_app.widgets import theme
from darkloom_app.widgets.controls import plain_tooltip

PAD = 8
READ_AHEAD = 20
"""Rows on either side of those in sight, so that a scroll finds them ready."""
MOST_SPANS = 1_000
"""A selection that would be scattered more than this is dropped, as Qt would be slow with it."""

Index = QModelIndex | QPersistentModelIndex


class Gallery(QListView):
    """Row n shows the record of `ids[n]`. `read` gets records by id, in the background."""

    opened = Signal(int)
    """With the id, after a double click or Enter. Qt's `activated` may be a single click."""

    def __init__(
        self, name: str, document: Document, read: Callable[[IdArray], Mapping[int, Any]]
    ) -> None:
        super().__init__()
        self.document, self._read = document, read
        self.styles = document.class_styles()
        self.ids: IdArray = np.empty(0, np.int64)
        self._records: dict[int, Any] = {}
        self._records_revision = -1
        self._reading: Task[Mapping[int, Any]] | None = None
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._fetch)
        self._narrowest: int | None = None
        # Blank rows: a model written in Python would be called for every row at every layout.
        self._rows = QStandardItemModel(0, 1, self)
        self.setModel(self._rows)
        self.setItemDelegate(_Cell(self))
        self.setAccessibleName(name)
        self.setProperty("look", "bare")
        self.setFlow(QListView.Flow.LeftToRight)
        self.setUniformItemSizes(True)
        self.setEditTriggers(QListView.EditTrigger.NoEditTriggers)
        self.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.doubleClicked.connect(self._open)
        document.edited.connect(self.refresh)
        document.totals_changed.connect(self._take_styles)

    def cell_size(self, width: int) -> QSize:
        raise NotImplementedError

    def paint_cell(self, painter: QPainter, inside: QRect, record: Any) -> None:
        raise NotImplementedError

    def name_of(self, record: Any) -> str:
        raise NotImplementedError

    def become_a_grid(self, narrowest_cell: int) -> None:
        self._narrowest = narrowest_cell
        self.setGridSize(self.cell_size(narrowest_cell))
        self.setWrapping(True)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setSelectionMode(QListView.SelectionMode.ExtendedSelection)
        self.setSelectionRectVisible(True)
        # Or the bar's coming and going could change the columns back and forth.
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)

    def show_ids(self, ids: Ids) -> None:
        """What is selected stays so, and the keyboard keeps its place."""
        new, selection = np.asarray(ids, np.int64), self.selectionModel()
        if np.array_equal(self.ids, new[: len(self.ids)]):
            self.ids = new
            self._rows.setRowCount(len(new))
        else:
            chosen, place = self.selected_ids(), min(self.currentIndex().row(), len(new) - 1)
            selection.clear()
            self.ids = new
            self._rows.setRowCount(len(new))
            if self.isWrapping():
                self._select(np.isin(new, chosen), place)
        self.refresh()

    def selected_ids(self) -> IdArray:
        selection = self.selectionModel().selection()
        spans = (selection.at(n) for n in range(selection.count()))
        return np.concatenate([self.ids[:0], *(self.ids[s.top() : s.bottom() + 1] for s in spans)])

    def record(self, row: int) -> Any:
        """None until it has been read. After an edit, the old one serves until then."""
        id = int(self.ids[row])
        if id not in self._records or self._records_revision != self.document.revision:
            self._timer.start(0)
        return self._records.get(id)

    def refresh(self) -> None:
        self.viewport().update()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.currentIndex().isValid():
            self._open(self.currentIndex())
        else:
            super().keyPressEvent(event)

    def selectionChanged(self, selected: QItemSelection, deselected: QItemSelection) -> None:
        """Qt would work out the place of every selected row, to repaint no more than those."""
        self.refresh()

    def keyboardSearch(self, search: str) -> None:
        """The rows have no text to search."""

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self._narrowest:
            room = max(self.viewport().width() - 1, self._narrowest)
            self.setGridSize(self.cell_size(room // (room // self._narrowest)))
        super().resizeEvent(event)

    def updateGeometries(self) -> None:
        super().updateGeometries()
        self.verticalScrollBar().setSingleStep(32)

    def _select(self, chosen: NDArray[np.bool_], current: int) -> None:
        spans, flag = QItemSelection(), QItemSelectionModel.SelectionFlag
        edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2)
        for start, stop in edges.tolist() if len(edges) <= MOST_SPANS else []:
            spans.select(self._rows.index(start, 0), self._rows.index(stop - 1, 0))
        self.selectionModel().select(spans, flag.Select)
        self.setAutoScroll(False)
        self.selectionModel().setCurrentIndex(self._rows.index(current, 0), flag.NoUpdate)
        self.setAutoScroll(True)

    def _take_styles(self) -> None:
        self.styles = self.document.class_styles()
        self.refresh()

    def _open(self, index: QModelIndex) -> None:
        self.opened.emit(int(self.ids[index.row()]))

    def _fetch(self) -> None:
        if not (self._reading and self._reading.running):
            rows, revision = self._rows_in_sight(), self.document.revision
            ids = self.ids[max(rows.start - READ_AHEAD, 0) : rows.stop + READ_AHEAD]

            def take(records: Mapping[int, Any]) -> None:
                self._records = dict.fromkeys(ids.tolist()) | dict(records)
                self._records_revision = revision
                self.refresh()

            self._reading = Task(self, lambda _: self._read(ids), take, self.document.failed.emit)

    def _rows_in_sight(self) -> range:
        cell, room = self.gridSize(), self.viewport().size()
        if not self.isWrapping():
            first = self.horizontalOffset() // cell.width()
            return range(first, first + room.width() // cell.width() + 2)
        columns = max((room.width() - 1) // cell.width(), 1)
        first = self.verticalOffset() // cell.height() * columns
        return range(first, first + (room.height() // cell.height() + 2) * columns)


def paint_fitted(painter: QPainter, frame: QRect, image: QImage | str | None) -> QRect | None:
    """What a `PictureCache` gave, as large as fits. Returns its place, if it is a picture."""
    colours = theme.colours()
    painter.fillRect(frame, QColor(colours.hover))
    if isinstance(image, QImage):
        size = image.size().scaled(frame.size(), Qt.AspectRatioMode.KeepAspectRatio)
        target = QRect(frame.topLeft(), size)
        target.moveCenter(frame.center())
        painter.drawImage(target, image)
        return target
    if image is not None:
        target = QRect(0, 0, 28, 28)
        target.moveCenter(frame.center())
        theme.icon("warning", colours.muted).paint(painter, target)
    return None


class _Cell(QStyledItemDelegate):
    def __init__(self, view: Gallery) -> None:
        super().__init__(view)
        self._view = view

    def helpEvent(
        self, event: QHelpEvent, view: QAbstractItemView, option: QStyleOptionViewItem, index: Index
    ) -> bool:
        if index.isValid() and (record := self._view.record(index.row())):
            QToolTip.showText(event.globalPos(), plain_tooltip(self._view.name_of(record)), view)
        return index.isValid()

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return self._view.gridSize()

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        self._paint_ground(painter, option)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        if record := self._view.record(index.row()):
            font = painter.font()
            font.setPointSizeF(font.pointSizeF() * 0.88)
            painter.setFont(font)
            self._view.paint_cell(painter, option.rect.adjusted(PAD, PAD, -PAD, 3 - PAD), record)
        painter.restore()

    def _paint_ground(self, painter: QPainter, option: QStyleOptionViewItem) -> None:
        colours, selected = theme.colours(), option.state & QStyle.StateFlag.State_Selected
        if selected or option.state & QStyle.StateFlag.State_MouseOver:
            painter.setPen(QPen(QColor(colours.accent if selected else colours.hover), 1.5))
            painter.setBrush(QColor(colours.accent_wash if selected else colours.hover))
            painter.drawRoundedRect(QRectF(option.rect).adjusted(2, 2, -2, -2), 6, 6)

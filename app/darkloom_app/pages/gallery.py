"""Cells that show a project's records, of which only those in sight are read."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QItemSelection, QItemSelectionModel, QModelIndex, QRect, QTimer, Signal
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QListView

from darkloom.project.rows import IdArray, Ids
from darkloom_app.background import TaskSlot
from darkloom_app.open_project.document import Document
from darkloom_app.widgets.cells import Cells

READ_AHEAD = 20
"""Rows on either side of those in sight, so that a scroll finds them ready."""
MOST_SPANS = 1_000
"""A selection that would be scattered more than this is dropped, as Qt would be slow with it."""


class Gallery(Cells):
    """Row n shows the record of `ids[n]`. `read` gets records by id, in the background."""

    opened = Signal(int)
    """With the id, after a double click or Enter. Qt's `activated` may be a single click."""

    def __init__(
        self, name: str, document: Document, read: Callable[[IdArray], Mapping[int, Any]]
    ) -> None:
        super().__init__(name)
        self.document, self._read = document, read
        self.styles = document.class_styles()
        self.ids: IdArray = np.empty(0, np.int64)
        self._records: dict[int, Any] = {}
        self._records_revision = -1
        self._reading = TaskSlot(self, document.failed.emit)
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._fetch)
        self.doubleClicked.connect(self._open)
        document.edited.connect(self.refresh)
        document.totals_changed.connect(self._take_styles)

    def paint_cell(self, painter: QPainter, inside: QRect, record: Any) -> None:
        raise NotImplementedError

    def name_of(self, record: Any) -> str:
        raise NotImplementedError

    def paint_row(self, painter: QPainter, inside: QRect, row: int) -> None:
        if record := self.record(row):
            self.paint_cell(painter, inside, record)

    def tip_of(self, row: int) -> str:
        return self.name_of(record) if (record := self.record(row)) else ""

    def become_a_grid(self, narrowest_cell: int) -> None:
        super().become_a_grid(narrowest_cell)
        self.setSelectionMode(QListView.SelectionMode.ExtendedSelection)
        self.setSelectionRectVisible(True)

    def show_ids(self, ids: Ids) -> None:
        """What is selected stays so, and the keyboard keeps its place."""
        new, selection = np.asarray(ids, np.int64), self.selectionModel()
        if np.array_equal(self.ids[: (used := self.rows_in_use)], new[:used]):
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

    @property
    def rows_in_use(self) -> int:
        """How many there are up to the last that is selected or has the keyboard."""
        selection = self.selectionModel().selection()
        lasts = (selection.at(n).bottom() for n in range(selection.count()))
        return max([self.currentIndex().row(), *lasts]) + 1

    def select_ids(self, ids: IdArray) -> bool:
        """And bring the first into sight. Whether any is listed."""
        if (chosen := np.isin(self.ids, ids)).any():
            self.selectionModel().clear()
            self._select(chosen, int(chosen.argmax()))
            self.scrollTo(self.currentIndex())
        return bool(chosen.any())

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
        if not self._reading.running:
            rows, revision = self.rows_in_sight(), self.document.revision
            ids = self.ids[max(rows.start - READ_AHEAD, 0) : rows.stop + READ_AHEAD]

            def take(records: Mapping[int, Any]) -> None:
                self._records = dict.fromkeys(ids.tolist()) | dict(records)
                self._records_revision = revision
                self.refresh()

            self._reading.start(lambda _: self._read(ids), take)

    def rows_in_sight(self) -> range:
        cell, room = self.gridSize(), self.viewport().size()
        if not self.isWrapping():
            first = self.horizontalOffset() // cell.width()
            return range(first, first + room.width() // cell.width() + 2)
        columns = max((room.width() - 1) // cell.width(), 1)
        first = self.verticalOffset() // cell.height() * columns
        return range(first, first + (room.height() // cell.height() + 2) * columns)

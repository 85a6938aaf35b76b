"""The notes of an import by kind, each of which opens onto its files."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QKeyEvent, QShowEvent
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from darkloom.datasets.note_groups import NoteGroup, files_of, pictures_of
from darkloom_app.widgets import theme
from darkloom_app.widgets.controls import plain_tooltip

ROWS_AT_ONCE = 200
MOST_ROWS_IN_SIGHT = 8


class _NoteRow(NamedTuple):
    place: str
    problem: str
    tip: str
    picture: Path | None = None


class _NoteItem(QTreeWidgetItem):
    picture: Path | None = None
    waiting: Iterator[_NoteRow] | None = None
    """Rows are made only when they are wanted, since there may be a hundred thousand."""


class NoteList(QTreeWidget):
    picture_wanted = Signal(Path)

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Notes")
        self.setProperty("look", "rows")
        self.setColumnCount(2)
        self.setHeaderHidden(True)
        self.setUniformRowHeights(True)
        self.setExpandsOnDoubleClick(False)
        self.setIconSize(QSize(14, 14))
        self.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Fixed)
        self.setColumnWidth(0, 240)
        self.itemClicked.connect(self._choose)
        self.itemExpanded.connect(self._open)
        self.itemCollapsed.connect(self._fit)

    def show_notes(self, notes: Sequence[NoteGroup | str]) -> None:
        self.clear()
        for group in notes:
            if isinstance(group, str):
                item = _NoteItem(self, [group])
                item.setToolTip(0, plain_tooltip(group))
                item.setFirstColumnSpanned(True)
                continue
            item = _NoteItem(self, [group.extent, group.example])
            item.setToolTip(1, plain_tooltip(group.example))
            item.setChildIndicatorPolicy(QTreeWidgetItem.ChildIndicatorPolicy.ShowIndicator)
            item.waiting = _rows(group)

    def showEvent(self, event: QShowEvent) -> None:
        self._fit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and (item := self.currentItem()):
            self._choose(item)
        else:
            super().keyPressEvent(event)

    def _choose(self, item: QTreeWidgetItem) -> None:
        assert isinstance(item, _NoteItem)
        if not (group := item.parent()):
            item.setExpanded(not item.isExpanded())
        elif item.picture:
            self.picture_wanted.emit(item.picture)
        elif item.waiting:
            group.removeChild(item)
            self._add_rows(group, item.waiting)

    def _open(self, group: _NoteItem) -> None:
        if group.waiting:
            self._add_rows(group, group.waiting)
            group.waiting = None
        self._fit()

    def _add_rows(self, group: QTreeWidgetItem, rows: Iterator[_NoteRow]) -> None:
        icon = theme.icon("image", theme.colours().accent)
        for row in islice(rows, ROWS_AT_ONCE):
            item = _NoteItem(group, [row.place, row.problem])
            for column in range(2):
                item.setToolTip(column, plain_tooltip(row.tip))
            if row.picture:
                item.picture = row.picture
                item.setIcon(0, icon)
        if following := next(rows, None):
            _NoteItem(group, ["Show more…"]).waiting = chain([following], rows)

    def _fit(self) -> None:
        groups = [self.topLevelItem(n) for n in range(self.topLevelItemCount())]
        rows = sum(1 + it.childCount() * it.isExpanded() for it in groups if it)
        self.setFixedHeight(min(rows, MOST_ROWS_IN_SIGHT) * self.sizeHintForRow(0) + 2)


def _rows(group: NoteGroup) -> Iterator[_NoteRow]:
    for note in group.notes:
        pictures = pictures_of(note)
        if files := files_of(note):
            for file in files:
                yield _NoteRow(file.name, str(file.parent), str(file), file if pictures else None)
        else:
            place = note.path.name + ("" if note.line is None else f", line {note.line}")
            yield _NoteRow(place, note.problem, str(note), pictures[0] if pictures else None)

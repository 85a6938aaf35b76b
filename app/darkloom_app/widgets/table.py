"""A table of figures with a coloured dot on each row, which sorts by any column."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from darkloom_app.widgets import theme
from darkloom_app.widgets.controls import plain_tooltip
from darkloom_app.widgets.count_list import ROW_HEIGHT

_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class Cell(NamedTuple):
    text: str
    rank: Any
    """What it is sorted by."""


class TableRow(NamedTuple):
    key: Hashable
    colour: QColor
    cells: Sequence[Cell]


class _Item(QTreeWidgetItem):
    row: TableRow

    def __lt__(self, other: QTreeWidgetItem) -> bool:
        assert isinstance(other, _Item)
        column = self.treeWidget().sortColumn()
        return bool(self.row.cells[column].rank < other.row.cells[column].rank)


class Table(QTreeWidget):
    def __init__(self, name: str, headings: Sequence[str] = ("",)) -> None:
        super().__init__()
        self._items: dict[Hashable, _Item] = {}
        self.setAccessibleName(name)
        self.show_headings(headings)
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.setIconSize(QSize(12, 12))
        header = self.header()
        header.setStretchLastSection(False)
        header.setSectionsMovable(False)
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        header.setSectionsClickable(True)
        header.sortIndicatorChanged.connect(self.sortItems)
        theme.follow(self._tint)

    def show_headings(self, headings: Sequence[str]) -> None:
        self.setColumnCount(len(headings))
        self.setHeaderLabels(headings)
        for column in range(1, len(headings)):
            self.headerItem().setTextAlignment(column, _RIGHT)

    @property
    def key(self) -> Any:
        item = self.currentItem()
        return item.row.key if isinstance(item, _Item) else None

    def choose(self, key: Hashable) -> None:
        if key in self._items:
            self.setCurrentItem(self._items[key])

    def show_rows(self, rows: Sequence[TableRow]) -> None:
        """The choice and the order stay, and nothing is signalled."""
        with QSignalBlocker(self):
            if [row.key for row in rows] != list(self._items):
                chosen = self.key
                self.clear()
                self._items = {row.key: _Item(self) for row in rows}
                self.choose(chosen if chosen in self._items else next(iter(self._items), None))
            for row in rows:
                _fill(self._items[row.key], row)
            if (column := self.header().sortIndicatorSection()) >= 0:
                self.sortItems(column, self.header().sortIndicatorOrder())

    def _tint(self) -> None:
        colours = theme.colours()
        self.setStyleSheet(f"""
            QTreeView, QHeaderView {{ background: transparent; border: none; outline: none; }}
            QTreeView::item {{ height: {ROW_HEIGHT}px; padding: 0 6px; }}
            QTreeView::item:hover {{ background: {colours.hover}; }}
            QTreeView::item:selected {{ background: {colours.accent_wash}; color: {colours.text}; }}
            QHeaderView::section {{
                background: transparent; color: {colours.muted}; padding: 6px 8px;
                border: none; border-bottom: 1px solid {colours.border};
            }}""")


def _fill(item: _Item, row: TableRow) -> None:
    before, item.row = getattr(item, "row", None), row
    if before is None or (before.colour, before.cells[0]) != (row.colour, row.cells[0]):
        item.setIcon(0, theme.icon("circle-fill", row.colour.name()))
        item.setToolTip(0, plain_tooltip(row.cells[0].text))
    for column, cell in enumerate(row.cells):
        item.setText(column, cell.text)
        if column:
            item.setTextAlignment(column, _RIGHT)

"""The pictures as tiles, each over the chip of its class."""

import numpy as np
from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QKeyEvent, QKeySequence, QPainter
from PySide6.QtWidgets import QListView

from darkloom.datasets.records import Split
from darkloom.project.records import PictureInfo
from darkloom.project.rows import IdArray
from darkloom_app.open_project.document import Document
from darkloom_app.pages.thumbnails import ThumbnailView
from darkloom_app.widgets.cells import PAD

Key = Qt.Key
_MOVING_KEYS = (
    *(Key.Key_Left, Key.Key_Right, Key.Key_Up, Key.Key_Down),
    *(Key.Key_PageUp, Key.Key_PageDown, Key.Key_Home, Key.Key_End),
)


def needs_work(picture: PictureInfo) -> bool:
    return not picture.problem and (picture.class_id is None or picture.is_likely_error)


class LabelGrid(ThumbnailView):
    def __init__(self, document: Document) -> None:
        super().__init__("Pictures to label", document)
        self.become_a_grid(narrowest_cell=156)

    def cell_size(self, width: int) -> QSize:
        return QSize(width, (width - 2 * PAD) * 3 // 4 + self.fontMetrics().height() + 2 * PAD + 4)

    def paint_words(self, painter: QPainter, inside: QRect, picture: PictureInfo) -> None:
        self.paint_status(painter, inside, picture, with_split=picture.split != Split.TRAIN)

    @property
    def row(self) -> int:
        """The one that has the keyboard, or -1."""
        return self.currentIndex().row()

    @property
    def is_untouched(self) -> bool:
        """Whether tiles can move without disturbing anyone."""
        is_in_use = self.rows_in_use or self.verticalScrollBar().value() or self.underMouse()
        return not (is_in_use and len(self.ids))

    def go_to(self, row: int, *, at_the_top: bool = False) -> None:
        """Select it alone. One that is out of sight begins a new screenful."""
        if len(self.ids):
            index = self.model().index(min(max(row, 0), len(self.ids) - 1), 0)
            selection = self.selectionModel()
            at_the_top |= index.row() not in self.rows_wholly_in_sight()
            selection.setCurrentIndex(index, selection.SelectionFlag.ClearAndSelect)
            hint = QListView.ScrollHint
            self.scrollTo(index, hint.PositionAtTop if at_the_top else hint.EnsureVisible)

    def rows_wholly_in_sight(self) -> list[int]:
        view, index = self.viewport().rect(), self.model().index
        rows = (row for row in self.rows_in_sight() if row < len(self.ids))
        return [row for row in rows if view.contains(self.visualRect(index(row, 0)))]

    def show_after_those_seen(self, ids: IdArray) -> None:
        """Tiles up to the last in sight or selected keep their places. The rest follow `ids`."""
        seen = self.ids[: max(self.rows_in_sight().stop, self.rows_in_use)]
        self.show_ids(np.concatenate([seen, ids[~np.isin(ids, seen)]]))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """All other keys are the page's."""
        if event.key() in _MOVING_KEYS or event.matches(QKeySequence.StandardKey.SelectAll):
            super().keyPressEvent(event)
        else:
            event.ignore()

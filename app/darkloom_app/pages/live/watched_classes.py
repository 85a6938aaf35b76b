"""Choosing which of a detector's classes a station tracks, counts and judges."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLineEdit, QTreeWidget, QTreeWidgetItem, QWidget

from darkloom.datasets.file_names import folded
from darkloom.live.rules import ModelClasses
from darkloom.vision.finding import natural_key
from darkloom_app.pages.live.form_fields import default_button, fit
from darkloom_app.widgets.controls import Button, Text
from darkloom_app.widgets.count_list import ROW_HEIGHT
from darkloom_app.widgets.dialog import Dialog
from darkloom_app.widgets.layout import STRETCH, row

ABOUT = (
    "The station tracks, counts and judges only the classes that you tick. To keep a class out "
    "of the picture and still count it, click it under “In view” instead."
)
WIDTH, MOST_ROWS = 480, 12
TICKED, UNTICKED = Qt.CheckState.Checked, Qt.CheckState.Unchecked


class _Rows(QTreeWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Classes")
        self.setProperty("look", "rows")
        self.setHeaderHidden(True)
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """The space bar does what a click anywhere on a row does."""
        if event.key() == Qt.Key.Key_Space and (item := self.currentItem()):
            self.itemClicked.emit(item, 0)
        else:
            super().keyPressEvent(event)


class WatchedClassesDialog(Dialog):
    """With none ticked it watches all, so that one class of a thousand takes one click."""

    def __init__(self, parent: QWidget, model: ModelClasses) -> None:
        super().__init__(parent, "Classes")
        self._search = QLineEdit(placeholderText="Search")
        self._search.setAccessibleName("Search")
        self._search.textChanged.connect(self._filter)
        self._list = _Rows()
        self._list.setFixedHeight(ROW_HEIGHT * min(len(model.names), MOST_ROWS) + 4)
        ticked = model.watched if model.chosen else frozenset()
        names = sorted({*model.names}, key=lambda it: (it not in ticked, natural_key(it)))
        self._items = [QTreeWidgetItem(self._list, [name]) for name in names]
        for item in self._items:
            item.setSizeHint(0, QSize(0, ROW_HEIGHT))
            item.setFlags(Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable)
            item.setCheckState(0, TICKED if item.text(0) in ticked else UNTICKED)
        self._list.itemClicked.connect(self._toggle)
        self._tally = Text(look="note")
        every = Button("Tick all", lambda: self._tick_shown(TICKED), look="link")
        none = Button("Untick all", lambda: self._tick_shown(UNTICKED), look="link")
        use = default_button("Use these classes", self.accept)
        links = row(self._tally, STRETCH, every, none)
        self.fill(Text(ABOUT, wrap=True), self._search, self._list, links, 8, self.cancel_or(use))
        fit(self, WIDTH)
        self._count()

    def ask(self) -> tuple[str, ...] | None:
        """Empty for all of them, which then holds for another model too."""
        if not self.is_accepted():
            return None
        return () if len(self._ticked) == len(self._items) else self._ticked

    @property
    def _ticked(self) -> tuple[str, ...]:
        return tuple(sorted(it.text(0) for it in self._items if it.checkState(0) == TICKED))

    def _filter(self, text: str) -> None:
        for item in self._items:
            item.setHidden(folded(text.strip()) not in folded(item.text(0)))

    def _toggle(self, item: QTreeWidgetItem) -> None:
        item.setCheckState(0, UNTICKED if item.checkState(0) == TICKED else TICKED)
        self._count()

    def _tick_shown(self, state: Qt.CheckState) -> None:
        for item in self._items:
            if not item.isHidden():
                item.setCheckState(0, state)
        self._count()

    def _count(self) -> None:
        ticked, total = len(self._ticked), len(self._items)
        self._tally.setText(
            f"{ticked:,} of {total:,}" if ticked else "With none ticked, all count."
        )

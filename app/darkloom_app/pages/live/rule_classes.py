"""Choosing a rule's classes from a list that may be very long, or typing them without a model."""

from collections.abc import Sequence

from PySide6.QtCore import QRect, QSignalBlocker, Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QCompleter,
    QListView,
    QStyledItemDelegate,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from darkloom.datasets.file_names import folded
from darkloom.live.rules import ModelClasses
from darkloom_app.pages.live.form_fields import Field, default_button
from darkloom_app.widgets import theme
from darkloom_app.widgets.controls import Text, set_look
from darkloom_app.widgets.dialog import Dialog


def offered(model: ModelClasses) -> list[str]:
    return [it for it in dict.fromkeys(model.names) if it in model.watched]


class ClassField(Field):
    """A click lists the classes, and typing narrows the list.

    An editable combo box would swap a name for one that differs only in letter case.
    """

    def __init__(self, label: str, names: Sequence[str]) -> None:
        super().__init__("Class", label, "Choose or type a class" if names else "Type a class")
        self._names = names
        self._list = QCompleter(list(names), self)
        self._list.setFilterMode(Qt.MatchFlag.MatchContains)
        self._list.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        self._list.setMaxVisibleItems(10)
        self._list.setPopup(popup := QListView(uniformItemSizes=True))
        popup.setProperty("look", "popup")
        popup.setItemDelegate(QStyledItemDelegate(popup))  # The default one ignores style sheets.
        self.setCompleter(self._list)
        set_look(self, "list" if names else "")

    @property
    def label(self) -> str:
        return self.text() if self.text() in self._names else self.value

    def mousePressEvent(self, event: QMouseEvent) -> None:
        super().mousePressEvent(event)
        if self._names and event.button() == Qt.MouseButton.LeftButton:
            self._list_all()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        popup = self._list.popup()
        if event.key() == Qt.Key.Key_Down and not (popup and popup.isVisible()):
            self._list_all()
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if self._names:
            place = QRect(self.width() - 19, (self.height() - 12) // 2, 12, 12)
            with QPainter(self) as painter:
                theme.icon("caret-down-bold", theme.colours().muted).paint(painter, place)

    def _list_all(self) -> None:
        self.selectAll()
        self._list.setCompletionPrefix("")
        self._list.complete()


class PartsDialog(Dialog):
    def __init__(self, parent: QWidget, model: ModelClasses, parts: Sequence[str]) -> None:
        super().__init__(parent, "Parts")
        self.parts, self._names = tuple(parts), offered(model)
        self._search = Field("Find a class" if self._names else "Type a class")
        self._search.setPlaceholderText(self._search.accessibleName())
        self._list = QTreeWidget(headerHidden=True, rootIsDecorated=False, uniformRowHeights=True)
        self._list.setAccessibleName("Classes")
        self._list.setProperty("look", "rows")
        advice = (
            "With none ticked, every object is a part."
            if model.gives_boxes
            else "Leave out the class of an empty view, by which one part is told from the next."
        )
        words = Text("Which classes are parts?", "large"), Text(advice, "muted", wrap=True)
        self.fill(
            *words, self._search, self._list, self.cancel_or(default_button("OK", self.accept))
        )
        self._search.textChanged.connect(self._show_matches)
        self._list.itemChanged.connect(self._take_tick)
        self._show_matches()

    def _show_matches(self) -> None:
        typed = self._search.value
        known = self._names or [*filter(None, [typed])]
        with QSignalBlocker(self._list):
            self._list.clear()
            for name in dict.fromkeys([*self.parts, *known]):
                if not self._names or folded(typed) in folded(name):
                    state = Qt.CheckState.Checked if name in self.parts else Qt.CheckState.Unchecked
                    QTreeWidgetItem(self._list, [name]).setCheckState(0, state)

    def _take_tick(self, item: QTreeWidgetItem) -> None:
        others = tuple(it for it in self.parts if it != item.text(0))
        is_ticked = item.checkState(0) == Qt.CheckState.Checked
        self.parts = (*others, item.text(0)) if is_ticked else others

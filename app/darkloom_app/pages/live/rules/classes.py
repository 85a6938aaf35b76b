"""Choosing a rule's classes from a list that may be very long, or typing them without a model."""

from collections.abc import Sequence

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QKeyEvent, QKeySequence, QMouseEvent, QPainter, QPaintEvent, QShortcut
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
            return
        super().keyPressEvent(event)
        # With nothing left to choose, the list would only swallow the next click.
        if popup and self.text() in self._names and self._list.completionCount() == 1:
            popup.hide()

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
        self._unticked: set[str] = set()
        self._search = Field("Find a class" if self._names else "Type a class")
        self._search.setPlaceholderText(self._search.accessibleName())
        self._list = QTreeWidget()
        self._list.setHeaderHidden(True)
        self._list.setRootIsDecorated(False)
        self._list.setUniformRowHeights(True)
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
        self._list.itemClicked.connect(self._switch)
        space = QShortcut(QKeySequence(Qt.Key.Key_Space), self._list)
        space.setContext(Qt.ShortcutContext.WidgetShortcut)
        space.activated.connect(lambda: self._switch(self._list.currentItem()))
        self._show_matches()

    def accept(self) -> None:
        """With no model, a name that was typed last needs no tick."""
        if not self._names and (typed := self._search.value) and typed not in self._unticked:
            self.parts = tuple(dict.fromkeys([*self.parts, typed]))
        super().accept()

    def _show_matches(self) -> None:
        typed = self._search.value
        self._list.clear()
        for name in dict.fromkeys([*self.parts, *(self._names or filter(None, [typed]))]):
            if not self._names or folded(typed) in folded(name):
                item = QTreeWidgetItem(self._list, [name])
                # Qt would take a click on the tick itself, but not one on the name.
                item.setFlags(Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable)
                self._show_tick(item)

    def _switch(self, item: QTreeWidgetItem | None) -> None:
        if item is None:
            return
        others = tuple(it for it in self.parts if it != item.text(0))
        self._unticked = {item.text(0)} & set(self.parts)
        self.parts = others if self._unticked else (*others, item.text(0))
        self._show_tick(item)

    def _show_tick(self, item: QTreeWidgetItem) -> None:
        is_part = item.text(0) in self.parts
        item.setCheckState(0, Qt.CheckState.Checked if is_part else Qt.CheckState.Unchecked)

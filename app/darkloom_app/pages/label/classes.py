"""The list of classes beside the canvas, and the menu that edits it."""

import re
from functools import partial

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtGui import QContextMenuEvent, QMouseEvent
from PySide6.QtWidgets import QColorDialog, QMenu, QWidget

from darkloom.datasets.records import LabelKind, clean_class_name
from darkloom.project.edits import RenameClass
from darkloom_app.open_project.document import Document
from darkloom_app.pages.label.class_changes import ClassChanges
from darkloom_app.pages.label.class_search import ClassSearch, NameField
from darkloom_app.widgets.controls import Button
from darkloom_app.widgets.count_list import CountList, Entry
from darkloom_app.widgets.key_names import CLASS_KEYS
from darkloom_app.widgets.layout import STRETCH, column, row, section
from darkloom_app.widgets.messages import Offer, Toasts

FIRST_CLASS = "object"
LABELS = {LabelKind.SHAPES: "boxes", LabelKind.CLASSES: "labels"}

_BETWEEN_NAMES = re.compile(r"[,\uff0c\u3001\u060c\r\n]")
"""The commas of Latin, Chinese, Japanese and Arabic keyboards, and the lines of a pasted list."""


class ClassList(CountList):
    dragged = Signal(int, int)
    """A class, by its id, has been dragged to this place in the list."""
    menu_wanted = Signal(int, QPoint)

    def __init__(self) -> None:
        super().__init__("Classes")
        self._pressed = -1

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._pressed = self._row_at(event)
            super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._pressed >= 0 and self._row_at(event) != self._pressed:
            self.viewport().setCursor(Qt.CursorShape.ClosedHandCursor)
        super().mouseMoveEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        self.viewport().unsetCursor()
        start, end, self._pressed = self._pressed, self._row_at(event), -1
        if start != end and min(start, end) >= 0:
            self.dragged.emit(self.entries[start].value, end)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if (index := self.indexAt(event.pos())).isValid():
            self.menu_wanted.emit(self.entries[index.row()].value, event.globalPos())

    def _row_at(self, event: QMouseEvent) -> int:
        return self.indexAt(event.position().toPoint()).row()


class ClassPanel(QWidget):
    chosen = Signal(int)
    """The user has picked the class with this id."""
    double_clicked = Signal()
    """To rename a class, which the first of the two clicks has `chosen`."""
    current_changed = Signal()

    def __init__(self, document: Document, toasts: Toasts, canvas: QWidget) -> None:
        """The `canvas` gets the keyboard back after typing."""
        super().__init__()
        self._document, self._toasts, self._canvas = document, toasts, canvas
        self._changes, self._search = ClassChanges(document, toasts), ClassSearch(canvas)
        self._renaming: int | None = None
        self._list = ClassList()
        self._list.picked.connect(lambda entry: self.choose(entry.value))
        self._list.doubleClicked.connect(self.double_clicked)
        self._list.doubleClicked.connect(self.start_renaming)
        self._list.dragged.connect(self._changes.move)
        self._list.menu_wanted.connect(self._show_menu)
        self._new, self._name = NameField("New class"), NameField("Class name")
        self._new.setPlaceholderText("New classes: cat, dog")
        self._new.entered.connect(self._add_typed)
        self._name.setParent(self._list.viewport())
        self._name.entered.connect(self._rename)
        self._name.left.connect(self._rename)
        self._name.hide()
        for field in (self._new, self._name):
            field.escaped.connect(self._stop_typing)
        self._menu = QMenu(self)
        self._menu.aboutToShow.connect(self._fill_menu)
        self._edit = Button("Edit", look="link", tip="Change the chosen class")
        self._edit.setMenu(self._menu)
        find = Button("Find", self.search, look="link", tip="Find a class (C)")
        heading = row(section("Classes"), STRETCH, find, self._edit)
        adding = row(self._new, Button("Add", self._add_typed))
        self.setLayout(column(heading, self._list, adding, STRETCH, gap=4))
        document.totals_changed.connect(self._refresh)
        self._refresh()

    @property
    def current(self) -> int | None:
        """The class of the next box."""
        current: int | None = self._list.marked
        return current

    def choose(self, class_id: int) -> None:
        self._mark(class_id)
        self.chosen.emit(class_id)

    def choose_by_key(self, key: str) -> None:
        for info in self._document.classes[CLASS_KEYS.index(key) :][:1]:
            self.choose(info.id)

    def search(self) -> None:
        def add(name: str) -> None:
            if class_id := self._changes.add(name):
                self.choose(class_id)

        self._search.ask("Find a class", self._list.entries, self.choose, add)

    def current_or_first(self) -> int | None:
        """Nobody should have to set up classes before their first box, so this makes one."""
        if self.current is None:
            typed = self._typed_names()
            if self._changes.add(*typed or [FIRST_CLASS]) and not typed:
                news = f"Your first class is called “{FIRST_CLASS}” for now."
                self._toasts.tell(news, Offer("Name it", self.start_renaming))
            self._new.clear()
        return self.current

    def start_renaming(self) -> None:
        index = self._list.index_of(self.current)
        if index.isValid():
            self._renaming = self.current
            self._list.scrollTo(index)
            self._name.setGeometry(self._list.visualRect(index))
            self._name.setText(index.data())
            self._name.show()
            self._name.selectAll()
            self._name.setFocus()

    def _show_menu(self, class_id: int, at: QPoint) -> None:
        self._mark(class_id)
        self._menu.popup(at)

    def _fill_menu(self) -> None:
        self._menu.clear()
        if (class_id := self.current) is None:
            return
        changes, total = self._changes, len(self._list.entries)
        place, labels = changes.ids.index(class_id), LABELS[self._document.label_kind]
        for words, action, is_possible in (
            ("Rename", self.start_renaming, True),
            ("Change colour…", partial(self._ask_for_colour, class_id), True),
            ("Move up", partial(changes.move, class_id, place - 1), place > 0),
            ("Move down", partial(changes.move, class_id, place + 1), place + 1 < total),
            ("Move to the top", partial(changes.move, class_id, 0), place > 1),
            ("Sort all by name", changes.sort, total > 1),
            ("Merge into…", partial(self._ask_for_merger, class_id), total > 1),
            (f"Delete, with its {labels}", partial(changes.delete, class_id), True),
        ):
            self._menu.addAction(words, action).setEnabled(is_possible)

    def _ask_for_colour(self, class_id: int) -> None:
        before, name = self._document.class_styles()[class_id]
        if (colour := QColorDialog.getColor(before, self, f"Colour of “{name}”")).isValid():
            self._changes.recolour(class_id, colour)

    def _ask_for_merger(self, class_id: int) -> None:
        def merge(into: int) -> None:
            self._mark(into)
            self._changes.merge(class_id, into)

        others = [entry for entry in self._list.entries if entry.value != class_id]
        self._search.ask(f"Merge “{self._list.index_of(class_id).data()}” into", others, merge)

    def _rename(self) -> None:
        class_id, name = self._renaming, self._name.text()
        if class_id is not None:
            self._stop_typing()
            if name != self._list.index_of(class_id).data():
                self._document.apply(RenameClass(class_id, name))

    def _add_typed(self) -> None:
        """The field keeps the keyboard, or the letters of the next name would be commands."""
        if (names := self._typed_names()) and (class_id := self._changes.add(*names)):
            self._mark(class_id)
            self._new.setText("")
        self._new.selectAll()
        self._new.setFocus()

    def _typed_names(self) -> list[str]:
        return list(filter(None, map(clean_class_name, _BETWEEN_NAMES.split(self._new.text()))))

    def _stop_typing(self) -> None:
        self._renaming = None
        self._new.clear()
        self._canvas.setFocus()
        self._name.hide()

    def _mark(self, class_id: int | None) -> None:
        self._list.mark(class_id)
        self.current_changed.emit()

    def _refresh(self) -> None:
        classes, styles = self._document.classes, self._document.class_styles()
        entries = [
            Entry(info.id, info.name, info.label_count, styles[info.id][0], CLASS_KEYS[n : n + 1])
            for n, info in enumerate(classes)
        ]
        self._list.show_entries(entries)
        self._edit.setEnabled(bool(classes))
        if self.current not in styles:
            self._mark(classes[0].id if classes else None)

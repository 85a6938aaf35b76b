"""The list of classes beside the canvas: choose one, add one, rename one."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLineEdit, QWidget

from darkloom.datasets.records import Status
from darkloom.project.edits import AddClass, RenameClass, ReviewDonePictures
from darkloom_app.document import Document
from darkloom_app.widgets.controls import Button
from darkloom_app.widgets.layout import STRETCH, column, row, section
from darkloom_app.widgets.messages import Offer, Toasts
from darkloom_app.widgets.tally import Entry, Tally
from darkloom_app.widgets.theme import class_colour
from darkloom_app.wording import counted

CLASS_KEYS = "1234567890"
FIRST_CLASS = "object"


class NameField(QLineEdit):
    """Keeps every key to itself, so that typing a name never edits the picture."""

    entered = Signal()
    escaped = Signal()

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setPlaceholderText(name)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.entered.emit()
        elif event.key() == Qt.Key.Key_Escape:
            self.escaped.emit()
        else:
            super().keyPressEvent(event)
        event.accept()


class ClassPanel(QWidget):
    chosen = Signal(int)
    """The user has picked the class with this id."""
    current_changed = Signal()
    typing_ended = Signal()

    def __init__(self, document: Document, toasts: Toasts) -> None:
        super().__init__()
        self._document, self._toasts = document, toasts
        self._renaming: int | None = None
        self._list = Tally("Classes")
        self._list.picked.connect(lambda entry: self.choose(entry.value))
        self._list.doubleClicked.connect(self.start_renaming)
        self._new = NameField("New class")
        self._new.entered.connect(self._add)
        self._new.escaped.connect(self._stop_typing)
        self._name = NameField("Class name")
        self._name.setParent(self._list.viewport())
        self._name.entered.connect(self._rename)
        self._name.editingFinished.connect(self._rename)
        self._name.escaped.connect(self._stop_typing)
        self._name.hide()
        self._rename_button = Button("Rename", self.start_renaming, look="link")
        heading = row(section("Classes"), STRETCH, self._rename_button)
        adding = row(self._new, Button("Add", self._add))
        self.setLayout(column(heading, self._list, adding, STRETCH))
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

    def current_or_first(self) -> int | None:
        """Nobody should have to set up classes before their first box, so this makes one."""
        if self.current is None:
            typed = self._new.text().strip()
            if self._document.apply(AddClass(typed or FIRST_CLASS)) and not typed:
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

    def _rename(self) -> None:
        class_id, name = self._renaming, self._name.text()
        if class_id is not None:
            self._stop_typing()
            if name != self._list.index_of(class_id).data():
                self._document.apply(RenameClass(class_id, name))

    def _add(self) -> None:
        if not self._new.text().strip():
            self._new.setFocus()
        elif touched := self._document.apply(AddClass(self._new.text())):
            self._mark(touched.created[0])
            self._stop_typing()
            self._offer_review(self._document.classes[-1].name)

    def _offer_review(self, name: str) -> None:
        done = sum(picture.status == Status.DONE for picture in self._document.pictures.values())
        if done:
            self._toasts.tell(
                f"The {counted(done, 'picture')} already done will teach that there is no "
                f"“{name}” in {'it' if done == 1 else 'them'}.",
                Offer("Review them", lambda: self._document.apply(ReviewDonePictures())),
            )

    def _stop_typing(self) -> None:
        self._renaming = None
        self._new.clear()
        self.typing_ended.emit()
        self._name.hide()

    def _mark(self, class_id: int | None) -> None:
        self._list.mark(class_id)
        self.current_changed.emit()

    def _refresh(self) -> None:
        classes = self._document.classes
        self._list.show_entries(
            [
                Entry(info.id, info.name, info.box_count, class_colour(n), CLASS_KEYS[n : n + 1])
                for n, info in enumerate(classes)
            ]
        )
        self._rename_button.setEnabled(bool(classes))
        if all(info.id != self.current for info in classes):
            self._mark(classes[0].id if classes else None)

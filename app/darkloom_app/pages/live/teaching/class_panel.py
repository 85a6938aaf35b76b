"""The classes of a project whose labels are classes, each with a button to record it."""

from functools import partial

from PySide6.QtCore import QSize, Qt, QTimer
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QApplication, QInputDialog, QScrollArea, QSizePolicy, QWidget

from darkloom.datasets.records import clean_class_name
from darkloom.project.captures import newest_of_classes
from darkloom.project.edits import RenameClass
from darkloom.project.records import ClassInfo, PictureInfo
from darkloom.vision.video import Frame
from darkloom_app.background import TaskSlot
from darkloom_app.open_project.document import Document
from darkloom_app.open_project.picture_files import PictureFile
from darkloom_app.pages.label.class_changes import ClassChanges
from darkloom_app.pages.label.class_search import NameField
from darkloom_app.pages.live.teaching.class_card import THUMBNAILS, ClassCard
from darkloom_app.pages.live.teaching.class_recorder import ClassRecorder
from darkloom_app.widgets.controls import Button, Text
from darkloom_app.widgets.key_names import CLASS_KEYS
from darkloom_app.widgets.layout import STRETCH, column, panel, row, section
from darkloom_app.widgets.messages import Toasts

MOST_CARDS = 30
"""Any other class gets its card when its name is typed."""


class _Scroller(QScrollArea):
    """As tall as its contents, if there is room."""

    def __init__(self, contents: QWidget) -> None:
        super().__init__(widgetResizable=True)
        self._contents = contents
        self.setWidget(contents)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Maximum)

    def sizeHint(self) -> QSize:
        return self._contents.sizeHint()

    def minimumSizeHint(self) -> QSize:
        return QSize(0, 0)


class ClassRecordPanel(QWidget):
    def __init__(self, document: Document, toasts: Toasts, switch: Button) -> None:
        """`switch` stands beside the title."""
        super().__init__()
        self._document = document
        self._changes, self._cache = ClassChanges(document, toasts), document.thumbnails
        self.recorder = ClassRecorder(document, toasts)
        self._frame: Frame | None = None
        self._cards: dict[int, ClassCard] = {}
        self._asked_for: set[int] = set()
        self._reading, self._is_stale = TaskSlot(self, toasts.warn), False
        self._list = column(gap=6)
        self._scroller, self._more = _Scroller(panel(self._list)), Text(look="note", wrap=True)
        self.field = NameField("New class")
        self.field.setPlaceholderText("Name a new class")
        self.field.entered.connect(self._add_typed)
        adding = row(self.field, Button("Add", self._add_typed))
        title = row(section("Classes"), STRETCH, switch)
        self.setLayout(column(title, self._scroller, self._more, adding, gap=6))
        document.totals_changed.connect(self._refresh)
        self.recorder.changed.connect(self._show_states)
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        # The release of a key would then go elsewhere. Leaving the window counts too.
        application.focusChanged.connect(self.recorder.stop)

    def take_frame(self, frame: Frame | None) -> None:
        """The one on show, or None when the source is lost."""
        was_ready, self._frame = self._frame is not None, frame
        self.recorder.offer(frame) if frame else self.recorder.stop()
        if was_ready != (frame is not None):
            self._show_states()

    def hold_key(self, key: str, *, is_down: bool) -> None:
        for info in self._document.classes[CLASS_KEYS.index(key) :][:1]:
            self._start(info.id) if is_down else self._stop(info.id)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def hideEvent(self, event: QHideEvent) -> None:
        self.recorder.stop()

    def _info(self, class_id: int) -> ClassInfo:
        return next(info for info in self._document.classes if info.id == class_id)

    def _start(self, class_id: int) -> None:
        if self.field.hasFocus():  # So that the class keys work from now on.
            self.field.escaped.emit()
        if self._frame and self.isVisible():
            self.recorder.start(self._info(class_id), self._frame)

    def _stop(self, class_id: int) -> None:
        if (info := self.recorder.recording) and info.id == class_id:
            self.recorder.stop()

    def _add_typed(self) -> None:
        if name := clean_class_name(self.field.text()):
            known = {info.name: info.id for info in self._document.classes}
            if class_id := known.get(name) or self._changes.add(name):
                self._asked_for.add(class_id)
                self._refresh()
                self.field.setText("")
                card = self._cards[class_id]
                QTimer.singleShot(0, card, lambda: self._scroller.ensureWidgetVisible(card, 0, 0))
        self.field.setFocus()

    def _rename(self, class_id: int) -> None:
        old = self._info(class_id).name
        name, accepted = QInputDialog.getText(self, "Rename the class", "Its name:", text=old)
        if accepted and name != old:
            self._document.apply(RenameClass(class_id, name))

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        classes, styles = self._document.classes, self._document.class_styles()
        shown = {
            it.id: (n, it)
            for n, it in enumerate(classes)
            if n < MOST_CARDS or it.id in self._asked_for
        }
        if list(shown) != list(self._cards):
            self._arrange(list(shown))
        for id, (place, info) in shown.items():
            self._cards[id].show_class(info, styles[id][0], CLASS_KEYS[place : place + 1])
        self._more.setText(f"{len(classes) - len(shown):,} more. Type a name to see its class.")
        self._more.setVisible(len(shown) < len(classes))
        self._show_states()
        self._scroller.setVisible(bool(shown))
        self._scroller.updateGeometry()
        self._read_thumbnails()

    def _arrange(self, class_ids: list[int]) -> None:
        self.recorder.stop()
        old = self._cards
        self._cards = {id: old.pop(id) if id in old else self._new_card(id) for id in class_ids}
        for card in old.values():
            card.hide()
            card.deleteLater()
        for card in self._cards.values():
            self._list.removeWidget(card)
            self._list.addWidget(card)
            card.show()

    def _new_card(self, class_id: int) -> ClassCard:
        rename, delete = partial(self._rename, class_id), partial(self._changes.delete, class_id)
        card = ClassCard(self._cache, {"Rename…": rename, "Delete the class": delete})
        card.record.pressed.connect(partial(self._start, class_id))
        card.record.released.connect(partial(self._stop, class_id))
        return card

    def _show_states(self) -> None:
        recording = self.recorder.recording
        for id, card in self._cards.items():
            is_recording = recording is not None and recording.id == id
            card.show_state(can_record=self._frame is not None, is_recording=is_recording)

    def _read_thumbnails(self) -> None:
        """One query at a time, since the totals change with each recorded frame."""
        self._is_stale = self._reading.running
        if not self._is_stale:
            read = partial(newest_of_classes, self._document.project, [*self._cards], THUMBNAILS)
            self._reading.start(lambda _: read(), self._show_thumbnails)

    def _show_thumbnails(self, pictures: list[PictureInfo]) -> None:
        for id, card in self._cards.items():
            card.thumbnails.files = [PictureFile.of(it) for it in pictures if it.class_id == id]
            card.thumbnails.update()
        if self._is_stale:
            self._read_thumbnails()

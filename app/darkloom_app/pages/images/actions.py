"""What can be done to the selected pictures or boxes. Each action is one undo."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QWidget

from darkloom.datasets.records import LabelKind, Split, Status
from darkloom.project.edits import Edit, SetSplit, SetStatus
from darkloom.project.edits.bulk_edits import (
    AcceptSuggestions,
    ClearPictures,
    DeleteBoxes,
    ReclassBoxes,
    RemovePictures,
)
from darkloom.project.edits.outline_edits import AcceptOutlines, DiscardOutlines
from darkloom.project.edits.picture_class_edits import AcceptClassSuggestions
from darkloom.project.records import ClassInfo
from darkloom.project.rows import Ids
from darkloom.project.suggestion_threshold import read_threshold
from darkloom.project.suggestions import MarkDone, count_labelled_by_a_model
from darkloom.project.suggestions.classes import LabelPictures
from darkloom.project.unfinished import count_held_out
from darkloom.wording import counted
from darkloom_app.open_project.document import Document
from darkloom_app.pages.gallery import Gallery
from darkloom_app.pages.thumbnails import SPLIT_WORDS, STATUS_WORDS
from darkloom_app.widgets.controls import Button, MenuButton
from darkloom_app.widgets.key_names import CLASS_KEYS
from darkloom_app.widgets.layout import row
from darkloom_app.widgets.messages import Offer, Toasts


def apply_and_tell(
    document: Document, toasts: Toasts, edit: Edit, news: str, more: Callable[[], str] = str
) -> None:
    """`news` may hold `{}`, for the pictures that the edit changed. `more` is asked afterwards."""
    if (touched := document.apply(edit)) is None:
        return None
    if not touched.pictures:
        return toasts.tell("That changed nothing." + more())
    last = document.last_undo

    def undo() -> None:
        if document.last_undo is last:  # Or it would undo something else.
            document.undo()

    news = news.replace("{}", counted(len(touched.pictures), "picture"), 1)
    return toasts.tell(news + more(), Offer("Undo", undo))


class _Actions(QWidget):
    def __init__(self, gallery: Gallery, toasts: Toasts) -> None:
        super().__init__()
        self._gallery, self._document = gallery, gallery.document
        self._apply = partial(apply_and_tell, gallery.document, toasts)
        for key in ("Del", "Backspace"):  # Mac keyboards have only the second.
            self._bind(key, self._delete)

    def _bind(self, key: str, action: Callable[[], object]) -> None:
        shortcut = QShortcut(QKeySequence(key), self._gallery)
        shortcut.setContext(Qt.ShortcutContext.WidgetShortcut)
        shortcut.activated.connect(lambda: len(self._gallery.selected_ids()) and action())

    def _class_menu(self, words: str) -> MenuButton:
        """The class keys do the same."""

        def give(position: int) -> None:
            for info in self._document.classes[position : position + 1]:
                self._give_class(self._gallery.selected_ids(), info)

        def offer() -> None:
            classes = enumerate(self._document.classes)
            button.offer({info.name: partial(give, n) for n, info in classes})

        button = MenuButton(words, "tag", {})
        button.menu().aboutToShow.connect(offer)
        for position, key in enumerate(CLASS_KEYS):
            self._bind(key, partial(give, position))
        return button

    def _give_class(self, ids: Ids, info: ClassInfo) -> None:
        raise NotImplementedError

    def _delete(self) -> None:
        raise NotImplementedError


class PictureActions(_Actions):
    def __init__(self, gallery: Gallery, toasts: Toasts) -> None:
        super().__init__(gallery, toasts)
        marks = {word: partial(self._mark, status) for status, word in STATUS_WORDS.items()}
        moves = {word: partial(self._move, split) for split, word in SPLIT_WORDS.items()}
        self._marks = MenuButton("Mark as", "check", marks)
        self._classes = self._class_menu("Set class")
        self._more = MenuButton("More", "dots-three", {})
        move = MenuButton("Move to", "shuffle", moves)
        self.setLayout(row(self._marks, self._classes, move, self._more))
        self._more.menu().aboutToShow.connect(self._offer_more)
        self._document.kind_changed.connect(self._follow_kind)
        self._follow_kind()

    def _follow_kind(self) -> None:
        holds_classes = self._document.label_kind == LabelKind.CLASSES
        self._marks.setHidden(holds_classes)
        self._classes.setVisible(holds_classes)

    def _offer_more(self) -> None:
        holds_classes = self._document.label_kind == LabelKind.CLASSES
        offers = {"Accept suggestions": self._accept}
        if self._document.summary.waiting_outlines:
            offers["Accept outlines"] = self._accept_outlines
            offers["Discard outlines"] = self._discard_outlines
        clear = "Take the class away" if holds_classes else "Delete all boxes"
        self._more.offer(offers | {clear: self._clear, "Remove from project": self._delete})

    def _accept_outlines(self) -> None:
        self._apply(AcceptOutlines(self._gallery.selected_ids()), "Accepted the outlines on {}.")

    def _discard_outlines(self) -> None:
        news = "Discarded the suggested outlines on {}. The boxes stay."
        self._apply(DiscardOutlines(self._gallery.selected_ids()), news)

    def _give_class(self, ids: Ids, info: ClassInfo) -> None:
        if self._document.label_kind == LabelKind.CLASSES:
            self._apply(LabelPictures(ids, info.id), f"On {{}}, set the class to “{info.name}”.")

    @property
    def _threshold(self) -> float:
        return read_threshold(self._document.project.database)

    def _mark(self, status: Status) -> None:
        ids = self._gallery.selected_ids()
        if status == Status.DONE:
            news = "Changed {}. A picture that is done without boxes teaches that nothing is in it."
            self._apply(MarkDone(ids, self._threshold), news, partial(self._held_out_left, ids))
        else:
            self._apply(SetStatus(ids, status), "Changed {}.")

    def _move(self, split: Split) -> None:
        ids, news = self._gallery.selected_ids(), f"Moved {{}} to the {SPLIT_WORDS[split].lower()}."
        proposed = split != Split.TRAIN and count_labelled_by_a_model(self._document.project, ids)
        if proposed:
            have = counted(proposed, "has", "have")
            news += f" {have} labels that a model proposed, which flatters scores."
        self._apply(SetSplit(ids, split), news)

    def _accept(self) -> None:
        ids = self._gallery.selected_ids()
        edit: Edit
        if self._document.label_kind == LabelKind.CLASSES:
            edit, news = AcceptClassSuggestions(ids), "Accepted the class suggested for {}."
        else:
            edit, news = AcceptSuggestions(ids, self._threshold), "Accepted the boxes shown on {}."
        self._apply(edit, news, partial(self._held_out_left, ids))

    def _held_out_left(self, ids: Ids) -> str:
        if not (left := count_held_out(self._document.project, ids)):
            return ""
        pictures = counted(left, "val or test picture is", "val and test pictures are")
        return f" {pictures} left to be labelled by hand, so that scores stay fair."

    def _clear(self) -> None:
        self._apply(ClearPictures(self._gallery.selected_ids()), "Deleted the labels of {}.")

    def _delete(self) -> None:
        news = "Removed {} from the project. The files stay."
        self._apply(RemovePictures(self._gallery.selected_ids()), news)


class BoxActions(_Actions):
    def __init__(self, gallery: Gallery, toasts: Toasts) -> None:
        super().__init__(gallery, toasts)
        classes = self._class_menu("Change class")
        self.setLayout(row(classes, Button("Delete", self._delete, icon="trash")))

    def _give_class(self, ids: Ids, info: ClassInfo) -> None:
        news = f"On {{}}, changed {counted(len(ids), 'box')} to “{info.name}”."
        self._apply(ReclassBoxes(ids, info.id), news)

    def _delete(self) -> None:
        ids = self._gallery.selected_ids()
        self._apply(DeleteBoxes(ids), f"On {{}}, deleted {counted(len(ids), 'box')}.")

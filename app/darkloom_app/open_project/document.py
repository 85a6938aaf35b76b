"""The open project as the pages see it: its totals, its edits and their undoing."""

from collections.abc import Hashable

from msgspec.structs import replace
from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QWidget

from darkloom.datasets.records import Status
from darkloom.errors import DarkloomError
from darkloom.project import browsing
from darkloom.project.edits import Change, Edit, Touched
from darkloom.project.records import ClassInfo, PictureInfo, Summary
from darkloom_app.background import TaskSlot
from darkloom_app.open_project.opening import Contents
from darkloom_app.open_project.picture_files import PictureFile
from darkloom_app.open_project.storing import store
from darkloom_app.widgets.picture_cache import PictureCache
from darkloom_app.widgets.theme import class_colour

PICTURES_KEPT = 1_000
THUMBNAILS_KEPT = 300


class Document(QObject):
    """Gestures call `apply`, and views listen."""

    reloaded = Signal()
    """Anything may have changed, `picture_ids` included."""
    edited = Signal(Touched)
    """Also after an edit that was given up, so that views drop their preview of it."""
    retraced = Signal(Touched)
    """After `edited`, for an undo or a redo."""
    totals_changed = Signal()
    kind_changed = Signal()
    """Of `label_kind`, by an edit, an undo or an import."""
    failed = Signal(Exception)

    def __init__(self, owner: QWidget, contents: Contents) -> None:
        super().__init__(owner)
        self.project = contents.project
        self.revision = 0
        self.own_revision = 0
        """Like `revision`, but it stands still while only suggestions arrive."""
        self._owner = owner
        self._undo: list[Edit] = []
        self._redo: list[Edit] = []
        self._last_gesture: Hashable = None
        self._counting = TaskSlot(self, self.failed.emit)
        self._reloading = TaskSlot(self, self.failed.emit)
        self._pictures: dict[int, PictureInfo] = {}
        self.thumbnails = PictureCache(self, PictureFile.thumbnail, THUMBNAILS_KEPT)
        self.reloaded.connect(self.thumbnails.forget_failures)
        self.label_kind = contents.summary.label_kind
        self._take(contents)

    @property
    def has_labels(self) -> bool:
        """Until it has, its kind of label can change."""
        return bool(self.summary.boxes or self.summary.statuses[Status.DONE])

    @property
    def can_undo(self) -> bool:
        return bool(self._undo)

    @property
    def can_redo(self) -> bool:
        return bool(self._redo)

    @property
    def last_undo(self) -> Edit | None:
        """What `undo` would do now."""
        return self._undo[-1] if self._undo else None

    def class_styles(self) -> dict[int, tuple[QColor, str]]:
        """Colour and name, by class id."""
        return {
            info.id: (QColor(info.colour or class_colour(n)), info.name)
            for n, info in enumerate(self.classes)
        }

    def colours_by_name(self) -> dict[str, QColor]:
        """For a run's classes, which are known by name."""
        return {name: colour for colour, name in self.class_styles().values()}

    def picture(self, picture_id: int) -> PictureInfo | None:
        """None if it has left the project."""
        if picture_id not in self._pictures:
            if len(self._pictures) > PICTURES_KEPT:
                self._pictures.clear()
            self._pictures |= {info.id: info for info in self.project.pictures([picture_id])}
        return self._pictures.get(picture_id)

    def apply(self, edit: Edit, gesture: Hashable = None) -> Touched | None:
        """Store an edit, or return None. Those in a row with one `gesture` are undone together."""
        change = self._store(edit)
        if change and (change.touched.pictures or change.touched.classes):
            if gesture is None or gesture != self._last_gesture:
                self._undo.append(change.undo)
            self._redo.clear()
            self._last_gesture = gesture
        self._announce(change.touched if change else Touched())
        return change.touched if change else None

    def undo(self) -> None:
        self._retrace(self._undo, self._redo)

    def redo(self) -> None:
        self._retrace(self._redo, self._undo)

    def take_in(self, touched: Touched) -> None:
        """Show what background work has stored, such as suggestions. It cannot be undone."""
        self._announce(touched, is_own=touched.listing)

    def adopt(self, change: Change) -> None:
        """Like `take_in`, for the user's own work, which one undo takes back."""
        self._undo.append(change.undo)
        self._redo.clear()
        self._last_gesture = None
        self._announce(change.touched)

    def reload(self) -> None:
        """Catch up with changes that were not edits, such as an import."""
        self._reloading.start(lambda _: Contents.read(self.project), self._take)

    def _retrace(self, source: list[Edit], target: list[Edit]) -> None:
        if source and (change := self._store(source[-1])):
            source.pop()
            target.append(change.undo)
            self._last_gesture = None
            self._announce(change.touched)
            self.retraced.emit(change.touched)

    def _store(self, edit: Edit) -> Change | None:
        try:
            return store(self._owner, lambda: self.project.apply(edit))
        except DarkloomError as refusal:
            self.failed.emit(refusal)
            return None

    def _announce(self, touched: Touched, *, is_own: bool = True) -> None:
        self.revision += 1
        self.own_revision += is_own
        self._pictures = {id: it for id, it in self._pictures.items() if id not in touched.pictures}
        if touched.classes:
            kind = self.project.label_kind
            self._take_totals(self.project.classes(), replace(self.summary, label_kind=kind))
        if touched.listing:
            self.picture_ids = browsing.picture_ids(self.project)
            self.reloaded.emit()
        self.edited.emit(touched)
        self._recount()

    def _recount(self) -> None:
        """What is being read now may be from before the last edit, so start again."""
        if self._reloading.running:
            self.reload()
        self._counting.start(
            lambda _: (self.project.classes(), self.project.summary()),
            lambda totals: self._take_totals(*totals),
        )

    def _take(self, contents: Contents) -> None:
        self.revision += 1
        self.own_revision += 1
        self._pictures.clear()
        self.picture_ids = contents.picture_ids
        self._take_totals(contents.classes, contents.summary)
        self.reloaded.emit()

    def _take_totals(self, classes: list[ClassInfo], summary: Summary) -> None:
        self.classes = classes
        self.summary = summary
        if summary.label_kind != self.label_kind:
            self.label_kind = summary.label_kind
            self.kind_changed.emit()
        self.totals_changed.emit()

"""Moving among the pictures, around the canvas that edits one."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from PySide6.QtCore import QModelIndex, QPointF, Qt
from PySide6.QtGui import QImage, QKeyEvent, QShowEvent
from PySide6.QtWidgets import QListView, QStackedLayout, QWidget

from darkloom.datasets.records import Status
from darkloom.project.edits import Touched
from darkloom.project.records import PictureInfo
from darkloom.vision.boxes import Box
from darkloom.vision.pictures import read_picture
from darkloom_app.document import Document
from darkloom_app.pages.label.classes import CLASS_KEYS, ClassPanel
from darkloom_app.pages.label.editor import BoxEditor
from darkloom_app.pages.label.keys import KeySheet, key_name
from darkloom_app.pages.page import Page
from darkloom_app.pages.thumbnails import SPLIT_WORDS, ThumbnailStrip, status_of
from darkloom_app.picture_cache import PictureCache
from darkloom_app.widgets.canvas import Canvas
from darkloom_app.widgets.controls import Button, Line, ProgressBar, Text, plain_tooltip, set_look
from darkloom_app.widgets.layout import STRETCH, column, inspector, panel, row
from darkloom_app.widgets.messages import EmptyState, Offer, Toasts
from darkloom_app.widgets.picture_view import Pyramid
from darkloom_app.wording import counted

ARROWS = {"Left": (-1, 0), "Right": (1, 0), "Up": (0, -1), "Down": (0, 1)}
PICTURES_KEPT = 4


class LabelPage(Page):
    def __init__(
        self, document: Document, thumbnails: PictureCache[QImage], toasts: Toasts
    ) -> None:
        super().__init__()
        self._document, self._toasts = document, toasts
        self._place = 0
        self._focus: tuple[int, Box] | None = None
        self._decoded = PictureCache(
            self, lambda path: Pyramid.of(read_picture(path)), PICTURES_KEPT
        )
        self.canvas = Canvas()
        self._message = EmptyState()
        self._strip = ThumbnailStrip(document, thumbnails)
        self._classes = ClassPanel(document, toasts)
        self._editor = BoxEditor(document, self.canvas, self._classes)
        self._keys = self._bind_keys()
        self._lay_out()
        self._listen()
        self._take_pictures()

    @property
    def picture(self) -> PictureInfo | None:
        ids = self._strip.ids
        return self._document.pictures[ids[self._place]] if ids else None

    def show_picture(self, picture_id: int, focus: Box | None = None) -> None:
        """With a `focus`, zoom to that place and select the box there, if there is one."""
        self._focus = (picture_id, focus) if focus else None
        self._go(self._strip.ids.index(picture_id))

    def showEvent(self, event: QShowEvent) -> None:
        self._go(self._place)
        self.canvas.setFocus()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        name = key_name(event)
        shifted = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
        if name in ARROWS:
            self._arrow(*ARROWS[name], pixels=10 if shifted else 1)
        elif name in ("Return", "N") and event.isAutoRepeat():
            return  # A key held too long must not finish pictures that nobody saw.
        elif name in self._keys:
            self._keys[name]()
        else:
            event.ignore()

    def _bind_keys(self) -> dict[str, Callable[[], object]]:
        return {
            "W": self.canvas.draw_next,
            "Del": self._editor.delete,
            "Esc": self.canvas.cancel,
            "Z": self.canvas.zoom_to_selection,
            "F": self.canvas.fit,
            "Ctrl+0": self.canvas.actual_size,
            "A": partial(self._step, -1),
            "D": partial(self._step, 1),
            "PgUp": partial(self._seek_unfinished, -1),
            "PgDown": partial(self._seek_unfinished, 1),
            "Return": partial(self._finish, empty=False),
            "N": partial(self._finish, empty=True),
            "?": lambda: KeySheet(self).open(),
            **{key: partial(self._classes.choose_by_key, key) for key in CLASS_KEYS},
        }

    def _button(self, text: str, key: str, icon: str = "", look: str = "quiet") -> Button:
        tip = "Enter" if key == "Return" else key
        return Button(text, self._keys[key], icon=icon, look=look, tip=f"Key: {tip}")

    def _lay_out(self) -> None:
        self._stage = QStackedLayout()
        # Stacked, not swapped: the canvas keeps the keyboard while a message covers it.
        self._stage.setStackingMode(QStackedLayout.StackingMode.StackAll)
        self._stage.addWidget(self._message)
        self._stage.addWidget(self.canvas)
        strip = panel(row(self._strip, margin=(8, 4)), "strip")
        centre = column(self._toolbar(), self._stage, strip, gap=0, grow=self._stage)
        self.setLayout(row(centre, self._inspector(), gap=0, grow=centre))
        self.setFocusProxy(self.canvas)

    def _toolbar(self) -> QWidget:
        self._previous = self._button("Previous", "A", "caret-left")
        self._next = self._button("Next", "D", "caret-right")
        self._position, self._zoom = Text(look="muted"), Text(look="muted")
        undo, redo = self._document.undo, self._document.redo
        self._undo = Button("Undo", undo, icon="arrow-u-up-left", look="quiet")
        self._redo = Button("Redo", redo, icon="arrow-u-up-right", look="quiet")
        self._delete = self._button("Delete box", "Del", "trash")
        moving = self._previous, self._next, 8, self._position
        editing = self._undo, self._redo, self._delete
        viewing = self._zoom, 4, self._button("Fit", "F", "corners-out")
        keys = self._button("Keys", "?", "keyboard")
        tools = row(*moving, STRETCH, *editing, STRETCH, *viewing, keys, gap=2, margin=(8, 4))
        return panel(tools, "bar")

    def _inspector(self) -> QWidget:
        self._name, self._details, self._status = Line(look="strong"), Text(look="note"), Text()
        self._hint, self._done_count = Text(look="note", wrap=True), Text(look="note")
        self._progress = ProgressBar()
        self._done = self._button("Done, next", "Return", "check", "primary")
        self._empty = self._button("No objects here", "N", look="")
        about = column(self._name, self._details, self._status, gap=4)
        foot = self._hint, 4, self._done, self._empty, 8, self._progress, self._done_count
        return inspector(about, 8, self._classes, *foot, grow=self._classes)

    def _listen(self) -> None:
        self._decoded.arrived.connect(self._take_decoded)
        self._strip.selectionModel().currentChanged.connect(self._follow_strip)
        self._classes.typing_ended.connect(self.canvas.setFocus)
        self.canvas.selection_changed.connect(self._describe)
        self.canvas.zoomed.connect(lambda: self._zoom.setText(f"{self.canvas.zoom:.0%}"))
        self._document.reloaded.connect(self._take_pictures)
        self._document.retraced.connect(self._revisit)
        self._document.totals_changed.connect(self._describe)

    def _take_pictures(self) -> None:
        """Pictures that came while the user was elsewhere are what they will want to label."""
        shown, ids = self.picture, list(self._document.pictures)
        grown = len(ids) > len(self._strip.ids)
        self._decoded.forget_failures()
        self._strip.show_pictures(ids)
        place = ids.index(shown.id) if shown else 0
        if grown and not self.isVisible():
            place = next(self._unfinished(1, start=place), place)
        self._go(place)

    def _revisit(self, touched: Touched) -> None:
        """Undo never changes a picture out of sight."""
        if len(touched.pictures) == 1:
            self.show_picture(*touched.pictures)

    def _go(self, place: int) -> None:
        ids = self._strip.ids
        self._place = place = max(min(place, len(ids) - 1), 0)
        self._strip.setCurrentIndex(index := self._strip.names.index(place))
        self._strip.scrollTo(index, QListView.ScrollHint.PositionAtCenter)
        self._decoded.forget_requests()
        self._present()
        for neighbour in (*ids[place + 1 : place + 2], *ids[max(place - 1, 0) : place]):
            self._decoded.get(self._document.pictures[neighbour].path)

    def _follow_strip(self, index: QModelIndex) -> None:
        if index.isValid() and index.row() != self._place:
            self._go(index.row())

    def _take_decoded(self, path: Path) -> None:
        if self.picture and self.picture.path == path:
            self._present()

    def _present(self) -> None:
        picture = self.picture
        decoded = self._decoded.get(picture.path) if picture else None
        problem = _problem(picture, decoded) if picture else None
        shown = decoded if isinstance(decoded, Pyramid) and not problem else None
        if shown is not self.canvas.picture:
            self.canvas.show_picture(shown)
        if picture is None:
            offer = self.link("Go to Images", "Images")
            self._message.say("image", "There are no pictures to label yet.", offer)
        elif problem:
            skip = Offer("Skip this picture", self._keys["D"])
            self._message.say("warning", problem, skip if self._has_next else None)
        self._message.setVisible(picture is None or bool(problem))
        self._message.raise_()
        self._editor.edit(picture.id if picture and shown else None)
        if self._focus and (picture is None or picture.id != self._focus[0]):
            self._focus = None
        elif self._focus and shown and self.isVisible():
            self.canvas.focus_on(self._focus[1])
            self._focus = None

    @property
    def _has_next(self) -> bool:
        return self._place + 1 < len(self._strip.ids)

    def _step(self, by: int) -> None:
        self._go(self._place + by)

    def _arrow(self, dx: int, dy: int, pixels: int) -> None:
        if self.canvas.selected:
            self._editor.nudge(QPointF(dx, dy) * pixels)
        else:
            self._step(dx + dy)

    def _unfinished(self, step: int, start: int) -> Iterator[int]:
        """The places of pictures that need work, going round from `start`."""
        ids, pictures = self._strip.ids, self._document.pictures
        places = ((start + step * n) % len(ids) for n in range(len(ids)))
        return (n for n in places if _needs_work(pictures[ids[n]]))

    def _seek_unfinished(self, step: int) -> None:
        if (place := next(self._unfinished(step, self._place + step), None)) is not None:
            self._go(place)
        elif self.picture:
            offer = self.link("Go to Train", "Train")
            self._toasts.tell("Every picture is done.", offer)

    def _finish(self, *, empty: bool) -> None:
        boxes = len(self.canvas.shapes)
        if self._editor.finish(empty=empty):
            if empty and boxes:
                self._toasts.tell(f"Deleted {counted(boxes, 'box')}. Ctrl+Z undoes it.")
            elif not empty and not boxes:
                self._toasts.tell("Marked as having no objects. To skip a picture, press D.")
        elif self._message.isHidden():
            return  # Not stored, or not seen yet. An unreadable picture is simply passed.
        if self._has_next:
            self._step(1)
        else:
            self._seek_unfinished(1)

    def _describe(self) -> None:
        picture, total = self.picture, len(self._strip.ids)
        editable = self.canvas.picture is not None
        for button, enabled in (
            (self._previous, self._place > 0),
            (self._next, self._has_next),
            (self._undo, self._document.can_undo),
            (self._redo, self._document.can_redo),
            (self._delete, self.canvas.selected is not None),
            (self._done, editable),
            (self._empty, editable),
        ):
            button.setEnabled(enabled)
        done = self._document.summary.statuses[Status.DONE]
        self._progress.show_progress(done, max(total, 1))
        self._done_count.setText(f"{done:,} of {counted(total, 'picture')} done")
        self._hint.setText(_hint(self.canvas) if editable else "")
        if picture:
            self._position.setText(f"{self._place + 1:,} of {total:,}")
            self._describe_picture(picture)

    def _describe_picture(self, picture: PictureInfo) -> None:
        word, tone = status_of(picture)
        size = f"{picture.width} × {picture.height} · " if picture.width else ""
        boxes = f" · {counted(picture.box_count, 'box')}" if picture.box_count else ""
        self._name.setText(picture.path.name)
        self._name.setToolTip(plain_tooltip(str(picture.path)))
        self._details.setText(size + SPLIT_WORDS[picture.split])
        self._status.setText(word + boxes)
        set_look(self._status, tone)


def _needs_work(picture: PictureInfo) -> bool:
    return picture.status != Status.DONE and not picture.problem


def _problem(picture: PictureInfo, decoded: Pyramid | str | None) -> str | None:
    if isinstance(decoded, str):
        return f"{decoded} It is left out of training."
    if decoded and decoded.bounds.size().toTuple() != (picture.width, picture.height):
        return f"{picture.path} has changed since it was added. Add its folder again."
    return None


def _hint(canvas: Canvas) -> str:
    if canvas.selected:
        return "Choosing a class, or pressing its digit, changes this box. Esc lets go of it."
    if canvas.shapes:
        return "Press Enter when every object has a box. Press W to draw over another box."
    return "Drag a tight box around each object that the detector should find."

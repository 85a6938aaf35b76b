"""The canvas, and everything around it that moves among the pictures and edits their boxes."""

import math
import time
from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QModelIndex, QPointF, Qt, Signal
from PySide6.QtGui import QImage, QKeyEvent, QShowEvent
from PySide6.QtWidgets import QAbstractButton, QLayout, QStackedLayout, QWidget

from darkloom.datasets.records import Status
from darkloom.project.edits import Touched
from darkloom.project.records import PictureInfo
from darkloom.project.suggestions import has_boxes_by_a_model
from darkloom.vision.boxes import Box
from darkloom.wording import agreeing, counted
from darkloom_app.open_project.document import Document
from darkloom_app.open_project.picture_files import PictureFile
from darkloom_app.pages.label.assists import FrameFiller, Snapper
from darkloom_app.pages.label.browser import Browser
from darkloom_app.pages.label.classes import ClassPanel
from darkloom_app.pages.label.commands import Command, Commands
from darkloom_app.pages.label.copying import Copier
from darkloom_app.pages.label.editor import BoxEditor, Flag
from darkloom_app.pages.label.inspector import Inspector
from darkloom_app.pages.label.keys import SHEET, KeySheet
from darkloom_app.pages.label.reshaping import RING_COMMANDS, Reshaper
from darkloom_app.pages.label.shape_choice import ShapeChoice
from darkloom_app.pages.label.sliders import ThresholdSlider, TonePanel
from darkloom_app.pages.page import Page
from darkloom_app.pages.thumbnails import ThumbnailStrip
from darkloom_app.widgets.canvas import Canvas
from darkloom_app.widgets.controls import Text
from darkloom_app.widgets.key_names import CLASS_KEYS, key_name, native_keys
from darkloom_app.widgets.layout import STRETCH, column, panel, row
from darkloom_app.widgets.messages import EmptyState, Offer, Toasts
from darkloom_app.widgets.pyramid import Pyramid

ARROWS = {"Left": (-1, 0), "Right": (1, 0), "Up": (0, -1), "Down": (0, 1)}
REJECT = "Reject the outline"
REACTION_S = 0.6
FINISHING_KEYS = ("Enter", "N")
MENU = (
    (*RING_COMMANDS, "Y", REJECT),
    ("C", "S", "M", "G", "X", "Z", "Del"),
    ("K", "Shift+K", "L", "J", "Shift+J"),
    ("Shift+U", "Shift+O", "Shift+P"),
    ("Ctrl+X", "Ctrl+C", "Ctrl+V", "Ctrl+D", "Ctrl+A"),
    ("W", "R"),
)


class LabelPage(Page):
    picture_shown = Signal(int)

    def __init__(self, document: Document, toasts: Toasts) -> None:
        super().__init__()
        self._document, self._toasts = document, toasts
        self.unfinished_order: Callable[[], Sequence[int]] | None = None
        """Gives the ids of unfinished pictures in the order for Enter and PgDn to follow."""
        self._focus: tuple[int, Box] | None = None
        self._known_count, self._surprised_at = 0, -math.inf
        self.canvas = Canvas()
        self._browser = Browser(self, document)
        self._browser.preferred = lambda: self.unfinished_order() if self.unfinished_order else ()
        self._message = EmptyState()
        self._strip = ThumbnailStrip(document)
        self._classes = ClassPanel(document, toasts, self.canvas)
        self.editor = BoxEditor(document, self.canvas, self._classes)
        self._threshold, self._tone = ThresholdSlider(document), TonePanel(self.canvas)
        self.snapper = Snapper(self.editor, toasts)
        self._shape_choice = ShapeChoice(document, self.canvas)
        commands = *self._moving(), *self._viewing(), *self._editing()
        self._commands = Commands([*commands, *self._shape_choice.commands()])
        self._inspector = Inspector(self.editor, self._commands, self._classes, self._threshold)
        self._lay_out()
        self._listen()
        self.editor.set_threshold(self._threshold.value)
        self._take_pictures()

    @property
    def picture(self) -> PictureInfo | None:
        return self._browser.picture

    def show_picture(self, picture_id: int, focus: Box | None = None) -> None:
        """With a `focus`, zoom to that place and select the box there, if there is one."""
        self._focus = (picture_id, focus) if focus else None
        self._browser.go_to(picture_id)

    def add_control(self, widget: QWidget) -> None:
        """In the inspector, below the suggestion threshold."""
        self._inspector.extras.addWidget(widget)

    def upcoming(self) -> PictureInfo | None:
        """The picture that is most likely to be shown next."""
        return next(filter(None, self._browser.likely_next()), None)

    def show_surprise(self, show: Callable[[], object]) -> None:
        """If that adds suggestions, an Enter that was already on its way does not accept them."""
        before = {box.id for box in self.editor.suggested}
        show()
        if any(box.id not in before for box in self.editor.suggested):
            self._surprised_at = time.monotonic()

    def add_command(self, command: Command) -> None:
        self._commands.add(command)

    def add_tool(self, command: Command, icon: str, words: str = "") -> None:
        """Its key works from now on, and its button stands beside the kinds of shape."""
        self._commands.add(command)
        self._tools.addWidget(self._commands.button(command.key, icon, "tab", words))
        self._commands.refresh_buttons()

    def propose_threshold(self, threshold: float) -> None:
        """For suggestions. It is ignored once the user has chosen one."""
        self._threshold.propose(threshold)

    def showEvent(self, event: QShowEvent) -> None:
        self._browser.go(self._browser.place)
        self.canvas.setFocus()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        name, dragging = key_name(event), self.canvas.is_busy
        shifted = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
        if shifted and f"Shift+{name}" in self._commands.by_key:
            name = f"Shift+{name}"
        if name in ARROWS and not dragging:
            self._arrow(*ARROWS[name], pixels=10 if shifted else 1)
        elif name in FINISHING_KEYS and (focus := self.focusWidget()) not in (self.canvas, None):
            # They were meant for the control that Tab has led to, and must not make a negative.
            if name == "Enter" and isinstance(focus, QAbstractButton) and not event.isAutoRepeat():
                focus.click()
        elif not (command := self._commands.by_key.get(name)):
            event.ignore()
        elif (command.repeats or not event.isAutoRepeat()) and (command.in_a_drag or not dragging):
            command.run()

    def _moving(self) -> list[Command]:
        browser, seek = self._browser, self._seek_unfinished
        move = partial(Command, repeats=True)
        return [
            move("Previous", "A", partial(browser.step, -1), lambda: browser.place),
            move("Next", "D", partial(browser.step, 1), lambda: browser.has_next),
            move("Previous unfinished", "PgUp", partial(seek, backwards=True)),
            move("Next unfinished", "PgDn", partial(seek, backwards=False)),
            move("Review", "V", self.seek_outlines),
            Command("Done, next", "Enter", partial(self._finish, empty=False), self._is_editable),
            Command("No objects here", "N", partial(self._finish, empty=True), self._is_editable),
        ]

    def _viewing(self) -> list[Command]:
        canvas, tone, editable = self.canvas, self._tone, self._is_editable
        view = partial(Command, repeats=True, in_a_drag=True)
        return [
            view("Zoom in", "+", partial(canvas.zoom_by, 1)),
            view("Zoom out", "-", partial(canvas.zoom_by, -1)),
            view("Fit", "F", canvas.fit, editable),
            view("Actual size", "Ctrl+0", canvas.actual_size),
            view("Zoom to the selection", "Z", canvas.zoom_to_selection, self._has_selection),
            view("More suggestions", "[", partial(self._threshold.step, -1)),
            view("Fewer suggestions", "]", partial(self._threshold.step, 1)),
            view("Cancel", "Esc", canvas.cancel),
            Command("Brightness", "B", self._toggle_tone, editable, lambda: not tone.isHidden()),
            Command("Keys", "?", lambda: KeySheet(self, SHEET).open()),
        ]

    def _editing(self) -> list[Command]:
        document, editor, toasts = self._document, self.editor, self._toasts
        copier, filler = Copier(editor, toasts), FrameFiller(editor, toasts)
        some, choose = self._has_selection, self._classes.choose_by_key

        def repeat() -> None:
            if self._is_editable():
                copier.repeat(self._browser.last_pictures())

        def waiting() -> bool:
            return bool(editor.selected_waiting)

        def has_plain_box() -> bool:
            return any(box.outline is None for box in editor.selection)

        def flag(words: str, key: str, name: Flag) -> Command:
            toggle, is_on = partial(editor.toggle, name), partial(editor.has_flag, name)
            return Command(words, key, toggle, some, is_on)

        return [
            Command("Undo", "Ctrl+Z", document.undo, lambda: document.can_undo),
            Command("Redo", "Ctrl+Y", document.redo, lambda: document.can_redo),
            Command("Draw over a shape", "W", self.canvas.draw_next),
            Command("Select all", "Ctrl+A", self.canvas.select_all, lambda: editor.shown),
            Command("Delete", "Del", editor.reject_or_delete, lambda: some() and not waiting()),
            Command(REJECT, "", editor.reject_or_delete, waiting),
            Command("Accept the outline", "Y", editor.accept_outlines, waiting),
            *Reshaper(editor, toasts).commands(),
            Command("Cut", "Ctrl+X", copier.cut, some),
            Command("Copy", "Ctrl+C", copier.copy, some),
            Command("Paste", "Ctrl+V", copier.paste, lambda: copier.copied),
            Command("Duplicate", "Ctrl+D", copier.duplicate, some),
            Command("Repeat the last picture’s boxes", "R", repeat, self._is_editable),
            Command("Snap to the object", "S", self.snapper.snap, has_plain_box),
            Command("Interpolate", "I", filler.interpolate, lambda: editor.shown),
            Command("Track", "T", filler.track, lambda: editor.shown),
            Command("Choose a class…", "C", self._classes.search),
            flag("Crowd", "G", "crowd"),
            flag("Difficult", "X", "difficult"),
            *(Command("", key, partial(choose, key), in_a_drag=True) for key in CLASS_KEYS),
        ]

    def _lay_out(self) -> None:
        stage = QStackedLayout()
        # Stacked, not swapped: the canvas keeps the keyboard while a message covers it.
        stage.setStackingMode(QStackedLayout.StackingMode.StackAll)
        stage.addWidget(self._message)
        stage.addWidget(self.canvas)
        strip = panel(row(self._stepper(), self._strip, margin=(8, 4), grow=self._strip), "strip")
        centre = column(self._toolbar(), stage, strip, gap=0, grow=stage)
        self.setLayout(row(centre, self._inspector.frame, gap=0, grow=centre))
        self.setFocusProxy(self.canvas)

    def _toolbar(self) -> QWidget:
        button = self._commands.button
        self._tools = row(*self._shape_choice.buttons(self._commands), gap=2)
        self._zoom = Text(look="muted")
        editing = button("Ctrl+Z"), button("Ctrl+Y"), button("R", words="Repeat")
        viewing = self._zoom, 4, button("F"), button("B"), button("?", "keyboard")
        tools = self._tools, STRETCH, *editing, STRETCH, *viewing
        return panel(row(*tools, gap=2, margin=(8, 4)), "bar")

    def _stepper(self) -> QLayout:
        button, self._position = self._commands.button, Text(look="muted")
        self._position.setAlignment(Qt.AlignmentFlag.AlignCenter)
        return column(button("A", "caret-left"), self._position, button("D", "caret-right"), gap=0)

    def _listen(self) -> None:
        self._browser.moved.connect(self._take_move)
        self._browser.decoded.connect(self._present)
        self._strip.selectionModel().currentChanged.connect(self._follow_strip)
        self.editor.changed.connect(self._describe)
        self._threshold.changed.connect(self.editor.set_threshold)
        self._tone.changed.connect(self.canvas.set_tone)
        self.canvas.menu_wanted.connect(lambda at: self._commands.show_menu(self, at, MENU))
        self.canvas.refused.connect(self._toasts.tell)
        self.canvas.tool_changed.connect(self._describe)
        self.canvas.zoomed.connect(lambda: self._zoom.setText(f"{self.canvas.zoom:.0%}"))
        self._document.reloaded.connect(self._take_pictures)
        self._document.retraced.connect(self._revisit)
        self._document.totals_changed.connect(self._describe)

    def _is_editable(self) -> bool:
        return self.editor.picture is not None

    def _has_selection(self) -> bool:
        return bool(self.canvas.selection)

    def _take_pictures(self) -> None:
        """Pictures that came while the user was elsewhere are what they will want to label."""
        grown, self._known_count = self._browser.count > self._known_count, self._browser.count
        self._strip.show_ids(self._document.picture_ids)
        self._browser.find_place_again(wants_work=grown and not self.isVisible())
        self._shape_choice.follow_project()

    def _revisit(self, touched: Touched) -> None:
        """Undo never changes a picture out of sight, nor a box that is being dragged."""
        self.canvas.interrupt()
        if len(touched.pictures) == 1:
            self._browser.go_to(*touched.pictures)

    def _follow_strip(self, index: QModelIndex) -> None:
        if index.isValid() and index.row() != self._browser.place:
            self._browser.go(index.row())

    def _take_move(self) -> None:
        self._strip.make_current(self._browser.place)
        self._present()
        if self.picture and self.isVisible():
            self.picture_shown.emit(self.picture.id)

    def _present(self) -> None:
        picture, content = self.picture, self._browser.content
        problem = _problem(picture, content) if picture else None
        shown = content if isinstance(content, Pyramid) and not problem else None
        if shown is not self.canvas.picture:
            self.canvas.show_picture(shown)
        self.canvas.show_sketch(self._thumbnail(picture) if picture and content is None else None)
        if picture is None:
            offer = self.link("Go to Images", "Images")
            self._message.say("image", "There are no pictures to label yet.", offer)
        elif problem:
            skip = Offer("Skip this picture", partial(self._browser.step, 1))
            self._message.say("warning", problem, skip if self._browser.has_next else None)
        self._message.setVisible(picture is None or bool(problem))
        if self._message.isVisibleTo(self):
            self._message.raise_()
        self.editor.edit(picture if shown else None)
        if self._focus and (picture is None or picture.id != self._focus[0]):
            self._focus = None
        elif self._focus and shown and self.isVisible():
            self.canvas.focus_on(self._focus[1])
            self._focus = None

    def _thumbnail(self, picture: PictureInfo) -> QImage | None:
        kept = self._document.thumbnails.get(PictureFile.of(picture))
        return kept if isinstance(kept, QImage) else None

    def _arrow(self, dx: int, dy: int, pixels: int) -> None:
        if self.canvas.selection:
            self.editor.nudge(QPointF(dx, dy) * pixels)
        else:
            self._browser.step(dx + dy)

    def _toggle_tone(self) -> None:
        self._tone.setVisible(self._tone.isHidden())
        self._commands.refresh_buttons()

    def _seek_unfinished(self, *, backwards: bool) -> None:
        if self.picture and not self._browser.seek_unfinished(backwards=backwards):
            self._tell_all_done()

    def seek_outlines(self) -> None:
        if not self._browser.seek_waiting_outlines():
            self._toasts.tell("No outlines are waiting.")

    def _tell_all_done(self) -> None:
        self._toasts.tell("Every picture is done.", self.link("Go to Train", "Train"))

    def _finish(self, *, empty: bool) -> None:
        self.canvas.settle()
        if objection := self._objection(empty=empty):
            self._toasts.tell(objection)
            return
        is_bare = not self.editor.shown
        was_done = self.picture is not None and self.picture.status == Status.DONE
        if self.editor.finish(empty=empty):
            if is_bare and not empty:
                self._toasts.tell("Marked as having no objects. To skip a picture, press D.")
        elif self._message.isHidden() or self.picture is None:
            return  # Not stored, or not seen yet. An unreadable picture is simply passed.
        self._go_on(was_done=was_done)

    def _go_on(self, *, was_done: bool) -> None:
        was_reviewing, self.editor.is_reviewing = self.editor.is_reviewing, False
        if was_reviewing and self._browser.seek_waiting_outlines():
            return
        # The end of a review is a stop, or one more Enter could make a negative unseen.
        if was_reviewing and was_done:
            self._toasts.tell("No more outlines are waiting.")
        elif not self._browser.go_on():
            self._tell_all_done()

    def _objection(self, *, empty: bool) -> str | None:
        """Why one key should not make this picture a negative."""
        editor = self.editor
        if editor.suggested and time.monotonic() - self._surprised_at < REACTION_S:
            return "Suggestions have just come. Press Enter again to accept them."
        if empty and (own := len(editor.own)):
            return (
                f"This picture has {counted(own, 'box')}. If it has no objects, first delete "
                f"{agreeing(own, 'it', 'them')} with {native_keys('Ctrl+A')} and Del."
            )
        # To someone who is accepting one picture after another, this one only looks empty.
        is_open = self.picture and self.picture.status != Status.DONE
        is_unseen = is_open and editor.is_held_out and not (empty or editor.shown)
        if is_unseen and has_boxes_by_a_model(self._document.project):
            return (
                "This picture gets no suggestions. Draw its boxes, or press N if it has no objects."
            )
        return None

    def _describe(self) -> None:
        self._commands.refresh_buttons()
        self._inspector.describe(self.picture)
        self._zoom.setVisible(self._is_editable())
        position = f"{self._browser.place + 1:,} of {self._browser.count:,}"
        self._position.setText(position if self.picture else "")


def _problem(picture: PictureInfo, content: Pyramid | str | None) -> str | None:
    if isinstance(content, str):
        return f"{content} It is left out of training."
    if content and content.bounds.size().toTuple() != (picture.width, picture.height):
        return f"{picture.path} has changed since it was added. Add its folder again."
    return None

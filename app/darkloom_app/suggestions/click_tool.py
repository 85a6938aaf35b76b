"""Click to label: the object under the pointer is shown, and a click makes it a label."""

from collections import deque
from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

from PySide6.QtCore import QPointF, Qt, QTimer
from PySide6.QtGui import QColor, QPainter

from darkloom.assist.assistant import Assistant
from darkloom.assist.prompting import Choices, at_click, at_clicks, in_box
from darkloom.assist.sam import Click, Encoding
from darkloom.project.records import BoxInfo
from darkloom.project.suggestions.sizes import size_prior
from darkloom.vision.boxes import Box
from darkloom.vision.shapes import ShapeKind, kind_of
from darkloom_app.background import TaskSlot
from darkloom_app.pages.label.page import LabelPage
from darkloom_app.suggestions.view_encoder import SETTLING_MS, ViewEncoder
from darkloom_app.widgets import marks
from darkloom_app.widgets.boxes import Figure
from darkloom_app.widgets.grips import VertexGrip, handle_at
from darkloom_app.widgets.key_names import native_keys
from darkloom_app.widgets.tools import Pointer
from darkloom_app.widgets.tools.box import BoxTool

_DOT_COLOURS = {True: QColor("#2ecc71"), False: QColor("#e74c3c")}


class _Answer(NamedTuple):
    clicks: tuple[Click, ...]
    box: Box | None
    choices: Choices


_Question = Callable[[Encoding], _Answer]


class ClickTool(BoxTool):
    """SAM answers on another thread, one question at a time, and clicks go before the pointer."""

    advice = "Click each object. Zoom in for small ones."

    def __init__(
        self, page: LabelPage, assistant: Assistant, on_error: Callable[[Exception], object]
    ) -> None:
        super().__init__(page.canvas)
        self._editor, self._assistant, self._on_error = page.editor, assistant, on_error
        self._encoder = ViewEncoder(page, assistant)
        self._encoder.failed.connect(self._fail)
        self._asking = TaskSlot(self._encoder, self._fail)
        self._retry = QTimer(self._encoder, singleShot=True, interval=SETTLING_MS)
        self._retry.timeout.connect(self._ask_next)
        self._presses: deque[tuple[Pointer | Box, int | None]] = deque()
        """With its class, if that is settled. The first stays here until it has been answered."""
        project = page.editor.document.project
        self._prior = lru_cache(1)(lambda size, class_id, _: size_prior(project, size, class_id))
        self._pointer: QPointF | None = None
        self._preview: _Answer | None = None
        self._made: tuple[BoxInfo, _Answer] | None = None

    @property
    def is_busy(self) -> bool:
        return super().is_busy or bool(self._presses)

    @property
    def hint(self) -> str:
        if not self._encoder.is_ready:
            return "Looking at the picture…"
        if self._preview is None and self._latest:
            return native_keys(
                "Ctrl+click adds to it, or takes away. E steps through part and whole."
            )
        return "Click an object, or drag a box around it. E steps through part and whole."

    def stop(self) -> None:
        self.reset()
        self._encoder.stop()

    def step(self, by: int) -> None:
        """The preview or, if none shows, the label that was just made."""
        if preview := self._preview:
            self._preview = preview._replace(choices=preview.choices.stepped(by))
        elif latest := self._latest:
            self._reshape(latest._replace(choices=latest.choices.stepped(by)))
        self.canvas.update()

    def wants(self, pointer: Pointer) -> bool:
        if not (pointer.is_left and _is_correcting(pointer)):
            return super().wants(pointer)
        selected = self.canvas.selected
        grip = selected and handle_at(selected, pointer.at, self.canvas.zoom)
        return not isinstance(grip, VertexGrip) or grip.is_new

    def press(self, pointer: Pointer) -> None:
        if pointer.is_left and not pointer.is_second_click:
            if not _is_correcting(pointer):
                self.canvas.select([])
            self._start, self._box = pointer, None

    def move(self, pointer: Pointer | None) -> None:
        super().move(pointer)
        is_free = pointer and self._is_on_picture(pointer.at) and not _is_correcting(pointer)
        if pointer and is_free and self.canvas.hovered is None and self._box is None:
            self._pointer = pointer.at
        else:
            self._pointer = self._preview = None
        self._ask_next()

    def release(self, pointer: Pointer) -> None:
        if not (pointer.is_left and (start := self._start)):
            return
        BoxTool.move(self, pointer)
        box, preview = self._box, self._preview_at(start.at)
        self._start = self._box = self._pointer = self._preview = None
        if box and self.is_sizeable(box.width, box.height):
            if self.canvas.shape_kind == ShapeKind.BOX:
                self.canvas.deliver(box)
            else:
                self._queue(box)
        elif preview and not (self._presses or _is_correcting(start)):
            self._make(preview)
        elif self._is_on_picture(start.at):
            self._queue(start)

    def double_click(self, at: QPointF) -> None:
        """It stamps nothing here."""

    def paint(self, painter: QPainter) -> None:
        super().paint(painter)
        shown, to_screen = self._preview or self._latest, self.canvas.to_screen
        if shown and (segment := shown.choices.segment):
            figure = Figure.of(0, segment.shape(ShapeKind.POLYGON), *self.canvas.pen)
            marks.paint_wash(painter, figure, to_screen)
            if shown is self._preview:
                self.paint_preview(painter, segment.shape(self.canvas.shape_kind), dashed=True)
        for click in latest.clicks if (latest := self._latest) else ():
            place = to_screen.map(QPointF(click.x, click.y))
            marks.paint_dots(painter, [place], 4.5, _DOT_COLOURS[click.is_inside])
        waiting = (to_screen.map(it.at) for it, _ in self._presses if isinstance(it, Pointer))
        marks.paint_dots(painter, waiting, 4.5)

    def reset(self) -> None:
        super().reset()
        self._asking.cancel()
        self._presses.clear()
        self._pointer = self._preview = self._made = None

    def interrupt(self) -> None:
        BoxTool.reset(self)

    def picture_changed(self) -> None:
        self.reset()
        self._encoder.follow()

    def view_changed(self) -> None:
        self._pointer = self._preview = None
        self._encoder.follow()

    @property
    def _latest(self) -> _Answer | None:
        """Of the label that was made last, while it is selected and keeps its shape."""
        if self._made is None or len(selection := self._editor.selection) != 1:
            return None
        label, answer = self._made
        return answer if (selection[0].id, selection[0].shape) == (label.id, label.shape) else None

    def _is_on_picture(self, at: QPointF) -> bool:
        return self.canvas.bounds.contains(at)

    def _preview_at(self, at: QPointF) -> _Answer | None:
        preview = self._preview
        return preview if preview and self.is_near(QPointF(*preview.clicks[0][:2]), at) else None

    def _queue(self, press: Pointer | Box) -> None:
        """A class key since the last press was meant for that one."""
        if self._presses:
            self._presses[-1] = self._presses[-1][0], self._editor.current_class
        else:
            self._asking.cancel()
        self._presses.append((press, None))
        self._ask_next()

    def _ask_next(self) -> None:
        if self._asking.running or not (self._presses or self._pointer):
            return
        if self._presses:
            self._ask_about(self._presses[0][0])
        elif self._encoder.is_settling and not self._encoder.is_ready:
            self._retry.start()
        elif self._pointer and not self._preview_at(self._pointer):
            self._ask(self._clicked(self._pointer), self._show)

    def _ask_about(self, press: Pointer | Box) -> None:
        latest = self._latest
        if isinstance(press, Box):
            self._ask(self._boxed(press), self._take_made, press)
        elif latest and latest.choices.segment and _is_correcting(press):
            question = self._correction(latest, press.at)
            self._ask(question, self._take_corrected, latest.choices.segment.box)
        else:
            self._ask(self._clicked(press.at), self._take_made)

    def _ask(
        self, question: _Question, on_answer: Callable[[_Answer], None], about: Box | None = None
    ) -> None:
        """An object that reaches out of a zoomed view is asked about on the whole picture."""
        if (sight := self._encoder.sight) is None:
            return self.reset()
        first, size = sight.whole if about and not sight.holds(about) else sight, sight.key.size

        def work(_: object) -> _Answer:
            answer = question(first.encoding(self._assistant))
            if answer.choices.segment and answer.choices.segment.is_cut(size):
                answer = question(sight.whole.encoding(self._assistant))
            if segment := answer.choices.segment:
                segment.shape(ShapeKind.POLYGON)  # It is traced here, and not while painting.
            return answer._replace(choices=answer.choices.uncut(size))

        def take(answer: _Answer) -> None:
            on_answer(answer)
            self.canvas.update()
            self._ask_next()

        return self._asking.start(work, take)

    def _clicked(self, at: QPointF) -> _Question:
        editor, click = self._editor, Click(at.x(), at.y())
        size = round(self.canvas.bounds.width()), round(self.canvas.bounds.height())
        prior = partial(self._prior, size, editor.current_class, editor.document.own_revision)
        sam = self._assistant.sam
        return lambda encoding: _Answer((click,), None, at_click(sam(), encoding, click, prior()))

    def _boxed(self, box: Box) -> _Question:
        sam = self._assistant.sam
        return lambda encoding: _Answer((), box, in_box(sam(), encoding, box, is_loose=True))

    def _correction(self, latest: _Answer, at: QPointF) -> _Question:
        segment, click, sam = latest.choices.segment, Click(at.x(), at.y()), self._assistant.sam
        assert segment
        clicks = *latest.clicks, click._replace(is_inside=not segment.covers(click))
        return lambda encoding: latest._replace(
            clicks=clicks, choices=at_clicks(sam(), encoding, clicks, segment.box, latest.box)
        )

    def _show(self, answer: _Answer) -> None:
        self._preview = answer if self._pointer else None

    def _take_made(self, answer: _Answer) -> None:
        self._make(answer, self._presses.popleft()[1])

    def _take_corrected(self, answer: _Answer) -> None:
        self._presses.popleft()
        self._reshape(answer)

    def _make(self, answer: _Answer, class_id: int | None = None) -> None:
        if segment := answer.choices.segment:
            self.canvas.select([])
            self.canvas.deliver(segment.shape(self.canvas.shape_kind), class_id)
            self._remember(answer)
            after = self._presses[0][0] if self._presses else None
            if after and not (isinstance(after, Pointer) and _is_correcting(after)):
                self.canvas.select([])  # A class key now is meant for a later click.
        else:
            self.canvas.refused.emit("No object stands out there. Zoom in, or draw it by hand.")

    def _reshape(self, answer: _Answer) -> None:
        if self._latest and (segment := answer.choices.segment):
            (label,) = self._editor.selection
            self._editor.keep([label.with_shape(segment.shape(kind_of(label.shape)))])
            self._remember(answer)

    def _remember(self, answer: _Answer) -> None:
        selection = self._editor.selection
        self._made = (selection[0], answer) if len(selection) == 1 else None

    def _fail(self, error: Exception) -> None:
        self.reset()
        self._on_error(error)


def _is_correcting(pointer: Pointer) -> bool:
    return bool(pointer.modifiers & Qt.KeyboardModifier.ControlModifier)

"""The Label page's sliders: the suggestion threshold, and brightness and contrast."""

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QFrame, QSlider, QWidget

from darkloom.project.edits import Touched
from darkloom.project.suggestion_threshold import read_threshold, write_threshold
from darkloom_app.background import TaskSlot
from darkloom_app.open_project.document import Document
from darkloom_app.widgets.controls import Button, Text
from darkloom_app.widgets.layout import STRETCH, column, row, section
from darkloom_app.widgets.pyramid import Tone

THRESHOLD_STEP = 5


def _slider(name: str, low: int, high: int, step: int) -> QSlider:
    slider = QSlider(Qt.Orientation.Horizontal)
    slider.setRange(low, high)
    slider.setSingleStep(step)
    slider.setAccessibleName(name)
    slider.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # A click leaves the keys with the canvas.
    return slider


class ThresholdSlider(QWidget):
    """It sets the project's threshold, which the Images page follows too."""

    changed = Signal(float)

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document, self._storing = document, TaskSlot(self, document.failed.emit)
        self._slider = _slider("Suggestion threshold", THRESHOLD_STEP, 95, THRESHOLD_STEP)
        self._read()
        document.reloaded.connect(self._read)
        self._slider.valueChanged.connect(lambda: self.changed.emit(self.value))
        self._slider.valueChanged.connect(self._store)
        self._slider.actionTriggered.connect(self._take_as_chosen)
        self._is_chosen = False
        self._count = Text(look="note")
        heading = row(section("Suggestions"), STRETCH, self._count)
        self.setLayout(column(heading, self._slider, gap=2))

    @property
    def value(self) -> float:
        return self._slider.value() / 100

    def step(self, direction: int) -> None:
        self._take_as_chosen()
        self._slider.setValue(self._slider.value() + direction * THRESHOLD_STEP)

    def propose(self, threshold: float) -> None:
        if not self._is_chosen:
            self._slider.setValue(round(threshold * 100))

    def show_counts(self, shown: int, stored: int) -> None:
        self._count.setText(f"{shown:,} of {stored:,}, from {self.value:.0%}")
        self.setVisible(stored > 0)

    def _take_as_chosen(self) -> None:
        self._is_chosen = True

    def _read(self) -> None:
        if not self._storing.running:
            with QSignalBlocker(self._slider):
                self._slider.setValue(round(100 * read_threshold(self._document.project.database)))
            self.changed.emit(self.value)

    def _store(self) -> None:
        """One write at a time, so that the last position is the one that stays."""
        document, value = self._document, self.value

        def finish(_: None) -> None:
            if self.value != value:
                self._store()
            else:
                document.take_in(Touched())

        if not self._storing.running:
            self._storing.start(lambda _: write_threshold(document.project.database, value), finish)


class TonePanel(QFrame):
    """Floats over a corner of the canvas."""

    changed = Signal(Tone)

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setProperty("look", "card")
        self.setAttribute(Qt.WidgetAttribute.WA_NoMousePropagation)
        self.setCursor(Qt.CursorShape.ArrowCursor)
        self._sliders = [_slider(name, -100, 100, 5) for name in ("Brightness", "Contrast")]
        parts: list[QWidget] = []
        for slider in self._sliders:
            slider.valueChanged.connect(self._announce)
            parts += section(slider.accessibleName()), slider
        note = Text("For viewing only", "note")
        foot = row(note, STRETCH, Button("Reset", self._reset, look="link"))
        self.setLayout(column(*parts, foot, gap=4, margin=12))
        self.setFixedSize(224, self.sizeHint().height())
        self.move(8, 8)
        self.hide()

    def _reset(self) -> None:
        for slider in self._sliders:
            slider.setValue(0)

    def _announce(self) -> None:
        self.changed.emit(Tone(*(slider.value() / 100 for slider in self._sliders)))

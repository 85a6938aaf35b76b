"""The threshold slider, with the counts that it gives."""

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QGridLayout, QSlider, QWidget

from darkloom.evaluation.scores import Scores
from darkloom_app.widgets.controls import Button, Text
from darkloom_app.widgets.layout import STRETCH, column, row, section

COUNTS = ("Found", "Missed", "False alarms", "Recall", "Precision")


class ThresholdPanel(QWidget):
    """Moving the slider only tries a threshold. Keeping one makes it the model's own."""

    moved = Signal()
    kept = Signal(object)
    """With the threshold, or None for the best."""

    def __init__(self) -> None:
        super().__init__()
        self._own = self._best = 0
        """In percent. The best is 0 for a run that was never validated."""
        self.is_on_test = False
        self.users = "Live and Export"
        """What takes the threshold that is kept."""
        self._slider = QSlider(Qt.Orientation.Horizontal)
        self._slider.setRange(1, 99)
        self._slider.setPageStep(5)
        self._slider.setAccessibleName("Threshold")
        self._slider.valueChanged.connect(self._move)
        self._figure, self._note = Text(look="strong"), Text(look="note", wrap=True)
        self._keep = Button("Keep this threshold", self._keep_it, look="link")
        self._reset = Button("Best F1", lambda: self._slider.setValue(self._best), look="link")
        self._counts = [Text(look="strong") for _ in COUNTS]
        grid = QGridLayout()
        for line, (words, count) in enumerate(zip(COUNTS, self._counts, strict=True)):
            grid.addWidget(Text(words, "muted"), line, 0)
            grid.addWidget(count, line, 1, Qt.AlignmentFlag.AlignRight)
        heading = row(section("Threshold"), STRETCH, self._figure)
        links = row(self._reset, STRETCH, self._keep)
        self.setLayout(column(heading, self._slider, links, grid, 4, self._note, gap=4))

    @property
    def threshold(self) -> float:
        return self._slider.value() / 100

    def start_from(self, own: float, best: float | None, *, keep_place: bool) -> None:
        is_trying = keep_place and self._slider.value() != self._own
        self._own, self._best = round(own * 100), round((best or 0) * 100)
        if not is_trying:
            with QSignalBlocker(self._slider):
                self._slider.setValue(self._own)
        self._describe()

    def show_counts(self, scores: Scores) -> None:
        found, missed, alarms = scores.found, scores.missed, scores.false_alarms
        shares = (f"{found / all:.1%}" if all else "–" for all in (found + missed, found + alarms))
        texts = (*(f"{count:,}" for count in (found, missed, alarms)), *shares)
        for count, text in zip(self._counts, texts, strict=True):
            count.setText(text)

    def _move(self) -> None:
        self._describe()
        self.moved.emit()

    def _keep_it(self) -> None:
        self.kept.emit(None if self._slider.value() == self._best else self.threshold)

    def _describe(self) -> None:
        self._figure.setText(f"{self._slider.value()}%")
        self._keep.setEnabled(self._slider.value() != self._own)
        self._reset.setEnabled(self._best not in (0, self._slider.value()))
        why = ", the best F1 on the validation set" if self._own == self._best else ""
        is_tuning = self.is_on_test and self._slider.value() not in (self._own, self._best)
        advice = " Choose on the validation set: choosing here flatters the test." * is_tuning
        self._note.setText(f"{self.users} use {self._own}%{why}.{advice}")

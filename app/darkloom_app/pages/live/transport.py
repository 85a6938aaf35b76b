"""The bar under the picture: Start, Pause, the scrubber, and what can be made of the source."""

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QFrame, QSlider, QStyle

from darkloom.vision.video import Details, Frame
from darkloom_app.widgets.controls import Button, Line, Text
from darkloom_app.widgets.layout import column, panel, row
from darkloom_app.wording import clock

HANDLE_WIDTH = 16
WHOLE_TIP = "Count and judge it from end to end, as fast as the machine can, into a report."


class _Scrubber(QSlider):
    """A click goes straight to the place, where Qt's own would go a page towards it."""

    def mousePressEvent(self, event: QMouseEvent) -> None:
        x, span = round(event.position().x()) - HANDLE_WIDTH // 2, self.width() - HANDLE_WIDTH
        self.setValue(QStyle.sliderValueFromPosition(0, self.maximum(), x, span))
        super().mousePressEvent(event)


class Transport(QFrame):
    sought = Signal(int)

    def __init__(self, *extras: Button) -> None:
        super().__init__()
        self.setProperty("look", "strip")
        self.switch, self.pause = Button(""), Button("", tip="Key: Space")
        self.whole = Button("Process whole video", icon="fast-forward", tip=WHOLE_TIP)
        self.status, self.rate, self._time = Line(look="note"), Text(look="note"), Text(look="note")
        self._scrubber = _Scrubber(Qt.Orientation.Horizontal)
        self._scrubber.setAccessibleName("Position")
        self._scrubber.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._scrubber.valueChanged.connect(self.sought)
        self.rate.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        # Room for their longest words, so that nothing moves under the pointer.
        self.rate.setMinimumWidth(self.rate.fontMetrics().horizontalAdvance("00 frames a second"))
        self.switch.setMinimumWidth(96)
        self.pause.setMinimumWidth(96)
        self._position = panel(row(self._scrubber, self._time, grow=self._scrubber))
        left = self.switch, self.pause, self.whole
        buttons = row(*left, 4, self.status, self.rate, 4, *extras, grow=self.status)
        self.setLayout(column(self._position, buttons, gap=6, margin=(16, 10)))

    def show_state(self, *, is_on: bool, is_paused: bool, can_pause: bool) -> None:
        self.switch.relabel(*(("Stop", "stop") if is_on else ("Start", "play-fill")))
        self.switch.set_primary(not is_on)
        self.pause.relabel(*(("Play", "play") if is_paused else ("Pause", "pause")))
        self.pause.setEnabled(can_pause)
        if not can_pause:
            self._position.hide()

    def show_position(self, frame: Frame, details: Details) -> None:
        self._position.show()
        self._scrubber.setVisible(details.length > 1)
        length = f" / {clock(details.length / details.fps)}" if details.length else ""
        self._time.setText(clock(frame.seconds) + length)
        if not self._scrubber.isSliderDown():
            with QSignalBlocker(self._scrubber):
                self._scrubber.setRange(0, max(details.length - 1, 0))
                self._scrubber.setPageStep(round(10 * details.fps))
                self._scrubber.setValue(frame.number)

"""What the window shows of an exception that nothing caught."""

from collections.abc import Hashable

from PySide6.QtCore import Qt

from darkloom.errors import DarkloomError
from darkloom_app.log import explain, fault_of, log_file
from darkloom_app.widgets.controls import Button, Text
from darkloom_app.widgets.dialog import Dialog
from darkloom_app.widgets.layout import STRETCH, row
from darkloom_app.widgets.messages import Toasts, offer_to_show


class FaultDialog(Dialog):
    """Opens once for each fault, and never waits: one in painting comes back with every frame."""

    def __init__(self, toasts: Toasts) -> None:
        super().__init__(toasts.window())
        self._toasts = toasts
        self._reported: set[Hashable] = set()
        self._text = Text(wrap=True)
        self._text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        offer = offer_to_show(log_file().parent, "Show the log")
        close = Button("Close", self.reject, look="primary")
        buttons = row(STRETCH, Button(offer.text, offer.action), close)
        self.fill(self._text, 12, buttons)
        close.setDefault(True)

    def report(self, error: BaseException) -> None:
        is_foreseen = isinstance(error, DarkloomError | MemoryError)
        if is_foreseen or fault_of(error) in self._reported:
            self._toasts.warn(error)
            return
        self._reported.add(fault_of(error))
        self._text.setText(explain(error))
        self.adjustSize()
        self.show()

"""A modal question."""

from PySide6.QtWidgets import QDialog, QHBoxLayout, QWidget

from darkloom_app.widgets.controls import Button
from darkloom_app.widgets.layout import STRETCH, row


class Dialog(QDialog):
    def __init__(self, parent: QWidget, title: str = "Darkloom") -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setMinimumWidth(440)

    def cancel_or(self, go: Button) -> QHBoxLayout:
        return row(STRETCH, Button("Cancel", self.reject), go)

    def is_accepted(self) -> bool:
        """Show it once, and wait. Its controls can be read until the event loop next runs."""
        answer = self.exec()
        self.deleteLater()
        return bool(answer)

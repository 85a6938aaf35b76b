"""A modal question."""

from PySide6.QtWidgets import QDialog, QLayout, QWidget

from darkloom_app.widgets.controls import Button
from darkloom_app.widgets.layout import STRETCH, Item, column, row


class Dialog(QDialog):
    def __init__(self, parent: QWidget, title: str = "Darkloom") -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setMinimumWidth(440)

    def fill(self, *items: Item, gap: int = 8) -> None:
        self.setLayout(column(*items, gap=gap, margin=24))

    def cancel_or(self, go: Button) -> QLayout:
        return row(STRETCH, Button("Cancel", self.reject), go)

    def is_accepted(self) -> bool:
        """Show it once, and wait. Its controls can be read until the event loop next runs."""
        answer = self.exec()
        self.deleteLater()
        return bool(answer)

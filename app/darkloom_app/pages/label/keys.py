"""The Label page's keys, and the sheet that lists them."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QDialog, QGridLayout, QWidget

from darkloom_app.widgets.controls import Button, Text
from darkloom_app.widgets.layout import STRETCH, column, row, section

SHEET = {
    "Boxes": [
        (["Drag"], "Draw, move or resize"),
        (["W"], "Draw over another box"),
        (["Click"], "Select the smallest box"),
        (["Tab"], "Select the next box"),
        (["Arrows"], "Nudge; with Shift, 10 pixels"),
        (["1–9", "0"], "Class, also of the selection"),
        (["Del"], "Delete"),
        (["Esc"], "Cancel, select nothing"),
        (["Ctrl+Z"], "Undo, across pictures"),
        (["Ctrl+Shift+Z", "Ctrl+Y"], "Redo"),
    ],
    "Pictures": [
        (["Enter"], "Mark done, next"),
        (["N"], "No objects here, next"),
        (["A", "D"], "Previous, next"),
        (["PgUp", "PgDn"], "Previous, next unfinished"),
        (["Wheel"], "Zoom at the pointer"),
        (["Space+drag", "Middle drag"], "Pan"),
        (["Z"], "Zoom to the selection"),
        (["F"], "Fit"),
        (["Ctrl+0"], "Actual size"),
        (["Hold H"], "Hide the boxes"),
    ],
}

_SAME_AS = {"Enter": "Return", "Backspace": "Del"}


def key_name(event: QKeyEvent) -> str:
    """Such as `W` or `Ctrl+0`. Shift is left out: some keyboards need it for digits and `?`."""
    name = QKeySequence(event.key()).toString()
    name = _SAME_AS.get(name, name)
    modifier = Qt.KeyboardModifier
    held = (("Ctrl+", modifier.ControlModifier), ("Alt+", modifier.AltModifier))
    return "".join(prefix for prefix, key in held if event.modifiers() & key) + name


class KeySheet(QDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Keys")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        groups = (column(section(title), _table(rows), STRETCH) for title, rows in SHEET.items())
        close = row(STRETCH, Button("Close", self.close))
        self.setLayout(
            column(Text("Keys", "title"), row(*groups, gap=40), close, gap=16, margin=24)
        )


def _table(rows: list[tuple[list[str], str]]) -> QGridLayout:
    grid = QGridLayout()
    grid.setHorizontalSpacing(16)
    for line, (keys, meaning) in enumerate(rows):
        grid.addWidget(Text(meaning), line, 0)
        grid.addLayout(row(STRETCH, *(Text(key, "key") for key in keys), gap=4), line, 1)
    return grid

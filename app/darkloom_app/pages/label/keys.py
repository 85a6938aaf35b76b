"""The Label page's keys, and the sheet that lists them."""

from collections.abc import Mapping

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QGridLayout, QWidget

from darkloom_app.widgets.controls import Button, Text
from darkloom_app.widgets.key_names import native_keys
from darkloom_app.widgets.layout import STRETCH, column, row, section

Sheet = Mapping[str, list[tuple[list[str], str]]]

SHEET = {
    "Labels": [
        (["Drag"], "Draw, move or resize"),
        (["W"], "Draw over another shape"),
        (["Double-click"], "Stamp the last size"),
        (["Q"], "Click to label"),
        (["E", "Shift+E"], "Its part, its whole"),
        (["S"], "Snap to the object"),
        (["M"], "Find more like this"),
        (["R"], "Repeat the last picture’s"),
        (["1–9", "0"], "Class, also of the selection"),
        (["C"], "Find a class"),
        (["G", "X"], "Crowd, difficult"),
        (["Arrows"], "Nudge; with Shift, by 10"),
        (["Del"], "Delete"),
        (["Ctrl+Z"], "Undo, across pictures"),
        (["Ctrl+Y"], "Redo"),
        (["Ctrl+Shift+Z"], "Redo too"),
    ],
    "Shapes": [
        (["U", "O", "P"], "Box, rotated, polygon"),
        (["Shift+U"], "Make it a box"),
        (["Shift+O"], "Make it a rotated box"),
        (["Shift+P"], "Make it a polygon"),
        ([",", "."], "Turn by 1°"),
        (["Drag an edge"], "Add a corner"),
        (["Ctrl+click"], "Delete a corner"),
        (["K"], "Split along a line"),
        (["Shift+K"], "Cut a hole"),
        (["L"], "Add a part"),
        (["J", "Shift+J"], "Join, separate"),
        (["Y", "Del"], "Accept, reject an outline"),
        (["V"], "Next waiting outlines"),
    ],
    "Selection": [
        (["Click"], "The smallest shape"),
        (["Shift+click"], "Add or take away"),
        (["Shift+drag"], "Add all that it touches"),
        (["Tab"], "The next shape"),
        (["Ctrl+A"], "All"),
        (["Esc"], "None, or cancel a drag"),
        (["Ctrl+C"], "Copy"),
        (["Ctrl+X"], "Cut"),
        (["Ctrl+V"], "Paste"),
        (["Ctrl+D"], "Duplicate"),
        (["I"], "Interpolate frames"),
        (["T"], "Track in later frames"),
    ],
    "Pictures": [
        (["Enter"], "Accept, mark done, next"),
        (["N"], "No objects here, next"),
        (["A", "D"], "Previous, next"),
        (["PgUp", "PgDn"], "Previous, next unfinished"),
        (["[", "]"], "More, fewer suggestions"),
        (["Wheel", "+", "-"], "Zoom at the pointer"),
        (["Space+drag"], "Pan"),
        (["Middle drag"], "Pan too"),
        (["Z"], "Zoom to the selection"),
        (["F"], "Fit"),
        (["Ctrl+0"], "Actual size"),
        (["B"], "Brightness and contrast"),
        (["Hold H"], "Hide the shapes"),
    ],
}


class KeySheet(QDialog):
    def __init__(self, parent: QWidget, sheet: Sheet) -> None:
        super().__init__(parent)
        self.setWindowTitle("Keys")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        groups = (column(section(title), _table(rows), STRETCH) for title, rows in sheet.items())
        close = row(STRETCH, Button("Close", self.close))
        title = Text("Keys", "title")
        self.setLayout(column(title, row(*groups, gap=24), close, gap=16, margin=24))


def _table(rows: list[tuple[list[str], str]]) -> QGridLayout:
    grid = QGridLayout()
    grid.setHorizontalSpacing(16)
    for line, (keys, meaning) in enumerate(rows):
        grid.addWidget(Text(meaning), line, 0)
        caps = (Text(native_keys(key), "key") for key in keys)
        grid.addLayout(row(STRETCH, *caps, gap=4), line, 1)
    return grid

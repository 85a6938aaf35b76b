"""Rows, columns and panels on the 8-pixel grid."""

from typing import TypeAlias, TypeVar

from PySide6.QtWidgets import QBoxLayout, QFrame, QHBoxLayout, QLayout, QVBoxLayout, QWidget

from darkloom_app.widgets.controls import Text

INSPECTOR_WIDTH = 280
STRETCH = None

Item: TypeAlias = QWidget | QLayout | int | None
"""A number is a gap in pixels, and `STRETCH` takes the room that is left."""
Margin: TypeAlias = int | tuple[int, int]
Layout = TypeVar("Layout", bound=QBoxLayout)


def row(*items: Item, gap: int = 8, margin: Margin = 0, grow: Item = None) -> QHBoxLayout:
    return _fill(QHBoxLayout(), items, gap, margin, grow)


def column(*items: Item, gap: int = 8, margin: Margin = 0, grow: Item = None) -> QVBoxLayout:
    return _fill(QVBoxLayout(), items, gap, margin, grow)


def panel(layout: QLayout, look: str = "") -> QFrame:
    frame = QFrame()
    frame.setProperty("look", look)
    frame.setLayout(layout)
    return frame


def inspector(*items: Item, grow: Item = None) -> QFrame:
    frame = panel(column(*items, margin=16, grow=grow), "inspector")
    frame.setFixedWidth(INSPECTOR_WIDTH)
    return frame


def section(title: str) -> Text:
    return Text(title, "section")


def _fill(layout: Layout, items: tuple[Item, ...], gap: int, margin: Margin, grow: Item) -> Layout:
    across, down = (margin, margin) if isinstance(margin, int) else margin
    layout.setContentsMargins(across, down, across, down)
    layout.setSpacing(gap)
    for item in items:
        if item is STRETCH:
            layout.addStretch(1)
        elif isinstance(item, int):
            layout.addSpacing(item)
        elif isinstance(item, QWidget):
            layout.addWidget(item, int(item is grow))
        else:
            layout.addLayout(item, int(item is grow))
    return layout

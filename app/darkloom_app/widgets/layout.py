"""Rows, columns and panels on the 8-pixel grid."""

from typing import TypeAlias

from PySide6.QtWidgets import QBoxLayout, QFrame, QLayout, QStackedWidget, QWidget

from darkloom_app.widgets.controls import Text

INSPECTOR_WIDTH = 280
STRETCH = None

Item: TypeAlias = QWidget | QLayout | int | None
"""A number is a gap in pixels, and `STRETCH` takes the room that is left."""
Grow: TypeAlias = Item | dict[Item, int]
"""The item that takes the room that is left, or several with their shares of it."""
Margin: TypeAlias = int | tuple[int, int]


def row(*items: Item, gap: int = 8, margin: Margin = 0, grow: Grow = None) -> QBoxLayout:
    return _box(QBoxLayout.Direction.LeftToRight, items, gap, margin, grow)


def column(*items: Item, gap: int = 8, margin: Margin = 0, grow: Grow = None) -> QBoxLayout:
    return _box(QBoxLayout.Direction.TopToBottom, items, gap, margin, grow)


def panel(layout: QLayout, look: str = "") -> QFrame:
    frame = QFrame()
    frame.setProperty("look", look)
    frame.setLayout(layout)
    return frame


def stack(*widgets: QWidget) -> QStackedWidget:
    """It shows one at a time, starting with the first."""
    stacked = QStackedWidget()
    for widget in widgets:
        stacked.addWidget(widget)
    return stacked


def inspector(*items: Item, grow: Item = None) -> QFrame:
    frame = panel(column(*items, margin=16, grow=grow), "inspector")
    frame.setFixedWidth(INSPECTOR_WIDTH)
    return frame


def section(title: str) -> Text:
    return Text(title, "section")


def _box(
    direction: QBoxLayout.Direction, items: tuple[Item, ...], gap: int, margin: Margin, grow: Grow
) -> QBoxLayout:
    layout = QBoxLayout(direction)
    shares = grow if isinstance(grow, dict) else {grow: 1}
    across, down = (margin, margin) if isinstance(margin, int) else margin
    layout.setContentsMargins(across, down, across, down)
    layout.setSpacing(gap)
    for item in items:
        if item is STRETCH:
            layout.addStretch(1)
        elif isinstance(item, int):
            layout.addSpacing(item)
        elif isinstance(item, QWidget):
            layout.addWidget(item, shares.get(item, 0))
        else:
            layout.addLayout(item, shares.get(item, 0))
    return layout

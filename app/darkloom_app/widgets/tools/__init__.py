"""What makes new shapes on the canvas. Selecting and editing are the canvas's own, with any tool.

`Canvas.use_tool` plugs in a tool from elsewhere.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QPainter

from darkloom.vision.shapes import Shape
from darkloom_app.widgets.boxes import Figure, paint_shapes

if TYPE_CHECKING:
    from darkloom_app.widgets.canvas import Canvas

CLICK_SLACK = 4
"""A press that moves fewer screen pixels than this is a click."""


@dataclass(frozen=True)
class Pointer:
    at: QPointF
    """In pixels of the picture, which it may be outside."""
    button: Qt.MouseButton = Qt.MouseButton.NoButton
    """The one that was pressed or released or, in a move, those that are down."""
    modifiers: Qt.KeyboardModifier = Qt.KeyboardModifier.NoModifier
    is_second_click: bool = False

    @property
    def is_left(self) -> bool:
        return self.button == Qt.MouseButton.LeftButton

    @property
    def is_shifted(self) -> bool:
        return bool(self.modifiers & Qt.KeyboardModifier.ShiftModifier)


class Tool:
    """The canvas repaints after each call. A tool ends its work with `canvas.deliver(shape)`."""

    advice = ""
    """For the inspector, in place of how to draw by hand."""

    def __init__(self, canvas: "Canvas") -> None:
        self.canvas = canvas

    @property
    def is_busy(self) -> bool:
        """With something in progress it gets every press, and the page's keys for edits are off."""
        return False

    @property
    def takes_undo(self) -> bool:
        """Whether Ctrl+Z comes to `key`, and leaves the project's history alone."""
        return False

    @property
    def hint(self) -> str:
        """One line, which is shown at the foot of the canvas."""
        return ""

    def wants(self, pointer: Pointer) -> bool:
        """Whether it takes a press while it is not busy. Others select, edit or open the menu."""
        return pointer.is_left and not pointer.is_shifted and self.canvas.hovered is None

    def press(self, pointer: Pointer) -> None:
        pass

    def move(self, pointer: Pointer | None) -> None:
        """With or without a button. None when the pointer has left the canvas."""

    def release(self, pointer: Pointer) -> None:
        """Only after a press that it took."""

    def double_click(self, at: QPointF) -> None:
        """On a shape that is there already."""

    def key(self, name: str) -> bool:
        """Whether it takes the key, which it is offered first. `key_name` gives the names."""
        return False

    def paint(self, painter: QPainter) -> None:
        """In screen pixels, over the shapes."""

    def reset(self) -> None:
        """Drop what is in progress."""

    def settle(self) -> None:
        """The picture or the tool is about to change: deliver what is worth keeping, or drop it."""
        self.reset()

    def interrupt(self) -> None:
        """The keyboard has gone elsewhere, or an undo has come: a drag must end here."""

    def picture_changed(self) -> None:
        """`canvas.picture` is another, or None. Also called when the tool is taken up."""

    def view_changed(self) -> None:
        """The canvas was zoomed or panned."""

    def paint_preview(self, painter: QPainter, shape: Shape, dashed: bool = False) -> None:
        """As the next shape will look."""
        figure = Figure.of(0, shape, *self.canvas.pen, dashed)
        paint_shapes(painter, [figure], self.canvas.to_screen)

    def is_near(self, first: QPointF, second: QPointF, screen_px: float = CLICK_SLACK) -> bool:
        return (first - second).manhattanLength() * self.canvas.zoom < screen_px

    def is_sizeable(self, width: float, height: float) -> bool:
        """Or else it was a slip of the hand."""
        side = min(width, height)
        return side >= 1 and side * self.canvas.zoom >= CLICK_SLACK

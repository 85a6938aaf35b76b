"""The toolbar's choice of what kind of shape is drawn next."""

from functools import partial
from typing import NamedTuple

from darkloom.project.outlines import usual_shape_kind
from darkloom.vision.shapes import ShapeKind
from darkloom_app.open_project.document import Document
from darkloom_app.pages.label.commands import Command, Commands
from darkloom_app.widgets.canvas import Canvas
from darkloom_app.widgets.controls import Button


class Look(NamedTuple):
    key: str
    word: str
    icon: str


KINDS = {
    ShapeKind.BOX: Look("U", "Box", "rectangle"),
    ShapeKind.ROTATED: Look("O", "Rotated", "diamond"),
    ShapeKind.POLYGON: Look("P", "Polygon", "polygon"),
}


class ShapeChoice:
    def __init__(self, document: Document, canvas: Canvas) -> None:
        self._document, self._canvas = document, canvas
        self._is_chosen = False

    def commands(self) -> list[Command]:
        return [
            Command(
                f"Draw a {kind}",
                look.key,
                partial(self._choose, kind),
                is_on=partial(self._is_current, kind),
                in_a_drag=True,
            )
            for kind, look in KINDS.items()
        ]

    def buttons(self, commands: Commands) -> list[Button]:
        return [commands.button(key, icon, "tab", word) for key, word, icon in KINDS.values()]

    def follow_project(self) -> None:
        """Until the user chooses, it is the kind that the project mostly has."""
        if not (self._is_chosen or self._canvas.is_busy):
            self._canvas.set_shape_kind(usual_shape_kind(self._document.project))

    def _choose(self, kind: ShapeKind) -> None:
        self._is_chosen = True
        self._canvas.set_shape_kind(kind)

    def _is_current(self, kind: ShapeKind) -> bool:
        return self._canvas.shape_kind == kind

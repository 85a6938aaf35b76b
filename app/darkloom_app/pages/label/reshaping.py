"""Commands that change the form of the selection: convert, turn, split, join, cut and fill."""

from collections.abc import Callable, Sequence
from functools import partial

from msgspec.structs import replace

from darkloom.datasets.records import Origin
from darkloom.project.records import BoxInfo, NewBox, origin_of_copy
from darkloom.vision import reshaping
from darkloom.vision.reshaping import Refusal
from darkloom.vision.shapes import Polygon, RotatedBox, Shape, ShapeKind, converted, kind_of, within
from darkloom.wording import counted
from darkloom_app.pages.label.commands import Command
from darkloom_app.pages.label.editor import BoxEditor
from darkloom_app.pages.label.shape_choice import KINDS
from darkloom_app.widgets.key_names import UNDO_HINT
from darkloom_app.widgets.messages import Toasts
from darkloom_app.widgets.tools.polygon import AreaTool, LineTool

RING_COMMANDS = CORNER, HOLE, PART = "Delete this corner", "Fill this hole", "Delete this part"
"""They have no keys, as they act where the menu was opened."""


class Reshaper:
    """A waiting outline stands for its box in all of these, and is thereby accepted."""

    def __init__(self, editor: BoxEditor, toasts: Toasts) -> None:
        self._editor, self._canvas, self._toasts = editor, editor.canvas, toasts

    def commands(self) -> list[Command]:
        editor, canvas = self._editor, self._canvas
        add = partial(self._ask_for_area, "the area to add", reshaping.with_area)
        remove = partial(self._ask_for_area, "the hole", reshaping.without_area)
        one, turn = lambda: canvas.selected, partial(Command, repeats=True)
        return [
            *(self._conversion(kind, look.key) for kind, look in KINDS.items()),
            turn("Turn left", ",", partial(self._turn, -1), self._rotated),
            turn("Turn right", ".", partial(self._turn, 1), self._rotated),
            Command("Split along a line", "K", self._ask_for_line, one),
            Command("Cut a hole", "Shift+K", remove, one),
            Command("Add a part", "L", add, one),
            Command("Join", "J", self._guarded(self._join), lambda: len(editor.selection) > 1),
            Command(
                "Separate its parts", "Shift+J", self._guarded(self._separate), self._has_parts
            ),
            Command(CORNER, "", self._guarded(self._delete_vertex), lambda: canvas.menu_vertex),
            Command(HOLE, "", self._guarded(self._delete_ring), partial(self._is_on_ring, True)),
            Command(PART, "", self._guarded(self._delete_ring), partial(self._is_on_ring, False)),
        ]

    def _guarded(self, action: Callable[..., object]) -> Callable[..., None]:
        def attempt(*arguments: object) -> None:
            try:
                action(*arguments)
            except Refusal as refusal:
                self._toasts.tell(str(refusal))

        return attempt

    def _only(self) -> BoxInfo:
        if len(selection := self._editor.selection) != 1:
            raise Refusal("Select one shape first.")
        return selection[0]

    def _conversion(self, kind: ShapeKind, key: str) -> Command:
        def others() -> list[BoxInfo]:
            return [box for box in self._editor.selection if kind_of(box.shape) != kind]

        def convert() -> None:
            boxes = others()
            self._editor.keep([box.with_shape(converted(_form(box), kind)) for box in boxes])
            if lost := sum(isinstance(box.shape, Polygon) for box in boxes):
                self._toasts.tell(f"A {kind} has replaced {counted(lost, 'polygon')}. {UNDO_HINT}")

        return Command(f"Make it a {kind}", f"Shift+{key}", convert, others)

    def _rotated(self) -> list[tuple[BoxInfo, RotatedBox]]:
        forms = ((box, _form(box)) for box in self._editor.selection)
        return [(box, form) for box, form in forms if isinstance(form, RotatedBox)]

    def _turn(self, degrees: float) -> None:
        turned = [(box, replace(it, angle=it.angle + degrees)) for box, it in self._rotated()]
        boxes = [box.with_shape(it) for box, it in turned if self._is_inside(it)]
        self._editor.keep(boxes, ("turn", frozenset(self._canvas.selected_keys)))

    def _ask_for_line(self) -> None:
        def split(line: Sequence[Sequence[float]]) -> None:
            self._divide(reshaping.split(_form(self._only()), line))

        self._borrow(LineTool(self._canvas, self._guarded(split)))

    def _ask_for_area(self, purpose: str, combine: Callable[[Shape, Shape], Polygon]) -> None:
        def take(area: Polygon) -> None:
            self._reshape(combine(_form(self._only()), area))

        self._borrow(AreaTool(self._canvas, purpose, self._guarded(take)))

    def _borrow(self, tool: AreaTool | LineTool) -> None:
        if self._canvas.selected:
            self._canvas.borrow_tool(tool)
        else:
            self._toasts.tell("Select one shape first.")

    def _join(self) -> None:
        if len(boxes := sorted(self._editor.selection, key=lambda it: -_form(it).area)) < 2:
            raise Refusal("Select the shapes to join first, with Shift+click.")
        if len({box.class_id for box in boxes}) > 1:
            raise Refusal("They are of different classes. Give them one class first.")
        whole = replace(
            boxes[0].with_shape(reshaping.joined([_form(box) for box in boxes])),
            crowd=any(box.crowd for box in boxes),
            difficult=any(box.difficult for box in boxes),
            origin=Origin.MODEL if origin_of_copy(*boxes) == Origin.MODEL else boxes[0].origin,
        )
        self._editor.exchange(whole, gone=[box.id for box in boxes[1:]])

    def _has_parts(self) -> bool:
        return self._canvas.selected is not None and len(self._canvas.selected.parts) > 1

    def _separate(self) -> None:
        if not self._has_parts():
            raise Refusal("Select a polygon of several parts first.")
        self._divide(reshaping.separated(_form(self._only())))

    def _divide(self, shapes: Sequence[Shape]) -> None:
        """The largest piece stays the label that it was, and the others are like it."""
        box, (largest, *others) = self._only(), filter(self._is_inside, shapes)
        like = {"crowd": box.crowd, "difficult": box.difficult, "origin": box.origin}
        added = [NewBox.of(box.picture_id, box.class_id, shape, **like) for shape in others]
        self._editor.exchange(box.with_shape(largest), added)

    def _is_on_ring(self, is_hole: bool) -> bool:
        ring = self._canvas.menu_ring
        return ring is not None and bool(ring.ring) == is_hole and (is_hole or self._has_parts())

    def _delete_vertex(self) -> None:
        if (figure := self._canvas.selected) and (vertex := self._canvas.menu_vertex):
            self._reshape(reshaping.rebuilt(reshaping.with_vertex(figure.parts, vertex, None)))

    def _delete_ring(self) -> None:
        if isinstance(polygon := _form(self._only()), Polygon) and (ring := self._canvas.menu_ring):
            self._reshape(reshaping.without_ring(polygon, ring))

    def _reshape(self, shape: Shape) -> None:
        if not self._is_inside(shape):
            raise Refusal("That would leave nothing of the shape in the picture.")
        self._editor.keep([self._only().with_shape(shape)])

    def _is_inside(self, shape: Shape) -> bool:
        return within(shape, *self._canvas.bounds.size().toTuple()) is not None


def _form(box: BoxInfo) -> Shape:
    return box.suggested_outline or box.shape

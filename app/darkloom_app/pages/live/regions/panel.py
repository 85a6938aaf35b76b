"""The part of the inspector in which lines and zones are made, listed and changed."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QMenu, QWidget

from darkloom.live.frame_results import FrameResult, LiveSettings
from darkloom.live.regions import COLOURS, Region
from darkloom.vision.drawing import Point
from darkloom_app.pages.label.class_search import NameField
from darkloom_app.pages.live.regions.geometry import Hold
from darkloom_app.pages.live.regions.gestures import Tool
from darkloom_app.pages.live.regions.listing import RegionEntry, RegionList
from darkloom_app.pages.live.view import VideoView
from darkloom_app.widgets import theme
from darkloom_app.widgets.controls import Button, Text, Tick, set_look
from darkloom_app.widgets.key_names import native_keys
from darkloom_app.widgets.layout import STRETCH, column, panel, row, stack
from darkloom_app.widgets.messages import Offer, Toasts

COLOUR_NAMES = {
    "#ffffff": "White",
    "#4dd0e1": "Turquoise",
    "#f48fb1": "Pink",
    "#aed581": "Green",
    "#b39ddb": "Violet",
    "#ffd54f": "Yellow",
    "#ffab91": "Peach",
}
EMPTY = (
    "Draw a line to count what crosses it, or a zone to count what enters it and time its stay. "
    "Rules can then be checked there."
)
DRAWING_HINTS = {
    "line": "Drag a line across the picture. Esc cancels.",
    "zone": "Drag a rectangle, or click corners and end on the first. Esc cancels.",
}
LINE_HINT = "Drag the line, or one of its ends. What crosses the way of the arrow counts as in."
ZONE_HINT = native_keys(
    "Drag the zone or a corner. Drag an edge to add a corner. Ctrl+click deletes one."
)
HINT_LINES = 3


class RegionPanel(QWidget):
    changed = Signal(object)
    """With the new tuple of regions, once for each edit."""
    restart_wanted = Signal()
    tool_used = Signal()
    """A region was drawn or picked on the picture."""

    def __init__(self, view: VideoView, toasts: Toasts) -> None:
        super().__init__()
        self._view, self._editor, self._toasts = view, view.editor, toasts
        self._obstacle: str | None = None
        """Why nothing can be drawn now."""
        self._renaming: int | None = None
        self._shown_totals: object = None
        self._make_controls()
        self._connect()
        self.show_result(None, LiveSettings())

    @property
    def regions(self) -> tuple[Region, ...]:
        return self._editor.regions

    def use(self, regions: Sequence[Region]) -> None:
        """Those of another station."""
        self._stop_renaming()
        self._editor.use(regions)
        self._view.fit()
        self.disarm()

    def show_result(self, result: FrameResult | None, settings: LiveSettings) -> None:
        """Hidden classes are listed too, since they are still counted."""
        self._editor.take_totals(result.totals if result else {})
        if self._editor.totals != self._shown_totals:
            self._show_entries()
        if (obstacle := _obstacle_in(result)) != self._obstacle:
            self._obstacle = obstacle
            self._empty.setText(obstacle if result and obstacle else f"{EMPTY}\n\n{obstacle}")
            for button in self._tools.values():
                button.setEnabled(not obstacle)
            self.disarm()

    def undo(self) -> bool:
        return self._view.step_back() or self._editor.undo()

    def redo(self) -> bool:
        return self._editor.redo()

    def take_key(self, event: QKeyEvent) -> bool:
        return self._view.take_key(event)

    def disarm(self) -> None:
        self._arm(None)

    def _make_controls(self) -> None:
        self.ids = Tick("Show ids")
        self._tools: dict[Tool, Button] = {
            "line": Button("Draw line", partial(self._arm, "line"), icon="line-segment"),
            "zone": Button("Draw zone", partial(self._arm, "zone"), icon="polygon"),
        }
        for button in self._tools.values():
            button.setCheckable(True)
        self._list, self._name, self._menu = RegionList(), NameField("Region name"), QMenu(self)
        self._name.setParent(self._list.viewport())
        self._name.hide()
        self._colours = QMenu("Colour", self)
        for colour in COLOURS:
            recolour = self._for_selected(partial(self._editor.recolour, colour=colour))
            self._colours.addAction(
                theme.icon("circle-fill", colour), COLOUR_NAMES.get(colour, colour), recolour
            )
        self._lay_out()

    def _lay_out(self) -> None:
        def link(words: str, action: Callable[[int], None], tip: str) -> Button:
            return Button(words, self._for_selected(action), look="link", tip=tip)

        colour = Button("Colour", look="link")
        colour.setMenu(self._colours)
        self._turn = link("Turn round", self._editor.turn_round, "Swap a line’s in and out")
        rename = link("Rename", self._start_renaming, "Or double-click it in the list")
        delete = link("Delete", self._editor.delete, "Key: Del")
        self._links = panel(row(rename, colour, self._turn, STRETCH, delete, gap=4))
        tip = "Start all the totals again from 0"
        self._reset = Button("Reset", self.restart_wanted.emit, look="link", tip=tip)
        self._empty, self._hint = Text(look="muted", wrap=True), Text(look="note", wrap=True)
        self._empty.setContentsMargins(0, 8, 0, 0)
        for text in (self._empty, self._hint):
            text.setAlignment(Qt.AlignmentFlag.AlignTop)
        # Of one height whatever it says, so that nothing moves under the pointer.
        self._hint.setFixedHeight(HINT_LINES * self._hint.fontMetrics().lineSpacing())
        self._middle = stack(self._empty, self._list)
        tools, foot = row(*self._tools.values()), row(self.ids, STRETCH, self._reset)
        parts = tools, self._middle, self._links, self._hint, foot
        self.setLayout(column(*parts, gap=6, grow=self._middle))

    def _connect(self) -> None:
        view, editor = self._view, self._editor
        view.sketched.connect(self._add)
        view.picked.connect(self.tool_used)
        view.menu_wanted.connect(self._show_menu)
        editor.changed.connect(self._take_edit)
        editor.replaced.connect(self._show_entries)
        editor.selection_changed.connect(self._show_selection)
        editor.refused.connect(self._toasts.tell)
        editor.deleted.connect(self._offer_undo)
        self._list.picked.connect(self._pick)
        self._list.rename_wanted.connect(self._for_selected(self._start_renaming))
        self._list.menu_wanted.connect(lambda key, at: self._show_menu(Hold(key), at))
        self._name.entered.connect(self._rename)
        self._name.left.connect(self._rename_or_give_up)
        self._name.escaped.connect(self._stop_renaming)
        self._name.textEdited.connect(self._show_hint)

    def _for_selected(self, action: Callable[[int], None]) -> Callable[[], None]:
        return lambda: None if self._editor.selected is None else action(self._editor.selected)

    def _arm(self, tool: Tool | None) -> None:
        tool = tool if tool and self._tools[tool].isChecked() else None
        for each, button in self._tools.items():
            button.setChecked(each == tool)
        if tool:
            self._editor.select(None)
        self._view.sketch(tool)
        self._show_hint()

    def _add(self, corners: list[Point] | None) -> None:
        self.disarm()
        if corners and self._editor.add(corners):
            if len(self.regions) == 1:  # Ids show why something was counted, or was not.
                self.ids.setChecked(True)
            self.tool_used.emit()

    def _pick(self, key: int | None) -> None:
        self._rename_or_give_up()
        self.disarm()
        self._editor.select(key)

    def _take_edit(self, regions: tuple[Region, ...]) -> None:
        self._stop_renaming()
        self._show_entries()
        self.changed.emit(regions)

    def _offer_undo(self, name: str, restore: Callable[[], None]) -> None:
        self._toasts.tell(f"Deleted “{name}”.", Offer("Undo", restore))

    def _show_entries(self) -> None:
        regions, totals = self._editor.by_key, self._editor.totals
        self._shown_totals = totals
        self._list.show_entries(
            [RegionEntry(k, it, totals.get(k, {})) for k, it in regions.items()]
        )
        self._middle.setCurrentIndex(bool(regions))
        self._links.setVisible(bool(regions))
        self._show_selection()
        self._place_name()

    def _show_selection(self) -> None:
        self._list.mark(self._editor.selected)
        region = self._editor.selected_region
        self._links.setEnabled(region is not None)
        self._turn.setEnabled(region is not None and region.is_line)
        if self._renaming is None:
            self._show_hint()

    def _show_hint(self) -> None:
        if self._renaming is not None:
            hint = "Enter keeps the name, and Esc cancels."
        elif tool := self._view.tool:
            hint = DRAWING_HINTS[tool]
        elif not self._editor.by_key:
            hint = ""
        elif self._obstacle:
            hint = self._obstacle
        elif region := self._editor.selected_region:
            hint = LINE_HINT if region.is_line else ZONE_HINT
        else:
            hint = "Pick one here or on the picture to change it."
        set_look(self._hint, "note")
        self._hint.setText(hint)

    def _show_menu(self, hold: Hold, at: QPoint) -> None:
        editor, menu, (key, corner, new_place) = self._editor, self._menu, hold
        editor.select(key)
        menu.clear()
        menu.addAction("Rename", self._for_selected(self._start_renaming))
        menu.addMenu(self._colours)
        if editor.by_key[key].is_line:
            menu.addAction("Turn round", self._for_selected(editor.turn_round))
        elif corner is not None and not new_place:
            delete = self._for_selected(partial(editor.delete_corner, number=corner))
            menu.addAction("Delete this corner", delete)
        menu.addAction("Delete", self._for_selected(editor.delete))
        menu.popup(at)

    def _start_renaming(self, key: int) -> None:
        self._renaming = key
        self._list.bring_into_view(self._list.row_of(key))
        self._place_name()
        self._name.setText(self._editor.by_key[key].name)
        self._name.show()
        self._name.selectAll()
        self._name.setFocus()
        self._show_hint()

    def _place_name(self) -> None:
        if self._renaming is not None:
            self._name.setGeometry(self._list.title_place(self._list.row_of(self._renaming)))

    def _rename(self) -> None:
        """A name that will not do stays in the field, to be corrected."""
        if self._renaming is None:
            return
        try:
            self._editor.rename(self._renaming, self._name.text())
        except ValueError as error:
            set_look(self._hint, "bad")
            self._hint.setText(f"{error}.")
        else:
            self._stop_renaming()

    def _rename_or_give_up(self) -> None:
        self._rename()
        if self._renaming is not None:
            self._toasts.tell(f"{self._hint.text()} The name was not changed.")
            self._stop_renaming()

    def _stop_renaming(self) -> None:
        if self._renaming is not None:
            self._renaming = None
            if self._name.hasFocus():
                self._list.setFocus()
            self._name.hide()
            self._show_hint()


def _obstacle_in(result: FrameResult | None) -> str:
    if result is None:
        return "Lines and zones are drawn on the picture, once there is one."
    if result.prediction.xyxy is None:
        return "A classifier finds no objects to count at a line or in a zone."
    return ""

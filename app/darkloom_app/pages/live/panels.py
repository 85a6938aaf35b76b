"""The parts of the inspector that say what is in view, and what is being counted."""

import time
from collections import Counter
from collections.abc import Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QSlider, QWidget

from darkloom.inference.prediction import Prediction
from darkloom.live.frame_results import LOWEST_THRESHOLD, FrameResult, LiveSettings
from darkloom.live.regions import Region, new_region
from darkloom.vision.drawing import Point
from darkloom_app.pages.live.view import Tool, VideoView
from darkloom_app.widgets.controls import Button, Choice, Text, Tick
from darkloom_app.widgets.count_list import CountList, Entry
from darkloom_app.widgets.layout import STRETCH, column, panel, row, section
from darkloom_app.widgets.theme import class_colour

ROW_LINGERS_S = 10
"""A class stays listed after it has left, so that rows do not flicker under the pointer."""
HINTS = {
    "line": "Drag a line across the picture. Esc cancels.",
    "zone": "Drag a rectangle, or click corners and end on the first. Esc cancels.",
}


class ObjectsPanel(QWidget):
    """The threshold, the class filter and the number of each class in view."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.hidden: frozenset[str] = frozenset()
        self._classes: Sequence[str] = ()
        self._last_seen: dict[tuple[int, str], float] = {}
        self._is_users_threshold = False
        self._percent, self._slider = Text(), QSlider(Qt.Orientation.Horizontal)
        self._slider.setAccessibleName("Threshold")
        self._slider.valueChanged.connect(self._take_threshold)
        self._slider.actionTriggered.connect(self.hold_threshold)
        self.propose_threshold(LiveSettings.threshold)
        self._filter = Choice("Classes", lambda: self._hide(self._filter.value))
        self._counts = CountList("In view")
        self._counts.setToolTip("Click a class to hide or show it.")
        self._counts.picked.connect(self._toggle)
        title = row(section("In view"), STRETCH, self._filter)
        self._in_view = panel(column(title, self._counts, gap=4))
        threshold = row(section("Threshold"), self._slider, self._percent, grow=self._slider)
        self.setLayout(column(threshold, self._in_view))
        self.use_classes(())

    @property
    def threshold(self) -> float:
        return self._slider.value() / 100

    def propose_threshold(self, threshold: float) -> None:
        """It gives way to the user's own, until `release_threshold`."""
        if not self._is_users_threshold:
            percent = round(100 * threshold)
            self._slider.setRange(min(percent, round(100 * LOWEST_THRESHOLD)), max(percent, 95))
            self._slider.setValue(percent)

    def hold_threshold(self) -> None:
        self._is_users_threshold = True

    def release_threshold(self) -> None:
        self._is_users_threshold = False

    def use_classes(self, classes: Sequence[str]) -> None:
        if classes != self._classes or not classes:
            self._classes, self._last_seen = classes, {}
            self._in_view.setVisible(bool(classes))
            self._counts.show_entries([])
            self._hide(frozenset())

    def show_result(self, result: FrameResult | None) -> None:
        found = result.prediction if result else Prediction()
        sure = found[found.score >= self.threshold]
        # Just after a change of model, the frame on show is still the last model's.
        keys = zip(sure.class_id.tolist(), sure.labels, strict=True)
        counts = Counter((id, label) for id, label in keys if label in self._classes)
        now = time.monotonic()
        recent = {key: at for key, at in self._last_seen.items() if now - at < ROW_LINGERS_S}
        self._last_seen = recent | dict.fromkeys(counts, now)
        entries = [
            Entry(name, f"{name} (hidden)", counts[id, name], "faint")
            if name in self.hidden
            else Entry(name, name, counts[id, name], class_colour(id))
            for id, name in sorted(self._last_seen)
        ]
        if entries != self._counts.entries:
            self._counts.show_entries(entries)

    def _take_threshold(self) -> None:
        self._percent.setText(f"{self.threshold:.0%}")
        self._last_seen = {}
        self.changed.emit()

    def _toggle(self, entry: Entry) -> None:
        self._hide(self.hidden ^ {str(entry.value)})

    def _hide(self, choice: frozenset[str] | str) -> None:
        """The classes to hide, or the only one to show."""
        names = frozenset(self._classes)
        self.hidden = names - {choice} if isinstance(choice, str) else choice
        options: list[tuple[str, object]] = [("All classes", frozenset())]
        if self.hidden and not isinstance(choice, str):
            options.append((f"{len(names - self.hidden):,} of {len(names):,}", choice))
        options += [(f"Only {name}", name) for name in sorted(names, key=str.casefold)]
        self._filter.offer(options)
        self._filter.choose(choice)
        self._filter.setVisible(len(names) > 1 or bool(self.hidden))
        self.changed.emit()


class CountPanel(QWidget):
    """Ids, and the lines and zones to count at. Their totals are on the picture."""

    changed = Signal()
    restart_wanted = Signal()

    def __init__(self, view: VideoView) -> None:
        super().__init__()
        self.regions: tuple[Region, ...] = ()
        self._view = view
        self.ids = Tick("Show ids", self.changed.emit)
        self._tools: dict[Tool, Button] = {
            "line": Button("Draw line", lambda: self._arm("line"), icon="line-segment"),
            "zone": Button("Draw zone", lambda: self._arm("zone"), icon="polygon"),
        }
        for button in self._tools.values():
            button.setCheckable(True)
        self._hint = Text(look="note", wrap=True)
        reset = Button("Reset", self.restart_wanted.emit, look="link")
        remove = Button("Remove last", lambda: self.use(self.regions[:-1]), look="link")
        self._links = panel(row(reset, remove, gap=4))
        # What comes and goes is at the top, so that no button moves under the pointer.
        title = row(section("Count"), STRETCH, self._links)
        ticks, tools = row(self.ids, STRETCH), row(*self._tools.values())
        self.setLayout(column(title, self._hint, tools, ticks, gap=6))
        view.sketched.connect(self._add)
        self.use(())

    def use(self, regions: tuple[Region, ...]) -> None:
        self.regions = regions
        self._links.setVisible(bool(regions))
        self.disarm()
        self.changed.emit()

    def disarm(self) -> None:
        self._arm(None)

    def _arm(self, tool: Tool | None) -> None:
        tool = tool if tool and self._tools[tool].isChecked() else None
        for each, button in self._tools.items():
            button.setChecked(each == tool)
        self._hint.say(HINTS[tool] if tool else "")
        self._view.sketch(tool)

    def _add(self, corners: list[Point] | None) -> None:
        if not corners:
            self.disarm()
            return
        self.ids.setChecked(True)
        self.use((*self.regions, new_region(corners, self.regions)))

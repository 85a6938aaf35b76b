"""The part of the inspector that says which objects count, and how many are in view."""

import time
from collections import Counter

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QSlider, QWidget

from darkloom.inference.prediction import Prediction
from darkloom.live.frame_results import LOWEST_THRESHOLD, FrameResult, LiveSettings
from darkloom.live.rules import ModelClasses
from darkloom.wording import counted, some_of
from darkloom_app.pages.live.station.open_station import OpenStation
from darkloom_app.pages.live.watched_classes import ABOUT, WatchedClassesDialog
from darkloom_app.widgets.controls import Button, Line, Text
from darkloom_app.widgets.count_list import CountList, Entry
from darkloom_app.widgets.layout import STRETCH, column, panel, row, section
from darkloom_app.widgets.theme import class_colour

ROW_LINGERS_S = 10
"""A class stays listed after it has left, so that rows do not flicker under the pointer."""
HIDING = "Click a class to hide or show it. A hidden class is still counted and judged."


class ObjectsPanel(QWidget):
    """The threshold, the station's classes and the number of each class in view."""

    def __init__(self, station: OpenStation) -> None:
        super().__init__()
        self._station, self._model = station, ModelClasses.of((), True, ())
        self._threshold = LiveSettings.threshold
        self._last_seen: dict[tuple[int, str], float] = {}
        self._percent, self._slider = Text(), QSlider(Qt.Orientation.Horizontal)
        self._slider.setAccessibleName("Threshold")
        self._slider.valueChanged.connect(lambda percent: station.change(threshold=percent / 100))
        self._revert = Button("", lambda: station.change(threshold=None), look="link")
        self._watched, self._problem = Line(), Text(look="warning", wrap=True)
        choose = Button("Choose classes…", self._choose, look="link", tip=ABOUT)
        title = row(section("Classes"), STRETCH, choose)
        self._classes = panel(column(title, self._watched, self._problem, 6, gap=0))
        self._counts = CountList("In view")
        self._counts.setToolTip(HIDING)
        self._counts.picked.connect(self._toggle)
        title = row(section("In view"), STRETCH, Text("Click to hide", "note"))
        self._in_view = panel(column(title, self._counts, gap=4))
        slider = row(section("Threshold"), self._slider, self._percent, grow=self._slider)
        threshold = column(slider, row(STRETCH, self._revert), gap=0)
        self.setLayout(column(threshold, self._classes, self._in_view))

    def use(self, model: ModelClasses, models_threshold: float) -> None:
        threshold = self._station.station.settings(models_threshold).threshold
        if (model, threshold) != (self._model, self._threshold):
            self._model, self._threshold, self._last_seen = model, threshold, {}
        percent = round(100 * threshold)
        with QSignalBlocker(self._slider):
            self._slider.setRange(min(percent, round(100 * LOWEST_THRESHOLD)), max(percent, 95))
            self._slider.setValue(percent)
        self._percent.setText(f"{threshold:.0%}")
        self._revert.relabel(f"Use the model’s {models_threshold:.0%}")
        self._revert.setVisible(self._station.station.threshold is not None)
        has_classes = bool(model.names) and model.gives_boxes
        self._classes.setVisible(has_classes and (len(model.names) > 1 or bool(model.chosen)))
        every = f"All {counted(len(model.names), 'class')}"
        some = some_of(sorted(model.watched) or [*model.chosen])
        self._watched.setText(f"Only {some}" if model.chosen else every)
        problem = model.problem(model.chosen) if has_classes else ""
        self._problem.say(problem and f"{problem}.")

    def show_result(self, result: FrameResult | None) -> None:
        has_boxes = result is not None and result.prediction.xyxy is not None
        found = result.prediction if result and has_boxes else Prediction()
        sure = found[found.score >= self._threshold]
        # Just after a change of model, the frame on show is still the last model's.
        keys = zip(sure.class_id.tolist(), sure.labels, strict=True)
        counts = Counter((id, label) for id, label in keys if label in self._model.watched)
        now, hidden = time.monotonic(), self._station.station.hidden
        recent = {key: at for key, at in self._last_seen.items() if now - at < ROW_LINGERS_S}
        self._last_seen = recent | dict.fromkeys(counts, now)
        entries = [
            Entry(name, f"{name} (hidden)", counts[id, name], "faint")
            if name in hidden
            else Entry(name, name, counts[id, name], class_colour(id))
            for id, name in sorted(self._last_seen)
        ]
        self._in_view.setVisible(bool(entries))
        if entries != self._counts.entries:
            self._counts.show_entries(entries)

    def _toggle(self, entry: Entry) -> None:
        hidden = {*self._station.station.hidden} ^ {str(entry.value)}
        self._station.change(hidden=tuple(sorted(hidden)))

    def _choose(self) -> None:
        if (chosen := WatchedClassesDialog(self, self._model).ask()) is not None:
            self._station.change(classes=chosen)

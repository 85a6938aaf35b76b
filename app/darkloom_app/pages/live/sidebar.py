"""The Live page's inspector: the open station's settings, on four tabs."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QSignalBlocker, QTimer
from PySide6.QtWidgets import QSizePolicy, QWidget

from darkloom.live.frame_results import FrameResult
from darkloom.live.regions import Region
from darkloom.stations.station import OutputOptions
from darkloom_app.pages.live.outputs.panel import OutputsPanel
from darkloom_app.pages.live.panels import ObjectsPanel
from darkloom_app.pages.live.pickers import ModelPicker, SourcePicker
from darkloom_app.pages.live.player import Player
from darkloom_app.pages.live.regions.panel import RegionPanel
from darkloom_app.pages.live.rules.panel import RulesPanel
from darkloom_app.pages.live.station.open_station import OpenStation
from darkloom_app.pages.live.station.runner import Runner
from darkloom_app.pages.live.view import VideoView
from darkloom_app.widgets.controls import Button, Text
from darkloom_app.widgets.layout import STRETCH, column, inspector, panel, row, stack
from darkloom_app.widgets.messages import Toasts

STATUS_INTERVAL_MS = 500


class Sidebar(QWidget):
    def __init__(
        self,
        station: OpenStation,
        runner: Runner,
        player: Player,
        sources: SourcePicker,
        view: VideoView,
        toasts: Toasts,
    ) -> None:
        super().__init__()
        self._station, self._runner, self._player = station, runner, player
        self.sources, self.models = sources, ModelPicker(station)
        self.objects, self.regions = ObjectsPanel(station), RegionPanel(view, toasts)
        self.rules, self.outputs = RulesPanel(toasts), OutputsPanel(toasts, runner.keychain)
        self._result: FrameResult | None = None
        self._lay_out()
        self._connect()

    def extend(self, top: QWidget, middle: QWidget, foot: QWidget) -> None:
        """`top` stands above the tabs, and the others join the first of them."""
        self._top.addWidget(top)
        self._middle.addWidget(middle)
        self._foot.addWidget(foot)

    def show_tab(self, name: str) -> None:
        self._tabs[name].setChecked(True)
        self._stack.setCurrentWidget(self._pages[name])
        if name != "Count":
            self.regions.disarm()
        self.show_result(self._result)
        self._show_outputs()

    def show_station(self, *, is_another: bool) -> None:
        saved, station = self._station.saved, self._station.station
        self._body.setEnabled(self._station.fault is None)
        self.sources.refresh()
        self.models.refresh()
        with QSignalBlocker(self.regions.ids):
            self.regions.ids.setChecked(station.show_ids)
        if is_another or station.regions != self.regions.regions:
            self.regions.use(station.regions)
        self.outputs.use(saved, can_collect=self._runner.collect is not None)
        self.show_model()

    def show_model(self) -> None:
        station, facts = self._station.station, self._runner.facts
        model = facts.classes(station.classes)
        self.models.problem.say(self._runner.model_problem)
        self.objects.use(model, facts.threshold)
        self.rules.use(station, model, self._result.size[0] if self._result else None)

    def show_state(self, advice: str, *, has_boxes: bool) -> None:
        """A classifier has nothing to count, and only its rules heed the threshold."""
        station = self._station.station
        self.objects.setVisible(bool(station.model and (has_boxes or station.rules)))
        self._tabs["Count"].setVisible(has_boxes)
        if not has_boxes and self._tabs["Count"].isChecked():
            self.show_tab("View")
        self._advice.say(advice)

    def show_result(self, result: FrameResult | None) -> None:
        """Only on the tab in view, since it comes with every frame."""
        before, self._result = self._result, result
        if (before and before.size) != (result and result.size):
            self.show_model()
        if (page := self._stack.currentWidget()) is self.regions:
            self.regions.show_result(result, self._runner.settings)
        elif page is self.rules:
            self.rules.show_result(result)
        elif page is not self.outputs:
            self.objects.show_result(result)

    def _lay_out(self) -> None:
        self._top, self._middle, self._foot = column(), column(), column()
        self._advice = Text(look="note", wrap=True)
        found = self.objects, self._advice, self._middle, STRETCH, self._foot
        self._pages: dict[str, QWidget] = {
            "View": panel(column(self.sources, self.models, 4, *found)),
            "Count": self.regions,
            "Rules": self.rules,
            "Outputs": self.outputs,
        }
        self._tabs = {it: Button(it, partial(self.show_tab, it), look="tab") for it in self._pages}
        for tab in self._tabs.values():
            tab.setCheckable(True)
            tab.setAutoExclusive(True)
            tab.setStyleSheet("padding: 0 4px")
        self._tabs["View"].setChecked(True)
        self._stack = stack(*self._pages.values())
        # A tab that is short of room must never make the window taller.
        self._stack.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        tabs = row(*self._tabs.values(), gap=2)
        self._body = panel(column(tabs, self._stack, grow=self._stack))
        self.setLayout(column(inspector(self._top, self._body, grow=self._body)))

    def _connect(self) -> None:
        station, ids = self._station, self.regions.ids
        self.regions.changed.connect(self._take_regions)
        self.regions.tool_used.connect(partial(self.show_tab, "Count"))
        ids.toggled.connect(lambda is_ticked: station.change(show_ids=is_ticked))
        self.rules.changed.connect(lambda rules: station.change(rules=rules))
        self.rules.try_wanted.connect(self._runner.try_on)
        self.outputs.changed.connect(self._take_outputs)
        self._clock = QTimer(self, interval=STATUS_INTERVAL_MS)
        self._clock.timeout.connect(self._show_outputs)
        self._clock.start()

    def _take_regions(self, regions: Sequence[Region]) -> None:
        station = self._station.station.with_regions(regions)
        self._station.change(regions=station.regions, rules=station.rules)

    def _take_outputs(self, outputs: OutputOptions) -> None:
        if outputs == self._station.station.outputs:  # Only a password has changed.
            self._runner.reopen_outputs()
        self._station.change(outputs=outputs)

    def _show_outputs(self) -> None:
        if self.outputs.isVisible():
            session = self._player.session
            self.outputs.show_status(session.status if session else None)

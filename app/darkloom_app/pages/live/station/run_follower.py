"""Keeps a station in step with the project's runs: new ones, better weights and renamed classes."""

from collections.abc import Mapping
from functools import partial

from msgspec.structs import replace
from PySide6.QtCore import QObject, QSignalBlocker, Signal

from darkloom.live.rules import Rule
from darkloom.runs.folder import Run
from darkloom.stations.station import Station
from darkloom_app.open_project.document import Document
from darkloom_app.open_project.run_watch import RunView, RunWatch
from darkloom_app.pages.live.pickers import ModelPicker
from darkloom_app.pages.live.station.choices import ModelChoice
from darkloom_app.pages.live.station.runner import Runner
from darkloom_app.pages.live.station.station_keeper import StationKeeper
from darkloom_app.widgets.messages import Offer, Toasts


class RunFollower(QObject):
    changed = Signal()

    def __init__(
        self,
        document: Document,
        runs: RunWatch,
        keeper: StationKeeper,
        runner: Runner,
        models: ModelPicker,
        toasts: Toasts,
    ) -> None:
        super().__init__(runner)
        self._document, self._runs, self._keeper = document, runs, keeper
        self._runner, self._models, self._toasts = runner, models, toasts
        self._folder = document.project.runs_folder.resolve()
        self._known: set[Run] | None = None
        """None until the open station has been compared with the runs."""
        self._awaited: Run | None = None
        self._stamp: tuple[ModelChoice | None, int] = None, 0
        self._wishes: dict[tuple[str, ModelChoice | None], bool] = {}
        """Whether to follow a model's training in a station, where the user has said."""
        self._names = {it.id: it.name for it in document.classes}
        runs.changed.connect(self.refresh)
        keeper.changed.connect(self._follow_training)
        keeper.replaced.connect(self._begin_afresh)
        models.follow.toggled.connect(self._take_wish)
        document.totals_changed.connect(self._follow_classes)

    @property
    def chosen(self) -> RunView | None:
        model = self._keeper.model
        return next((it for it in self._runs.usable if self.model_of(it.run) == model), None)

    def model_of(self, run: Run) -> ModelChoice:
        return ModelChoice(self._folder / run.folder.name)

    def await_run(self, run: Run) -> None:
        """One that the user has started for this station. It takes over whatever relies on it."""
        self._awaited = run
        self._wishes[self._keeper.name, self.model_of(run)] = True
        self.refresh()

    def refresh(self) -> None:
        if self._runs.runs is None:
            return
        usable = self._runs.usable
        known, self._known = self._known, {it.run for it in usable}
        self._models.offer_runs([(it.title, self.model_of(it.run)) for it in usable])
        if (awaited := self._awaited) and awaited in self._known:
            self._awaited = None
            self._keeper.choose_model(self.model_of(awaited))
        elif usable and known is None:
            self._catch_up(usable[0])
        elif usable and known is not None and usable[0].run not in known:
            self._meet(usable[0])
        self._follow_training()
        self.changed.emit()

    def _begin_afresh(self) -> None:
        self._known = self._awaited = None
        self.refresh()

    def _catch_up(self, newest: RunView) -> None:
        """A station that has no job yet takes a run that was made since it was left."""
        station, written_at = self._keeper.station, self._keeper.written_at
        is_blank = station == Station()
        is_newer = bool(newest.request and newest.request.created.timestamp() > (written_at or 0))
        is_open_to_it = (not station.model or self.chosen) and not station.is_set_up
        if is_blank or (is_newer and is_open_to_it):
            self._keeper.propose_model(self.model_of(newest.run))

    def _meet(self, new: RunView) -> None:
        keeper, model = self._keeper, self.model_of(new.run)
        if not keeper.station.is_set_up:
            keeper.choose_model(model) if keeper.has_file else keeper.propose_model(model)
        elif model != keeper.model:
            offer = Offer("Use it", partial(self._use_in, keeper.name, model))
            self._toasts.tell(f"“{new.name}” has a model. “{keeper.name}” keeps its own.", offer)

    def _use_in(self, name: str, model: ModelChoice) -> None:
        if self._keeper.name == name:
            self._keeper.choose_model(model)

    def _take_wish(self, is_wanted: bool) -> None:
        self._wishes[self._keeper.name, self._keeper.model] = is_wanted
        self._follow_training()

    def _follow_training(self) -> None:
        """A model that has only just been chosen is being loaded anyway."""
        keeper, model, stamp = self._keeper, self._keeper.model, _stamp(self.chosen)
        is_wanted = self._wishes.get((keeper.name, model), not keeper.station.is_set_up)
        with QSignalBlocker(self._models.follow):
            self._models.follow.setChecked(is_wanted)
        if model != self._stamp[0]:
            self._stamp = model, stamp
        elif stamp and stamp != self._stamp[1] and is_wanted:
            self._stamp = model, stamp
            self._runner.load_model()

    def _follow_classes(self) -> None:
        before, self._names = self._names, {it.id: it.name for it in self._document.classes}
        if not (self.chosen and {*before.values()} - {*self._names.values()}):
            return
        renamed = {name: self._names.get(id, name) for id, name in before.items()}
        station = self._keeper.station
        fields = {
            "classes": tuple(renamed.get(it, it) for it in station.classes),
            "hidden": tuple(renamed.get(it, it) for it in station.hidden),
            "rules": tuple(_with_renamed(it, renamed) for it in station.rules),
        }
        if replace(station, **fields) != station:
            self._keeper.change(**fields)
        self._runner.load_model()


def _with_renamed(rule: Rule, renamed: Mapping[str, str]) -> Rule:
    def new(name: str) -> str:
        return renamed.get(name, name)

    conditions = (
        replace(it, label=new(it.label), other_than=new(it.other_than)) for it in rule.conditions
    )
    return replace(rule, conditions=tuple(conditions), parts=tuple(map(new, rule.parts)))


def _stamp(view: RunView | None) -> int:
    try:
        return view.run.best_weights.stat().st_mtime_ns if view else 0
    except OSError:
        return 0

"""The project's runs side by side: their curves, settings and disk use. Then its ONNX files."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QLocale, Signal
from PySide6.QtGui import QColor, QShowEvent
from PySide6.QtWidgets import QLineEdit, QScrollArea, QWidget

from darkloom.runs.folder import MAX_TITLE_LENGTH, Run
from darkloom.runs.launch import delete_run
from darkloom.wording import counted
from darkloom_app.background import BackgroundTask, TaskSlot
from darkloom_app.open_project.run_watch import RunView, RunWatch
from darkloom_app.pages.results.curves import Curve, Curves, Ticks
from darkloom_app.pages.results.onnx_list import OnnxList, Stamp
from darkloom_app.pages.results.run_facts import facts, file_facts, trained_s
from darkloom_app.widgets import theme
from darkloom_app.widgets.chart import ROUND_SECONDS
from darkloom_app.widgets.controls import Button, Text
from darkloom_app.widgets.dialog import Dialog
from darkloom_app.widgets.layout import STRETCH, column, panel, row
from darkloom_app.widgets.table import Cell, Table, TableRow
from darkloom_app.widgets.theme import class_colour
from darkloom_app.wording import clock, moment

HEADINGS = ("Run", "Started", "Model", "State", "Trained for", "Learns", "Best score", "On disk")
MOST_CURVES = 8
SETTINGS_WIDTH = 320


class RunsView(QWidget):
    scoring_wanted = Signal(object)
    """With a `Run`, or the path of an ONNX file."""
    failed = Signal(Exception)

    def __init__(self, runs: RunWatch, files: OnnxList) -> None:
        super().__init__()
        self._runs, self._files = runs, files
        self._bytes: dict[Run, int] = {}
        self._measuring = TaskSlot(self, self.failed.emit)
        self._lay_out()
        self._table.currentItemChanged.connect(self._show_chosen)
        self._table.itemDoubleClicked.connect(self._score.click)
        runs.changed.connect(self._refresh)
        files.changed.connect(self._refresh)

    def _lay_out(self) -> None:
        self._table = Table("Runs of this project", HEADINGS)
        self._curves = Curves("Score while training", "Time", "Validation score")
        self._facts, self._total = Text(look="muted", wrap=True), Text(look="note")
        self._score = Button("Score it", look="link")
        self._score.clicked.connect(lambda: self.scoring_wanted.emit(self._table.key))
        self._delete = Button("Delete", self._ask_to_delete, look="link")
        self._rename = Button("Rename", self._ask_for_name, look="link")
        self._remove = Button("Remove from the list", self._remove_file, look="link")
        buttons = self._score, self._rename, self._delete, self._remove
        foot = row(self._total, STRETCH, *buttons, gap=12, margin=(8, 0))
        listing = panel(column(self._table, foot, margin=8, gap=4), "card")
        scroller = QScrollArea(widgetResizable=True)
        scroller.setWidget(panel(column(self._facts, STRETCH)))
        settings = panel(column(Text("Settings", "strong"), scroller, margin=(16, 12)), "card")
        settings.setFixedWidth(SETTINGS_WIDTH)
        self._settings = settings
        details = row(self._curves, settings, gap=12, grow=self._curves)
        self.setLayout(column(listing, details, gap=12, grow={listing: 2, details: 3}))

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    @property
    def _views(self) -> list[RunView]:
        return self._runs.runs or []

    @property
    def _chosen(self) -> RunView | None:
        return next((view for view in self._views if view.run == self._table.key), None)

    def _refresh(self) -> None:
        if self.isVisible():
            self._list()
            runs = [view.run for view in self._views]
            self._measuring.start(lambda _: {run: run.disk_bytes() for run in runs}, self._take)

    def _take(self, sizes: dict[Run, int]) -> None:
        if sizes != self._bytes:
            self._bytes = sizes
            self._list()

    def _list(self) -> None:
        rows = [
            TableRow(view.run, class_colour(number), _cells(view, self._bytes.get(view.run)))
            for number, view in enumerate(reversed(self._views))
        ]
        grey, stamp = QColor(theme.colours().muted), self._files.stamp
        files = [
            TableRow(it, grey, _file_cells(name, stamp(it))) for name, it in self._files.titled
        ]
        self._table.show_rows([*rows[::-1], *files])
        self._total.setText(f"{counted(len(rows), 'run')}, {_size(sum(self._bytes.values()))}")
        self._show_chosen()

    def _show_chosen(self) -> None:
        is_file = isinstance(self._table.key, Path)
        self._remove.setVisible(is_file)
        for only_for_runs in (self._rename, self._delete, self._curves):
            only_for_runs.setVisible(not is_file)
        self._settings.setMaximumWidth(self.maximumWidth() if is_file else SETTINGS_WIDTH)
        if is_file:
            self._facts.setText("\n".join(file_facts(self._table.key)))
            self._score.setEnabled(True)
        elif chosen := self._chosen:
            self._show_run(chosen)

    def _show_run(self, chosen: RunView) -> None:
        """Only runs of its own task are drawn behind it, since other scores mean other things."""
        views = self._views
        alike = [view for view in views if view.task is chosen.task]
        curves = {
            view.run: _curve(view, len(views) - 1 - age)
            for age, view in enumerate(views)
            if any(view is it for it in (*alike[:MOST_CURVES], chosen))
        }
        end_s = max(1, *(trained_s(view) for view in views if view.run in curves))
        front = curves.pop(chosen.run)
        self._curves.show_curves(front, list(curves.values()), _time_ticks(end_s), end_s)
        best = chosen.history.best
        self._curves.mark((best.elapsed_s, best.scores.headline) if best else None)
        metric = f", {best.scores.metrics[0].title}" if best else ""
        self._curves.subject.setText(chosen.name + metric)
        self._facts.setText("\n".join(facts(chosen)))
        self._score.setEnabled(chosen.has_weights)
        self._delete.setEnabled(not chosen.state.is_active)

    def _remove_file(self) -> None:
        self._files.remove(self._table.key)

    def _ask_for_name(self) -> None:
        if view := self._chosen:
            field = QLineEdit(view.name, maxLength=MAX_TITLE_LENGTH)
            field.setAccessibleName("Name")
            field.selectAll()
            if _confirm(self, "Rename the run", field, "Rename"):
                self._do(partial(view.run.rename, field.text()))

    def _ask_to_delete(self) -> None:
        if view := self._chosen:
            words = f"“{view.name}” and its weights will be gone for good. Your labels stay."
            if _confirm(self, "Delete this run?", Text(words, wrap=True), "Delete for good"):
                self._do(partial(delete_run, view.run))

    def _do(self, work: Callable[[], object]) -> None:
        BackgroundTask(self, lambda _: work(), lambda _: self._runs.look_now(), self.failed.emit)


def _confirm(parent: QWidget, title: str, body: QWidget, action: str) -> bool:
    dialog = Dialog(parent, title=title)
    go = Button(action, dialog.accept, look="primary")
    dialog.fill(Text(title, "large"), body, dialog.cancel_or(go), gap=16)
    go.setDefault(isinstance(body, QLineEdit))
    body.setFocus()
    return dialog.is_accepted()


def _cells(view: RunView, size: int | None) -> list[Cell]:
    request, best = view.request, view.history.best
    started = request.created.astimezone() if request else None
    model, state = request.model_name if request else "–", view.state.capitalize()
    learns = view.task.learns.capitalize() if view.task else "–"
    score = best.scores.headline if best else None
    return [
        Cell(view.name, view.name.casefold()),
        Cell(moment(started), started.timestamp()) if started else Cell("–", 0),
        Cell(model, model),
        Cell(state, state),
        Cell(clock(trained_s(view)), trained_s(view)),
        Cell(learns, learns),
        # Scores are ranked only within a task.
        Cell("–" if score is None else f"{score:.1%}", (learns, -(score or 0))),
        Cell("", 0) if size is None else Cell(_size(size), -size),
    ]


def _file_cells(title: str, stamp: Stamp | None) -> list[Cell]:
    state, none = "Ready" if stamp else "Missing", Cell("–", 0)
    size = Cell(_size(stamp.bytes), -stamp.bytes) if stamp else none
    kind, scores = Cell("ONNX file", "ONNX file"), (Cell("–", "–"), Cell("–", ("–", 0)))
    return [Cell(title, title.casefold()), none, kind, Cell(state, state), none, *scores, size]


def _size(size: int) -> str:
    return QLocale.c().formattedDataSize(size, 1, QLocale.DataSizeFormat.DataSizeSIFormat)


def _curve(view: RunView, number: int) -> Curve:
    points = view.history.validations
    times, scores = [p.elapsed_s for p in points], [p.scores.headline for p in points]
    return Curve(times, scores, class_colour(number))


def _time_ticks(end_s: float) -> Ticks:
    step = next((step for step in ROUND_SECONDS if step * 6 >= end_s), round(end_s / 6))
    return [(time, clock(time)) for time in range(0, int(end_s) + 1, step)]

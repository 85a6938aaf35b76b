"""Keeps an eye on a project's runs, whoever started them."""

from dataclasses import dataclass, replace
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from darkloom.datasets.class_splits import FLATTERY_NOTE
from darkloom.datasets.records import LabelKind
from darkloom.errors import DarkloomError
from darkloom.runs.folder import Run, list_runs
from darkloom.runs.monitor import RunHistory, RunMonitor, RunState
from darkloom.runs.request import RunRequest
from darkloom.runs.task import Task, tasks
from darkloom.vision.shapes import ShapeKind
from darkloom_app.background import BackgroundTask
from darkloom_app.wording import clock, moment

BUSY_INTERVAL_MS = 300
IDLE_INTERVAL_MS = 1500


@dataclass(frozen=True)
class RunView:
    """A run at one moment, which no other thread changes."""

    run: Run
    request: RunRequest | None
    """None for a damaged run, whose `message` says what is wrong."""
    state: RunState
    message: str
    history: RunHistory
    has_weights: bool
    name: str
    """What the user has called it, or else its folder's name."""

    @property
    def title(self) -> str:
        """A list has room for its shapes or for its date."""
        if self.request is None or self.name_and_shapes != self.name:
            return self.name_and_shapes
        return f"{self.name} · {moment(self.request.created.astimezone())}"

    @property
    def name_and_shapes(self) -> str:
        """Boxes and classes go without saying."""
        task = self.task
        if task is None or task.shape_kind == ShapeKind.BOX:
            return self.name
        return f"{self.name} · {task.learns}"

    @property
    def task(self) -> Task | None:
        """None for a damaged run, or for a task that is not known."""
        return tasks().get(self.request.task) if self.request else None

    @property
    def label_kind(self) -> LabelKind | None:
        """What it learnt from."""
        return self.task.label_kind if self.task else None

    @property
    def is_flattered(self) -> bool:
        return bool(self.request and FLATTERY_NOTE in self.request.notes)

    @property
    def time_left(self) -> str:
        points = self.history.progress
        return f"{clock(points[-1].remaining_s)} left" if points else ""


class RunWatch(QObject):
    """Reads the run folders in the background. `runs` is newest first, and None until read."""

    changed = Signal()
    failed = Signal(Exception)

    def __init__(self, owner: QObject, runs_folder: Path) -> None:
        super().__init__(owner)
        self.runs: list[RunView] | None = None
        self._folder = runs_folder
        self._failing = False
        self._monitors: dict[Run, RunMonitor] = {}
        self._views: dict[Run, RunView] = {}
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._look)
        self._look()

    @property
    def current(self) -> RunView | None:
        """The run being trained, or else the newest."""
        runs = self.runs or []
        return next((view for view in runs if view.state.is_active), runs[0] if runs else None)

    @property
    def usable(self) -> list[RunView]:
        return [view for view in self.runs or [] if view.has_weights]

    def look_now(self) -> None:
        if self._timer.isActive():
            self._timer.start(0)

    def _look(self) -> None:
        BackgroundTask(self, lambda _: self._read(), self._take, self._fail)

    def _read(self) -> list[RunView]:
        self._views = {run: self._view(run) for run in list_runs(self._folder)}
        self._monitors = {run: self._monitors[run] for run in self._views}
        return list(self._views.values())

    def _view(self, run: Run) -> RunView:
        old, request = self._views.get(run), _request(run)
        if old is None or old.request != request:  # A new run may take a deleted one's folder.
            old, self._monitors[run] = None, RunMonitor(run)
        monitor = self._monitors[run]
        history = monitor.history
        if monitor.poll() or old is None:
            history = replace(
                history,
                progress=list(history.progress),
                validations=list(history.validations),
                notes=list(history.notes),
            )
        else:
            history = old.history
        has_weights, name = run.best_weights.is_file(), run.title()
        return RunView(run, request, monitor.state, monitor.message, history, has_weights, name)

    def _fail(self, error: Exception) -> None:
        """Keep looking, since a drive may come back, but say it only once."""
        self._timer.start(IDLE_INTERVAL_MS)
        if not self._failing:
            self._failing = True
            self.failed.emit(error)

    def _take(self, runs: list[RunView]) -> None:
        self._failing = False
        busy = any(view.state.is_active for view in runs)
        self._timer.start(BUSY_INTERVAL_MS if busy else IDLE_INTERVAL_MS)
        if runs != self.runs:
            self.runs = runs
            self.changed.emit()


def _request(run: Run) -> RunRequest | None:
    try:
        return run.request()
    except DarkloomError:
        return None

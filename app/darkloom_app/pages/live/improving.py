"""The Improve button: a short run on the project's labels, without leaving the camera."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from darkloom.datasets.records import Status
from darkloom.datasets.splits import TooFewLabels
from darkloom.models.zoo import SCRATCH, DownloadError
from darkloom.progress import OnProgress
from darkloom.project.training import new_run
from darkloom.runs.folder import Run
from darkloom.runs.monitor import RunState
from darkloom.runs.request import Settings
from darkloom.wording import counted
from darkloom_app.background import TaskHandle
from darkloom_app.open_project.document import Document
from darkloom_app.open_project.run_watch import RunView, RunWatch
from darkloom_app.widgets.controls import Button
from darkloom_app.widgets.layout import STRETCH, column, row, section
from darkloom_app.widgets.messages import Offer, Toasts
from darkloom_app.worker_process import probe_in_worker, start_worker

MINUTES = 2
TIP = f"Train for {MINUTES} minutes on the pictures that are done, and swap the new model in."


class Improver(QWidget):
    page_wanted = Signal(str)
    picture_wanted = Signal(int, object)

    def __init__(
        self,
        document: Document,
        runs: RunWatch,
        toasts: Toasts,
        savers: Sequence[Button],
        export: Button,
    ) -> None:
        super().__init__()
        self._document, self._runs, self._toasts = document, runs, toasts
        self._parent: RunView | None = None
        self._preparing = TaskHandle()
        self._started: Run | None = None
        self._saved: list[int] = []
        self._button = Button("", self._train, tip=TIP)
        self._reminder = Button("", self.label_saved, look="link")
        title = row(section("Teach it"), STRETCH, self._reminder)
        self.setLayout(column(title, row(*savers), row(self._button, export), gap=6))
        document.totals_changed.connect(self._refresh)
        runs.changed.connect(self._check_started)
        self._refresh()

    def use(self, parent: RunView | None) -> None:
        """The run to go on from."""
        self._parent = parent
        self._refresh()

    def await_label(self, picture_id: int) -> None:
        self._saved.append(picture_id)
        self._refresh()

    def label_saved(self) -> None:
        if waiting := self._unlabelled():
            self.picture_wanted.emit(waiting[0], None)

    def _unlabelled(self) -> list[int]:
        pictures = filter(None, map(self._document.picture, self._saved))
        return [picture.id for picture in pictures if picture.status != Status.DONE]

    def _refresh(self) -> None:
        current = self._runs.current
        is_busy = bool(current and current.state.is_active)
        words = "Improve" if self._parent else "Train a model"
        self._button.relabel("Training…" if is_busy else words)
        self._button.setEnabled(not is_busy)
        waiting = len(self._unlabelled())
        self._reminder.relabel(f"Label {counted(waiting, 'saved frame')}")
        self._reminder.setVisible(waiting > 0)

    def _train(self, model: str | None = None) -> None:
        project, parent = self._document.project, self._parent
        improve = str(parent.run.folder) if parent and not model else None

        def start(on_progress: OnProgress) -> Run:
            settings = Settings(minutes=MINUTES, model=model, improve=improve)
            start_worker(run := new_run(project, settings, on_progress, probe_in_worker))
            return run

        if not self._preparing.running:
            self._preparing = self._toasts.run(
                "Preparing the run", start, self._await, self._refuse
            )

    def _await(self, run: Run) -> None:
        self._started = run
        self._button.setEnabled(False)
        self._runs.look_now()
        self._document.reload()  # Pictures may have moved, to give every split some labels.
        self._toasts.tell("Training has begun. Its model takes over as soon as there is one.")

    def _check_started(self) -> None:
        for view in self._runs.runs or ():
            if view.run == self._started and not view.state.is_active:
                self._started = None
                if view.state in (RunState.FAILED, RunState.DIED):
                    self._toasts.tell(view.message, self._link("See the run", "Train"))

    def _refuse(self, error: Exception) -> None:
        offer = None
        if isinstance(error, DownloadError):
            offer = Offer("Train from scratch", partial(self._train, SCRATCH))
        elif isinstance(error, TooFewLabels):
            offer = self._link("Label pictures", "Label")
        self._toasts.warn(error, offer)

    def _link(self, text: str, page: str) -> Offer:
        return Offer(text, lambda: self.page_wanted.emit(page))

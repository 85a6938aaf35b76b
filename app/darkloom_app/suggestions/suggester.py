"""Drives the learner and its suggestions from the window, off the window's thread."""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace
from PySide6.QtCore import QObject, QTimer, Signal

from darkloom.progress import OnProgress
from darkloom.project.edits import Touched
from darkloom.project.suggestions.learning import (
    BackgroundTraining,
    Phase,
    forget_model,
    read_settings,
    write_settings,
)
from darkloom.project.suggestions.lookahead import Lookahead
from darkloom.runs.folder import Run
from darkloom_app.background import BackgroundTask, TaskHandle, post
from darkloom_app.open_project.document import Document
from darkloom_app.open_project.run_watch import RunWatch
from darkloom_app.preferences import Preferences
from darkloom_app.worker_process import start_worker

INTERVAL_MS = 500
RERANK_VISITS = 20


class Suggester(QObject):
    """It trains unless `is_machine_busy` or the user trains, and suggests while `is_labelling`."""

    changed = Signal()

    def __init__(
        self,
        document: Document,
        runs: RunWatch,
        is_labelling: Callable[[], bool],
        is_machine_busy: Callable[[], bool],
    ) -> None:
        super().__init__(document)
        self.settings = read_settings(document.project)
        self.phase = Phase.PAUSED
        self.failure: Exception | None = None
        self.is_prelabelling = False
        """Set while the user pre-labels the project, which the learner gives way to."""
        self.document, self._runs = document, runs
        self._is_labelling, self._is_machine_busy = is_labelling, is_machine_busy
        self._training = BackgroundTraining(document.project, start_worker)
        self._lookahead = Lookahead(document.project)
        self._polling = TaskHandle()
        self._suggesting = TaskHandle()
        self._settings_revision = self._visits = self._outside_changes = 0
        self._suggested_for: object = None
        self._ranked_for: object = None
        self._timer = QTimer(self, interval=INTERVAL_MS)
        self._timer.timeout.connect(self._tick)
        self._timer.start()

    @property
    def in_view(self) -> int | None:
        return self._lookahead.in_view

    def order(self) -> list[int]:
        return self._lookahead.order if self.settings.informative_first else []

    def visit(self, picture_id: int) -> None:
        self._lookahead.visit(picture_id)
        self._visits += 1
        self._suggest()

    def choose(self, **changes: object) -> None:
        self.settings, self.failure = replace(self.settings, **changes), None
        self._settings_revision += 1
        project = self.document.project
        BackgroundTask(
            self, lambda _: write_settings(project, self.settings), lambda _: None, self._fail
        )
        self._suggest()
        self.changed.emit()

    def start_again(self) -> None:
        project = self.document.project
        BackgroundTask(self, lambda _: forget_model(project), lambda _: self.choose(), self._fail)

    def take_in(self, touched: Touched) -> None:
        """From any thread: show suggestions that have been stored."""
        if touched.pictures:
            post(self, partial(self.document.take_in, touched))

    def release(self) -> None:
        self.is_prelabelling = False
        self.look_again()

    def look_again(self) -> None:
        """After a change in which pictures are due for suggestions."""
        self._outside_changes += 1
        self._settings_revision += 1

    def close(self) -> None:
        self._timer.stop()
        self._suggesting.cancel()
        self._training.close()

    def _tick(self) -> None:
        if not self._polling.running:
            runs = self._runs.runs
            user_trains = runs is None or any(view.state.is_active for view in runs)
            must_pause = (
                user_trains or self._is_machine_busy() or self.is_prelabelling or self.failure
            )
            revision = self.document.own_revision, self._settings_revision
            poll = partial(self._training.poll, self.settings, revision)
            self._polling = BackgroundTask(
                self, lambda _: poll(may_work=not must_pause), self._take_phase, self._fail
            )
        self._suggest()

    def _take_phase(self, phase: Phase) -> None:
        self.phase = phase
        self.changed.emit()

    def _fail(self, error: Exception) -> None:
        self.failure = error
        self.changed.emit()

    @property
    def _may_suggest(self) -> bool:
        return self.settings.is_on and not self.is_prelabelling

    def _suggest(self) -> None:
        run = self._training.model if self._may_suggest else None
        explore = self.settings.informative_first
        question = run, explore, self._visits, self._outside_changes
        is_busy = self._suggesting.running
        if is_busy or self.failure or question == self._suggested_for or not self._is_labelling():
            return
        self._suggested_for = question
        work = partial(self._advance, run, explore)
        fail = partial(self._fail_to_suggest, run)
        self._suggesting = BackgroundTask(self, work, lambda _: self._suggest(), fail)

    def _fail_to_suggest(self, run: Run | None, error: Exception) -> None:
        self._suggested_for = None
        if run == self._training.model:  # Or its files went because it has just been replaced.
            self._fail(error)

    def _advance(self, run: Run | None, explore: bool, on_progress: OnProgress) -> None:
        """Ranking reads every suggestion, so it is not done for each picture."""
        lookahead, device = self._lookahead, Preferences.load().device
        while run and run == self._training.model and self._may_suggest:
            touched = lookahead.advance(run, device, explore=explore, on_progress=on_progress)
            if touched is None:
                break
            self.take_in(touched)
        question = run, self._outside_changes, self._visits // RERANK_VISITS
        if explore and question != self._ranked_for:
            lookahead.rank()
            self._ranked_for = question

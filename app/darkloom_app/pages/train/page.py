"""One button that starts a run, and the charts that follow it."""

import math
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QStackedWidget, QWidget

from darkloom.datasets.records import Split
from darkloom.datasets.splits import TooFewLabels
from darkloom.models.zoo import SCRATCH, DownloadError
from darkloom.progress import OnProgress
from darkloom.project.training import new_run
from darkloom.runs.folder import Command, Run
from darkloom.runs.monitor import History, RunState
from darkloom.runs.request import DEFAULT_MINUTES, Settings
from darkloom_app.cli.worker import start_worker
from darkloom_app.document import Document
from darkloom_app.log import explain
from darkloom_app.pages.page import Page
from darkloom_app.pages.train.status import PHASES
from darkloom_app.run_watch import RunView, RunWatch
from darkloom_app.tasks import Task
from darkloom_app.widgets.chart import Chart
from darkloom_app.widgets.controls import Button, Choice, ProgressBar, Symbol, Text
from darkloom_app.widgets.layout import column, panel, row
from darkloom_app.widgets.messages import EmptyState, Notes, Offer, Toasts
from darkloom_app.wording import counted

TIMES = {
    "1 minute": 1,
    "2 minutes": 2,
    "5 minutes": 5,
    "15 minutes": 15,
    "1 hour": 60,
    "8 hours": 480,
}
ANSWER_PATIENCE_MS = 10_000
INVITATION = "Choose how long to train, then start. The score will appear here as it learns."
REASSURANCE = "You can go on labelling meanwhile, or even close the window."
NO_WEIGHTS = (
    "The pretrained model is not on this computer, and could not be downloaded. "
    "Training from scratch needs no download, but more time and more pictures."
)


class TrainPage(Page):
    def __init__(self, document: Document, runs: RunWatch, toasts: Toasts) -> None:
        super().__init__()
        self._document, self._runs, self._toasts = document, runs, toasts
        self._preparing: Task[Run] | None = None
        self._awaited: Run | None = None
        self._obstacle = False
        self._asked: tuple[str, RunState] | None = None
        # A worker that fails again at once may never be seen in another state.
        self._patience = QTimer(self, singleShot=True, interval=ANSWER_PATIENCE_MS)
        self._patience.timeout.connect(self._stop_waiting)
        self._lay_out()
        runs.changed.connect(self._refresh)
        document.totals_changed.connect(self._refresh)
        document.edited.connect(self._forget_obstacle)
        self._refresh()

    def _lay_out(self) -> None:
        self.score = Chart("Score", "mAP@0.5 on the validation pictures", percent=True)
        self.loss = Chart("Loss", "How wrong it still is on the training pictures")
        charts = column(self.score, self.loss, gap=16)
        charts.setStretch(0, 3)
        charts.setStretch(1, 2)
        self._charts, self._message, self._stage = panel(charts), EmptyState(), QStackedWidget()
        self._stage.addWidget(self._message)
        self._stage.addWidget(self._charts)
        self.setLayout(column(self._heading(), self._stage, gap=16, margin=24, grow=self._stage))

    def _heading(self) -> QWidget:
        self._symbol, self._title = Symbol("lightning", 28), Text(look="title")
        self._detail, self._notes = Text(look="muted", wrap=True), Notes()
        self._progress = ProgressBar()
        self._time = Choice("Time", lambda: None, TIMES.items())
        self._time.choose(DEFAULT_MINUTES)
        self._start = Button("Start training", self._prepare, icon="play-fill")
        self._pause = Button("Pause", partial(self._send, "pause", "Pausing…"), icon="pause")
        self._resume = Button("Resume", self._go_on, icon="play-fill", look="primary")
        self._stop = Button("Stop", self._halt, icon="stop")
        self._results = Button(
            "See results", lambda: self.page_wanted.emit("Results"), look="primary"
        )
        words = column(self._title, self._detail, gap=2)
        buttons = self._time, self._start, self._pause, self._resume, self._stop, self._results
        top = row(self._symbol, 4, words, 16, *buttons, grow=words)
        return panel(column(top, self._progress, self._notes, gap=12, margin=(20, 16)), "card")

    def _prepare(self, model: str | None = None) -> None:
        project, settings = self._document.project, Settings(minutes=self._time.value, model=model)

        def start(on_progress: OnProgress) -> Run:
            run = new_run(project, settings, on_progress)
            start_worker(run)
            return run

        self._obstacle = False
        self._preparing = Task(self, start, self._await, self._blocked, self._message.show_progress)
        self._message.show_progress("Preparing the run", 0, 0)
        self._refresh()

    def _await(self, run: Run) -> None:
        self._awaited = run
        self._runs.look_now()
        self._document.reload()  # Pictures may have moved, to give every split some labels.
        self._refresh()

    def _blocked(self, error: Exception) -> None:
        self._obstacle = True
        if isinstance(error, DownloadError):
            offer = Offer("Train from scratch", partial(self._prepare, SCRATCH))
            self._message.say("cloud-slash", NO_WEIGHTS, offer, detail=str(error))
        elif isinstance(error, TooFewLabels):
            self._message.say("bounding-box", str(error), self.link("Label pictures", "Label"))
        else:
            self._message.say("warning", explain(error), Offer("Try again", self._prepare))
        self._refresh()

    def _forget_obstacle(self) -> None:
        self._obstacle = False

    def _go_on(self) -> None:
        self._obstacle = False
        if (view := self._runs.current) and view.state.can_resume:
            self._ask("Resuming…", view, lambda: start_worker(view.run))
        else:
            self._send("go", "Resuming…")

    def _halt(self) -> None:
        if self._preparing and self._preparing.running:
            self._preparing.cancel()
            self._refresh()
        else:
            self._send("stop", "Stopping…")

    def _send(self, command: Command, doing: str) -> None:
        if view := self._runs.current:
            self._ask(doing, view, lambda: view.run.send(command))

    def _ask(self, doing: str, view: RunView, request: Callable[[], object]) -> None:
        """The worker answers between steps, so say what was asked until the state changes."""

        def refused(error: Exception) -> None:
            self._toasts.warn(error)
            self._stop_waiting()

        self._asked = doing, view.state
        self._patience.start()
        Task(self, lambda _: request(), lambda _: self._runs.look_now(), refused)
        self._refresh()

    def _stop_waiting(self) -> None:
        self._asked = None
        self._refresh()

    def _refresh(self) -> None:
        view = self._runs.current
        if any(known.run == self._awaited for known in self._runs.runs or ()):
            self._awaited = None
        if self._asked and not (view and view.state == self._asked[1]):
            self._asked = None
        if self._awaited or (self._preparing and self._preparing.running):
            self._show_heading(PHASES[RunState.STARTING], self._data_sentence())
            self._show_controls(RunState.STARTING)
        elif view and not self._obstacle:
            self._show_run(view)
        else:
            self._show_invitation()

    def _show_heading(self, phase: tuple[str, str, str], detail: str) -> None:
        title, icon, tone = phase
        self._title.setText(title)
        self._symbol.show_icon(icon, tone)
        self._detail.setText(detail)

    def _show_controls(self, state: RunState | None, view: RunView | None = None) -> None:
        active, paused = bool(state and state.is_active), state == RunState.PAUSED
        for widget, shown in (
            (self._time, not active),
            (self._start, not active),
            (self._pause, state == RunState.RUNNING),
            (self._resume, paused or bool(state and state.can_resume)),
            (self._stop, active),
            (self._results, state == RunState.FINISHED),
            (self._progress, view is not None and state != RunState.FINISHED),
        ):
            widget.setVisible(shown)
        for button in (self._pause, self._resume):
            button.setEnabled(self._asked is None)
        self._notes.show_notes(view.history.notes if view else ())
        self._stop.setEnabled(self._awaited is None)
        self._start.setEnabled(self._has_labels)
        self._start.set_primary(not (state or self._obstacle))
        self._stage.setCurrentWidget(self._charts if view else self._message)

    def _show_run(self, view: RunView) -> None:
        history = view.history
        self._show_heading(PHASES[view.state], self._asked[0] if self._asked else _detail(view))
        self._show_controls(view.state, view)
        if view.state == RunState.STARTING:
            activity = history.activity
            self._progress.show_progress(*(activity.done, activity.total) if activity else (0, 0))
        else:
            self._progress.show_progress(
                history.progress[-1].fraction if history.progress else 0, 1
            )
        self._plot(history, _span_s(view))

    def _plot(self, history: History, span_s: float) -> None:
        last, best = history.progress[-1] if history.progress else None, history.best
        scores = [(point.elapsed_s, point.scores.map50) for point in history.validations]
        self.score.plot(scores, span_s, (best.elapsed_s, best.scores.map50) if best else None)
        self.score.figure.setText(f"Best {best.scores.map50:.1%}" if best else "No score yet")
        self.loss.plot([(point.elapsed_s, point.loss) for point in history.progress], span_s)
        self.loss.figure.setText(f"{last.loss:.2f}" if last else "")

    def _show_invitation(self) -> None:
        self._show_heading(("Train a detector", "lightning-fill", "accent"), self._data_sentence())
        self._show_controls(None)
        if self._obstacle:
            return
        if self._has_labels:
            self._message.say("chart-line-up", INVITATION, detail=REASSURANCE)
        else:
            sentence = "A detector learns from examples. Draw boxes on some pictures first."
            self._message.say("bounding-box", sentence, self.link("Label pictures", "Label"))

    @property
    def _has_labels(self) -> bool:
        return self._document.summary.boxes > 0

    def _data_sentence(self) -> str:
        labelled = self._document.summary.labelled
        if not any(labelled.values()):
            return "No picture is labelled yet."
        return (
            f"{counted(labelled[Split.TRAIN], 'picture')} to learn from, "
            f"and {labelled[Split.VAL]:,} to measure its score on."
        )


def _span_s(view: RunView) -> float:
    """How long the whole run will take, as far as is known."""
    history = view.history
    ends = [point.elapsed_s + point.remaining_s for point in history.progress[-1:]]
    ends += [point.elapsed_s for point in history.validations[-1:]]
    planned = view.request.settings.seconds if view.request else math.inf
    return max(ends, default=planned if math.isfinite(planned) else 60)


def _detail(view: RunView) -> str:
    if view.state == RunState.FINISHED and (best := view.history.best):
        return f"On the validation set: {best.scores.sentence}"
    if view.state == RunState.STOPPED:
        return "Resume goes on from here. Start training begins a new run."
    if not view.state.is_active:
        return view.message
    doing = f"{view.message}…" if view.message else ""
    if view.state == RunState.RUNNING:
        doing = doing or "It goes on if you close the window."
    return " · ".join(part for part in (view.time_left, doing) if part)

"""Scores a run's best weights on one split, and says the result plainly."""

from collections.abc import Hashable

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QStackedWidget, QWidget

from darkloom.datasets.records import Split
from darkloom.evaluation.scores import Scores
from darkloom.project.training import evaluate
from darkloom.runs.folder import Run
from darkloom_app.document import Document
from darkloom_app.log import explain
from darkloom_app.pages.page import Page
from darkloom_app.pages.results.class_bars import ClassBars
from darkloom_app.pages.thumbnails import SPLIT_WORDS
from darkloom_app.run_watch import RunWatch
from darkloom_app.tasks import Task
from darkloom_app.widgets.controls import Button, Choice, Text
from darkloom_app.widgets.layout import STRETCH, column, panel, row
from darkloom_app.widgets.messages import EmptyState, Notes, Offer
from darkloom_app.wording import counted

SPLIT_MEANINGS = {
    Split.TEST: "which played no part in training",
    Split.VAL: "which was used to pick the best weights",
    Split.TRAIN: "which it learnt from, so this flatters it",
}


class ResultsPage(Page):
    live_wanted = Signal(Run)

    def __init__(self, document: Document, runs: RunWatch) -> None:
        super().__init__()
        self._document, self._runs = document, runs
        self._scoring: Task[Scores] | None = None
        self._question: Hashable = None
        self._newest: Hashable = None
        self._lay_out()
        self._split.choose(Split.TEST if document.summary.labelled[Split.TEST] else Split.VAL)
        runs.changed.connect(self._take_runs)

    def showEvent(self, event: QShowEvent) -> None:
        self._take_runs()
        self._score()

    def _lay_out(self) -> None:
        self._run = Choice("Run", self._score)
        self._run.setMinimumContentsLength(18)
        self._split = Choice("Split", self._score, ((SPLIT_WORDS[s], s) for s in SPLIT_MEANINGS))
        live = Button(
            "Watch it live", lambda: self.live_wanted.emit(self._run.value), icon="video-camera"
        )
        choices = Text("Run", "muted"), self._run, 8, Text("Split", "muted"), self._split
        self._bar = panel(row(*choices, STRETCH, live))
        self._message, self._answer, self._stage = EmptyState(), self._report(), QStackedWidget()
        self._stage.addWidget(self._message)
        self._stage.addWidget(self._answer)
        self.setLayout(column(self._bar, self._stage, gap=16, margin=24, grow=self._stage))

    def _report(self) -> QWidget:
        self._sentence, self._basis = Text(look="title", wrap=True), Text(look="muted", wrap=True)
        self._map50, self._map50_95 = Text(look="huge"), Text(look="huge")
        self._notes, self._classes = Notes(), ClassBars()
        words = column(STRETCH, self._sentence, self._basis, self._notes, STRETCH, gap=4)
        loose = column(self._map50, Text("mAP@0.5", "note"), gap=0)
        strict = column(self._map50_95, Text("mAP@0.5:0.95", "note"), gap=0)
        card = panel(row(words, loose, strict, gap=40, margin=20, grow=words), "card")
        return panel(column(card, self._classes, gap=16, grow=self._classes))

    def _take_runs(self) -> None:
        """A run that has just appeared or ended is the one that the user wants to see."""
        usable = self._runs.usable
        self._run.offer((view.title, view.run) for view in usable)
        self._bar.setVisible(bool(usable))
        newest = (usable[0].run, usable[0].state.is_active) if usable else None
        if newest != self._newest and self.isVisible():
            self._newest = newest
            self._run.setCurrentIndex(0)
            self._score()

    def _score(self) -> None:
        view = next((view for view in self._runs.usable if view.run == self._run.value), None)
        split, project = self._split.value, self._document.project
        question = view and (view.run, view.history.best, split, self._document.revision)
        if question and question == self._question:
            return
        self._question = question
        if self._scoring:
            self._scoring.cancel()
        self._stage.setCurrentWidget(self._message)
        if view is None:
            offer = self.link("Go to Train", "Train")
            self._message.say("chart-bar", "Results appear once a detector has trained.", offer)
            return
        self._message.show_progress("Loading the detector", 0, 0)
        self._scoring = Task(
            self,
            lambda on_progress: evaluate(project, view.run, split, on_progress),
            self._show_scores,
            self._show_failure,
            self._message.show_progress,
        )

    def _show_scores(self, scores: Scores) -> None:
        split = self._split.value
        pictures = f"{counted(scores.pictures, 'picture')} of the {SPLIT_WORDS[split].lower()}"
        self._sentence.setText(scores.sentence)
        basis = f"On {pictures}, {SPLIT_MEANINGS[split]}."
        threshold = f"Boxes count from {scores.threshold:.0%} confidence."
        self._basis.setText(f"{basis} {threshold}")
        self._notes.show_notes(scores.notes)
        self._map50.setText(f"{scores.map50:.1%}")
        self._map50_95.setText(f"{scores.map50_95:.1%}")
        self._classes.show_classes(scores.classes)
        self._stage.setCurrentWidget(self._answer)

    def _show_failure(self, error: Exception) -> None:
        self._question = None
        self._message.say("warning", explain(error), Offer("Try again", self._score))

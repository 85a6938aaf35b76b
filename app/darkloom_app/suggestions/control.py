"""The suggestions' corner of the Label page's inspector."""

from functools import partial

from PySide6.QtWidgets import QMenu, QWidget

from darkloom.datasets.records import Status
from darkloom.project.suggestions.learning import FIRST_PICTURES, Phase
from darkloom_app.log import explain
from darkloom_app.open_project.document import Document
from darkloom_app.open_project.run_watch import RunWatch
from darkloom_app.suggestions.prelabeller import PrelabelButton, download_size
from darkloom_app.suggestions.suggester import Suggester
from darkloom_app.widgets.controls import Button, Line, Text, Tick, plain_tooltip, set_look
from darkloom_app.widgets.layout import STRETCH, column, row
from darkloom_app.widgets.messages import Offer, Toasts

PHASES = {
    Phase.PAUSED: "Waiting until the machine is free",
    Phase.NEEDS_MODEL: "Needs a model to start from",
    Phase.LEARNING: "Learning from your labels…",
    Phase.UP_TO_DATE: "Up to date with your labels",
    Phase.NOTHING_LEFT: "No picture is left to suggest on",
}


class SuggestionControl(QWidget):
    def __init__(
        self, document: Document, runs: RunWatch, suggester: Suggester, toasts: Toasts
    ) -> None:
        super().__init__()
        self._document, self._suggester, self._toasts = document, suggester, toasts
        self._told: Exception | None = None
        self._learn, self._order = Tick("Learn as I label"), Tick("Most informative first")
        self._learn.clicked.connect(lambda is_on: suggester.choose(is_on=is_on))
        self._order.clicked.connect(lambda is_on: suggester.choose(informative_first=is_on))
        self._order.setToolTip("Enter and PgDn go to the pictures that the model doubts most.")
        self._status = Line(look="note")
        self._progress = Text(look="note", wrap=True)
        words, get = suggester.upgrade or ("", lambda: None)
        self._upgrade = Button(words, get, look="link")
        self._retry = Button("Start again", suggester.start_again, look="link")
        self._choose = Button("Choose", look="link")
        self._choose.setMenu(self._starting_points())
        prelabel = PrelabelButton(document, runs, suggester, toasts)
        status = row(self._status, self._choose, self._retry, gap=4, grow=self._status)
        heading = row(self._learn, STRETCH, prelabel)
        self.setLayout(column(heading, self._order, status, self._progress, self._upgrade, gap=0))
        self._status.setFixedHeight(24)
        self._order.setVisible(suggester.can_rank)
        suggester.changed.connect(self._refresh)
        self._refresh()

    def _starting_points(self) -> QMenu:
        menu, model = QMenu(self), self._suggester.starting_model
        menu.addAction(f"Download {model} ({download_size(model)})", self._download)
        menu.addAction("Start from scratch, which learns more slowly", self._use_scratch)
        return menu

    def _use_scratch(self) -> None:
        self._suggester.start_from(self._suggester.scratch_model)

    def _download(self) -> None:
        self._toasts.run(
            "Downloading the model",
            self._suggester.download,
            lambda _: self._suggester.start_from(self._suggester.starting_model),
            partial(self._toasts.warn, offer=Offer("Start from scratch", self._use_scratch)),
        )

    def _refresh(self) -> None:
        suggester = self._suggester
        failure = suggester.failure
        self._learn.setChecked(suggester.settings.is_on)
        self._order.setChecked(suggester.settings.informative_first)
        self._status.setText("Learning has stopped" if failure else self._words())
        set_look(self._status, "warning" if failure else "note")
        self._progress.say(suggester.progress() if suggester.settings.is_on else "")
        is_early = self._document.summary.statuses[Status.DONE] < FIRST_PICTURES
        self._upgrade.setVisible(bool(suggester.upgrade and suggester.settings.is_on and is_early))
        self._retry.setVisible(failure is not None)
        self._choose.setVisible(suggester.phase == Phase.NEEDS_MODEL and not failure)
        if failure is not self._told:
            self._told = failure
            self._status.setToolTip(plain_tooltip(explain(failure)) if failure else "")
            if failure:
                self._toasts.warn(failure)

    def _words(self) -> str:
        suggester = self._suggester
        if not suggester.settings.is_on:
            return "Nothing runs in the background"
        return suggester.status() or PHASES[suggester.phase]

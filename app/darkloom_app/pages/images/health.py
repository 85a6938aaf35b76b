"""The Health tab: each finding with some of its pictures, and its fix."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QFrame, QScrollArea, QStackedWidget

from darkloom.project.health.findings import Finding
from darkloom.wording import counted
from darkloom_app.log import explain
from darkloom_app.open_project.document import Document
from darkloom_app.pages.images.checkup import Checkup, tone_of
from darkloom_app.pages.thumbnails import ThumbnailView
from darkloom_app.widgets.controls import Button, ProgressBar, Symbol, Text
from darkloom_app.widgets.layout import STRETCH, column, panel, row
from darkloom_app.widgets.messages import EmptyState, Offer

PICTURES_SHOWN = 24


class FindingCard(QFrame):
    def __init__(self, finding: Finding, on_fix: Callable[[Finding], object]) -> None:
        super().__init__()
        self.setProperty("look", "card")
        self.finding = finding
        self._fix = Button(finding.fix.title if finding.fix else "", partial(on_fix, finding))
        sentence = Text(finding.sentence, "strong", wrap=True)
        words = column(sentence, Text(finding.advice, "muted", wrap=True), gap=2)
        self.heading = row(Symbol("warning", 24, tone_of(finding)), 4, words, self._fix, grow=words)
        self.body = column(self.heading, margin=(16, 12))
        self.setLayout(self.body)
        self._fix.setVisible(finding.fix is not None)

    def allow_fix(self, allowed: bool) -> None:
        self._fix.setEnabled(allowed)


class _Examples(ThumbnailView):
    """As many of a finding's pictures as fit. The wheel goes on to the list around it."""

    def __init__(self, finding: Finding, document: Document) -> None:
        super().__init__(finding.title, document)
        self.become_a_grid(narrowest_cell=144)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setSelectionMode(self.SelectionMode.NoSelection)
        self.show_ids(finding.picture_ids[:PICTURES_SHOWN])

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.setFixedHeight(self.gridSize().height())

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()


class HealthView(QStackedWidget):
    fix_wanted = Signal(object)
    pictures_wanted = Signal(object)
    """Both with the finding."""
    picture_wanted = Signal(int)

    def __init__(self, document: Document, checkup: Checkup) -> None:
        super().__init__()
        self._document, self._checkup = document, checkup
        self._message, self._list = EmptyState(), QScrollArea(widgetResizable=True)
        self._list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._cards: list[FindingCard] = []
        self._shown: list[Finding] = []
        self._status, self._progress = Text(look="strong"), ProgressBar()
        self._status.setMinimumHeight(32)
        self._progress.setFixedWidth(160)
        bar = row(self._status, 8, self._progress, STRETCH, margin=(8, 0))
        self._findings = panel(column(bar, self._list, gap=4, grow=self._list))
        self.addWidget(self._message)
        self.addWidget(self._findings)
        checkup.changed.connect(self._show)
        checkup.progressed.connect(self._message.show_progress)

    def _show(self) -> None:
        checkup = self._checkup
        if checkup.findings is not self._shown:
            self._shown = checkup.findings
            self._cards = [self._card(finding) for finding in checkup.findings]
            self._list.setWidget(panel(column(*self._cards, STRETCH, gap=12, margin=(8, 0))))
        amount = counted(len(self._cards), "finding")
        self._status.setText(amount if checkup.is_fresh else "Checking again…")
        self._progress.setVisible(not checkup.is_fresh)
        for card in self._cards:
            card.allow_fix(checkup.is_fresh)
        if checkup.error:
            self._message.say("warning", explain(checkup.error), Offer("Try again", checkup.check))
        elif checkup.is_fresh:
            detail = "Files, duplicates, splits, labels and classes were checked."
            self._message.say("check-circle", "Nothing was found to fix.", detail=detail)
        else:
            self._message.show_progress("Checking", 0, 0)
        has_findings = self._cards and not checkup.error
        self.setCurrentWidget(self._findings if has_findings else self._message)

    def _card(self, finding: Finding) -> FindingCard:
        card = FindingCard(finding, self.fix_wanted.emit)
        if finding.picture_ids:
            strip = _Examples(finding, self._document)
            strip.clicked.connect(lambda at: self.picture_wanted.emit(int(strip.ids[at.row()])))
            card.body.addWidget(strip)
            show = Button("Show them", partial(self.pictures_wanted.emit, finding), look="quiet")
            card.heading.insertWidget(card.heading.count() - 1, show)
        return card

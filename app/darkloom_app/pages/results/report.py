"""One sentence about a model, over the tabs that say more."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtGui import QColor
from PySide6.QtWidgets import QButtonGroup, QWidget

from darkloom.datasets.records import Split
from darkloom.evaluation.review import Review
from darkloom.project.onnx_evaluating import UNKNOWN_TRAINING
from darkloom.runs.advice import Advice, Remedy
from darkloom.wording import counted
from darkloom_app.pages.results.classes import ClassesView
from darkloom_app.pages.results.confusion import ConfusionView
from darkloom_app.pages.results.inbox import Inbox
from darkloom_app.pages.results.runs import RunsView
from darkloom_app.pages.thumbnails import SPLIT_WORDS
from darkloom_app.widgets.controls import Button, Text
from darkloom_app.widgets.layout import STRETCH, column, panel, row, stack
from darkloom_app.widgets.messages import EmptyState, WarningList

SPLIT_MEANINGS = {
    Split.TEST: "which played no part in training",
    Split.VAL: "which was used to pick the best weights",
    Split.TRAIN: "which it learnt from, so this flatters it",
}
NEXT_STEPS = {
    Remedy.MORE_TIME: "Improve goes on from here.",
    Remedy.MORE_LABELS: "Label more pictures, as unlike the others as you can find.",
    Remedy.BETTER_LABELS: "Choose the train set to see its mistakes.",
}


class ResultsReport(QWidget):
    """While there are no scores, `message` stands in for every tab but that of the runs."""

    def __init__(self, runs: RunsView) -> None:
        super().__init__()
        self.message, self.inbox = EmptyState(), Inbox()
        self._classes, self._confusion = ClassesView(), ConfusionView()
        self._shown: tuple[Review, Sequence[QColor]] | None = None
        self._tab = "Mistakes"
        self._views = {
            "Mistakes": self.inbox,
            "Classes": self._classes,
            "Confusion": panel(column(self._confusion), "card"),
            "Runs": runs,
        }
        self._lay_out()
        self._confusion.cell_wanted.connect(self._show_cell)
        self.show_tab(self._tab)

    def _lay_out(self) -> None:
        self._sentence, self._basis = Text(look="title", wrap=True), Text(look="muted", wrap=True)
        self._advice = Text(wrap=True)
        self._notes, self._stage = WarningList(), stack(self.message, *self._views.values())
        self._heading = panel(column(self._sentence, self._basis, self._advice, self._notes, gap=2))
        self._tabs = {n: Button(n, partial(self.show_tab, n), look="pill") for n in self._views}
        group = QButtonGroup(self)
        for tab in self._tabs.values():
            tab.setCheckable(True)
            group.addButton(tab)
        parts = self._heading, row(*self._tabs.values(), STRETCH), self._stage
        self.setLayout(column(*parts, gap=12, margin=(24, 16), grow=self._stage))

    def show_review(
        self, review: Review, split: Split, colours: Sequence[QColor], *, is_run: bool
    ) -> None:
        self._shown = review, colours
        pictures = f"{counted(review.scores.pictures, 'picture')} of " if review.has_boxes else ""
        self._sentence.setText(review.scores.sentence)
        meaning = f", {SPLIT_MEANINGS[split]}." if is_run else f". {UNKNOWN_TRAINING}"
        self._basis.setText(f"On {pictures}the {SPLIT_WORDS[split].lower()}{meaning}")
        self._notes.show_notes(review.scores.warnings)
        self.show_tab(self._tab)

    def show_advice(self, advice: Advice | None) -> None:
        self._advice.say(f"{advice.sentence} {NEXT_STEPS[advice.remedy]}" if advice else "")

    def forget(self) -> None:
        self._shown = None
        self.show_tab(self._tab)

    def show_tab(self, name: str) -> None:
        """Only the tab in sight is brought up to date, which keeps the slider smooth."""
        self._tab = name
        self._tabs[name].setChecked(True)
        self._heading.setVisible(self._shown is not None)
        is_ready = self._shown or name == "Runs"
        self._stage.setCurrentWidget(self._views[name] if is_ready else self.message)
        if self._shown:
            review, colours = self._shown
            if name == "Mistakes":
                self.inbox.show_mistakes(review)
            elif name == "Classes":
                self._classes.show_scores(review, colours)
            elif name == "Confusion":
                self._confusion.show_confusion(review)

    def _show_cell(self, labelled: int, detected: int) -> None:
        self.show_tab("Mistakes")
        self.inbox.show_cell(labelled, detected)

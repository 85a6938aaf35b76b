"""The mistakes, likeliest label errors first, filtered by kind and class."""

from PySide6.QtWidgets import QStackedWidget, QWidget

from darkloom.evaluation.confusion import in_cell
from darkloom.evaluation.mistakes import Table, count_kinds
from darkloom.evaluation.review import Review
from darkloom_app.pages.results.confusion import cell_words
from darkloom_app.pages.results.crops import MOST_SHOWN, MistakeGrid
from darkloom_app.widgets.controls import Choice, Line
from darkloom_app.widgets.layout import column, row
from darkloom_app.widgets.messages import EmptyState

SUSPECTS = "suspects"
KEY = "White: label. Dashed: detector. Click to fix."


class Inbox(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._shown: Review | None = None
        self._cell: tuple[int, int] | None = None
        self._kind, self._class = Choice("Kind", self._narrow), Choice("Class", self._narrow)
        self._kind.setMinimumContentsLength(22)
        self._class.setMinimumContentsLength(20)
        self._hint = Line(KEY, "note")
        self.grid, self._none, self._stage = MistakeGrid(), EmptyState(), QStackedWidget()
        self._stage.addWidget(self.grid)
        self._stage.addWidget(self._none)
        filters = row(self._kind, self._class, 4, self._hint, grow=self._hint)
        self.setLayout(column(filters, self._stage, grow=self._stage))

    def show_mistakes(self, review: Review) -> None:
        if self._shown and self._shown.classes != review.classes:
            self._cell = None
            self._class.choose(None)
        self._shown = review
        self._offer_classes(review)
        self._filter()

    def show_cell(self, labelled: int, detected: int) -> None:
        """Only the mistakes in one cell of the confusion matrix."""
        assert self._shown
        self._cell = labelled, detected
        self._offer_classes(self._shown)
        self._class.choose(self._cell)
        self._kind.choose(None)
        self._narrow()

    def _offer_classes(self, review: Review) -> None:
        cell = [(cell_words(*self._cell, review.classes), self._cell)] if self._cell else []
        classes = sorted((name, index) for index, name in enumerate(review.classes))
        self._class.offer([("All classes", None), *cell, *classes])

    def _narrow(self) -> None:
        self._filter()
        self.grid.scrollToTop()

    def _filter(self) -> None:
        assert self._shown
        review, every = self._shown, self._shown.mistakes
        mistakes = _of_class(every, self._class.value)
        self._offer_kinds(mistakes, review)
        if self._kind.value == SUSPECTS:
            mistakes = mistakes[mistakes["is_suspect"]]
        elif self._kind.value is not None:
            mistakes = mistakes[mistakes["kind"] == self._kind.value]
        self.grid.show_mistakes(review, mistakes)
        cut = f"The first {MOST_SHOWN:,}. " if len(mistakes) > MOST_SHOWN else ""
        self._hint.setText(cut + KEY)
        self._none.say(
            "check-circle", f"No {'such ' * bool(len(every))}mistakes at this threshold."
        )
        self._stage.setCurrentWidget(self.grid if len(mistakes) else self._none)

    def _offer_kinds(self, mistakes: Table, review: Review) -> None:
        counts = count_kinds(mistakes, review.scorer.mistake_kinds)
        kinds: list[tuple[str, int, object]] = [
            ("All mistakes", len(mistakes), None),
            ("Likely label errors", int(mistakes["is_suspect"].sum()), SUSPECTS),
            *((kind.words.capitalize(), n, kind) for kind, n in counts.items()),
        ]
        self._kind.offer((f"{words} ({count:,})", value) for words, count, value in kinds)


def _of_class(mistakes: Table, choice: int | tuple[int, int] | None) -> Table:
    if choice is None:
        return mistakes
    if isinstance(choice, tuple):
        return in_cell(mistakes, *choice)
    return mistakes.compress(
        (mistakes["label_class"] == choice) | (mistakes["found_class"] == choice)
    )

"""The mistakes, likeliest label errors first, filtered by kind and class."""

from PySide6.QtCore import QModelIndex
from PySide6.QtWidgets import QWidget

from darkloom.evaluation.confusion import in_cell
from darkloom.evaluation.mistakes import MistakeKind, Table, count_kinds
from darkloom.evaluation.review import Review
from darkloom_app.pages.results.confusion import cell_words
from darkloom_app.pages.results.crops import MOST_SHOWN, MistakeGrid
from darkloom_app.widgets.controls import Choice, Line, Tick
from darkloom_app.widgets.layout import column, row, stack
from darkloom_app.widgets.messages import EmptyState, Offer

SUSPECTS = "suspects"
ANSWERS = "Surest first. Double-click to open."
RIGHT_ANSWERS = "Least sure first. Double-click to open."
KEY = "White: label. Dashed: model. Click to fix."


class Inbox(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._shown: Review | None = None
        self._cell: tuple[int, int] | None = None
        self._kind, self._class = Choice("Kind", self._narrow), Choice("Class", self._narrow)
        self._kind.setMinimumContentsLength(22)
        self._class.setMinimumContentsLength(20)
        self._hint = Line(KEY, "note")
        self.grid, self._none = MistakeGrid(), EmptyState()
        self._stage = stack(self.grid, self._none)
        self._heat = Tick("Show where it looked")
        self._heat.toggled.connect(self.grid.show_heat_maps)
        filters = row(self._kind, self._class, self._heat, 4, self._hint, grow=self._hint)
        self.setLayout(column(filters, self._stage, grow=self._stage))

    def show_mistakes(self, review: Review) -> None:
        if self._shown and self._shown.classes != review.classes:
            self._cell = None
            self._class.choose(None)
        self._shown = review
        self._heat.setVisible(not review.has_boxes)
        self._offer_classes(review)
        self._filter()

    def show_cell(self, labelled: int, detected: int) -> None:
        """Only what is in one cell of the confusion matrix."""
        assert self._shown
        self._cell = None if labelled == detected else (labelled, detected)
        self._offer_classes(self._shown)
        self._class.choose(self._cell or labelled)
        self._kind.choose(None if self._cell else MistakeKind.NONE)
        self._narrow()

    def _offer_classes(self, review: Review) -> None:
        cell = [(cell_words(*self._cell, review.classes), self._cell)] if self._cell else []
        classes = sorted((name, index) for index, name in enumerate(review.classes))
        self._class.offer([("All classes", None), *cell, *classes])

    def _narrow(self) -> None:
        self.grid.setCurrentIndex(QModelIndex())
        self._filter()
        self.grid.scrollToTop()

    def _filter(self) -> None:
        assert self._shown
        review = self._shown
        mistakes = _of_class(review.mistakes, self._class.value)
        right = _of_class(review.right_answers, self._class.value)
        self._offer_kinds(review, mistakes, right)
        hint, none = ANSWERS, f"No {'such ' * bool(len(review.mistakes))}mistakes"
        if self._kind.value == MistakeKind.NONE:
            mistakes, hint, none = right, RIGHT_ANSWERS, "No such answers"
        elif self._kind.value == SUSPECTS:
            mistakes = mistakes[mistakes["is_suspect"]]
        elif self._kind.value is not None:
            mistakes = mistakes[mistakes["kind"] == self._kind.value]
        self.grid.show_mistakes(review, mistakes)
        cut = f"The first {MOST_SHOWN:,}. " if len(mistakes) > MOST_SHOWN else ""
        self._hint.setText(cut + (KEY if review.has_boxes else hint))
        where = " at this threshold" if review.scores.threshold else ""
        offer = Offer("See the right answers", self._show_right) if len(right) else None
        self._none.say("check-circle", f"{none}{where}.", offer)
        self._stage.setCurrentWidget(self.grid if len(mistakes) else self._none)

    def _show_right(self) -> None:
        self._kind.choose(MistakeKind.NONE)
        self._narrow()

    def _offer_kinds(self, review: Review, mistakes: Table, right: Table) -> None:
        kinds: list[tuple[str, int, object]] = [
            ("All mistakes", len(mistakes), None),
            ("Likely label errors", int(mistakes["is_suspect"].sum()), SUSPECTS),
        ]
        if len(counts := count_kinds(mistakes, review.scorer.mistake_kinds)) > 1:
            kinds += [(review.words_for(it).capitalize(), n, it) for it, n in counts.items()]
        if len(review.right_answers):
            kinds.append(("Right answers", len(right), MistakeKind.NONE))
        self._kind.offer((f"{words} ({count:,})", value) for words, count, value in kinds)


def _of_class(mistakes: Table, choice: int | tuple[int, int] | None) -> Table:
    if choice is None:
        return mistakes
    if isinstance(choice, tuple):
        return in_cell(mistakes, *choice)
    is_labelled, is_found = mistakes["label_class"] == choice, mistakes["found_class"] == choice
    return mistakes.compress(is_labelled | is_found)

"""Each class's scores, beside its precision-recall curve."""

from collections.abc import Sequence

from PySide6.QtGui import QColor
from PySide6.QtWidgets import QWidget

from darkloom.evaluation.review import Review
from darkloom.evaluation.scorer import RECALLS
from darkloom.evaluation.scores import ClassScores, Scores
from darkloom_app.pages.results.curves import PERCENTS, Curve, Curves
from darkloom_app.widgets import theme
from darkloom_app.widgets.layout import column, panel, row
from darkloom_app.widgets.table import Cell, Table, TableRow

HEADINGS = ("Class", "AP@0.5", "0.5:0.95", "Found", "Missed", "False alarms")
ALL = -1
MOST_CURVES = 12
"""More than this behind the chosen one would be a blur."""


class ClassesView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._review: Review | None = None
        self._scores: Scores | None = None
        self._colours: Sequence[QColor] = ()
        self._table = Table("Scores by class", HEADINGS)
        self._curves = Curves(
            "Precision and recall", "Recall: objects found", "Precision: boxes that are right"
        )
        self._table.currentItemChanged.connect(self._plot)
        layout = row(panel(column(self._table, margin=8), "card"), self._curves, gap=16)
        layout.setStretch(0, 3)
        layout.setStretch(1, 2)
        self.setLayout(layout)

    def show_scores(self, review: Review, scores: Scores, colours: Sequence[QColor]) -> None:
        is_new = review is not self._review
        self._review, self._scores, self._colours = review, scores, colours
        rows = [TableRow(ALL, QColor(theme.colours().muted), _cells(_overall(scores)))]
        for index, one in enumerate(scores.classes):
            if one.objects or len(review.ranking.classes[index].false_alarms):
                rows.append(TableRow(index, colours[index], _cells(one)))
        self._table.show_rows(rows)
        if is_new:
            self._plot()
        else:
            self._mark()

    def _plot(self) -> None:
        assert self._review
        ranking, grey = self._review.ranking, QColor(theme.colours().muted)
        curves = {ALL: Curve(RECALLS, ranking.mean_precisions(), grey)}
        for index, one in enumerate(ranking.classes):
            if one.precisions is not None:
                curves[index] = Curve(RECALLS, one.precisions[0], self._colours[index])
        front = curves.pop(self._table.key, None)
        if len(curves) > MOST_CURVES:
            curves = {key: curve for key, curve in curves.items() if key == ALL}
        self._curves.show_curves(front, list(curves.values()), PERCENTS, 1)
        self._mark()

    def _mark(self) -> None:
        """Where the threshold puts the chosen class. A mean of curves has no such place."""
        assert self._scores
        if self._table.key in (ALL, None):
            self._curves.subject.setText("All classes")
            self._curves.mark(None)
            return
        one = self._scores.classes[self._table.key]
        boxes = one.found + one.false_alarms
        self._curves.subject.setText(one.name)
        self._curves.mark((one.found / one.objects, one.found / boxes) if one.found else None)


def _overall(scores: Scores) -> ClassScores:
    counts = scores.found, scores.missed, scores.false_alarms
    return ClassScores("All classes", scores.map50, scores.map50_95, *counts)


def _cells(one: ClassScores) -> list[Cell]:
    precisions = (
        Cell("–", 2) if ap is None else Cell(f"{ap:.1%}", ap) for ap in (one.ap50, one.ap50_95)
    )
    counts = (Cell(f"{count:,}", -count) for count in (one.found, one.missed, one.false_alarms))
    return [Cell(one.name, one.name.casefold()), *precisions, *counts]

"""Each class's scores, beside its precision-recall curve."""

from collections.abc import Sequence

from PySide6.QtGui import QColor
from PySide6.QtWidgets import QWidget

from darkloom.evaluation.average_precision import RECALLS
from darkloom.evaluation.review import Review
from darkloom.evaluation.scores import ClassScores, Metric
from darkloom_app.pages.results.curves import PERCENTS, Curve, Curves
from darkloom_app.widgets import theme
from darkloom_app.widgets.layout import column, panel, row
from darkloom_app.widgets.table import Cell, Table, TableRow

ALL = -1
MOST_CURVES = 12
"""More than this behind the chosen one would be a blur."""


class ClassesView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._review: Review | None = None
        self._colours: Sequence[QColor] = ()
        self._table = Table("Scores by class")
        self._curves = Curves(
            "Precision and recall", "Recall: objects found", "Precision: detections that are right"
        )
        self._table.currentItemChanged.connect(self._plot)
        listing = panel(column(self._table, margin=8), "card")
        self.setLayout(row(listing, self._curves, gap=16, grow={listing: 2, self._curves: 1}))

    def show_scores(self, review: Review, colours: Sequence[QColor]) -> None:
        is_new = self._review is None or review.scorer is not self._review.scorer
        self._review, self._colours = review, colours
        overall, ranking = review.scores.overall, review.scorer.ranking
        rows = [TableRow(ALL, QColor(theme.colours().muted), _cells(overall))]
        for index, one in enumerate(review.scores.classes):
            if one.labels or ranking is None or len(ranking.classes[index].false_alarms):
                rows.append(TableRow(index, colours[index], _cells(one)))
        self._table.show_headings(["Class", *(it.heading for it in overall.metrics)])
        self._table.show_rows(rows)
        self._curves.setVisible(ranking is not None)
        if is_new:
            self._plot()
        else:
            self._mark()

    def _plot(self) -> None:
        assert self._review
        ranking, grey = self._review.scorer.ranking, QColor(theme.colours().muted)
        if ranking is None:
            return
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
        assert self._review
        if self._table.key in (ALL, None):
            self._curves.subject.setText("All classes")
            self._curves.mark(None)
            return
        one = self._review.scores.classes[self._table.key]
        boxes = one.found + one.false_alarms
        self._curves.subject.setText(one.name)
        self._curves.mark((one.found / one.labels, one.found / boxes) if one.found else None)


def _cells(one: ClassScores) -> list[Cell]:
    figures = (Cell(it.text(".1%", count=","), _rank(it)) for it in one.metrics)
    return [Cell(one.name, one.name.casefold()), *figures]


def _rank(metric: Metric) -> float:
    """The lowest shares come first, and the highest counts."""
    if metric.value is None:
        return 2
    return -metric.value if isinstance(metric.value, int) else metric.value

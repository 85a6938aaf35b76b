"""A run's main scores, in large type."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QWidget

from darkloom.evaluation.scores import Metric
from darkloom_app.widgets.controls import Text

COLUMNS = 2


class MetricsPanel(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._texts: list[tuple[Text, Text]] = []
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setVerticalSpacing(0)

    def show_metrics(self, metrics: Sequence[Metric]) -> None:
        while len(self._texts) < len(metrics):
            self._add_place()
        for place, (figure, title) in enumerate(self._texts):
            if is_used := place < len(metrics):
                figure.setText(metrics[place].text(".1%"))
                title.setText(metrics[place].heading)
            figure.setVisible(is_used)
            title.setVisible(is_used)

    def _add_place(self) -> None:
        line, column = divmod(len(self._texts), COLUMNS)
        figure, title = Text(look="title"), Text(look="note", wrap=True)
        self._grid.addWidget(figure, 2 * line, column)
        self._grid.addWidget(title, 2 * line + 1, column, Qt.AlignmentFlag.AlignTop)
        self._texts.append((figure, title))

"""A table of the classes, each with its AP as a bar."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QScrollArea

from darkloom.evaluation.scores import ClassScores
from darkloom_app.widgets.controls import Line, ProgressBar, Text
from darkloom_app.widgets.layout import STRETCH, column, panel, section
from darkloom_app.widgets.theme import class_colour

HEADINGS = ("AP@0.5", "AP@0.5:0.95", "Found", "Missed", "False alarms")


class ClassBars(QScrollArea):
    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self.setAccessibleName("AP per class")

    def show_classes(self, classes: Sequence[ClassScores]) -> None:
        grid = QGridLayout()
        grid.setHorizontalSpacing(24)
        grid.setVerticalSpacing(16)
        grid.setColumnStretch(1, 1)
        grid.addWidget(section("Class"), 0, 0)
        _add_figures(grid, 0, [section(heading) for heading in HEADINGS])
        for position, scores in enumerate(classes):
            name = Line(scores.name)
            name.setFixedWidth(168)
            grid.addWidget(name, position + 1, 0)
            grid.addWidget(_bar(scores, position), position + 1, 1)
            _add_figures(grid, position + 1, _figures(scores))
        self.setWidget(panel(column(panel(column(grid, margin=20), "card"), STRETCH)))


def _bar(scores: ClassScores, position: int) -> ProgressBar | Text:
    if scores.ap50 is None:
        return Text("None in these pictures", "note")
    bar = ProgressBar()
    bar.setAccessibleName(scores.name)
    bar.setStyleSheet(f"QProgressBar::chunk {{ background: {class_colour(position).name()}; }}")
    bar.show_progress(scores.ap50, 1)
    return bar


def _figures(scores: ClassScores) -> list[Text]:
    strict, loose = ("–" if ap is None else f"{ap:.1%}" for ap in (scores.ap50_95, scores.ap50))
    counts = (Text(f"{count:,}") for count in (scores.found, scores.missed, scores.false_alarms))
    return [Text(loose, "strong"), Text(strict), *counts]


def _add_figures(grid: QGridLayout, line: int, cells: list[Text]) -> None:
    for place, cell in enumerate(cells, 2):
        grid.addWidget(cell, line, place, Qt.AlignmentFlag.AlignRight)

"""The strip under the picture with a bar for each of a classifier's likeliest classes."""

from collections.abc import Mapping

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QFrame, QSizePolicy, QWidget

from darkloom.inference.prediction import Prediction
from darkloom.live.frame_results import TOP_CLASSES
from darkloom_app.widgets import theme
from darkloom_app.widgets.controls import Line, Text, Tick
from darkloom_app.widgets.layout import STRETCH, column, row, section


def row_colours(found: Prediction, by_name: Mapping[str, QColor]) -> list[QColor]:
    rows = zip(found.labels, found.class_id.tolist(), strict=True)
    return [by_name.get(label, theme.class_colour(id)) for label, id in rows]


class _ScoreBar(QWidget):
    HEIGHT = 8

    def __init__(self) -> None:
        super().__init__()
        self._score, self._colour = 0.0, QColor()
        self._name, self._percent = Line(), Text(look="muted")
        words = row(self._name, self._percent, grow=self._name)
        self.setLayout(column(words, self.HEIGHT + 4, gap=0))
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def show_score(self, name: str, score: float, colour: QColor) -> None:
        self._score, self._colour = min(max(score, 0), 1), colour
        self._name.setText(name)
        self._percent.setText(f"{score:.0%}")
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            for share, colour in ((1, QColor(theme.colours().border)), (self._score, self._colour)):
                painter.setBrush(colour)
                bar = QRectF(0, self.height() - self.HEIGHT, share * self.width(), self.HEIGHT)
                painter.drawRoundedRect(bar, self.HEIGHT / 2, self.HEIGHT / 2)


class TopClassesStrip(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.setProperty("look", "strip")
        self.heat_map = Tick("Show where it looks")
        self.heat_map.setToolTip("Light up the parts of the picture that speak for the top class.")
        self._bars = [_ScoreBar() for _ in range(TOP_CLASSES)]
        title = row(section("Top classes"), STRETCH, self.heat_map)
        self.setLayout(column(title, row(*self._bars, gap=24), gap=2, margin=(16, 8)))
        self.hide()

    def show_classes(self, best: Prediction, colours: Mapping[str, QColor]) -> None:
        """While all the classes fit, each bar keeps its place."""
        self.setVisible(bool(best))
        if len(best) == len(best.names):
            best = best[np.argsort(best.class_id)]
        rows = list(zip(best.labels, best.score.tolist(), row_colours(best, colours), strict=True))
        for place, bar in enumerate(self._bars if best else ()):
            bar.setVisible(place < len(rows))
            if place < len(rows):
                bar.show_score(*rows[place])

"""Several curves on one pair of axes, with one of them in front."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyqtgraph
from numpy.typing import ArrayLike
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPen
from PySide6.QtWidgets import QFrame

from darkloom_app.widgets import theme
from darkloom_app.widgets.controls import Line, Text
from darkloom_app.widgets.layout import column, row
from darkloom_app.widgets.painting import faded

Ticks = Sequence[tuple[float, str]]
PERCENTS: Ticks = [(quarter / 4, f"{quarter / 4:.0%}") for quarter in range(5)]
_BEHIND_ALPHA = 150


class Curve(NamedTuple):
    across: ArrayLike
    up: ArrayLike
    colour: QColor


class Curves(QFrame):
    """Heights are fractions of 1."""

    def __init__(self, title: str, across: str, up: str) -> None:
        super().__init__()
        self.front: Curve | None = None
        self.behind: Sequence[Curve] = ()
        self.subject = Line(look="muted")
        self._plot = pyqtgraph.PlotWidget(enableMenu=False, labels={"bottom": across, "left": up})
        self._plot.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._plot.setMouseEnabled(x=False, y=False)
        self._plot.hideButtons()
        self._plot.getPlotItem().setContentsMargins(0, 4, 4, 0)
        self._plot.setYRange(0, 1, padding=0.04)
        self._plot.getAxis("left").setTicks([PERCENTS])
        self._spot = pyqtgraph.ScatterPlotItem(size=12)
        heading = row(Text(title, "strong"), self.subject, grow=self.subject)
        self.setLayout(column(heading, self._plot, margin=(16, 12), gap=4, grow=self._plot))
        self.setProperty("look", "card")
        self.setAccessibleName(title)
        theme.follow(self._tint)

    def show_curves(
        self, front: Curve | None, behind: Sequence[Curve], ticks: Ticks, end: float
    ) -> None:
        self.front, self.behind = front, behind
        self._plot.clear()
        for curve in behind:
            self._draw(curve, pyqtgraph.mkPen(faded(curve.colour, _BEHIND_ALPHA), width=1.5))
        if front:
            self._draw(front, pyqtgraph.mkPen(front.colour, width=3))
        self._plot.addItem(self._spot)
        self._plot.getAxis("bottom").setTicks([ticks])
        self._plot.setXRange(0, end, padding=0.08)

    def mark(self, spot: tuple[float, float] | None) -> None:
        self._spot.setData(pos=[spot] if spot else [])

    def _draw(self, curve: Curve, pen: QPen) -> None:
        if np.size(curve.up) == 1:  # A line needs two points.
            self._plot.plot(*curve[:2], symbol="o", symbolBrush=pen.color(), symbolPen=None)
        self._plot.addItem(pyqtgraph.PlotCurveItem(curve.across, curve.up, pen=pen, antialias=True))

    def _tint(self) -> None:
        colours = theme.colours()
        self._plot.setBackground(colours.panel)
        self._spot.setBrush(colours.text)
        self._spot.setPen(colours.panel, width=2)
        for axis in map(self._plot.getAxis, ("left", "bottom")):
            axis.setStyle(tickLength=0, tickTextOffset=8, hideOverlappingLabels=False)
            axis.setGrid(255)
            axis.setZValue(-1000)
            axis.setPen(colours.border)
            axis.setTextPen(colours.muted)

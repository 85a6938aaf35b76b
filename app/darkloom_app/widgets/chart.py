"""A curve over the minutes of a run."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import pyqtgraph
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QFrame

from darkloom_app.widgets import theme
from darkloom_app.widgets.controls import Line, Text
from darkloom_app.widgets.layout import STRETCH, column, row
from darkloom_app.wording import clock

Point: TypeAlias = tuple[float, float]
"""Seconds into the run, and a value."""
ROUND_SECONDS = (1, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600)


class _Axis(pyqtgraph.AxisItem):  # type: ignore[misc]
    def __init__(self, side: str, spell: Callable[[float], str]) -> None:
        super().__init__(side)
        self._spell = spell
        self.setStyle(tickLength=0, tickTextOffset=8, maxTickLevel=0, hideOverlappingLabels=False)

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        return [self._spell(value) for value in values]


class _TimeAxis(_Axis):
    def tickSpacing(self, low: float, high: float, size: float) -> list[tuple[float, float]]:
        roomy = (high - low) / 8
        return [(next((step for step in ROUND_SECONDS if step >= roomy), roomy), 0)]


class Chart(QFrame):
    """With `percent`, values are fractions of 1 that come seldom, and each gets a dot."""

    def __init__(self, title: str, hint: str, *, percent: bool = False) -> None:
        super().__init__()
        self.points: Sequence[Point] = ()
        self._percent = percent
        spell = "{:.0%}".format if percent else "{:g}".format
        self._axes = {"left": _Axis("left", spell), "bottom": _TimeAxis("bottom", clock)}
        self._axes["left"].setWidth(48)
        self._axes["left"].setGrid(255)
        self._plot = pyqtgraph.PlotWidget(axisItems=self._axes, enableMenu=False)
        self._axes["left"].setZValue(-1000)  # The grid goes under the curve.
        self._plot.setMouseEnabled(x=False, y=False)
        self._plot.hideButtons()
        self._plot.getPlotItem().setContentsMargins(0, 8, 24, 0)
        self._plot.setMinimumHeight(96)
        self._plot.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.ghost_points: Sequence[Point] = ()
        self._ghost, self._legend = self._plot.plot(antialias=True), Line(look="note")
        self._curve = self._plot.plot(antialias=True, symbol="o" if percent else None, symbolSize=6)
        self._best = self._plot.plot(pen=None, antialias=True, symbol="o", symbolSize=14)
        self.hint, self.figure = Line(hint, "note"), Text(look="strong")
        heading = row(Text(title, "strong"), self.hint, STRETCH, self._legend, self.figure)
        self.setLayout(column(heading, self._plot, margin=(16, 12), gap=4, grow=self._plot))
        self.setAccessibleName(title)
        self.setProperty("look", "card")
        theme.follow(self._tint)

    def plot(self, points: Sequence[Point], span_s: float, best: Point | None = None) -> None:
        self.points = points
        times, values = [time for time, _ in points], [value for _, value in points]
        self._curve.setData(times, values)
        self._best.setData([best[0]] if best else [], [best[1]] if best else [])
        top = 1.0 if self._percent else max(values, default=1.0)
        self._plot.setXRange(0, max(span_s, 1.0), padding=0.025)
        self._plot.setYRange(0, top, padding=0.05)
        if self._percent:
            self._axes["left"].setTickSpacing(levels=[(0.25, 0)])

    def ghost(self, points: Sequence[Point], name: str = "") -> None:
        """Another run's curve, faint, for comparison."""
        self._legend.setText(f"╌ {name}" if points and name else "")
        if points != self.ghost_points:
            self.ghost_points = points
            self._ghost.setData([time for time, _ in points], [value for _, value in points])

    def _tint(self) -> None:
        colours = theme.colours()
        self._plot.setBackground(colours.panel)
        for axis in self._axes.values():
            axis.setPen(QColor(0, 0, 0, 0))
            axis.setTickPen(colours.border)
            axis.setTextPen(colours.muted)
        self._curve.setPen(colours.accent if self._percent else colours.muted, width=2)
        dashes = Qt.PenStyle.DashLine if self._percent else Qt.PenStyle.SolidLine
        self._ghost.setPen(colours.faint, width=1, style=dashes)
        self._curve.setSymbolPen(None)
        self._curve.setSymbolBrush(colours.accent)
        self._best.setSymbolPen(colours.good, width=2)
        self._best.setSymbolBrush(None)

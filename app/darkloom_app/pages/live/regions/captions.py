"""The names and totals on the picture, placed where they hide least."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPoint, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter, QPixmap

from darkloom.live.frame_results import RegionMark
from darkloom.live.regions import Region
from darkloom.vision.boxes import Box, pairwise_intersection
from darkloom_app.widgets.boxes import box_of, ink_on
from darkloom_app.widgets.picture_view import PictureView

SHADE = QColor(0, 0, 0, 190)
PAD, GAP, WIDEST = 6, 5, 260
BESIDE_A_LINE = 24
"""How far to each side of a line the action is, in screen pixels."""
COST_OVER_REGION, COST_OVER_WORDS = 4, 100
"""Of hiding a pixel there, where one elsewhere on the picture costs 1."""
MOST_WITH_TOTALS, MOST_NAMED = 8, 30
"""Regions. Past these, words hide more of the picture than they tell. The list has them all."""


class Caption(NamedTuple):
    name: str
    place: QRect
    image: QPixmap


class Captions:
    """They are laid out and written again only when something changes, which few frames do."""

    def __init__(self, view: PictureView) -> None:
        self.placed: list[Caption] = []
        self._view, self._made_of = view, tuple[object, ...]()
        self._images: dict[tuple[object, ...], QPixmap] = {}
        self._choices: dict[str, int] = {}

    def paint(self, painter: QPainter, marks: Sequence[RegionMark], taken: Sequence[QRect]) -> None:
        """`taken` are the places of other words, to keep clear of."""
        view = self._view
        look = view.font().key(), view.devicePixelRatioF(), view.width(), view.height()
        if (made_of := (marks, taken, view.to_screen, look)) != self._made_of:
            self._made_of = made_of
            self._lay_out(marks, taken, look)
        for _, place, image in self.placed:
            painter.drawPixmap(place.topLeft(), image)

    def _lay_out(self, marks: Sequence[RegionMark], taken: Sequence[QRect], look: object) -> None:
        view, old, self._images, self.placed = self._view, self._images, {}, []
        assert view.picture
        to_screen, size = view.to_screen, np.array(view.size().toTuple())
        rings = [
            np.array(it.corners) * view.zoom + (to_screen.dx(), to_screen.dy()) for it in marks
        ]
        costs = [(*box_of(to_screen.mapRect(view.picture.bounds)), 1.0)]
        costs += [(*_action_at(ring), COST_OVER_REGION) for ring in rings]
        words, choices = [box_of(QRectF(it)) for it in taken], {}
        for (region, _, _, captions), ring in zip(marks, rings, strict=True):
            if (ring.max(axis=0) < 0).any() or (ring.min(axis=0) > size).any():
                continue
            for lines in (captions, captions[:1]):  # In a crowd, only the name.
                key = region.colour, look, *lines
                image = old[key] if key in old else self._write(lines, QColor(region.colour))
                self._images[key], extent = image, image.deviceIndependentSize().toSize()
                places = _places_beside(ring, extent, size)
                clashes = pairwise_intersection(places, words).sum(axis=1)
                if not clashes.all():
                    break
            areas = np.array(costs)
            cost = (
                pairwise_intersection(places, areas[:, :4]) @ areas[:, 4]
                + COST_OVER_WORDS * clashes
            )
            best = choices[region.name] = self._steadily(region.name, cost)
            words.append(Box(*places[best]))
            place = QRect(QPoint(*places[best, :2].tolist()), extent)
            self.placed.append(Caption(region.name, place, image))
        self._choices = choices

    def _steadily(self, name: str, cost: np.ndarray) -> int:
        """A caption that gains a digit or a line must not hop to a slightly better place."""
        best = int(cost.argmin())
        last = self._choices.get(name, best)
        return last if cost[last] <= 1.5 * cost[best] else best

    def _write(self, lines: Sequence[str], colour: QColor) -> QPixmap:
        view = self._view
        font, room = QFont(view.font()), min(WIDEST, view.width()) - 2 * PAD
        font.setPointSizeF(font.pointSizeF() * 0.95)
        metrics = QFontMetrics(font)
        lines = [metrics.elidedText(lines[0], Qt.TextElideMode.ElideRight, room)] + [
            _shortened(it, metrics, room) for it in lines[1:]
        ]
        widths, step = (
            [metrics.horizontalAdvance(it) + 2 * PAD for it in lines],
            metrics.height() + 3,
        )
        image = clear_pixmap(QSize(max(widths), step * len(lines)), view.devicePixelRatioF())
        with QPainter(image) as painter:
            painter.setFont(font)
            for n, line in enumerate(lines):
                place = QRect(0, n * step, max(widths), step)
                painter.fillRect(place, SHADE if n else colour)
                painter.setPen(QColor("white") if n else ink_on(colour))
                painter.drawText(place.adjusted(PAD, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, line)
        return image


def worth_captioning(marks: Sequence[RegionMark], picked: Region | None) -> Sequence[RegionMark]:
    """The one that is picked keeps all its words, and the first choice of a place."""
    if len(marks) <= MOST_WITH_TOTALS:
        return marks
    name = picked.name if picked else None
    others = [it for it in marks if it.region.name != name] if len(marks) <= MOST_NAMED else []
    first = [it for it in marks if it.region.name == name]
    return first + [it._replace(captions=it.captions[:1]) for it in others]


def clear_pixmap(size: QSize, ratio: float) -> QPixmap:
    image = QPixmap(size * ratio)
    image.setDevicePixelRatio(ratio)
    image.fill(Qt.GlobalColor.transparent)
    return image


def _shortened(line: str, metrics: QFontMetrics, room: int) -> str:
    """A long class gives way to its numbers."""
    label, colon, numbers = line.rpartition(": ")
    room -= metrics.horizontalAdvance(colon + numbers)
    return metrics.elidedText(label, Qt.TextElideMode.ElideRight, room) + colon + numbers


def _action_at(ring: np.ndarray) -> Box:
    spare = BESIDE_A_LINE * (np.ptp(ring, axis=0) < BESIDE_A_LINE)
    return Box(*(ring.min(axis=0) - spare), *(ring.max(axis=0) + spare))


def _places_beside(ring: np.ndarray, extent: QSize, view: np.ndarray) -> np.ndarray:
    """In each quarter around each of the outermost corners, but within the view."""
    size, outwards = np.array(extent.toTuple()), np.array([(-1, -1), (1, -1), (-1, 1), (1, 1)])
    corners = ring[(ring @ outwards.T).argmax(axis=0)]
    quarters = np.array([(1, -1), (-1, -1), (1, 1), (-1, 1)])
    starts = (corners[:, None] + quarters * GAP - (quarters < 0) * size).reshape(-1, 2)
    starts = np.maximum(np.minimum(starts, view - size), 0).round().astype(int)
    return np.hstack([starts, starts + size])

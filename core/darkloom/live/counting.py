"""Counting the tracked objects that cross a line, or that enter and leave a zone."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

import cv2
import numpy as np

from darkloom.inference.prediction import Prediction
from darkloom.vision.boxes import Box
from darkloom.vision.drawing import Point
from darkloom.vision.shapes import Outline
from darkloom.vision.video import Size

Way: TypeAlias = Literal["in", "out"]

JITTER = 0.1
"""As a share of a box's shorter side: how far past an edge its centre must go to have crossed."""


@dataclass(frozen=True)
class CountingRegion:
    """Two corners make a line, and more a zone. They are fractions of the frame's size.

    Across a line, "in" is to the right of someone who walks from its first corner to its second.
    """

    name: str
    corners: tuple[Point, ...]

    @property
    def is_line(self) -> bool:
        return len(self.corners) == 2

    def in_pixels(self, size: Size) -> list[Point]:
        return [(x * size[0], y * size[1]) for x, y in self.corners]

    def arrow(self, size: Size) -> list[Point]:
        """A small triangle on the middle of a line, which points the way in."""
        (x1, y1), (x2, y2) = self.in_pixels(size)
        scale = 0.015 * max(size) / (math.dist((x1, y1), (x2, y2)) or 1)
        x, y, dx, dy = (x1 + x2) / 2, (y1 + y2) / 2, (x2 - x1) * scale, (y2 - y1) * scale
        return [(x - dx, y - dy), (x + dx, y + dy), (x - 1.5 * dy, y + 1.5 * dx)]


class Totals(NamedTuple):
    entered: int = 0
    left: int = 0

    def describe(self, region: CountingRegion) -> str:
        if region.is_line:
            return f"{self.entered:,} in, {self.left:,} out"
        return f"{self.entered - self.left:,} inside, {self.entered:,} so far"


class Crossing(NamedTuple):
    region: CountingRegion
    way: Way
    label: str
    track_id: int
    totals: Totals
    """The region's, with this crossing included."""
    outline: Outline | None = None
    """If the model gives one, and the object is in sight."""


class _Place(NamedTuple):
    is_in: bool
    centre: Point
    label: str


@dataclass
class _RegionState:
    totals: Totals = field(default_factory=Totals)
    places: dict[int, _Place] = field(default_factory=dict)
    """Where each object last was, beyond doubt."""


class RegionCounter:
    """Goes by the centres of boxes. A track that is lost inside a zone has left it."""

    def __init__(self) -> None:
        self._states: dict[CountingRegion, _RegionState] = {}

    @property
    def totals(self) -> dict[CountingRegion, Totals]:
        return {region: state.totals for region, state in self._states.items()}

    def update(
        self,
        regions: Sequence[CountingRegion],
        size: Size,
        found: Prediction,
        remembered: Collection[int],
    ) -> list[Crossing]:
        """Only rows with a track id count. `remembered` also has the ids that may come back."""
        self._states = {region: self._states.get(region) or _RegionState() for region in regions}
        crossings, tracked = [], _tracked(found) if regions else []
        for region, state in self._states.items():
            corners, places = region.in_pixels(size), state.places
            for id in [id for id in places if id not in remembered]:
                if (last := places.pop(id)).is_in and not region.is_line:
                    crossings.append(_count(state, region, "out", last.label, id))
            for id, box, label in tracked:
                if place := _locate(corners, box, label):
                    if _has_crossed(corners, places.get(id), place):
                        way: Way = "in" if place.is_in else "out"
                        crossings.append(_count(state, region, way, place.label, id))
                    places[id] = place
        return [it._replace(outline=_outline_of(found, it.track_id)) for it in crossings]


def _outline_of(found: Prediction, id: int) -> Outline | None:
    outlines = None if found.track_id is None else found[found.track_id == id].traced().outline
    return None if outlines is None else next(iter(outlines), None)


def _tracked(found: Prediction) -> list[tuple[int, Box, str]]:
    if found.track_id is None or found.xyxy is None:
        return []
    rows = zip(found.track_id.tolist(), found.xyxy.tolist(), found.labels, strict=True)
    return [(id, Box(*xyxy), label) for id, xyxy, label in rows if id]


def _count(state: _RegionState, region: CountingRegion, way: Way, label: str, id: int) -> Crossing:
    entered, left = state.totals
    state.totals = Totals(entered + (way == "in"), left + (way == "out"))
    return Crossing(region, way, label, id, state.totals)


def _locate(corners: list[Point], box: Box, label: str) -> _Place | None:
    """None where it is too near the edge to tell."""
    margin = JITTER * min(box.width, box.height)
    if len(corners) == 2:
        depth = _turn(corners[0], corners[1], box.centre) / (math.dist(*corners) or 1)
        is_clear = abs(depth) > margin
    else:  # All the margin lies outside, since a zone may be narrower than it.
        depth = cv2.pointPolygonTest(np.array(corners, np.float32), box.centre, True)
        is_clear = not -2 * margin < depth <= 0
    return _Place(depth > 0, box.centre, label) if is_clear else None


def _has_crossed(corners: list[Point], before: _Place | None, now: _Place) -> bool:
    if len(corners) > 2:
        return now.is_in != bool(before and before.is_in)
    if before is None or before.is_in == now.is_in:
        return False
    first, second = (_turn(before.centre, now.centre, end) for end in corners)
    return first * second <= 0  # Otherwise it went round an end.


def _turn(start: Point, end: Point, point: Point) -> float:
    """Positive if the point is to the right of the way from start to end, with y downwards."""
    (x1, y1), (x2, y2), (x, y) = start, end, point
    return (x2 - x1) * (y - y1) - (y2 - y1) * (x - x1)

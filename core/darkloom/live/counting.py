"""Counting the tracked objects that cross a line, or that enter and leave a zone."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from darkloom.inference.prediction import Prediction
from darkloom.live.regions import MOST_REGIONS, Region, depth_in
from darkloom.live.tracking import MEMORY_FRAMES, MEMORY_S, MIN_HITS, Tracks
from darkloom.vision.boxes import Box
from darkloom.vision.drawing import Point
from darkloom.vision.shapes import Outline
from darkloom.vision.video import Size

Way: TypeAlias = Literal["in", "out"]

JITTER = 0.1
"""As a share of a box's shorter side: how far past an edge its centre must go to have crossed."""
LONGEST_BRIDGED_S = 60
"""After a longer gap, what is in a zone is not taken for what was there before."""
GONE_AT_END_S = 0.3
"""What has been out of sight for this long when a video ends has left."""


class Totals(NamedTuple):
    """Of one class in one region. A line has only the first two."""

    entered: int = 0
    left: int = 0
    inside: int = 0
    """Those in view in this very frame."""
    dwell_s: float = 0.0
    """The stays of all that have left, added up."""
    longest_dwell_s: float = 0.0

    @property
    def mean_dwell_s(self) -> float:
        return self.dwell_s / self.left if self.left else 0.0

    def describe(self, region: Region) -> str:
        if region.is_line:
            return f"{self.entered:,} in, {self.left:,} out"
        return f"{self.inside:,} inside, {self.entered:,} so far"


RegionTotals: TypeAlias = Mapping[str, Mapping[str, Totals]]
"""By the region's name, and then by class."""


class Crossing(NamedTuple):
    region: Region
    way: Way
    label: str
    track_id: int
    totals: Mapping[str, Totals]
    """The region's, with this crossing included."""
    dwell_s: float | None = None
    """On leaving a zone."""
    outline: Outline | None = None
    """If the model gives one, and the object is in sight."""


class _Place(NamedTuple):
    """Where an object last was, beyond doubt."""

    id: int
    label: str
    is_in: bool
    centre: Point
    since_s: float
    seen_s: float


class _Sighting(NamedTuple):
    id: int
    label: str
    box: Box
    is_sure: bool


@dataclass
class _RegionState:
    region: Region
    totals: dict[str, Totals] = field(default_factory=dict)
    places: dict[int, _Place] = field(default_factory=dict)
    awaited: list[_Place] = field(default_factory=list)
    """Those that were in the zone before a gap, and may turn up in it under new ids."""

    def count(self, way: Way, place: _Place) -> Crossing:
        it, dwell_s = self.totals.get(place.label, Totals()), None
        it = it._replace(entered=it.entered + (way == "in"), left=it.left + (way == "out"))
        if way == "out" and not self.region.is_line:
            dwell_s = place.seen_s - place.since_s
            longest_s = max(it.longest_dwell_s, dwell_s)
            it = it._replace(dwell_s=it.dwell_s + dwell_s, longest_dwell_s=longest_s)
        self.totals = {**self.totals, place.label: it}  # Results keep the old one.
        return Crossing(self.region, way, place.label, place.id, self.totals, dwell_s)

    def forget(self, ids: list[int]) -> Iterator[Crossing]:
        for id in ids:
            if (last := self.places.pop(id)).is_in and not self.region.is_line:
                yield self.count("out", last)

    def stop_awaiting(self) -> list[Crossing]:
        awaited, self.awaited = self.awaited, []
        return [self.count("out", it) for it in awaited]

    def see(self, corners: np.ndarray, it: _Sighting, seconds: float) -> Iterator[Crossing]:
        before = self.places.get(it.id) or self._claim(corners, it)
        if (is_in := _side(corners, it.box)) is None:
            if before:
                self.places[it.id] = before._replace(id=it.id, seen_s=seconds)
            return
        since_s = before.since_s if before and before.is_in else seconds
        now = self.places[it.id] = _Place(it.id, it.label, is_in, it.box.centre, since_s, seconds)
        if _has_crossed(corners, before, now):
            yield self.count("in" if is_in else "out", now)

    def show_inside(self, seen: Sequence[_Sighting]) -> None:
        places = ((it.label, self.places.get(it.id)) for it in seen if it.is_sure)
        inside = Counter(label for label, place in places if place and place.is_in)
        if any(it.inside != inside[label] for label, it in self.totals.items()):
            self.totals = {k: it._replace(inside=inside[k]) for k, it in self.totals.items()}

    def _claim(self, corners: np.ndarray, it: _Sighting) -> _Place | None:
        alike = next((place for place in self.awaited if place.label == it.label), None)
        if alike is None or _side(corners, it.box) is False:
            return None
        self.awaited.remove(alike)
        return alike


class RegionCounter:
    """Goes by the centres of boxes. A track that is lost inside a zone has left it."""

    def __init__(self) -> None:
        self._states: list[_RegionState] = []
        self._deleted: list[_RegionState] = []
        """Kept so that undoing a deletion brings the totals back."""
        self._seconds = self._resumed_s = 0.0
        self._frames_since_gap = 0

    @property
    def totals(self) -> RegionTotals:
        return {state.region.name: state.totals for state in self._states}

    def bridge_gap(self) -> None:
        """The next frame does not follow on from the last, and its tracks will be new."""
        self._frames_since_gap = 0
        for state in self._states:
            if not state.region.is_line:
                state.awaited += [it for it in state.places.values() if it.is_in]
            state.places = {}
            state.show_inside([])

    def update(
        self,
        regions: Sequence[Region],
        size: Size,
        seconds: float,
        found: Prediction,
        threshold: float,
        tracks: Tracks,
    ) -> list[Crossing]:
        """Only rows with a track id count."""
        self._follow(regions)
        self._resumed_s = self._resumed_s if self._frames_since_gap else seconds
        self._seconds, self._frames_since_gap = seconds, self._frames_since_gap + 1
        crossings, seen = list[Crossing](), _sightings(found, threshold) if regions else []
        for state in self._states:
            crossings += self._update(state, size, seen, tracks)
        return [it._replace(outline=_outline_of(found, it.track_id)) for it in crossings]

    def finish(self) -> list[Crossing]:
        """At the end of a video. What is still in view has not left."""
        crossings, last_s = list[Crossing](), self._seconds - GONE_AT_END_S
        for state in self._states:
            crossings += state.forget([id for id, it in state.places.items() if it.seen_s < last_s])
        return crossings

    def _update(
        self, state: _RegionState, size: Size, seen: Sequence[_Sighting], tracks: Tracks
    ) -> Iterator[Crossing]:
        corners = state.region.polygon(size)
        if any(self._seconds - it.seen_s > LONGEST_BRIDGED_S for it in state.awaited):
            yield from state.stop_awaiting()
        for new, old in tracks.predecessors.items():
            if state.region.is_line and old in state.places:
                state.places[new] = state.places[old]
        yield from state.forget([id for id in state.places if id not in tracks.remembered])
        for it in seen:
            if origin := tracks.origins.get(it.id):  # It may have crossed before it had an id.
                yield from state.see(corners, it._replace(box=origin), self._seconds)
            yield from state.see(corners, it, self._seconds)
        has_waited = self._seconds - self._resumed_s > MEMORY_S
        if has_waited and self._frames_since_gap >= MIN_HITS + MEMORY_FRAMES:
            yield from state.stop_awaiting()
        if not state.region.is_line:
            state.show_inside(seen)

    def _follow(self, regions: Sequence[Region]) -> None:
        """An edit changes a region's name or its corners, so the other still tells which it is."""
        if list(regions) == [state.region for state in self._states]:
            return
        spare, gone = self._states, self._deleted
        found = [_take(spare, it, "name") for it in regions]
        found = [
            state or _take(spare, it, "corners") for state, it in zip(found, regions, strict=True)
        ]
        self._states = []
        for state, region in zip(found, regions, strict=True):
            state = state or _take(gone, region, "name", "corners") or _RegionState(region)
            if region.is_line and region.corners != state.region.corners:
                state.places = {}  # The line has moved, not the objects.
            state.region = region
            self._states.append(state)
        self._deleted = [*gone, *spare][-MOST_REGIONS:]


def _take(states: list[_RegionState], region: Region, *alike: str) -> _RegionState | None:
    for place, state in enumerate(states):
        if all(getattr(state.region, it) == getattr(region, it) for it in ("is_line", *alike)):
            return states.pop(place)
    return None


def _outline_of(found: Prediction, id: int) -> Outline | None:
    outlines = None if found.track_id is None else found[found.track_id == id].traced().outline
    return None if outlines is None else next(iter(outlines), None)


def _sightings(found: Prediction, threshold: float) -> list[_Sighting]:
    if found.track_id is None:
        return []
    columns = (
        found.track_id.tolist(),
        found.labels,
        found.boxes,
        (found.score >= threshold).tolist(),
    )
    return [it for it in map(_Sighting, *columns) if it.id]


def _side(corners: np.ndarray, box: Box) -> bool | None:
    """Whether it is in. None where it is too near the edge to tell."""
    margin = JITTER * min(box.width, box.height)
    if len(corners) == 2:
        start, end = corners.tolist()
        depth = _turn(start, end, box.centre) / (math.dist(start, end) or 1)
        return depth > 0 if abs(depth) > margin else None
    depth = depth_in(corners, box.centre)
    # All the margin lies outside, since a zone may be narrower than it.
    return None if -2 * margin < depth <= 0 else depth > 0


def _has_crossed(corners: np.ndarray, before: _Place | None, now: _Place) -> bool:
    if len(corners) > 2:
        return now.is_in != bool(before and before.is_in)
    if before is None or before.is_in == now.is_in:
        return False
    first, second = (_turn(before.centre, now.centre, end) for end in corners.tolist())
    return first * second <= 0  # Otherwise it went round an end.


def _turn(start: Point, end: Point, point: Point) -> float:
    """Positive if the point is to the right of the way from start to end, with y downwards."""
    (x1, y1), (x2, y2), (x, y) = start, end, point
    return (x2 - x1) * (y - y1) - (y2 - y1) * (x - x1)

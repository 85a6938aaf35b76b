"""Giving an object the same id, and the same class, from frame to frame."""

import cmath
import math
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from darkloom.inference.prediction import Prediction
from darkloom.vision.boxes import Box, as_corners, pairwise_iou
from darkloom.vision.shapes import RotatedBox

Corners: TypeAlias = NDArray[np.float64]
TrackIds: TypeAlias = NDArray[np.int64]
"""0 where a detection is too new or too weak to have one."""

MIN_HITS = 3
MEMORY_S = 1.5
MEMORY_FRAMES = 3
"""An object is forgotten once it has been missed for both, so that a slow model keeps its ids."""
LONGEST_EXTRAPOLATION_S = 1.0
SPEED_SMOOTHING_S = 0.2
DUPLICATE_IOU = 0.8
"""Boxes of two classes that overlap so much are two opinions of one object."""
VOTE_SMOOTHING_S, MOST_VOTE_GAIN, VOTE_LEAD = 0.5, 0.3, 2.0
"""Another class must outscore a track's own by this factor, in an EMA, to end that track."""
_CROSSED = 0.3
"""Half the distance between two long axes, past which rotated boxes are not one object."""


class Tracks(NamedTuple):
    """What a tracker knows after a frame, beside the ids."""

    remembered: Set[int] = frozenset()
    """The ids of the objects that may yet be seen again."""
    origins: Mapping[int, Box] = {}
    """For each id given in this frame, where its object was first seen."""
    predecessors: Mapping[int, int] = {}
    """For each object that has just changed its class, and so its id, the old id."""


class _Detection(NamedTuple):
    label: str
    score: float
    corners: Corners
    axis: complex


@dataclass
class _Track:
    label: str
    corners: Corners
    axis: complex
    seen_at: float
    origin: Corners
    votes: dict[str, float]
    velocity: Corners
    id: int = 0
    hits: int = 1
    misses: int = 0

    @classmethod
    def of(cls, it: _Detection, seconds: float, flow: Corners) -> "_Track":
        """It may move with the `flow` of the others. At rest on a belt, it takes the next part."""
        return cls(it.label, it.corners, it.axis, seconds, it.corners, {it.label: it.score}, flow)

    @property
    def favourite(self) -> str:
        best = max(self.votes, key=self.votes.__getitem__)
        lead = VOTE_LEAD if self.id else 1
        return best if self.votes[best] > lead * self.votes[self.label] else self.label

    def predicted(self, seconds: float) -> Corners:
        dx, dy = self.velocity * min(seconds - self.seen_at, LONGEST_EXTRAPOLATION_S)
        moved: Corners = self.corners + np.array([dx, dy, dx, dy])
        return moved

    def update(self, it: _Detection, seconds: float) -> None:
        if (elapsed := seconds - self.seen_at) > 0:
            shift = it.corners - self.corners
            gain = max(1 / self.hits, elapsed / (elapsed + SPEED_SMOOTHING_S))
            self.velocity += gain * ((shift[:2] + shift[2:]) / (2 * elapsed) - self.velocity)
        self.corners, self.axis, self.seen_at, self.misses = it.corners, it.axis, seconds, 0
        self.hits += 1
        gain = max(1 / self.hits, min(elapsed / VOTE_SMOOTHING_S, MOST_VOTE_GAIN))
        self.votes = {label: (1 - gain) * vote for label, vote in self.votes.items()}
        self.votes[it.label] = self.votes.get(it.label, 0) + gain * it.score

    def is_lost(self, seconds: float) -> bool:
        if not self.id:
            return self.misses > 0
        return self.misses >= MEMORY_FRAMES and seconds - self.seen_at > MEMORY_S


class _Stage(NamedTuple):
    """One round of association. Boxes grow by `buffer` times their size a side."""

    takes_sure: bool
    least_iou: float
    buffer: float = 0.0
    any_class: bool = False


# A detection below the threshold starts no track, but carries one through blur or occlusion. The
# last stage is for what moves further than its own size before its speed is known.
_STAGES = (
    _Stage(True, 0.3),
    _Stage(True, 0.6, any_class=True),
    _Stage(False, 0.5),
    _Stage(True, 0.15, buffer=0.75),
)


class MotionTracker:
    """ByteTrack's two stages of association, then one by buffered IoU, as in C-BIoU.

    Matching is greedy. A smoothed velocity stands in for the Kalman filter. A track keeps its class
    while the model wavers, and gives way to a new one once the model has changed its mind.
    """

    def __init__(self, new_ids: Iterator[int]) -> None:
        self._new_ids = new_ids
        self._tracks: list[_Track] = []
        self.tracks = Tracks()

    def update(self, found: Prediction, seconds: float, threshold: float) -> TrackIds:
        assert found.xyxy is not None
        axes, is_sure = _long_axes(found), found.score >= threshold
        seen = list(map(_Detection, found.labels, found.score.tolist(), found.xyxy, axes))
        is_weak = ~is_sure
        is_sure[list(twins(found, threshold))] = False
        owners = self._pair(seen, is_sure, is_weak, seconds)
        for track in self._tracks:
            track.misses += 1
        origins, predecessors = {}, {}
        for place, track in owners.items():
            track.update(seen[place], seconds)
            old_id, old_label, track.label = track.id, track.label, track.favourite
            if old_id and track.label != old_label:
                track.id = next(self._new_ids)
                predecessors[track.id] = old_id
            elif not old_id and track.hits >= MIN_HITS:
                track.id = next(self._new_ids)
                origins[track.id] = Box(*track.origin.tolist())
        self._tracks = [track for track in self._tracks if not track.is_lost(seconds)]
        if new := [seen[n] for n in np.flatnonzero(is_sure).tolist() if n not in owners]:
            flow = np.median([it.velocity for it in owners.values()] or [np.zeros(2)], axis=0)
            self._tracks += [_Track.of(it, seconds, flow.copy()) for it in new]
        self.tracks = Tracks({it.id for it in self._tracks if it.id}, origins, predecessors)
        return np.array([owners[n].id if n in owners else 0 for n in range(len(found))], np.int64)

    def with_kept_classes(self, found: Prediction) -> Prediction:
        """Each row that has a track id gets that track's class."""
        assert found.track_id is not None and found.xyxy is not None
        kept = {track.id: track.label for track in self._tracks if track.id}
        rows = enumerate(zip(found.track_id.tolist(), found.labels, strict=True))
        if not (changed := [(n, kept[id]) for n, (id, it) in rows if kept.get(id, it) != it]):
            return found
        class_id, is_spare = found.class_id.copy(), np.zeros(len(found), bool)
        for row, label in changed:
            class_id[row] = found.names.index(label)
            is_twin = pairwise_iou(found.xyxy[row], found.xyxy)[0] >= DUPLICATE_IOU
            is_spare |= is_twin & (found.class_id == class_id[row]) & (found.track_id == 0)
        return replace(found, class_id=class_id)[~is_spare]

    def keep_only(self, labels: Set[str]) -> None:
        """For a change of model, or of the classes that are watched."""
        self._tracks = [it for it in self._tracks if it.label in labels]
        for it in self._tracks:
            it.votes = {label: vote for label, vote in it.votes.items() if label in labels}

    def _pair(
        self,
        seen: list[_Detection],
        is_sure: NDArray[np.bool_],
        is_weak: NDArray[np.bool_],
        seconds: float,
    ) -> dict[int, _Track]:
        tracks, owners = self._tracks, dict[int, _Track]()
        if not (tracks and seen):
            return owners
        corners = as_corners([it.corners for it in seen])
        guesses = [as_corners([track.predicted(seconds) for track in tracks])]
        if any(track.hits == 1 for track in tracks):  # It may as well not move with the others.
            guesses += [
                as_corners([it.corners if it.hits == 1 else it.predicted(seconds) for it in tracks])
            ]
        alike = are_alike([it.label for it in seen], [track.label for track in tracks])
        free, has_id = np.ones_like(alike), np.array([track.id for track in tracks], bool)
        # Crossed objects may share their bounds, so the way that they lie helps to decide.
        turn = abs(np.subtract.outer([it.axis for it in seen], [it.axis for it in tracks])) / 2
        plain_overlap = _best_overlap(corners, guesses, 0)
        for takes_sure, least_iou, buffer, any_class in _STAGES:
            if len(owners) == min(free.shape):
                break
            allowed = free & (is_sure[:, None] if takes_sure else is_weak[:, None] & has_id)
            allowed &= turn < _CROSSED if any_class else alike
            if allowed.any():
                overlap = _best_overlap(corners, guesses, buffer) if buffer else plain_overlap
                # A stray second box on an object must not take it from the track that has its id.
                rank = overlap + 0.5 * has_id - turn
                for place, index in ranked(rank, allowed & (overlap >= least_iou)):
                    if free[place, index]:
                        owners[place] = tracks[index]
                        free[place] = free[:, index] = False
        return owners


def twins(found: Prediction, threshold: float) -> dict[int, int]:
    """Each row that gives a better row's object another class, which NMS by class leaves."""
    rows = np.flatnonzero(found.score >= threshold)
    if found.xyxy is None or len(set(found.class_id[rows].tolist())) < 2:
        return {}
    is_same = pairwise_iou(found.xyxy[rows], found.xyxy[rows]) >= DUPLICATE_IOU
    is_same &= found.class_id[rows, None] != found.class_id[rows]
    if not is_same.any():
        return {}
    is_same &= abs(np.subtract.outer(axes := _long_axes(found[rows]), axes)) / 2 < _CROSSED
    pairs = rows[np.argwhere(np.tril(is_same))]  # Rows come best first.
    return dict(sorted(dict(pairs[::-1].tolist()).items()))


def _long_axes(found: Prediction) -> list[complex]:
    """At twice a rotated box's angle, since half a turn changes nothing. 0 for any other shape."""
    outlines = [None] * len(found) if found.outline is None else found.outline
    return [_long_axis(it) if isinstance(it, RotatedBox) else 0j for it in outlines]


def _long_axis(box: RotatedBox) -> complex:
    """It fades as the box nears a square, whose angle may jump by a quarter of a turn."""
    elongation = math.cos(2 * math.atan2(box.height, box.width))
    return cmath.rect(elongation, 2 * math.radians(box.angle))


def are_alike(first: list[str], second: list[str]) -> NDArray[np.bool_]:
    alike: NDArray[np.bool_] = np.array(first, str)[:, None] == np.array(second, str)
    return alike


def _best_overlap(corners: Corners, guesses: list[Corners], buffer: float) -> NDArray[np.float64]:
    overlaps = (pairwise_iou(_grown(corners, buffer), _grown(it, buffer)) for it in guesses)
    return reduce(np.maximum, overlaps)


def _grown(corners: Corners, buffer: float) -> Corners:
    if not buffer:
        return corners
    margins = buffer * (corners[:, 2:] - corners[:, :2])
    return corners + np.hstack([-margins, margins])


def ranked(scores: NDArray[Any], allowed: NDArray[np.bool_]) -> Iterator[tuple[int, int]]:
    """The rows and columns that are allowed, best first."""
    rows, columns = np.nonzero(allowed)
    order = np.argsort(-scores[rows, columns], kind="stable")
    return zip(rows[order].tolist(), columns[order].tolist(), strict=True)

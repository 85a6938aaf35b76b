"""Giving an object the same id from frame to frame."""

import cmath
import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from darkloom.inference.prediction import Prediction
from darkloom.vision.boxes import as_corners, pairwise_iou
from darkloom.vision.shapes import RotatedBox

if TYPE_CHECKING:
    from darkloom.layers.architecture import Architecture

Corners: TypeAlias = NDArray[np.float64]
TrackIds: TypeAlias = NDArray[np.int64]
"""0 where a detection is too new or too weak to have one."""

MIN_HITS = 3
MEMORY_S = 1.5
MEMORY_FRAMES = 3
"""An object is forgotten once it has been missed for both, so that a slow model keeps its ids."""
LONGEST_EXTRAPOLATION_S = 1.0
SPEED_SMOOTHING_S = 0.2


@dataclass
class _Track:
    label: str
    corners: Corners
    axis: complex
    seen_at: float
    velocity: Corners = field(default_factory=lambda: np.zeros(2))
    id: int = 0
    hits: int = 1
    misses: int = 0

    def predicted(self, seconds: float) -> Corners:
        dx, dy = self.velocity * min(seconds - self.seen_at, LONGEST_EXTRAPOLATION_S)
        moved: Corners = self.corners + np.array([dx, dy, dx, dy])
        return moved

    def update(self, corners: Corners, axis: complex, seconds: float) -> None:
        if (elapsed := seconds - self.seen_at) > 0:
            shift = corners - self.corners
            gain = max(1 / self.hits, elapsed / (elapsed + SPEED_SMOOTHING_S))
            self.velocity += gain * ((shift[:2] + shift[2:]) / (2 * elapsed) - self.velocity)
        self.corners, self.axis, self.seen_at, self.misses = corners, axis, seconds, 0
        self.hits += 1

    def is_lost(self, seconds: float) -> bool:
        if not self.id:
            return self.misses > 0
        return self.misses >= MEMORY_FRAMES and seconds - self.seen_at > MEMORY_S


class _Stage(NamedTuple):
    """One round of association. Boxes grow by `buffer` times their size a side."""

    takes_sure: bool
    buffer: float
    least_iou: float


# A detection below the threshold starts no track, but carries one through blur or occlusion. The
# last stage is for what moves further than its own size before its speed is known.
_STAGES = _Stage(True, 0.0, 0.3), _Stage(False, 0.0, 0.5), _Stage(True, 0.75, 0.15)


class MotionTracker:
    """ByteTrack's two stages of association, then one by buffered IoU, as in C-BIoU.

    Matching is greedy and within a class. A smoothed velocity stands in for the Kalman filter.
    """

    def __init__(self, new_ids: Iterator[int]) -> None:
        self._new_ids = new_ids
        self._tracks: list[_Track] = []

    @property
    def ids(self) -> set[int]:
        """Of the objects that may yet be seen again."""
        return {track.id for track in self._tracks if track.id}

    def update(self, found: Prediction, seconds: float, threshold: float) -> TrackIds:
        assert found.xyxy is not None
        corners, labels, is_sure = found.xyxy, found.labels, found.score >= threshold
        axes = _long_axes(found)
        owners = self._pair(labels, corners, axes, is_sure, seconds)
        for track in self._tracks:
            track.misses += 1
        for place, track in owners.items():
            track.update(corners[place], axes[place], seconds)
            if not track.id and track.hits >= MIN_HITS:
                track.id = next(self._new_ids)
        self._tracks = [track for track in self._tracks if not track.is_lost(seconds)]
        for place in np.flatnonzero(is_sure).tolist():
            if place not in owners:
                self._tracks.append(_Track(labels[place], corners[place], axes[place], seconds))
        return np.array([owners[n].id if n in owners else 0 for n in range(len(found))], np.int64)

    def _pair(
        self,
        labels: list[str],
        corners: Corners,
        axes: list[complex],
        is_sure: NDArray[np.bool_],
        seconds: float,
    ) -> dict[int, _Track]:
        tracks, owners = self._tracks, {}
        predicted = as_corners([track.predicted(seconds) for track in tracks])
        free = _are_alike(labels, [track.label for track in tracks])
        has_id = np.array([track.id for track in tracks], bool)
        # Crossed objects may share their bounds, so the way that they lie helps to decide.
        turn = abs(np.subtract.outer(axes, [track.axis for track in tracks])) / 2
        for takes_sure, buffer, least_iou in _STAGES:
            allowed = free & (is_sure[:, None] if takes_sure else ~is_sure[:, None] & has_id)
            if allowed.any():
                overlap = pairwise_iou(_grown(corners, buffer), _grown(predicted, buffer))
                # A stray second box on an object must not take it from the track that has its id.
                rank = overlap + 0.5 * has_id - turn
                for place, index in _ranked(rank, allowed & (overlap >= least_iou)):
                    if free[place, index]:
                        owners[place] = tracks[index]
                        free[place] = free[:, index] = False
        return owners


@dataclass(frozen=True)
class TrackOptions:
    """The keys of the same names in a cfg's `[yolo]`."""

    track_history_size: int = 5
    sim_thresh: float = 0.8
    track_ciou_norm: float = 0.01
    dets_for_track: int = 1
    dets_for_show: int = 1

    @classmethod
    def of(cls, architecture: "Architecture") -> Self:
        *_, head = architecture.heads.values()
        keys = (key.name for key in fields(cls) if hasattr(head, key.name))
        return cls(**{key: getattr(head, key) for key in keys})


class _Observation(NamedTuple):
    label: str
    corners: Corners
    embedding: NDArray[np.float32]
    """Of length 1."""
    track: int = 0
    """Shared by all the observations of one object, even before it has an id."""
    hits: int = 0
    id: int = 0


class EmbeddingTracker:
    """Darknet's tracker: re-identification by the cosine similarity of recent embeddings."""

    def __init__(self, new_ids: Iterator[int], options: TrackOptions) -> None:
        self._new_ids, self._options = new_ids, options
        self._history: deque[list[_Observation]] = deque(maxlen=max(options.track_history_size, 1))
        self._new_tracks = count()

    @property
    def ids(self) -> set[int]:
        return {old.id for frame in self._history for old in frame if old.id}

    def update(self, found: Prediction, threshold: float = 0) -> tuple[TrackIds, NDArray[np.bool_]]:
        """Also which rows to show: all but the tracks with fewer hits than `dets_for_show`."""
        assert found.xyxy is not None and found.embedding is not None
        units = found.embedding / np.linalg.norm(found.embedding, axis=1, keepdims=True).clip(1e-12)
        rows, labels = np.flatnonzero(found.score >= threshold).tolist(), found.labels
        new = [_Observation(labels[row], found.xyxy[row], units[row]) for row in rows]
        earlier = self._pair(new)
        for n, it in enumerate(new):
            track, hits, id = earlier[n][3:] if n in earlier else (next(self._new_tracks), 0, 0)
            if not id and hits + 1 > self._options.dets_for_track:
                id = next(self._new_ids)
            new[n] = it._replace(track=track, hits=hits + 1, id=id)
        self._history.append(new)
        ids, is_shown = np.zeros(len(found), np.int64), np.ones(len(found), bool)
        ids[rows] = [it.id for it in new]
        is_shown[rows] = [it.hits >= self._options.dets_for_show for it in new]
        return ids, is_shown

    def _pair(self, new: list[_Observation]) -> dict[int, _Observation]:
        """For each that has a match, the newest observation of that object."""
        stored = [old for frame in self._history for old in frame]
        if not (stored and new):
            return {}
        share = self._options.track_ciou_norm
        cosine = np.inner([it.embedding for it in new], [it.embedding for it in stored])
        overlap = pairwise_iou([it.corners for it in new], [it.corners for it in stored])
        score = (1 - share) * cosine + share * overlap
        alike = _are_alike([it.label for it in new], [it.label for it in stored])
        unclaimed, earlier = {old.track: old for old in stored}, {}
        for place, index in _ranked(score, alike & (score > self._options.sim_thresh)):
            if place not in earlier and stored[index].track in unclaimed:
                earlier[place] = unclaimed.pop(stored[index].track)
        return earlier


def _long_axes(found: Prediction) -> list[complex]:
    """At twice a rotated box's angle, since half a turn changes nothing. 0 for any other shape."""
    outlines = [None] * len(found) if found.outline is None else found.outline
    return [_long_axis(it) if isinstance(it, RotatedBox) else 0j for it in outlines]


def _long_axis(box: RotatedBox) -> complex:
    """It fades as the box nears a square, whose angle may jump by a quarter of a turn."""
    elongation = math.cos(2 * math.atan2(box.height, box.width))
    return cmath.rect(elongation, 2 * math.radians(box.angle))


def _are_alike(first: list[str], second: list[str]) -> NDArray[np.bool_]:
    alike: NDArray[np.bool_] = np.array(first, str)[:, None] == np.array(second, str)
    return alike


def _grown(corners: Corners, buffer: float) -> Corners:
    margins = buffer * (corners[:, 2:] - corners[:, :2])
    return corners + np.hstack([-margins, margins])


def _ranked(scores: NDArray[Any], allowed: NDArray[np.bool_]) -> Iterator[tuple[int, int]]:
    """The rows and columns that are allowed, best first."""
    rows, columns = np.nonzero(allowed)
    order = np.argsort(-scores[rows, columns], kind="stable")
    return zip(rows[order].tolist(), columns[order].tolist(), strict=True)

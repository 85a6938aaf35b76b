"""Giving an object the same id from frame to frame."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from darkloom.inference.detection import Detection
from darkloom.vision.boxes import as_corners, pairwise_iou

Corners: TypeAlias = NDArray[np.float64]
Embeddings: TypeAlias = NDArray[np.float32]

SIGHTINGS_FOR_AN_ID = 3
MEMORY_S = 1.5
MEMORY_FRAMES = 3
"""An object is forgotten once it has been missed for both, so that a slow model keeps its ids."""
LONGEST_GUESS_S = 1.0
SPEED_SMOOTHING_S = 0.2


@dataclass
class _Track:
    label: str
    corners: Corners
    seen_at: float
    velocity: Corners = field(default_factory=lambda: np.zeros(2))
    id: int | None = None
    sightings: int = 1
    misses: int = 0

    def expected(self, seconds: float) -> Corners:
        dx, dy = self.velocity * min(seconds - self.seen_at, LONGEST_GUESS_S)
        moved: Corners = self.corners + np.array([dx, dy, dx, dy])
        return moved

    def follow(self, corners: Corners, seconds: float) -> None:
        if (elapsed := seconds - self.seen_at) > 0:
            shift = corners - self.corners
            trust = max(1 / self.sightings, elapsed / (elapsed + SPEED_SMOOTHING_S))
            self.velocity += trust * ((shift[:2] + shift[2:]) / (2 * elapsed) - self.velocity)
        self.corners, self.seen_at, self.misses = corners, seconds, 0
        self.sightings += 1

    def is_lost(self, seconds: float) -> bool:
        if self.id is None:
            return self.misses > 0
        return self.misses >= MEMORY_FRAMES and seconds - self.seen_at > MEMORY_S


class _Round(NamedTuple):
    """One attempt to pair detections with tracks. Boxes grow by `reach` times their size a side."""

    takes_sure: bool
    reach: float
    least_overlap: float


# A detection below the threshold starts no track, but carries one through blur or cover. The last
# round is for what moves further than its own size before its speed is known.
_ROUNDS = _Round(True, 0.0, 0.3), _Round(False, 0.0, 0.5), _Round(True, 0.75, 0.15)


class MotionTracker:
    """Pairs each detection with the track of its class that was heading for the same place."""

    def __init__(self, new_ids: Iterator[int]) -> None:
        self._new_ids = new_ids
        self._tracks: list[_Track] = []

    @property
    def ids(self) -> set[int]:
        """Of the objects that may yet be seen again."""
        return {track.id for track in self._tracks if track.id is not None}

    def update(
        self, detections: Sequence[Detection], seconds: float, threshold: float
    ) -> list[int | None]:
        """An id for each detection, or None for one that is too new or too weak."""
        corners = as_corners([found.xyxy for found in detections])
        is_sure = np.array([found.score >= threshold for found in detections], bool)
        owners = self._pair([found.label for found in detections], corners, is_sure, seconds)
        for track in self._tracks:
            track.misses += 1
        for place, track in owners.items():
            track.follow(corners[place], seconds)
            if track.id is None and track.sightings >= SIGHTINGS_FOR_AN_ID:
                track.id = next(self._new_ids)
        self._tracks = [track for track in self._tracks if not track.is_lost(seconds)]
        for place in np.flatnonzero(is_sure).tolist():
            if place not in owners:
                self._tracks.append(_Track(detections[place].label, corners[place], seconds))
        return [owners[n].id if n in owners else None for n in range(len(detections))]

    def _pair(
        self, labels: list[str], corners: Corners, is_sure: NDArray[np.bool_], seconds: float
    ) -> dict[int, _Track]:
        tracks, owners = self._tracks, {}
        expected = as_corners([track.expected(seconds) for track in tracks])
        free = _are_alike(labels, [track.label for track in tracks])
        has_id = np.array([track.id is not None for track in tracks], bool)
        for takes_sure, reach, least_overlap in _ROUNDS:
            allowed = free & (is_sure[:, None] if takes_sure else ~is_sure[:, None] & has_id)
            if allowed.any():
                overlap = pairwise_iou(_grown(corners, reach), _grown(expected, reach))
                # A stray second box on an object must not take it from the track that has its id.
                rank = overlap + 0.5 * has_id
                for place, index in _ranked(rank, allowed & (overlap >= least_overlap)):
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


class Sighting(NamedTuple):
    detection: Detection
    direction: Embeddings
    lineage: int
    """Shared by all the sightings of one object, even before it has an id."""
    hits: int
    id: int | None


class EmbeddingTracker:
    """Darknet's tracker: pairs each detection with the recent one that looks most like it."""

    def __init__(self, new_ids: Iterator[int], options: TrackOptions) -> None:
        self._new_ids, self._options = new_ids, options
        self._history: deque[list[Sighting]] = deque(maxlen=max(options.track_history_size, 1))
        self._lineages = 0

    @property
    def ids(self) -> set[int]:
        return {old.id for frame in self._history for old in frame if old.id is not None}

    def update(self, detections: Sequence[Detection], embeddings: Embeddings) -> list[Sighting]:
        lengths = np.linalg.norm(embeddings, axis=1, keepdims=True)
        directions = embeddings / np.maximum(lengths, 1e-12)
        earlier, sightings = self._pair(detections, directions), []
        for place, (found, direction) in enumerate(zip(detections, directions, strict=True)):
            self._lineages += 1
            lineage, hits, id = (
                earlier[place][2:] if place in earlier else (self._lineages, 0, None)
            )
            if id is None and hits + 1 > self._options.dets_for_track:
                id = next(self._new_ids)
            sightings.append(Sighting(found, direction, lineage, hits + 1, id))
        self._history.append(sightings)
        return sightings

    def _pair(self, detections: Sequence[Detection], directions: Embeddings) -> dict[int, Sighting]:
        """For each detection that has a match, the newest sighting of that object."""
        stored = [old for frame in self._history for old in frame]
        if not (stored and detections):
            return {}
        share = self._options.track_ciou_norm
        cosine = directions @ np.array([old.direction for old in stored]).T
        overlap = pairwise_iou([it.xyxy for it in detections], [it.detection.xyxy for it in stored])
        score = (1 - share) * cosine + share * overlap
        alike = _are_alike([it.label for it in detections], [it.detection.label for it in stored])
        unclaimed, earlier = {old.lineage: old for old in stored}, {}
        for place, index in _ranked(score, alike & (score > self._options.sim_thresh)):
            if place not in earlier and stored[index].lineage in unclaimed:
                earlier[place] = unclaimed.pop(stored[index].lineage)
        return earlier


def _are_alike(first: list[str], second: list[str]) -> NDArray[np.bool_]:
    alike: NDArray[np.bool_] = np.array(first, str)[:, None] == np.array(second, str)
    return alike


def _grown(corners: Corners, reach: float) -> Corners:
    margins = reach * (corners[:, 2:] - corners[:, :2])
    return corners + np.hstack([-margins, margins])


def _ranked(scores: NDArray[Any], allowed: NDArray[np.bool_]) -> Iterator[tuple[int, int]]:
    """The rows and columns that are allowed, best first."""
    rows, columns = np.nonzero(allowed)
    order = np.argsort(-scores[rows, columns], kind="stable")
    return zip(rows[order].tolist(), columns[order].tolist(), strict=True)

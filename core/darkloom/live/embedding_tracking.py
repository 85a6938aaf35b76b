"""Tracking by the embeddings of a network that has an `embedding_layer`."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, fields
from itertools import count
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from darkloom.inference.prediction import Prediction
from darkloom.live.tracking import Corners, TrackIds, Tracks, are_alike, ranked
from darkloom.vision.boxes import Box, pairwise_iou

if TYPE_CHECKING:
    from darkloom.layers.architecture import Architecture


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
        self.tracks = Tracks()

    def update(self, found: Prediction, threshold: float = 0) -> tuple[TrackIds, NDArray[np.bool_]]:
        """Also which rows to show: all but the tracks with fewer hits than `dets_for_show`."""
        assert found.xyxy is not None and found.embedding is not None
        units = found.embedding / np.linalg.norm(found.embedding, axis=1, keepdims=True).clip(1e-12)
        rows, labels = np.flatnonzero(found.score >= threshold).tolist(), found.labels
        new = [_Observation(labels[row], found.xyxy[row], units[row]) for row in rows]
        earlier, origins = self._pair(new), {}
        for n, it in enumerate(new):
            track, hits, id = earlier[n][3:] if n in earlier else (next(self._new_tracks), 0, 0)
            if not id and hits + 1 > self._options.dets_for_track:
                id = next(self._new_ids)
                origins[id] = Box(*earlier.get(n, it).corners.tolist())
            new[n] = it._replace(track=track, hits=hits + 1, id=id)
        self._history.append(new)
        self.tracks = Tracks(
            {old.id for frame in self._history for old in frame if old.id}, origins
        )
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
        alike = are_alike([it.label for it in new], [it.label for it in stored])
        unclaimed, earlier = {old.track: old for old in stored}, {}
        for place, index in ranked(score, alike & (score > self._options.sim_thresh)):
            if place not in earlier and stored[index].track in unclaimed:
                earlier[place] = unclaimed.pop(stored[index].track)
        return earlier

"""Takes one frame after another through a predictor, and a tracker and counter or a smoother."""

import itertools
from dataclasses import replace

import numpy as np

from darkloom.inference.prediction import Prediction
from darkloom.inference.predictor import EnginePredictor, Predictor
from darkloom.live.counting import RegionCounter
from darkloom.live.frame_results import LOWEST_THRESHOLD, FrameResult, LiveSettings
from darkloom.live.smoothing import ScoreSmoother
from darkloom.live.tracking import EmbeddingTracker, MotionTracker, TrackOptions
from darkloom.progress import OnProgress
from darkloom.vision.video import Frame

MOST_DETECTIONS = 500
"""The best of a frame. An early checkpoint may propose thousands, which nobody could read."""
_BLANK = np.zeros((64, 64, 3), np.uint8)


class Pipeline:
    """One thread calls `process`. Any thread may replace `predictor` and `settings`."""

    def __init__(self, predictor: Predictor | None, settings: LiveSettings) -> None:
        self.predictor, self.settings = predictor, settings
        self._used: Predictor | None = None
        self._take: int | None = None
        self._counter, self._new_ids = RegionCounter(), itertools.count(1)
        self._by_motion = MotionTracker(self._new_ids)
        self._by_embedding: EmbeddingTracker | None = None
        self._smoother = ScoreSmoother()

    def restart_counts(self) -> None:
        self._counter = RegionCounter()

    def process(self, frame: Frame) -> FrameResult:
        predictor, settings = self.predictor, self.settings
        self._reset_for(frame, predictor)
        if predictor is None:
            return self._track(frame, Prediction(xyxy=np.empty((0, 4))), settings)
        if not settings.track:
            return FrameResult(frame, predictor.predict_shapes(frame.pixels, settings.threshold))
        if not predictor.gives_boxes:
            return self._classify(frame, predictor, settings)
        # Weak detections carry tracks, and let the threshold be lowered on a still frame.
        lowest = min(LOWEST_THRESHOLD, predictor.manifest.threshold)
        found = predictor.predict_untraced(frame.pixels, lowest, MOST_DETECTIONS)
        if found.embedding is not None and self._by_embedding is None:
            assert isinstance(predictor, EnginePredictor)
            options = TrackOptions.of(predictor.network.architecture)
            self._by_embedding = EmbeddingTracker(self._new_ids, options)
        return self._track(frame, found, settings)

    def _reset_for(self, frame: Frame, predictor: Predictor | None) -> None:
        """Tracks by motion outlast a change of model, but nothing outlasts a jump in the video."""
        is_jump = frame.take != self._take
        if is_jump and frame.number == 0:  # A file that is played again is counted afresh.
            self._counter, self._new_ids = RegionCounter(), itertools.count(1)
        if is_jump:
            self._by_motion = MotionTracker(self._new_ids)
        if is_jump or predictor is not self._used:
            self._by_embedding, self._smoother = None, ScoreSmoother()
            if predictor:
                predictor.reset_state()
        self._take, self._used = frame.take, predictor

    def _classify(self, frame: Frame, predictor: Predictor, settings: LiveSettings) -> FrameResult:
        found = self._smoother.update(predictor.predict(frame.pixels, 0), frame.seconds)
        top = int(found.class_id[0])
        heat_map = predictor.heat_map(frame.pixels, top) if settings.heat_map else None
        return FrameResult(frame, found, heat_map=heat_map)

    def _track(self, frame: Frame, found: Prediction, settings: LiveSettings) -> FrameResult:
        if tracker := self._by_embedding:
            ids, is_shown = tracker.update(found, settings.threshold)
            found, remembered = replace(found, track_id=ids)[is_shown], tracker.ids
        else:
            ids = self._by_motion.update(found, frame.seconds, settings.threshold)
            found, remembered = replace(found, track_id=ids), self._by_motion.ids
        result, counter = FrameResult(frame, found), self._counter
        counted = settings.without_hidden(found)
        crossings = counter.update(settings.regions, result.size, counted, remembered)
        return replace(result, totals=counter.totals, crossings=crossings)


def warm_up(predictor: Predictor, on_progress: OnProgress) -> None:
    """Do all the compiling, so that the first frame is as quick as the rest."""
    predictor.prepare(on_progress)
    predictor.predict(_BLANK)


def has_heat_map(predictor: Predictor) -> bool:
    return predictor.heat_map(_BLANK, 0) is not None

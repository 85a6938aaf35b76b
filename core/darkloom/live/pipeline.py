"""Takes one frame after another through a predictor, a tracker or a smoother, regions and rules."""

import itertools
from collections import Counter
from dataclasses import replace

import numpy as np

from darkloom.inference.prediction import Prediction
from darkloom.inference.predictor import EnginePredictor, Predictor
from darkloom.live.counting import RegionCounter, Totals
from darkloom.live.embedding_tracking import EmbeddingTracker, TrackOptions
from darkloom.live.frame_results import LOWEST_THRESHOLD, FrameResult, LiveSettings
from darkloom.live.regions import depth_in
from darkloom.live.rule_checker import RuleChecker
from darkloom.live.rules import ModelClasses
from darkloom.live.smoothing import ScoreSmoother
from darkloom.live.tracking import MotionTracker, twins
from darkloom.live.verdicts import Observation
from darkloom.progress import OnProgress
from darkloom.vision.video import Frame

MOST_DETECTIONS = 500
"""The best of a frame. An early checkpoint may propose thousands, which nobody could read."""
_BLANK = np.zeros((64, 64, 3), np.uint8)


class Pipeline:
    """One thread processes. Any may replace `predictor` and `settings`, or restart the counts."""

    def __init__(self, predictor: Predictor | None, settings: LiveSettings) -> None:
        self.predictor, self.settings = predictor, settings
        self._used: Predictor | None = None
        self._chosen: tuple[str, ...] = ()
        self._model, self._is_watched = classes_of(None, ()), np.empty(0, bool)
        self._last: Frame | None = None
        self._pass_number, self._wants_restart, self._has_gap = 0, False, False
        self._counter, self._checker = RegionCounter(), RuleChecker()
        self._new_ids = itertools.count(1)
        self._by_motion = MotionTracker(self._new_ids)
        self._by_embedding: EmbeddingTracker | None = None
        self._smoother = ScoreSmoother()
        self._picture_totals: dict[str, dict[str, Totals]] = {}

    def restart_counts(self) -> None:
        self._wants_restart = True

    def note_gap(self) -> None:
        """The source has stalled, so the next frame does not follow on from the last."""
        self._has_gap = True

    def process(self, frame: Frame, fault: str = "", *, is_paused: bool = False) -> FrameResult:
        """A frame with a `fault`, such as a black one, is neither counted nor judged."""
        predictor, settings = self.predictor, self.settings
        if predictor and not settings.track:
            return FrameResult(frame, predictor.predict_shapes(frame.pixels, settings.threshold))
        if is_paused and frame is self._last:  # Something has been changed.
            self._checker.suspend(parts_too=False)
        self._prepare(frame, predictor, settings)
        if predictor and not predictor.gives_boxes:
            result, view = self._classify(frame, predictor, settings)
        else:
            result, view = self._track(frame, predictor, settings)
        if fault:
            self._has_gap = True
            return self._completed(result).unjudged(fault)
        if view.found.xyxy is not None:
            seen = frame.seconds, result.prediction, settings.threshold, view.tracks
            crossings = self._counter.update(settings.regions, frame.size, *seen)
            result, view = replace(result, crossings=crossings), view._replace(crossings=crossings)
        decisions = self._checker.update(view)
        result = self._completed(replace(result, decisions=decisions))
        return replace(result, rules=self._checker.previewed(view)) if is_paused else result

    def process_picture(self, frame: Frame) -> FrameResult:
        """For one of a folder, which is judged by itself. What is in a zone counts as in."""
        predictor, settings = self.predictor, self.settings
        assert predictor
        self._prepare(frame, predictor, settings)
        predictor.reset_state()
        if predictor.gives_boxes:
            found = self._detect(frame, predictor, settings.threshold)
            self._count_in_picture(frame, found, settings)
        else:
            found = predictor.predict(frame.pixels, 0).best_first()
        view = Observation(frame, found, settings.threshold)
        result = FrameResult(frame, found, decisions=self._checker.update(view, at_once=True))
        return replace(self._completed(result), totals=dict(self._picture_totals))

    def finish(self, last: FrameResult) -> FrameResult:
        """At a video's end or on stopping: the last result, with only what the end settles."""
        if self._has_gap:
            self._checker.suspend()
        crossings, decisions = self._counter.finish(), self._checker.finish()
        ended = replace(last, crossings=crossings, decisions=decisions, rules=self._checker.states)
        return replace(ended, totals=self._counter.totals or last.totals)

    def _completed(self, result: FrameResult) -> FrameResult:
        totals, rules = self._counter.totals, self._checker.states
        return replace(result, totals=totals, rules=rules, pass_number=self._pass_number)

    def _prepare(self, frame: Frame, predictor: Predictor | None, settings: LiveSettings) -> None:
        """Tracks by motion outlast a change of model, but not a jump in the video."""
        last, self._last = self._last, frame
        is_jump = last is None or (frame.take, frame.size) != (last.take, last.size)
        # What is played again must not be added to the totals.
        if self._wants_restart or (is_jump and last and frame.number <= last.number):
            self._wants_restart, self._pass_number = False, self._pass_number + 1
            self._counter, self._checker = RegionCounter(), RuleChecker()
            if is_jump:
                self._new_ids = itertools.count(1)
        is_new_model = predictor is not self._used
        is_jump, self._has_gap = is_jump or self._has_gap, False
        if is_jump or (is_new_model and self._by_embedding):
            self._counter.bridge_gap()
            self._checker.suspend()
        if is_jump:
            self._by_motion = MotionTracker(self._new_ids)
        if is_jump or is_new_model:
            self._by_embedding, self._smoother = None, ScoreSmoother()
            if predictor:
                predictor.reset_state()
        if is_new_model or settings.classes != self._chosen:
            self._used, self._chosen = predictor, settings.classes
            self._model = classes_of(predictor, settings.classes)
            self._is_watched = np.array([it in self._model.watched for it in self._model.names])
            self._by_motion.keep_only(self._model.watched)
        self._checker.use(settings.rules, settings.regions, self._model)

    def _classify(
        self, frame: Frame, predictor: Predictor, settings: LiveSettings
    ) -> tuple[FrameResult, Observation]:
        own = predictor.predict(frame.pixels, 0).best_first()
        found = self._smoother.update(own, frame.seconds)
        top = int(found.class_id[0])
        heat_map = predictor.heat_map(frame.pixels, top) if settings.heat_map else None
        view = Observation(frame, own[:1], settings.threshold)  # Smoothing would join close parts.
        return FrameResult(frame, found, heat_map=heat_map), view

    def _detect(self, frame: Frame, predictor: Predictor | None, threshold: float) -> Prediction:
        if predictor is None:
            return Prediction(xyxy=np.empty((0, 4)))
        found = predictor.predict_untraced(frame.pixels, threshold, MOST_DETECTIONS)
        return found[self._is_watched[found.class_id]] if self._chosen else found

    def _track(
        self, frame: Frame, predictor: Predictor | None, settings: LiveSettings
    ) -> tuple[FrameResult, Observation]:
        # Weak detections carry tracks, and let the threshold be lowered on a still frame.
        lowest = min(LOWEST_THRESHOLD, predictor.manifest.threshold) if predictor else 0
        found = self._detect(frame, predictor, min(lowest, settings.threshold))
        if found.embedding is not None and self._by_embedding is None:
            assert isinstance(predictor, EnginePredictor)
            options = TrackOptions.of(predictor.network.architecture)
            self._by_embedding = EmbeddingTracker(self._new_ids, options)
        if tracker := self._by_embedding:
            ids, is_shown = tracker.update(found, settings.threshold)
            found, tracks = replace(found, track_id=ids), tracker.tracks
            shown = found[is_shown]
        else:
            ids = self._by_motion.update(found, frame.seconds, settings.threshold)
            found, tracks = replace(found, track_id=ids), self._by_motion.tracks
            shown = self._by_motion.with_kept_classes(found)
        # Rules hear the model's own word, so that a bad part never passes under a good one's track.
        return FrameResult(frame, shown), Observation(frame, found, settings.threshold, tracks)

    def _count_in_picture(self, frame: Frame, found: Prediction, settings: LiveSettings) -> None:
        is_counted = found.score >= settings.threshold
        is_counted[list(twins(found, settings.threshold))] = False
        found = found[is_counted]
        for region in (it for it in settings.regions if not it.is_line):
            zone, rows = region.polygon(frame.size), zip(found.labels, found.boxes, strict=True)
            counts = Counter(label for label, box in rows if depth_in(zone, box.centre) >= 0)
            counts.update(
                {k: it.entered for k, it in self._picture_totals.get(region.name, {}).items()}
            )
            self._picture_totals[region.name] = {k: Totals(n) for k, n in counts.items()}


def classes_of(predictor: Predictor | None, chosen: tuple[str, ...]) -> ModelClasses:
    if predictor is None:
        return ModelClasses.of((), True, ())
    return ModelClasses.of(predictor.names, predictor.gives_boxes, chosen)


def warm_up(predictor: Predictor, on_progress: OnProgress) -> None:
    """Do all the compiling, so that the first frame is as quick as the rest."""
    predictor.prepare(on_progress)
    predictor.predict(_BLANK)


def has_heat_map(predictor: Predictor) -> bool:
    return predictor.heat_map(_BLANK, 0) is not None

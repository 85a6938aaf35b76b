"""Takes the frames of a source through a model, a tracker and a counter."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from darkloom.inference.counting import Counter
from darkloom.inference.frame_results import FrameResult, LiveSettings, Track
from darkloom.inference.observers import Findings, Observer
from darkloom.inference.tracking import EmbeddingTracker, MotionTracker
from darkloom.vision.feeds import FeedEnded, Interrupted, open_feed
from darkloom.vision.video import Frame, Source


class Pipeline:
    """One thread iterates, while the feed captures on another. Any thread may change the rest."""

    def __init__(self, source: Source, observer: Observer, settings: LiveSettings) -> None:
        self.source, self.feed, self.settings = source, open_feed(source), settings
        self._observer = observer
        self._counter, self._new_ids = Counter(), itertools.count(1)
        self._start_tracks(observer)

    def use(self, observer: Observer) -> None:
        """Change the model. The source stays open, and a still frame is looked at again."""
        self._observer = observer
        self.feed.repeat()

    def restart_counts(self) -> None:
        self._counter = Counter()

    def __iter__(self) -> Iterator[FrameResult | Interrupted | FeedEnded]:
        last: Frame | None = None
        used: Observer | None = None
        for event in self.feed:
            if not isinstance(event, Frame):
                yield event
                continue
            observer, is_jump = self._observer, last is None or event.take != last.take
            if is_jump and event.number == 0:  # A file that is played again is counted afresh.
                self._counter, self._new_ids = Counter(), itertools.count(1)
            if is_jump:
                self._start_tracks(observer)
            elif observer is not used:  # Places outlast a change of model, but not embeddings.
                self._by_looks = EmbeddingTracker(self._new_ids, observer.track_options)
            if is_jump or observer is not used:
                observer.forget()
            last, used = event, observer
            yield self._see(event, observer)

    def _start_tracks(self, observer: Observer) -> None:
        self._by_motion = MotionTracker(self._new_ids)
        self._by_looks = EmbeddingTracker(self._new_ids, observer.track_options)

    def _see(self, frame: Frame, observer: Observer) -> FrameResult:
        findings, settings, counter = observer.look(frame.pixels), self.settings, self._counter
        if findings.embeddings is None:
            ids = self._by_motion.update(findings.detections, frame.seconds, settings.threshold)
            objects, remembered = list(map(Track, findings.detections, ids)), self._by_motion.ids
        else:
            least = observer.track_options.dets_for_show
            objects, remembered = self._recognise(findings, settings, least), self._by_looks.ids
        result = FrameResult(frame, objects, findings.guesses)
        counted = {id: it for it, id in objects if id and it.label not in settings.hidden}
        crossings = counter.update(settings.regions, result.size, counted, remembered)
        return replace(result, totals=counter.totals, crossings=crossings)

    def _recognise(
        self, findings: Findings, settings: LiveSettings, least_sightings: int
    ) -> list[Track]:
        """Detections come best first, so those that reach the threshold are at the front."""
        detections, embeddings, _ = findings
        assert embeddings is not None
        sure = sum(found.score >= settings.threshold for found in detections)
        sightings = self._by_looks.update(detections[:sure], embeddings[:sure])
        known = [Track(it.detection, it.id) for it in sightings if it.hits >= least_sightings]
        return known + [Track(found, None) for found in detections[sure:]]

"""A station at work: frames go through its pipeline, and what comes of them to its outputs."""

import math
import threading
import time
from collections.abc import Callable, Sequence

from darkloom.live.frame_results import FrameResult
from darkloom.live.pipeline import Pipeline, classes_of
from darkloom.live.verdicts import RuleState, Verdict
from darkloom.stations.events import EventMaker, Shown, StationState
from darkloom.stations.outputs.dispatch import Outputs
from darkloom.stations.signal_check import SignalCheck
from darkloom.stations.station import Kind
from darkloom.vision.video import Frame

WATCHDOG_INTERVAL_S = 0.1
MODEL_PATIENCE_S = 1.0
RETURN_S = 0.25
"""For how long frames must come again. A stalled stream gives up its last ones as it closes."""
STALLED, NOT_YET = "No new picture has come", "No picture has come yet"
NOT_PLAYING = "The video is not playing"


class Watcher:
    """One thread gives it frames. For a live source, a watchdog withdraws a verdict that is stale.

    `on_stall` is called on the watchdog's thread, with the last result less its verdict.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        maker: EventMaker,
        *,
        is_live: bool,
        on_stall: Callable[[FrameResult], object] = lambda _: None,
    ) -> None:
        self.pipeline, self.maker, self.is_live = pipeline, maker, is_live
        self.last: FrameResult | None = None
        self.fault = ""
        """Why a live source cannot be trusted now, or why a file broke off at the last frame."""
        self._is_still = False
        self.outputs: Outputs | None = None
        self._held: list[Shown] | None = None
        self._is_of_pictures, self._returned_s = False, -math.inf
        self._on_stall, self._signal, self._stalls = on_stall, SignalCheck(), 0
        self._lock, self._changing = threading.Lock(), threading.RLock()
        self._processing = threading.Lock()
        self._closed = threading.Event()
        self._listed: tuple[object, Sequence[str]] = None, ()
        if is_live:
            threading.Thread(target=self._guard, name="darkloom watchdog", daemon=True).start()

    def use_outputs(self, open_outputs: Callable[[], Outputs | None]) -> None:
        """Closes those in use first, which may take seconds. Frames go on, and no event is lost."""
        with self._changing:
            with self._lock:
                old, new, self.outputs, self._held = self.outputs, None, None, []
            try:
                if old:
                    old.close()
                new = None if self._closed.is_set() else open_outputs()
            finally:
                with self._lock:
                    self.outputs, held, self._held = new, self._held, None
                    self._send(None, held or ())

    def process(self, frame: Frame, *, is_paused: bool = False) -> FrameResult:
        if not self.is_live:
            with self._processing:
                return self._take(self.pipeline.process(frame, is_paused=is_paused))
        is_repeat, stalls = bool(self.last and frame is self.last.frame), self._stalls
        fault = self._signal.fault(frame, minds_freezing=bool(self.pipeline.settings.rules))
        if self.fault:
            self.pipeline.note_gap()
        with self._processing:
            result = self.pipeline.process(frame, self.fault if is_repeat else fault)
        with self._lock:
            if not is_repeat:
                self._signal.note_arrival(time.monotonic())
            is_stale = is_repeat or stalls != self._stalls  # It says nothing of the scene now.
            if is_stale or (self.fault and not fault and not self._has_returned(frame)):
                fault = self.fault
            self.last = result = result.unjudged(fault) if fault else result
            self._send(result, [*self._note_fault(fault), *self.maker.events_of(result)])
        return result

    def process_picture(self, frame: Frame) -> FrameResult:
        self._is_of_pictures = True
        return self._take(self.pipeline.process_picture(frame))

    def interrupt(self, reason: str) -> FrameResult | None:
        """The source is away, a video is cut short, or one picture of a folder cannot be read."""
        with self._lock:
            self.fault = self.fault if self.is_live else ""  # Each file's fault is an event.
            self._lose(reason.rstrip("."))
            return self.last

    def note_still(self, is_still: bool) -> None:
        """While a video is paused or over, receivers get no verdict. Results keep theirs."""
        with self._lock:
            self._is_still = is_still
            if is_still:  # Otherwise the next frame brings the verdict back.
                self._send(None, ())

    def finish(self) -> FrameResult | None:
        """A video has ended."""
        with self._processing:
            return self._settle()

    def close(self) -> None:
        """From any thread. It waits a few seconds at most for receivers."""
        with self._changing:
            if self._closed.is_set():
                return
            if self._processing.acquire(timeout=MODEL_PATIENCE_S):
                try:
                    self._settle()
                finally:
                    self._processing.release()
            with self._lock:
                self._send(None, [self._notice("stop", "The station has stopped")])
                self._closed.set()
            self.use_outputs(lambda: None)

    def _settle(self) -> FrameResult | None:
        """What has vanished has left, and parts that await their verdict get it."""
        with self._lock:
            if not self.last or self._is_of_pictures:
                return self.last
            if self.fault:
                self.pipeline.note_gap()
            result = self.pipeline.finish(self.last)
            self.last = result = result.unjudged(self.fault) if self.fault else result
            self._send(None, list(self.maker.events_of(result)))
            return result

    def _take(self, result: FrameResult) -> FrameResult:
        with self._lock:
            if not (self.last and result.frame is self.last.frame):
                self.fault = ""
            self.last = result = result.unjudged(self.fault) if self.fault else result
            self._send(result, list(self.maker.events_of(result)))
        return result

    def _guard(self) -> None:
        while not self._closed.wait(WATCHDOG_INTERVAL_S):
            with self._lock:
                deadline = self._signal.deadline
                if self.fault or deadline is None or time.monotonic() < deadline:
                    continue
                self._lose(STALLED)
                stale = self.last
            if stale:
                self._on_stall(stale)

    def _lose(self, reason: str) -> None:
        self._stalls, self._returned_s = self._stalls + 1, math.inf
        self.last = self.last and self.last.unjudged(reason)
        self._send(None, self._note_fault(reason))

    def _has_returned(self, frame: Frame) -> bool:
        is_new_connection = not self.last or frame.take != self.last.frame.take
        self._returned_s = min(self._returned_s, -math.inf if is_new_connection else frame.seconds)
        return frame.seconds - self._returned_s >= RETURN_S

    def _note_fault(self, fault: str) -> list[Shown]:
        before, self.fault = self.fault, fault
        if bool(before) == bool(fault):
            return []
        return [
            self._notice("lost", fault) if fault else self._notice("back", "The picture is back")
        ]

    def _notice(self, kind: Kind, text: str) -> Shown:
        last = None if self._is_of_pictures else self.last  # It would be another picture.
        frame, reason = last.frame if last else None, text if kind == "lost" else None
        return Shown(self.maker.make(kind, text, frame, reason=reason), last)

    def _send(self, result: FrameResult | None, events: Sequence[Shown]) -> None:
        if self._closed.is_set():
            return
        if self._held is not None:
            self._held += [it._replace(picture=None) for it in events]
        elif self.outputs:
            self.outputs.take(result, self.pipeline.settings, events, self._state())

    def _state(self) -> StationState:
        settings, predictor = self.pipeline.settings, self.pipeline.predictor
        if self._listed[0] != (predictor, settings.classes):
            watched = classes_of(predictor, settings.classes).watched
            self._listed = (predictor, settings.classes), sorted(watched)
        if last := self.last:
            fault = self.fault or (NOT_PLAYING if self._is_still else "")
            states = (last.unjudged(fault) if fault else last).rules
            return StationState(settings.regions, self._listed[1], last.totals, states, fault)
        rules = [RuleState(it.name, Verdict("unknown", NOT_YET)) for it in settings.rules]
        return StationState(settings.regions, self._listed[1], {}, rules, self.fault or NOT_YET)

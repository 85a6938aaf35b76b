"""Handing a station's events to each output that wants them, off the thread of the frames."""

import logging
import math
import queue
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import compress
from pathlib import Path
from typing import NamedTuple, TypeAlias

from msgspec.structs import replace

from darkloom.errors import DarkloomError, FileError
from darkloom.files import MEGABYTE, write_bytes
from darkloom.live.frame_results import FrameResult, LiveSettings
from darkloom.stations.events import Event, Shown, StationState
from darkloom.stations.outputs.clips import CLIP_FPS, ClipRecorder
from darkloom.stations.outputs.collecting import FramePicker
from darkloom.stations.outputs.delivery import DeliveryStatus
from darkloom.stations.outputs.logs import EventLog
from darkloom.stations.outputs.receivers import Receivers
from darkloom.stations.outputs.sound import Sounder
from darkloom.stations.outputs.storage import EventStore
from darkloom.stations.remotes import Passwords, from_environment
from darkloom.stations.saved import SavedStation
from darkloom.stations.station import OutputOptions
from darkloom.vision.pictures import encode_picture

FILES_SHARE, LOG_SHARE, OUTBOX_SHARE = 0.7, 0.05, 0.1
"""Of the disk limit: for finished files, for each of two open logs, and each of two outboxes."""
MOST_WAITING_FRAMES, MOST_WAITING_EVENTS = 16, 100_000
"""So many frames with events, and as many without, which so never crowd out a snapshot."""
PATIENCE_S = 3.0
"""For receivers and sounds at the end."""

Collect: TypeAlias = Callable[[FrameResult, LiveSettings], object]
"""Adds a frame to the project."""

log = logging.getLogger(__name__)


class OutputStatus(NamedTuple):
    deliveries: Sequence[DeliveryStatus]
    collected: int
    unsaved: int
    """Snapshots, clips, rows and frames that could not be stored."""
    problem: str

    def lines(self) -> list[str]:
        unsaved = f" {self.unsaved:,} not saved so far." if self.unsaved else ""
        return [*(it.describe() for it in self.deliveries), *filter(None, [self.problem + unsaved])]


class _Batch(NamedTuple):
    result: FrameResult | None
    settings: LiveSettings
    events: Sequence[Shown]
    pass_number: int
    room: threading.Semaphore | None = None
    """That which its frames take up."""


class Outputs:
    """Opening and closing may take seconds. `on_event` and `collect` are called on its thread.

    With `may_wait`, as for a file, a slow disk holds up the frames. Otherwise it costs pictures.
    `needs_picture` asks for a snapshot of an event that would have none, as a report does.
    """

    def __init__(
        self,
        saved: SavedStation,
        *,
        may_wait: bool,
        folder: Path | None = None,
        passwords: Passwords = from_environment,
        collect: Collect | None = None,
        on_event: Callable[[Event], object] = lambda _: None,
        needs_picture: Callable[[Event], bool] = lambda _: False,
    ) -> None:
        self.store = EventStore(folder or saved.events_folder, 0)
        self._may_wait, self._collect, self._on_event = may_wait, collect, on_event
        self._state: StationState | None = None
        self._sounder = Sounder()
        self._pass_number, self._clip_slot, self._needs_picture = 0, -math.inf, needs_picture
        self._options, self._problem, self._unsaved = OutputOptions(), "", 0
        self._logs = [EventLog(self.store, it, 0) for it in (".csv", ".jsonl")]
        self._clips: ClipRecorder | None = None
        self._picker = FramePicker((), 0)
        self._receivers = Receivers(self.store.folder, passwords, lambda: self._state)
        self._storing = threading.Lock()
        self.change(saved)
        self._batches: queue.Queue[_Batch | None] = queue.Queue()
        self._rooms = [threading.Semaphore(MOST_WAITING_FRAMES) for _ in range(2)]
        self._thread = threading.Thread(target=self._run, name="darkloom outputs", daemon=True)
        self._thread.start()

    @property
    def status(self) -> OutputStatus:
        problem = self._problem or self._sounder.problem
        return OutputStatus(self._receivers.statuses, self._picker.picked, self._unsaved, problem)

    def change(self, saved: SavedStation) -> None:
        """The pass goes on in its folder and its logs. It may take seconds, while events wait."""
        options = saved.station.outputs
        limit = options.disk_limit_mb * MEGABYTE
        with self._storing:
            self._receivers.use(saved, round(limit * OUTBOX_SHARE), PATIENCE_S)
            self.store.limit_bytes = round(limit * FILES_SHARE)
            for each in self._logs:
                each.part_bytes = round(limit * LOG_SHARE)
            self._change_clips(_clip_seconds(options))
            self._picker.reasons = options.collect if self._collect else ()
            self._picker.most = options.collect_most
            self._options, self._problem, self._unsaved = options, "", 0

    def take(
        self,
        result: FrameResult | None,
        settings: LiveSettings,
        events: Sequence[Shown],
        state: StationState,
    ) -> None:
        """With every result, and with None for events between frames."""
        self._state = state
        self._pass_number = result.pass_number if result else self._pass_number
        for event, _ in events:
            if event.kind in self._options.sound:
                self._sounder.play(event.kind)
        result = result if result and self._wants_frame(result, state) else None
        if result or events:
            self._queue(_Batch(result, settings, events, self._pass_number))

    def close(self) -> None:
        """All is stored. What receivers do not take in a few seconds waits for the next start."""
        self._state = self._state and self._state._replace(
            rules=(), fault="The station has stopped"
        )
        self._batches.put(None)
        self._thread.join()
        deadline = time.monotonic() + PATIENCE_S
        self._receivers.close(deadline)
        self._sounder.close(deadline)

    def _change_clips(self, seconds: tuple[float, float] | None) -> None:
        if seconds != _clip_seconds(self._options):
            if self._clips:
                self._clips.close()
            self._clips = (
                ClipRecorder(self.store, *seconds, self._may_wait, self._note) if seconds else None
            )

    def _queue(self, batch: _Batch) -> None:
        if (room := self._rooms[bool(batch.events)]).acquire(blocking=self._may_wait):
            self._batches.put(batch._replace(room=room))
        elif self._batches.qsize() >= MOST_WAITING_EVENTS:
            self._note(FileError(self.store.folder, "is too slow, so events are being lost."))
        elif events := [it._replace(picture=None) for it in batch.events]:
            self._batches.put(batch._replace(result=None, events=events))
            for _ in (it for it in events if it.event.kind in self._options.snapshot):
                self._note(FileError(self.store.folder, "is too slow, so snapshots are left out."))

    def _wants_frame(self, result: FrameResult, state: StationState) -> bool:
        if self._clips:
            before, self._clip_slot = self._clip_slot, result.frame.seconds * CLIP_FPS // 1
            return before != self._clip_slot
        return "doubtful" in self._options.collect and not state.fault

    def _run(self) -> None:
        pass_number = 0
        while batch := self._batches.get():
            with self._storing:
                if batch.pass_number != pass_number:
                    pass_number = batch.pass_number
                    self._end_pass()
                    self.store.begin_pass()
                self._store(batch)
            if batch.room:
                batch.room.release()
        self._end_pass()
        if self._clips:
            self._clips.close()

    def _end_pass(self) -> None:
        for each in self._logs:
            with self._surviving():
                each.end_pass()
        if self._clips:
            self._clips.cut()

    def _store(self, batch: _Batch) -> None:
        result, settings, snapshots = batch.result, batch.settings, dict[int, str]()
        logs = [*compress(self._logs, (self._options.csv, self._options.json_lines))]
        if result and self._clips:
            with self._surviving():
                self._clips.add(result, settings)
        for event, picture in batch.events:
            event = self._with_files(event, picture, settings, snapshots)
            self._receivers.put(event)
            for each in (*(it.add for it in logs), self._on_event):
                with self._surviving():
                    each(event)
        with self._surviving():
            for frame in self._worth_labelling(batch):
                assert self._collect
                self._collect(frame, settings)

    def _with_files(
        self,
        event: Event,
        picture: FrameResult | None,
        settings: LiveSettings,
        saved: dict[int, str],
    ) -> Event:
        """The events of one frame share its snapshot."""
        with self._surviving():
            if picture and (event.kind in self._options.snapshot or self._needs_picture(event)):
                if id(picture) not in saved:
                    path = self.store.numbered_path(event.kind, ".jpg")
                    write_bytes(path, encode_picture(picture.drawn(settings), ".jpg"))
                    self.store.keep(path)
                    saved[id(picture)] = self.store.name_of(path)
                event = replace(event, snapshot=saved[id(picture)])
        with self._surviving():
            if self._clips and event.kind in self._options.clip:
                clip = self._clips.mark(event.kind, event.seconds or 0)
                event = replace(event, clip=self.store.name_of(clip) if clip else None)
        if self._clips and event.kind == "lost":
            self._clips.cut()
        return event

    def _worth_labelling(self, batch: _Batch) -> Iterator[FrameResult]:
        for event, picture in batch.events:
            if picture and event.kind == "fail" and self._picker.wants_failed(picture):
                yield picture
        if batch.result and self._picker.wants_doubtful(batch.result, batch.settings):
            yield batch.result

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        """One output's failure must not silence the others."""
        try:
            yield
        except Exception as error:
            self._note(error)

    def _note(self, error: Exception) -> None:
        problem = (
            str(error) if isinstance(error, DarkloomError) else f"An output failed: {error!r}."
        )
        if problem != self._problem and not isinstance(error, DarkloomError):
            log.error("An output failed", exc_info=error)
        self._problem, self._unsaved = problem, self._unsaved + 1


def _clip_seconds(options: OutputOptions) -> tuple[float, float] | None:
    return (options.clip_before_s, options.clip_after_s) if options.clip else None

"""Handing a station's events to each output that wants them, off the thread of the frames."""

import logging
import math
import queue
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

from msgspec.structs import replace

from darkloom.errors import DarkloomError, FileError
from darkloom.files import MEGABYTE, file_errors, make_folder, write_bytes
from darkloom.live.frame_results import FrameResult, LiveSettings
from darkloom.stations.consent import require_consent
from darkloom.stations.events import Event, Shown, StationState
from darkloom.stations.outputs.clips import CLIP_FPS, ClipRecorder
from darkloom.stations.outputs.collecting import FramePicker
from darkloom.stations.outputs.delivery import Delivery, DeliveryStatus, Receiver
from darkloom.stations.outputs.logs import EventLog
from darkloom.stations.outputs.outbox import Outbox
from darkloom.stations.outputs.sound import Sounder
from darkloom.stations.outputs.storage import EventStore
from darkloom.stations.remotes import Passwords, from_environment
from darkloom.stations.saved import SavedStation
from darkloom.stations.station import Kind
from darkloom.vision.pictures import encode_picture

FILES_SHARE, LOG_SHARE, OUTBOX_SHARE = 0.7, 0.05, 0.1
"""Of the disk limit: for finished files, for each of two open logs, and each of two outboxes."""
MOST_WAITING_FRAMES, MOST_WAITING_EVENTS = 16, 100_000
PATIENCE_S = 3.0
"""For receivers at the end, and for another process to let go of the outboxes."""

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
    holds_frames: bool


class Outputs:
    """Opening and closing may take seconds. `on_event` and `collect` are called on its thread.

    With `may_wait`, as for a file, a slow disk holds up the frames. Otherwise it costs pictures.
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
    ) -> None:
        options = self._options = saved.station.outputs
        limit = options.disk_limit_mb * MEGABYTE
        self.store = EventStore(folder or saved.events_folder, round(limit * FILES_SHARE))
        self._may_wait, self._collect, self._on_event = may_wait, collect, on_event
        self._state, self._sounder, self._problem, self._unsaved = StationState(), Sounder(), "", 0
        self._pass_number, self._clip_slot = 0, -math.inf
        wanted = {".csv": options.csv, ".jsonl": options.json_lines}
        self._logs = [
            EventLog(self.store, it, round(limit * LOG_SHARE)) for it in wanted if wanted[it]
        ]
        seconds = options.clip_before_s, options.clip_after_s
        self._clips = (
            ClipRecorder(self.store, *seconds, may_wait, self._note) if options.clip else None
        )
        self._picker = FramePicker(options.collect if collect else (), options.collect_most)
        self._held, self._deliveries = ExitStack(), list[tuple[Sequence[Kind], Delivery]]()
        if saved.output_contacts:
            self._open_receivers(saved, passwords, round(limit * OUTBOX_SHARE))
        self._batches: queue.Queue[_Batch | None] = queue.Queue(MOST_WAITING_EVENTS)
        self._room = threading.Semaphore(MOST_WAITING_FRAMES)
        self._thread = threading.Thread(target=self._run, name="darkloom outputs", daemon=True)
        self._thread.start()

    @property
    def status(self) -> OutputStatus:
        deliveries, problem = [it.status for _, it in self._deliveries], self._problem
        return OutputStatus(
            deliveries, self._picker.picked, self._unsaved, problem or self._sounder.problem
        )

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
        if not (result or events):
            return
        if not (has_room := self._room.acquire(blocking=self._may_wait)):
            result, events = None, [it._replace(picture=None) for it in events]
            self._unsaved += sum(it.event.kind in self._options.snapshot for it in events)
        try:
            if result or events:
                self._batches.put_nowait(
                    _Batch(result, settings, events, self._pass_number, has_room)
                )
        except queue.Full:
            if has_room:
                self._room.release()
            self._note(FileError(self.store.folder, "is too slow, so events are being lost."))

    def close(self) -> None:
        """All is stored. What receivers do not take in a few seconds waits for the next start."""
        self._state = self._state._replace(rules=(), fault="The station has stopped")
        self._batches.put(None)
        self._thread.join()
        deadline = time.monotonic() + PATIENCE_S
        for _, delivery in self._deliveries:
            delivery.begin_closing()
        for _, delivery in self._deliveries:
            delivery.close(deadline)
        self._held.close()

    def _open_receivers(self, saved: SavedStation, passwords: Passwords, limit: int) -> None:
        require_consent(saved.path, saved.output_contacts)
        webhook, mqtt = self._options.webhook, self._options.mqtt
        openers: list[tuple[str, Sequence[Kind], Callable[[], Receiver]]] = []
        if webhook:
            from darkloom.stations.outputs.webhook import WebhookReceiver

            openers += [
                ("webhook", webhook.on, partial(WebhookReceiver, webhook.with_password(passwords)))
            ]
        if mqtt:
            from darkloom.stations.outputs.mqtt import MqttReceiver

            topic, address = topic_of(saved), mqtt.with_password(passwords)
            openers += [
                ("mqtt", mqtt.on, partial(MqttReceiver, address, topic, lambda: self._state))
            ]
        self._state = StationState(fault="The station is starting")
        outboxes = make_folder(self.store.folder / "outbox")
        self._held.enter_context(_locked(outboxes, saved))
        for name, kinds, opener in openers:
            self._deliveries.append((kinds, Delivery(opener(), Outbox(outboxes / name, limit))))

    def _wants_frame(self, result: FrameResult, state: StationState) -> bool:
        if self._clips:
            before, self._clip_slot = self._clip_slot, result.frame.seconds * CLIP_FPS // 1
            return before != self._clip_slot
        return "doubtful" in self._options.collect and not state.fault

    def _run(self) -> None:
        pass_number = 0
        while batch := self._batches.get():
            if batch.pass_number != pass_number:
                pass_number = batch.pass_number
                self._end_pass()
                self.store.begin_pass()
            self._store(batch)
            if batch.holds_frames:
                self._room.release()
        self._end_pass()
        if self._clips:
            self._clips.close()

    def _end_pass(self) -> None:
        for each in self._logs:
            each.end_pass()
        if self._clips:
            self._clips.cut()

    def _store(self, batch: _Batch) -> None:
        result, settings, snapshots = batch.result, batch.settings, dict[int, str]()
        if result and self._clips:
            with self._surviving():
                self._clips.add(result, settings)
        for event, picture in batch.events:
            event = self._with_files(event, picture, settings, snapshots)
            for kinds, delivery in self._deliveries:
                if event.kind in kinds:
                    delivery.put(event)
            for each in (*(it.add for it in self._logs), self._on_event):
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
            if picture and event.kind in self._options.snapshot:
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


def topic_of(saved: SavedStation) -> str:
    mqtt = saved.station.outputs.mqtt
    plain = re.sub(r"[^\w.-]+", "-", saved.name.lower()).strip("-") or "station"
    return (mqtt.topic.strip().rstrip("/") if mqtt else "") or f"darkloom/{plain}"


@contextmanager
def _locked(outboxes: Path, saved: SavedStation) -> Iterator[None]:
    """Two of one station would each send what waits, and contradict each other's state."""
    from filelock import FileLock, Timeout

    lock = FileLock(outboxes / "lock", timeout=2 * PATIENCE_S, thread_local=False)
    with file_errors(outboxes, "locked"):
        try:
            lock.acquire()
        except Timeout:
            raise FileError(saved.path, "is running already, in a window or a command.") from None
    try:
        yield
    finally:
        lock.release()

"""Short videos around events, from a ring buffer of the seconds before."""

import math
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from darkloom.errors import DarkloomError
from darkloom.live.frame_results import FrameResult, LiveSettings
from darkloom.stations.outputs.storage import EventStore
from darkloom.vision.pictures import resize
from darkloom.vision.recording import VideoWriter

CLIP_FPS, LONGEST_SIDE = 15, 1280
MOST_EXTENSION_S = 30
"""Events that follow closely share a clip, which grows by up to so much."""
MOST_WAITING = 2


class _Still(NamedTuple):
    seconds: float
    jpeg: bytes
    """Five seconds of plain 720p frames would take 200 MB."""


@dataclass
class _Clip:
    path: Path
    stills: list[_Still]
    first_event_s: float
    ends_s: float


class ClipRecorder:
    """For one thread. It encodes on another, and waits for that only if it may."""

    def __init__(
        self,
        store: EventStore,
        before_s: float,
        after_s: float,
        may_wait: bool,
        on_error: Callable[[Exception], None],
    ) -> None:
        self._store, self._before_s, self._after_s = store, before_s, after_s
        self._may_wait, self._on_error = may_wait, on_error
        self._ring: deque[_Still] = deque()
        self._open: list[_Clip] = []
        self._encoder = ThreadPoolExecutor(1, "darkloom clips")
        self._waiting: list[Future[None]] = []

    def add(self, result: FrameResult, settings: LiveSettings) -> None:
        now, ring = result.frame.seconds, self._ring
        if ring and now < ring[-1].seconds:
            self.cut()
        self._finish(before_s=now)
        ring.append(still := _Still(now, _jpeg(result, settings)))
        while ring[0].seconds < now - self._before_s:
            ring.popleft()
        for clip in self._open:
            clip.stills.append(still)

    def mark(self, kind: str, seconds: float) -> Path | None:
        """The clip that will show this moment, once its seconds after have passed."""
        if not self._open or seconds - self._open[-1].first_event_s > MOST_EXTENSION_S:
            if not self._ring:
                return None
            self._make_room()
            path = self._store.numbered_path(kind, ".mp4")
            self._open.append(_Clip(path, list(self._ring), seconds, -math.inf))
        self._open[-1].ends_s = seconds + self._after_s
        return self._open[-1].path

    def cut(self) -> None:
        """No frames follow on from these."""
        self._finish(before_s=math.inf)
        self._ring.clear()

    def close(self) -> None:
        self.cut()
        self._encoder.shutdown()

    def _make_room(self) -> None:
        self._waiting = [it for it in self._waiting if not it.done()]
        if len(self._waiting) >= MOST_WAITING:
            if not self._may_wait:
                raise DarkloomError(
                    "A clip was left out, since they come faster than they are saved."
                )
            self._waiting[0].result()

    def _finish(self, before_s: float) -> None:
        while self._open and self._open[0].ends_s < before_s:
            self._waiting.append(self._encoder.submit(self._write, self._open.pop(0)))

    def _write(self, clip: _Clip) -> None:
        try:
            with VideoWriter(clip.path, CLIP_FPS) as writer:
                for seconds, jpeg in clip.stills:
                    picture = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
                    writer.write(np.asarray(picture, np.uint8), seconds)
            self._store.keep(clip.path)
        except Exception as error:  # Nobody else would hear of it.
            self._on_error(error)


def _jpeg(result: FrameResult, settings: LiveSettings) -> bytes:
    picture, scale = result.drawn(settings), LONGEST_SIDE / max(result.size)
    if scale < 1:
        picture = resize(picture, *(max(round(it * scale), 2) for it in result.size))
    return cv2.imencode(".jpg", picture, (cv2.IMWRITE_JPEG_QUALITY, 85))[1].tobytes()

"""Recording the frames, with their boxes and counts drawn in."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from darkloom.live.frame_results import FrameResult, LiveSettings
from darkloom.vision.recording import VideoWriter
from darkloom.vision.video import USUAL_FPS, Frame


class Recording:
    """Draws and encodes on a thread of its own. One thread may `take` while another closes it."""

    def __init__(self, path: Path, file_fps: float | None) -> None:
        """Without `file_fps` the source is live, and the recording keeps its time instead."""
        self.path, self._is_live = path, file_fps is None
        self._writer = VideoWriter(path, file_fps or USUAL_FPS)
        self._encoder = ThreadPoolExecutor(1, "darkloom recording")
        self._lock = threading.Lock()
        self._pending: Future[None] | None = None
        self._last: Frame | None = None
        self._take = 0
        self._closed = False

    def take(self, result: FrameResult, settings: LiveSettings) -> None:
        """Waits for the frame before, and raises if that could not be written."""
        with self._lock:
            if self._closed or result.frame is self._last:
                return
            pending, self._pending = self._pending, None
            if pending:
                pending.result()
            self._pending = self._encoder.submit(self._write, result, settings)
            self._last = result.frame

    def close(self) -> None:
        with self._lock, self._writer:
            self._closed = True
            self._encoder.shutdown()
            if self._pending:
                self._pending.result()

    def _write(self, result: FrameResult, settings: LiveSettings) -> None:
        if self._is_live:
            self._writer.write_at(result.drawn(settings), result.frame.seconds)
        else:
            take, self._take = self._take, result.frame.take
            self._writer.write(result.drawn(settings), result.frame.seconds, take != self._take)

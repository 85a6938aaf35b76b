"""Writing video files."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

from darkloom.errors import FileError
from darkloom.files import draft_path, file_errors, flush_to_disk, replace_patiently
from darkloom.vision.pictures import Pixels, resize
from darkloom.vision.video import Size, needing_pyav

if TYPE_CHECKING:
    from darkloom.vision.ffmpeg.encoding import Encoder

LONGEST_HOLD_S = 2.0
_MUXERS = {".avi": "avi", ".mkv": "matroska", ".mov": "mov", ".mp4": "mp4"}


class VideoWriter:
    """H.264, which a browser plays from an `.mp4`. The file gets its name when it is closed.

    Every frame is stretched to the size of the first. Closing keeps what has been written, also
    after an error elsewhere, and leaves no file if there was no frame or one could not be written.
    """

    def __init__(self, path: Path, fps: float) -> None:
        if path.suffix.lower() not in _MUXERS:
            raise FileError(path, f"must end in one of {', '.join(_MUXERS)}.")
        self.path, self._fps, self.frames = path, fps, 0
        self._draft = draft_path(path)
        self._encoder: Encoder | None = None
        self._size: Size = (0, 0)
        self._seconds = 0.0
        self._source_s: float | None = None
        self._last: tuple[Pixels, float] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def write(self, picture: Pixels, seconds: float | None = None, is_jump: bool = False) -> None:
        """With its time in the source, a varying rate is kept. Else it follows at the usual one."""
        if self.frames:
            before_s = None if is_jump else self._source_s
            step_s = 0 if seconds is None or before_s is None else seconds - before_s
            self._seconds += step_s if step_s > 0 else 1 / self._fps
        self._source_s = seconds
        encoder = self._encoder = self._encoder or self._open(picture)
        if picture.shape[1::-1] != self._size:
            picture = resize(picture, *self._size)
        with self._discarding_on_failure():
            encoder.write(picture, self._seconds)
        self.frames += 1

    def write_at(self, picture: Pixels, seconds: float) -> None:
        """For a live source: repeats or leaves out frames, so that it plays at life's speed."""
        if self._last is None:
            start = seconds
        else:
            before, start = self._last
            # An outage is cut out, and so is a pause.
            start += max(seconds - start - self.frames / self._fps - LONGEST_HOLD_S, 0)
            for _ in range(round((seconds - start) * self._fps) - self.frames):
                self.write(before)
        self._last = picture, start
        if self.frames <= round((seconds - start) * self._fps):
            self.write(picture)

    def close(self) -> None:
        encoder, self._encoder = self._encoder, None
        if encoder:
            with self._discarding_on_failure():
                encoder.close()
                flush_to_disk(self._draft)
                replace_patiently(self._draft, self.path)

    def _open(self, picture: Pixels) -> "Encoder":
        with needing_pyav(self.path):
            from darkloom.vision.ffmpeg.encoding import Encoder
        self._size = picture.shape[1], picture.shape[0]
        with self._discarding_on_failure():
            return Encoder(self._draft, _MUXERS[self.path.suffix.lower()], self._size, self._fps)

    @contextmanager
    def _discarding_on_failure(self) -> Iterator[None]:
        with file_errors(self.path, "written"):
            try:
                yield
            except OSError:
                encoder, self._encoder = self._encoder, None
                with suppress(OSError):
                    if encoder:
                        encoder.close()
                self._draft.unlink(missing_ok=True)
                raise

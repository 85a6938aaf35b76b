"""Writing video files."""

from pathlib import Path
from typing import Self

import cv2

from darkloom.errors import FileError
from darkloom.files import draft_path, file_errors, replace_patiently
from darkloom.vision.pictures import Pixels, resize
from darkloom.vision.video import Size, ffmpeg_name

LONGEST_HOLD_S = 2.0
_CODECS = {".avi": "DIVX", ".mkv": "mp4v", ".mov": "mp4v", ".mp4": "mp4v"}


class VideoWriter:
    """MPEG-4, since OpenCV's wheels cannot write H.264. The file gets its name when it is closed.

    Every frame is stretched to the size of the first. Closing keeps what has been written, also
    after an error, and leaves no file if there was no frame.
    """

    def __init__(self, path: Path, fps: float) -> None:
        if path.suffix.lower() not in _CODECS:
            raise FileError(path, f"must end in one of {', '.join(_CODECS)}.")
        # MPEG-4 counts time in 16 bits, which rules out a rate such as 29.97003.
        self.path, self._fps, self.frames = path, round(fps, 2 if fps < 600 else 0) or 1.0, 0
        self._draft = Path(f"{draft_path(path)}{path.suffix.lower()}")  # It picks the container.
        self._file: cv2.VideoWriter | None = None
        self._size: Size = (0, 0)
        self._last: tuple[Pixels, float] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def write(self, picture: Pixels) -> None:
        if self._file is None:
            self._file = self._open(picture)
        if picture.shape[1::-1] != self._size:
            picture = resize(picture, *self._size)
        self._file.write(picture)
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
        file, self._file = self._file, None
        if file is None:
            return
        file.release()
        # OpenCV tells of no error in writing, so look at what it left.
        written = cv2.VideoCapture(ffmpeg_name(self._draft), cv2.CAP_FFMPEG)
        is_whole = written.get(cv2.CAP_PROP_FRAME_COUNT) >= self.frames - 1 and written.isOpened()
        written.release()
        with file_errors(self.path, "written"):
            if not is_whole:
                self._draft.unlink(missing_ok=True)
                raise FileError(self.path, "could not be written. The disk may be full.")
            replace_patiently(self._draft, self.path)

    def _open(self, picture: Pixels) -> cv2.VideoWriter:
        height, width = picture.shape[:2]
        self._size = width + width % 2, height + height % 2  # Colour is stored for pairs of pixels.
        codec = cv2.VideoWriter.fourcc(*_CODECS[self.path.suffix.lower()])
        file = cv2.VideoWriter(
            ffmpeg_name(self._draft), cv2.CAP_FFMPEG, codec, self._fps, self._size
        )
        if not file.isOpened():
            raise FileError(self.path, "cannot be written. Check its folder and the free space.")
        return file

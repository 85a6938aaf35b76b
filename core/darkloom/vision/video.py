"""Cameras and video files as sources of frames."""

import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import cv2
import numpy as np
from cv2_enumerate_cameras import enumerate_cameras
from numpy.typing import NDArray

from darkloom.errors import DarkloomError, FileError

VIDEO_SUFFIXES = (".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".webm", ".wmv")
CAMERA_PATIENCE_S = 10.0
USUAL_FPS = 30.0

# Each system offers a camera through several back ends. Asking one lists each camera once.
_BACKEND = {"win32": cv2.CAP_DSHOW, "darwin": cv2.CAP_AVFOUNDATION, "linux": cv2.CAP_V4L2}.get(
    sys.platform, cv2.CAP_ANY
)


@dataclass(frozen=True)
class Camera:
    name: str
    index: int


@dataclass(frozen=True)
class Frame:
    """`pixels` are BGR. `number` counts from 0, and includes frames that nobody took."""

    pixels: NDArray[np.uint8]
    number: int


Source: TypeAlias = Camera | Path


def list_cameras() -> list[Camera]:
    cameras = (Camera(found.name, found.index) for found in enumerate_cameras(_BACKEND))
    return sorted(cameras, key=lambda camera: camera.index)


class Feed:
    """Captures on a thread of its own, for one reader to iterate over.

    A camera gives its newest frame, so the delay stays bounded however slow the reader is.
    A file gives every frame, no faster than it was filmed.
    Iterating raises `DarkloomError` if the source cannot be opened or breaks off.
    """

    def __init__(self, source: Source) -> None:
        self._source = source
        self._changed = threading.Condition()
        self._waiting: Frame | None = None
        self._error: Exception | None = None
        self._ended = self._closed = False

    def __iter__(self) -> Iterator[Frame]:
        # A daemon, because a read from an unplugged camera may never return.
        threading.Thread(target=self._capture, name="darkloom capture", daemon=True).start()
        try:
            while frame := self._take():
                yield frame
        finally:
            self.close()

    def close(self) -> None:
        """Ends the iteration at once. May be called from any thread."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _take(self) -> Frame | None:
        patience_s = CAMERA_PATIENCE_S if isinstance(self._source, Camera) else None
        with self._changed:
            if not self._changed.wait_for(
                lambda: self._waiting or self._ended or self._closed, patience_s
            ):
                raise _silent_camera(self._source.name)
            if self._closed:
                return None
            frame, self._waiting = self._waiting, None
            self._changed.notify_all()
        if frame is None and self._error:
            raise self._error
        return frame

    def _capture(self) -> None:
        source = self._source
        frames = _camera_frames(source) if isinstance(source, Camera) else self._played(source)
        try:
            for frame in frames:
                with self._changed:
                    if self._closed:
                        break
                    self._waiting = frame
                    self._changed.notify_all()
        except Exception as error:  # Raised again on the reader's thread.
            self._error = error
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def _played(self, path: Path) -> Iterator[Frame]:
        """Each frame once it is due and the one before has been taken."""
        capture = _open_file(path)
        fps = capture.get(cv2.CAP_PROP_FPS)
        interval_s = 1 / (fps if 0 < fps <= 1000 else USUAL_FPS)
        frame, due = None, 0.0
        for frame in _frames(capture):
            with self._changed:
                self._changed.wait_for(lambda: self._closed or self._waiting is None)
                self._changed.wait_for(lambda: self._closed, due - time.monotonic())
            due = max(due, time.monotonic() - interval_s) + interval_s
            yield frame
        if frame is None:
            raise _not_a_video(path)


def _camera_frames(camera: Camera) -> Iterator[Frame]:
    capture = cv2.VideoCapture(camera.index, _BACKEND)
    if not capture.isOpened():
        raise DarkloomError(
            f"{camera.name} cannot be opened. Close other programs that use it, "
            "and check that this one is allowed to use the camera."
        )
    yield from _frames(capture)
    raise _silent_camera(camera.name)


def _open_file(path: Path) -> cv2.VideoCapture:
    try:
        path.open("rb").close()
    except OSError as error:
        raise FileError(path, f"cannot be read: {error.strerror}.") from error
    # Absolute, so that FFmpeg cannot take the start of a name for a protocol.
    capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
    if not capture.isOpened():
        raise _not_a_video(path)
    return capture


def _frames(capture: cv2.VideoCapture) -> Iterator[Frame]:
    number = 0
    try:
        while (result := capture.read())[0]:
            yield Frame(np.asarray(result[1], np.uint8), number)
            number += 1
    finally:
        capture.release()


def _not_a_video(path: Path) -> FileError:
    return FileError(path, "is not a video, or is damaged. MP4, AVI, MKV, MOV and WebM work.")


def _silent_camera(name: str) -> DarkloomError:
    return DarkloomError(f"{name} is not sending pictures. Check its cable, then start again.")

"""Cameras, network streams and video files: naming them, opening them and reading their frames."""

import math
import os
import re
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self, TypeAlias

import cv2
import numpy as np
from cv2_enumerate_cameras import enumerate_cameras
from numpy.typing import NDArray

from darkloom.errors import DarkloomError, FileError
from darkloom.files import file_errors
from darkloom.vision.containers import Inspection, inspect_container

VIDEO_SUFFIXES = (
    *(".3gp", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov"),
    *(".mp4", ".mpeg", ".mpg", ".mts", ".webm", ".wmv"),
)
STREAM_SCHEMES = ("rtsp", "rtsps", "rtmp", "http", "https")
USUAL_FPS = 30.0
STREAM_TIMEOUT_MS = 10_000

Size: TypeAlias = tuple[int, int]
USUAL_CAMERA_SIZE = (1280, 720)
_COMMON_CAMERA_SIZES = ((640, 480), USUAL_CAMERA_SIZE, (1920, 1080), (3840, 2160))
_MJPEG = cv2.VideoWriter.fourcc(*"MJPG")
_sizes_by_camera: dict[str, set[Size]] = {}

# Each system offers a camera through several back ends. Asking one lists each camera once.
_BACKEND = {"win32": cv2.CAP_DSHOW, "darwin": cv2.CAP_AVFOUNDATION, "linux": cv2.CAP_V4L2}.get(
    sys.platform, cv2.CAP_ANY
)
# OpenCV reads these when it opens a video. FFmpeg's own messages quote whole addresses, with
# their passwords; and without the second, a stream that hangs keeps any other from opening.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
os.environ.setdefault("OPENCV_FFMPEG_IS_THREAD_SAFE", "1")
# OpenCV would tell of each failure on stderr, in words that mean nothing to our users.
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


@dataclass(frozen=True)
class Camera:
    name: str
    index: int
    path: str = ""
    size: Size = USUAL_CAMERA_SIZE
    """What to ask for. The camera gives the nearest size that it has."""


@dataclass(frozen=True)
class Stream:
    """Only `name` may be shown or stored: a password can be anywhere after the scheme."""

    address: str = field(repr=False)
    name: str

    @classmethod
    def at(cls, address: str) -> Self:
        scheme, _, rest = address.strip().partition("://")
        scheme, authority = scheme.lower(), re.split("[/?#]", rest)[0]
        if scheme not in STREAM_SCHEMES or not authority or not rest.isprintable():
            raise DarkloomError("A stream’s address starts with rtsp://, http:// or https://.")
        host = authority.rpartition("@")[2]
        # With an @ further on, what looks like the host may be the start of a password.
        is_sure = "@" not in rest[len(authority) :] and re.fullmatch(r"[\w.:\[\]-]+", host)
        return cls(f"{scheme}://{rest}", f"{scheme}://{host if is_sure else '…'}")


Source: TypeAlias = Camera | Stream | Path


@dataclass(frozen=True)
class Frame:
    """`pixels` are BGR. `number` counts from 0, and includes frames that nobody took."""

    pixels: NDArray[np.uint8]
    number: int
    seconds: float
    """Its place in a file, or the time since a live source was started."""
    captured_at: float
    """On the clock of `time.monotonic`."""
    take: int = 0
    """Changes where a frame does not follow on from the last, as after a seek."""


class Details(NamedTuple):
    fps: float = USUAL_FPS
    length: int = 0
    """In frames, as the file claims. 0 for a live source, and for a file that does not say."""
    sizes: tuple[Size, ...] = ()
    """Those of the common sizes that a camera offers."""


def list_cameras() -> list[Camera]:
    cameras = (Camera(it.name, it.index, it.path or "") for it in enumerate_cameras(_BACKEND))
    return sorted(cameras, key=lambda camera: camera.index)


def camera_numbered(index: int) -> Camera:
    cameras = list_cameras()
    for camera in cameras:
        if camera.index == index:
            return camera
    others = ", ".join(f"{camera.index} ({camera.name})" for camera in cameras)
    advice = f"There are: {others}." if others else "No camera was found."
    raise DarkloomError(f"There is no camera {index}. {advice}")


def parse_source(text: str) -> Source:
    """What a user typed: a path, a stream's address, or `camera:N`."""
    if camera := re.fullmatch(r"camera(?::([0-9]{1,4}))?", text, re.IGNORECASE):
        return Path(text) if Path(text).exists() else camera_numbered(int(camera[1] or 0))
    return Stream.at(text) if "://" in text else Path(text)


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


class Capture:
    """An open source, for one thread. Opening and reading may block for seconds."""

    def __init__(self, source: Source) -> None:
        self.source = source
        sizes: tuple[Size, ...] = ()
        if isinstance(source, Camera):
            self._device, sizes = _open_camera(source)
        else:
            self._device = open_video(source) if isinstance(source, Path) else _open_stream(source)
        fps, length = map(self._device.get, (cv2.CAP_PROP_FPS, cv2.CAP_PROP_FRAME_COUNT))
        has_length = 0 < length < 2**31 and not isinstance(source, Camera)
        if has_length and isinstance(source, Path):
            length = min(length, _longest_playing_s(source, self._device) * fps + 1)
        self.details = Details(
            fps if 0 < fps <= 1000 else USUAL_FPS, int(length) if has_length else 0, sizes
        )
        self.is_live = not (has_length or isinstance(source, Path))
        self._opened_at = time.monotonic()
        self._number, self._take, self._seconds = 0, 0, 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._device.release()

    def __iter__(self) -> Iterator[Frame]:
        return iter(self.read, None)

    def read(self) -> Frame | None:
        """The next frame, or None at the end of a file. Any other end is an error."""
        succeeded, pixels = self._device.read()
        if not succeeded:
            if fault := self._fault_at_end():
                raise fault
            return None
        now, number = time.monotonic(), self._number
        self._number += 1
        if self.is_live:
            self._seconds = now - self._opened_at
        else:
            stamp = self._device.get(cv2.CAP_PROP_POS_MSEC) / 1000
            self._seconds = stamp if stamp > 0 else number / self.details.fps
        return Frame(np.asarray(pixels, np.uint8), number, self._seconds, now, self._take)

    def seek(self, number: int) -> None:
        self._device.set(cv2.CAP_PROP_POS_FRAMES, number)
        self._number, self._seconds = number, number / self.details.fps
        self._take += 1

    def _fault_at_end(self) -> DarkloomError | None:
        source, (fps, length, _) = self.source, self.details
        if self.is_live:
            return DarkloomError(f"{source.name} is disconnected.")
        place = source if isinstance(source, Path) else source.name
        if self._number == 0:
            return _not_a_video(place)
        if self._number == length:
            return None
        # Frames may be fewer than claimed for good reasons, as when the camera dropped some.
        is_matroska, damaged_at = self._inspection
        # The length is often worked out from the duration, which may include some more sound.
        reached_s, claimed_s = max(self._number / fps, self._seconds), length / fps
        if claimed_s - reached_s > max(0.5, 0.02 * claimed_s):
            # MKV and WebM state only the duration of their longest track.
            only_sound_is_left = is_matroska and damaged_at is None and not self._device.grab()
            if not only_sound_is_left:
                problem = f"it has no frame at {reached_s:.1f} of {claimed_s:.1f} s."
                return FileError(place, f"is cut short or damaged: {problem}")
        if damaged_at is not None:
            problem = f"is damaged about {damaged_at:.0%} of the way in, so frames are missing."
            return FileError(place, problem)
        return None

    @cached_property
    def _inspection(self) -> Inspection:
        return inspect_container(self.source) if isinstance(self.source, Path) else Inspection()


def _longest_playing_s(path: Path, device: cv2.VideoCapture) -> float:
    """An MP4 that was trimmed without re-encoding still counts the frames that it hides.

    OpenCV does not tell the true duration, but FFmpeg works out the bit rate from it.
    """
    kilobits_a_second = device.get(cv2.CAP_PROP_BITRATE)
    if path.suffix.lower() not in (".m4v", ".mov", ".mp4") or kilobits_a_second <= 0:
        return math.inf
    return path.stat().st_size * 8 / 1000 / kilobits_a_second


def _open_camera(wanted: Camera) -> tuple[cv2.VideoCapture, tuple[Size, ...]]:
    # By name: a camera that is plugged in again may have a new number, and another its old one.
    namesakes = [camera for camera in list_cameras() if camera.name == wanted.name]
    if not namesakes:
        raise DarkloomError(f"{wanted.name} is disconnected.")
    camera = min(namesakes, key=lambda camera: camera.index != wanted.index)
    is_device = sys.platform == "linux" and Path(camera.path).is_char_device()
    if is_device and not os.access(camera.path, os.R_OK | os.W_OK):
        raise DarkloomError(
            f"You are not allowed to use {camera.name}. Add your user to the group “video”, "
            "then log in again."
        )
    device = cv2.VideoCapture(camera.index, _BACKEND)
    if not device.isOpened():
        raise DarkloomError(
            f"{camera.name} cannot be opened. Close other programs that use it, "
            "and check that this one is allowed to use the camera."
        )
    # Uncompressed, USB 2 carries only ten 720p frames a second.
    device.set(cv2.CAP_PROP_FOURCC, _MJPEG)
    if camera.name not in _sizes_by_camera:  # Each request may restart the camera.
        _sizes_by_camera[camera.name] = {_ask_for_size(device, it) for it in _COMMON_CAMERA_SIZES}
    sizes = {*_sizes_by_camera[camera.name], _ask_for_size(device, wanted.size)}
    device.set(cv2.CAP_PROP_FOURCC, _MJPEG)  # DirectShow forgets it when the size changes.
    return device, tuple(sorted(size for size in sizes if min(size) > 0))


def _ask_for_size(device: cv2.VideoCapture, size: Size) -> Size:
    """OpenCV cannot list a camera's sizes, but tells which one a request led to."""
    device.set(cv2.CAP_PROP_FRAME_WIDTH, size[0])
    device.set(cv2.CAP_PROP_FRAME_HEIGHT, size[1])
    return int(device.get(cv2.CAP_PROP_FRAME_WIDTH)), int(device.get(cv2.CAP_PROP_FRAME_HEIGHT))


def _open_stream(stream: Stream) -> cv2.VideoCapture:
    settings = [
        *(cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, STREAM_TIMEOUT_MS),
        *(cv2.CAP_PROP_READ_TIMEOUT_MSEC, STREAM_TIMEOUT_MS),
        *(cv2.CAP_PROP_N_THREADS, 2),  # Each further thread of the decoder holds back a frame.
    ]
    device = cv2.VideoCapture(stream.address, cv2.CAP_FFMPEG, settings)
    if not device.isOpened():
        raise DarkloomError(
            f"{stream.name} does not answer with a video. "
            "Check the address, the password and the network."
        )
    return device


def open_video(path: Path) -> cv2.VideoCapture:
    with file_errors(path, "read"):
        path.open("rb").close()
    device = cv2.VideoCapture(ffmpeg_name(path), cv2.CAP_FFMPEG)
    if not device.isOpened():
        raise _not_a_video(path)
    return device


def ffmpeg_name(path: Path) -> str:
    """Absolute, so that FFmpeg cannot take the start of a name for a protocol."""
    name = str(path.absolute())
    if re.search("[\ud800-\udfff]", name):  # OpenCV would crash.
        raise FileError(path, "has a name that is not valid Unicode. Rename it.")
    return name


def _not_a_video(place: Path | str) -> FileError:
    return FileError(place, "is not a video, or is damaged. MP4, AVI, MKV, MOV and WebM work.")

"""Running a detector over a video, a camera or a stream, with no window."""

from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from darkloom.errors import DarkloomError
from darkloom.inference.detection import Detection
from darkloom.progress import OnProgress, unwatched
from darkloom.vision.feeds import Interrupted, LiveFeed
from darkloom.vision.video import Camera, Capture, Details, Frame, Source, Stream

if TYPE_CHECKING:
    from darkloom.inference.detector import BoxPredictor


class Detected(NamedTuple):
    frame: Frame
    detections: list[Detection]
    fps: float
    """The source's own rate."""


def detect_frames(
    detector: "BoxPredictor", source: Source, threshold: float, on_progress: OnProgress = unwatched
) -> Generator[Detected]:
    for frame, details in frames_of(source, on_progress):
        length = details.length if isinstance(source, Path) else 0
        on_progress(f"Detecting in {source.name}", frame.number, length)
        yield Detected(frame, detector.detect(frame.pixels, threshold), details.fps)


def frames_of(
    source: Source, on_progress: OnProgress = unwatched
) -> Iterator[tuple[Frame, Details]]:
    """Every frame of a file; or the newest of a live source, for as long as the caller iterates.

    A file that is cut short raises `FileError` after its last good frame. A live source raises
    if it gives no first frame, and reconnects after that.
    """
    return _of_file(source) if isinstance(source, Path) else _of_live(source, on_progress)


def _of_file(path: Path) -> Iterator[tuple[Frame, Details]]:
    with Capture(path) as capture:
        for frame in capture:
            yield frame, capture.details


def _of_live(source: Camera | Stream, on_progress: OnProgress) -> Iterator[tuple[Frame, Details]]:
    feed, has_worked = LiveFeed(source), False
    for event in feed:
        if isinstance(event, Frame):
            has_worked = True
            yield event, feed.details
        elif not isinstance(event, Interrupted):
            return
        elif has_worked:
            on_progress(f"{event.reason} Reconnecting", 0, 0)
        else:
            raise DarkloomError(event.reason)

"""Encoding H.264 in the form that every browser plays."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import cv2
from av.video.reformatter import (
    ColorPrimaries,
    ColorRange,
    Colorspace,
    ColorTrc,
    Interpolation,
    VideoReformatter,
)

from darkloom.vision.pictures import Pixels

_X264_OPTIONS = {"preset": "veryfast", "tune": "zerolatency", "crf": "20"}
"""It has to keep up with a camera beside the model, and holds no frames back for the end."""
_TICKS_A_FRAME = 100
_BT709_MATRIX = 1


class Encoder:
    """Takes BGR pictures of one size. Every failure is an `OSError`."""

    def __init__(self, path: Path, muxer: str, size: tuple[int, int], fps: float) -> None:
        rate = Fraction(fps).limit_denominator(1001) or Fraction(1)
        # AVI would store an empty frame for each tick.
        self._tick_s = 1 / rate / (1 if muxer == "avi" else _TICKS_A_FRAME)
        self._last_pts = -1
        self._reformatter = VideoReformatter()
        options = {"movflags": "+faststart"} if muxer in ("mov", "mp4") else {}
        with _as_os_error():
            self._file = av.open(f"file:{path}", "w", muxer, container_options=options)
            self._stream = self._file.add_stream("libx264", rate, _X264_OPTIONS)
        codec = self._stream.codec_context
        codec.width, codec.height = (side + side % 2 for side in size)  # Pairs share their colour.
        codec.pix_fmt, codec.time_base = "yuv420p", self._tick_s
        codec.colorspace, codec.color_range = _BT709_MATRIX, ColorRange.MPEG
        codec.color_primaries, codec.color_trc = ColorPrimaries.BT709, ColorTrc.BT709

    def write(self, picture: Pixels, seconds: float) -> None:
        height, width = picture.shape[:2]
        even = cv2.copyMakeBorder(picture, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        with _as_os_error():
            frame = self._reformatter.reformat(
                av.VideoFrame.from_numpy_buffer(even, "bgr24"),  # type: ignore[arg-type]
                format="yuv420p",
                dst_colorspace=Colorspace.ITU709,
                dst_color_range=ColorRange.MPEG,
                interpolation=Interpolation.BILINEAR | Interpolation.ACCURATE_RND,
            )
            self._last_pts = max(round(seconds / self._tick_s), self._last_pts + 1)
            frame.pts, frame.time_base = self._last_pts, self._tick_s
            self._file.mux(self._stream.encode(frame))

    def close(self) -> None:
        with _as_os_error(), self._file:
            self._file.mux(self._stream.encode(None))


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except av.FFmpegError as error:
        raise OSError(error.errno, error.strerror) from error

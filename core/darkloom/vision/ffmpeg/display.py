"""Turning decoded frames into the pixels that a viewer shows."""

import gc
from collections import deque
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain, groupby
from typing import NamedTuple, cast

import av
import av.filter
import cv2
import numpy as np
from av.sidedata.sidedata import SideDataContainer
from av.video.reformatter import Colorspace, ColorTrc, VideoReformatter
from av.video.stream import VideoStream

from darkloom.vision.ffmpeg.hdr import tone_mapped
from darkloom.vision.headers import MAX_PIXELS
from darkloom.vision.pictures import Pixels

MOST_STRETCH = 4
"""A pixel that is said to be wider or narrower than this is a mistake."""
_UNSPECIFIED = 2
_KNOWN_MATRICES = (1, 4, 5, 6, 7, 9)
"""By their numbers in H.273. FFmpeg refuses to convert the others, which viewers guess at."""


class TooLarge(Exception):
    """A frame is past the limit for pictures."""


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise TooLarge


class Decoded(NamedTuple):
    frame: av.VideoFrame
    number: int
    seconds: float
    pixel_aspect: Fraction | None
    """As the decoder has it. A broadcast changes it between programmes."""


def deinterlaced(frames: Iterable[Decoded]) -> Iterator[Decoded]:
    """One frame for each. Only from the first that is flagged on does it hold one back."""
    for _, alike in groupby(frames, lambda it: _layout(it.frame)):
        for decoded in alike:
            if decoded.frame.interlaced_frame:
                yield from _through_bwdif(decoded.frame, chain([decoded], alike))  # noqa: B031
            else:
                yield decoded


def _layout(frame: av.VideoFrame) -> tuple[int, int, str]:
    return frame.width, frame.height, frame.format.name


def _through_bwdif(first: av.VideoFrame, frames: Iterable[Decoded]) -> Iterator[Decoded]:
    # PyAV's graph is a cycle, so the one before a seek keeps its frames and threads until it is
    # collected. Collecting only the young objects is quick.
    gc.collect(1)
    graph, waiting = av.filter.Graph(), deque[Decoded]()
    graph.threads = 1
    source = graph.add(
        "buffer",
        video_size=f"{first.width}x{first.height}",
        pix_fmt=first.format.name,
        time_base="1/1000",
        colorspace=str(first.colorspace),
        range=str(first.color_range),
    )
    bwdif = graph.add("bwdif", mode="send_frame", deint="interlaced")
    graph.link_nodes(source, bwdif, graph.add("buffersink")).configure()
    for decoded in chain(frames, [None]):
        if decoded:
            waiting.append(decoded)
        graph.vpush(decoded.frame if decoded else None)
        while waiting:
            try:
                frame = graph.vpull()
            except (BlockingIOError, EOFError):
                break
            yield waiting.popleft()._replace(frame=frame)


class Display:
    """Gives BGR with square pixels, the right way up."""

    def __init__(self, stream: VideoStream) -> None:
        self._reformatter = VideoReformatter()
        # OpenCV writes MPEG-4 Part 2 with the matrix of SD at any size, and does not say so.
        self._may_be_hd = stream.codec_context.name != "mpeg4"
        # PyAV frees the name of a PNG's colour profile twice, if it is asked for any side data.
        self._may_ask_side_data = stream.codec_context.name not in ("png", "apng")
        stated = stream.sample_aspect_ratio
        overrules = stated != stream.codec_context.sample_aspect_ratio
        self._containers_aspect = stated if overrules else None

    def pixels(self, decoded: Decoded) -> Pixels:
        frame, aspect = decoded.frame, self._containers_aspect or decoded.pixel_aspect or 1
        is_sane = 1 / MOST_STRETCH <= aspect <= MOST_STRETCH
        width = max(round(frame.width * aspect), 1) if is_sane else frame.width
        check_size(width, frame.height)
        is_hdr = frame.color_trc in (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)
        if frame.colorspace not in _KNOWN_MATRICES and not frame.format.is_rgb:
            frame.colorspace = _UNSPECIFIED
        converted = self._reformatter.reformat(
            frame,
            width=width,
            format="bgr48le" if is_hdr else "bgr24",
            src_colorspace=self._guessed_matrix(frame, is_hdr),
            interpolation="BICUBIC",
        ).to_ndarray()
        if is_hdr:
            converted = tone_mapped(converted, is_hlg=frame.color_trc == ColorTrc.ARIB_STD_B67)
        if not self._may_ask_side_data:
            return cast(
                Pixels, np.ascontiguousarray(np.rot90(converted, round(frame.rotation / 90)))
            )
        return _upright(cast(Pixels, converted), frame)

    def _guessed_matrix(self, frame: av.VideoFrame, is_hdr: bool) -> Colorspace | None:
        """Where the file names none, viewers go by the picture's size."""
        if frame.colorspace != _UNSPECIFIED:
            return None
        if is_hdr:
            return Colorspace.BT2020
        is_hd = self._may_be_hd and (frame.width >= 1280 or frame.height > 576)
        return Colorspace.ITU709 if is_hd else Colorspace.ITU601


def _upright(pixels: Pixels, frame: av.VideoFrame) -> Pixels:
    """The display matrix takes (x, y) to (ax + cy, bx + dy). We obey quarter turns and flips."""
    # `frame.side_data` would tie the frame into a cycle, and so keep it until the next collection.
    if matrix := SideDataContainer(frame).get("DISPLAYMATRIX"):  # type: ignore[call-arg]
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        if abs(b) > abs(a):
            pixels, a, d = cast(Pixels, cv2.transpose(pixels)), c, b
        if a < 0 or d < 0:
            pixels = cast(Pixels, cv2.flip(pixels, -1 if a < 0 and d < 0 else int(a < 0)))
    return np.ascontiguousarray(pixels)

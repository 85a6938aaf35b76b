"""Opening a file or a stream, and taking the packets of its video out of it."""

import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import av
import av.logging
from av.stream import Disposition
from av.video.stream import VideoStream

from darkloom.vision.headers import MAX_PIXELS

if TYPE_CHECKING:
    Packet: TypeAlias = av.Packet[VideoStream]
else:
    Packet = av.Packet
LogEntry: TypeAlias = tuple[int, str, str]
"""Its level, the name of the demuxer or decoder, and the message."""

STREAM_TIMEOUT_S = 10.0
MOST_FAILURES_IN_A_ROW = 1000
"""Each takes a demuxer a little further through a damaged stretch."""

_LOST_IN_ASF = "freeing incomplete packet"
"""All that is said of a frame that a WMV file has lost, and not as an error."""
_RAW_FORMATS = ("h264", "hevc", "jpeg_pipe", "m4v", "mjpeg", "mpegvideo", "obu", "vc1")
_BROADCAST_FORMATS = ("mpeg", "mpegts")
_FILE_FORMATS = (
    *("apng", "asf", "avi", "dhav", "dv", "flv", "gif", "ivf", "live_flv", "matroska", "mov"),
    *("mpjpeg", "mxf", "nut", "ogg", "rm", "wtv", "yuv4mpegpipe"),
    *_BROADCAST_FORMATS,
    *_RAW_FORMATS,
)
"""FFmpeg goes by content, not by suffix. None of these can name another file, as playlists do."""
_FILE_OPTIONS = {"protocol_whitelist": "file", "format_whitelist": ",".join(_FILE_FORMATS)}
_STREAM_OPTIONS = {
    "protocol_whitelist": "crypto,http,httpproxy,https,rtmp,rtp,rtsp,rtsps,srtp,tcp,tls,udp",
    "rtsp_flags": "prefer_tcp",  # UDP loses parts of frames.
    "analyzeduration": "1000000",  # In microseconds. The first frame waits for as long.
}


class Demuxer:
    """Of a file, or of a stream's address. Raises `FFmpegError` if there is no video in it."""

    def __init__(self, source: Path | str) -> None:
        self._is_file = isinstance(source, Path)
        with av.logging.Capture() as log:
            self.container = av.open(
                f"file:{source}" if self._is_file else source,
                container_options=_FILE_OPTIONS if self._is_file else _STREAM_OPTIONS,
                metadata_errors="replace",
                timeout=None if self._is_file else STREAM_TIMEOUT_S,
            )
        self.format = self.container.format.name.partition(",")[0]
        self.errors = self._own_errors(log)
        """How many it has met, and read on past."""
        self.reached_s, self.reached_bytes = 0.0, 0
        """The end of the latest packet of any track."""
        self.stream = self._main_video()
        decoder = self.stream.codec_context
        decoder.options = {"max_pixels": str(MAX_PIXELS)}
        if decoder.name == "h264":  # With a thread for each slice, it would not flag damage.
            decoder.thread_count = 1
        self.tick_s = float(self.stream.time_base or 1)
        is_guessed = self.format in ("asf", "avi") and decoder.has_b_frames
        self.has_times = not (self.is_raw or is_guessed)
        """Whether packets say when they are shown. AVI and ASF say only when they are decoded."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.container.close()

    @property
    def is_raw(self) -> bool:
        return self.format in _RAW_FORMATS

    @property
    def is_broadcast(self) -> bool:
        """Such a file may begin and end anywhere, and its clock may start again."""
        return self.format in _BROADCAST_FORMATS

    @property
    def fps(self) -> float:
        """0 if unknown. The average of a raw stream is only FFmpeg's default."""
        average, guessed = self.stream.average_rate, self.stream.guessed_rate
        rates = (guessed, average) if self.is_raw else (average, guessed)
        return next((float(rate) for rate in rates if rate and 0 < rate <= 1000), 0.0)

    @property
    def frames(self) -> int:
        """As the header claims. 0 if unknown: an AVI that was written to a pipe claims 2**30."""
        return self.stream.frames if self.stream.frames < 2**30 else 0

    @property
    def duration_s(self) -> float:
        """As the header claims, which a file that was cut short still does. 0 if unknown."""
        if self.format == "avi":
            return self.frames * self.tick_s
        ticks = self.stream.duration
        return max(ticks * self.tick_s if ticks else (self.container.duration or 0) / 1e6, 0)

    @property
    def start_s(self) -> float:
        return (self.stream.start_time or 0) * self.tick_s

    @property
    def playing_s(self) -> float:
        """From the first frame on. Matroska's duration counts from zero."""
        return max(self.duration_s - (self.start_s if self.format == "matroska" else 0), 0)

    def numbered_packets(self) -> Iterator[tuple[int, Packet]]:
        """From the start. With no times, a frame is known by the number of its packet."""
        for ordinal, packet in enumerate(self.packets()):
            packet.pts = packet.pts if self.has_times else ordinal
            yield ordinal, packet

    def packets(self) -> Iterator[Packet]:
        """From where it stands. A stream ends at its first error, or if only its sound goes on."""
        most, wait_s = (
            (MOST_FAILURES_IN_A_ROW, math.inf) if self._is_file else (1, STREAM_TIMEOUT_S)
        )
        packets, failures, deadline = self.container.demux(), 0, time.monotonic() + wait_s
        while failures < most and time.monotonic() < deadline:
            try:
                with av.logging.Capture() as log:
                    packet = next(packets, None)
            except av.FFmpegError:
                packets, failures = self.container.demux(), failures + 1
                self.errors += 1
                continue
            self.errors += self._own_errors(log)
            if packet is None or (not packet.size and packet.dts is None):
                return  # PyAV ends with empty packets.
            failures = 0
            self._reach(packet)
            if packet.size and packet.stream_index == self.stream.index:
                yield packet  # type: ignore[misc]
                deadline = time.monotonic() + wait_s

    def _reach(self, packet: "av.Packet[Any]") -> None:
        self.reached_bytes = max(self.reached_bytes, (packet.pos or 0) + packet.size)
        stamp = packet.dts if packet.pts is None else packet.pts
        if stamp is not None and packet.time_base:
            end_s = (stamp + (packet.duration or 0)) * float(packet.time_base)
            self.reached_s = max(self.reached_s, end_s)

    def _main_video(self) -> VideoStream:
        """Not a cover, a thumbnail or a camera's smaller second track."""
        extras = Disposition.attached_pic | Disposition.timed_thumbnails
        videos = [it for it in self.container.streams.video if not it.disposition & extras]
        if not (decodable := [it for it in videos if it.codec_context]):
            self.container.close()
            raise av.error.DecoderNotFoundError(0, "no video")
        return max(decodable, key=_prominence)

    def _own_errors(self, log: list[LogEntry]) -> int:
        """Parsers log too, and complain of much that is harmless."""
        name = self.container.format.name
        own = ((level, message) for level, who, message in log if who == name)
        return sum(level <= av.logging.ERROR or _LOST_IN_ASF in message for level, message in own)


def _prominence(stream: VideoStream) -> tuple[bool, bool, int]:
    is_default = bool(stream.disposition & Disposition.default)
    return stream.frames != 1, is_default, stream.width * stream.height

"""Telling that a video is cut short or damaged. FFmpeg itself plays on past both."""

import math
import re

import av
from av.video.frame import PictureType

from darkloom.vision.ffmpeg.demuxing import Demuxer, LogEntry, Packet

_SPOILT_FRAME = re.compile(
    r"undecodable NALU: ([12]?\d|3[01])\b"  # HEVC. Higher numbers are not parts of a picture.
    r"|^Error parsing OBU|^Unknown OBU type 0\b"  # AV1.
    r"|^overread \d|^error (count|y=)"  # Motion JPEG.
    r"|^dc overflow"  # WMV.
)
"""These decoders do not flag such a frame. Healthy files also make them log, but not these."""
_HOLE = bytes(256)
"""What a lost sector or download leaves. H.264 and HEVC escape even three zeros in a row."""
_TRANSPORT_PACKET_BYTES = (188, 192, 204)
_PARSER_DELAY = 2
"""A demuxer's flag may land this many packets before the one that earned it."""


def tells_of_damage(log: list[LogEntry]) -> bool:
    return any(_SPOILT_FRAME.search(message) for _, _, message in log)


class Damage:
    """The signs of it in one pass over a video, from its start or from a keyframe."""

    def __init__(self, demuxer: Demuxer) -> None:
        self._demuxer, decoder = demuxer, demuxer.stream.codec_context
        self._demuxer_errors = 0
        self._indexed = len(demuxer.stream.index_entries)
        # The Intra profiles of studio cameras fill each frame up to a fixed size.
        is_padded = "Intra" in (decoder.profile or "")
        self._escapes_zeros = decoder.name in ("h264", "hevc") and not is_padded
        self._ordinal = self._last_dts = -1
        self._last_pos = self._stride = 0
        """In bytes. All packets so far lie a multiple of the stride apart."""
        self._first_key: Packet | None = None
        self._seconds: float | None = None
        self._first: tuple[int, float | None] | None = None
        """The packet at which it was first noticed, and the time of the frame before."""
        self._break: tuple[int, float | None] | None = None

    def see_packet(self, ordinal: int, packet: Packet) -> None:
        self._ordinal, self._last_dts = ordinal, packet.dts or 0
        if packet.pos:
            self._stride = math.gcd(self._stride, packet.pos - (self._last_pos or packet.pos))
            self._last_pos = packet.pos
        if packet.is_keyframe and self._first_key is None:
            self._first_key = packet
        self._see_demuxer_errors()
        if self._demuxer.format == "mpegts":
            self._see_continuity(packet)
        elif packet.is_corrupt:
            self.note(packet.pts)
        if self._escapes_zeros and _has_hole(bytes(packet)):
            self.note(packet.pts)

    def see_frame(self, seconds: float) -> None:
        self._seconds = seconds

    def see_spoilt_frame(self, frame: av.VideoFrame) -> None:
        """An I frame refers to no other, so it does not matter where the recording began."""
        if frame.pict_type == PictureType.I:
            self._first = self._first or (self._ordinal, self._seconds)
        self.note(frame.pts)

    def note(self, pts: int | None) -> None:
        """What comes before the first keyframe refers to frames that were never in the file."""
        key, demuxer = self._first_key, self._demuxer
        if self._seconds is None and (key is None or demuxer.is_broadcast or demuxer.is_raw):
            return
        is_leading = key and pts is not None and key.pts is not None and pts < key.pts
        if not (is_leading and self._seconds is None):
            self._first = self._first or (self._ordinal, self._seconds)

    def problem(self, fps: float) -> str | None:
        """Once the last frame is out."""
        self._see_demuxer_errors()
        demuxer, reached_s = self._demuxer, (self._seconds or 0) + 1 / fps
        claimed_s = demuxer.duration_s
        slack_s = max(0.5, 0.02 * claimed_s)
        is_short = claimed_s - max(demuxer.reached_s, reached_s) > slack_s
        # These tell of no cut between two frames, but their headers can be believed.
        if is_short and (self._first or demuxer.format in ("avi", "flv", "mov", "mxf")):
            place = f"{reached_s:.1f} of {claimed_s:.1f} s"
            return f"is cut short or damaged: it has no frame at {place}."
        if self._first[0] > self._ordinal - _PARSER_DELAY if self._first else self._ends_badly():
            return f"is cut short or damaged at its end, after {reached_s:.1f} s."
        if self._first or self._lacks_packets():
            seconds = self._first[1] if self._first else None
            place = "" if seconds is None else f" at about {seconds:.1f} s"
            return f"is damaged{place}, so some frames are spoilt or missing."
        return None

    def _see_demuxer_errors(self) -> None:
        if self._demuxer.errors > self._demuxer_errors:
            self._demuxer_errors = self._demuxer.errors
            self._first = self._first or (self._ordinal, self._seconds)

    def _see_continuity(self, packet: Packet) -> None:
        """Where recordings were joined, the count of packets breaks too, but at a keyframe."""
        if self._break and self._ordinal > self._break[0] + _PARSER_DELAY:
            self._first, self._break = self._first or self._break, None
        if packet.is_keyframe:
            self._break = None
        elif packet.is_corrupt:
            self._break = self._break or (self._ordinal, self._seconds)

    def _ends_badly(self) -> bool:
        """For the containers that state no length."""
        demuxer, size = self._demuxer, self._demuxer.container.size or 0
        if demuxer.format == "mpegts":
            units = [it for it in _TRANSPORT_PACKET_BYTES if self._stride % it == 0]
            return bool(units) and all((size - self._last_pos) % it for it in units)
        is_fragmented = demuxer.format == "mov" and not demuxer.stream.frames
        return is_fragmented and size - demuxer.reached_bytes > max(size / 10, 4096)

    def _lacks_packets(self) -> bool:
        """An AVI's header also counts the frames that its camera dropped. Its index does not."""
        if self._demuxer.format != "avi" or self._ordinal + 1 == self._indexed:
            return False
        return self._ordinal + 1 < self._indexed or self._last_dts + 2 < self._demuxer.frames


def _has_hole(data: bytes) -> bool:
    """Zeros may pad a packet's end, or the way to a start code, which ends in a 1."""
    return (at := data.find(_HOLE)) >= 0 and data[at:].lstrip(b"\0")[:1] not in (b"", b"\1")

"""Which number and time each keyframe has, so that a seek gives the frame that playing does.

A frame's number cannot be worked out from its time, since the rate may vary. It has to be counted.
"""

from collections.abc import Generator, Iterable, Iterator
from itertools import dropwhile
from pathlib import Path
from typing import NamedTuple, Self

from darkloom.vision.ffmpeg.demuxing import Demuxer, Packet

LONGEST_GAP_S = 10.0
"""In a broadcast, a longer one means that its clock was set."""
MOST_JITTER_FRAMES = 4
"""A time stamp that goes further back starts a new recording. Any other is only misplaced."""


class Address(NamedTuple):
    """Of a packet. `ordinal` counts those of the video, and `pos` is in bytes."""

    ordinal: int
    pts: int | None
    pos: int | None

    @classmethod
    def of(cls, ordinal: int, packet: Packet) -> Self:
        return cls(ordinal, packet.pts, packet.pos)


class Keyframe(NamedTuple):
    number: int
    seconds: float
    address: Address


class StreamClock:
    """Turns time stamps, which may be missing or start again, into seconds that never fall."""

    def __init__(self, demuxer: Demuxer, fps: float, start_s: float | None = None) -> None:
        self._tick_s, self._step_s = demuxer.tick_s, 1 / fps
        self._may_jump, self._origin_s = demuxer.is_broadcast, demuxer.start_s
        self._start_s = start_s if demuxer.has_times else start_s or 0
        self._last_s: float | None = None

    def seconds(self, pts: int | None) -> float:
        due_s = (self._start_s or 0) if self._last_s is None else self._last_s + self._step_s
        self._last_s = due_s if pts is None else self._stated(pts, due_s)
        return self._last_s

    def _stated(self, pts: int, due_s: float) -> float:
        seconds = pts * self._tick_s - self._origin_s
        if self._last_s is None:
            is_reset = self._start_s is not None or seconds < 0
        else:
            is_back = seconds < self._last_s - MOST_JITTER_FRAMES * self._step_s
            is_reset = is_back or (self._may_jump and seconds > due_s + LONGEST_GAP_S)
        if is_reset:
            self._origin_s += seconds - due_s
        return round(due_s if is_reset else max(seconds, self._last_s or 0), 6)


def scan_keyframes(
    path: Path, fps: float, first_pts: int | None, is_interlaced: bool
) -> Generator[Keyframe]:
    """Counts packets without decoding them, and so gives nothing where that would mislead."""
    with Demuxer(path) as demuxer:
        decoder, clock, number = demuxer.stream.codec_context, StreamClock(demuxer, fps), 0
        if decoder.has_b_frames and not demuxer.has_times:
            return
        # A field of H.264 may have a packet of its own, and so may a frame that VP8 never shows.
        least_steps_s = {"h264": 0.75 / fps if is_interlaced else 0, "vp8": 0.002}
        least_step = least_steps_s.get(decoder.name, 0) / demuxer.tick_s
        for key, stamps in _groups(demuxer.numbered_packets()):
            known = sorted(pts for pts in stamps if pts is not None)
            unknown = len(stamps) - len(known)
            # MPEG-1 and 2 leave out only the stamps of frames that are shown after the keyframe.
            if unknown and not (decoder.name.startswith("mpeg") and key and key.pts is not None):
                return
            shown: Iterable[int] = _without_close(known, least_step)
            if number == 0:  # What comes before the first frame cannot be decoded.
                shown = dropwhile(lambda pts: pts != first_pts, shown)
            for pts in shown:
                seconds = clock.seconds(pts if demuxer.has_times else None)
                if key and pts == key.pts:
                    yield Keyframe(number, seconds, key)
                    key = None
                number += 1
            number += unknown if number else 0


def _without_close(stamps: Iterable[int], least_step: float) -> list[int]:
    kept: list[int] = []
    for stamp in stamps:
        if not kept or stamp - kept[-1] >= least_step:
            kept.append(stamp)
    return kept


def _groups(
    packets: Iterable[tuple[int, Packet]],
) -> Iterator[tuple[Address | None, list[int | None]]]:
    """Each keyframe, with the time stamps of the frames that are stored from it to the next."""
    key, stamps = None, list[int | None]()
    for ordinal, packet in packets:
        if packet.is_keyframe:
            yield key, stamps
            key, stamps = Address.of(ordinal, packet), []
        if not packet.is_discard:
            stamps.append(packet.pts)
    yield key, stamps

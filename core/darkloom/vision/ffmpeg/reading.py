"""Decoding a video's frames in order, from its start or from any frame."""

from collections.abc import Generator, Iterator
from contextlib import suppress
from itertools import chain, dropwhile, islice, takewhile
from pathlib import Path
from typing import NamedTuple, TypeAlias

import av
import av.logging

from darkloom.vision.ffmpeg.damage import Damage, tells_of_damage
from darkloom.vision.ffmpeg.demuxing import Demuxer, Packet
from darkloom.vision.ffmpeg.display import Decoded, Display, check_size, deinterlaced
from darkloom.vision.ffmpeg.keyframes import Address, Keyframe, StreamClock, scan_keyframes
from darkloom.vision.pictures import Pixels

Packets: TypeAlias = Iterator[tuple[int, Packet]]

_MOST_REORDERED = 32
"""No frame comes out of a decoder more than so many frames away from its packet's place."""


class NoVideo(Exception):
    """The source cannot be opened, or FFmpeg can make no picture of it."""


class Shown(NamedTuple):
    pixels: Pixels
    number: int
    seconds: float


class Reader:
    """Of a file, or of a stream's address. Only a file can seek."""

    def __init__(self, source: Path | str, usual_fps: float) -> None:
        self._source = source
        self._open()
        self.fps = self._demuxer.fps or usual_fps
        self.length = round(self._demuxer.playing_s * self.fps)
        self.problem: str | None = None
        """What is wrong with the video, once its end has been reached."""
        self._display = Display(stream := self._demuxer.stream)
        self._stated_size = stream.width, stream.height
        self._keyframes: dict[int, Keyframe] = {}
        self._scan: Generator[Keyframe] | None = None
        self._scanned_to = -1
        self._first: tuple[int | None, bool] | None = None
        """The first frame's time stamp, and whether it is interlaced."""
        self._frames = deinterlaced(self._decoded(self._demuxer.numbered_packets(), None))

    def read(self) -> Shown | None:
        check_size(*self._stated_size)
        try:
            if decoded := next(self._frames, None):
                return Shown(self._display.pixels(decoded), decoded.number, decoded.seconds)
        except av.FFmpegError:
            raise NoVideo from None
        if self._first is None:
            raise NoVideo
        return None

    def seek(self, number: int) -> None:
        if self._first is None:
            self.read()
        # The deinterlacer looks at the frame before.
        frames = dropwhile(lambda it: it.number < number - 1, self._from_before(number - 1))
        self._frames = dropwhile(lambda it: it.number < number, deinterlaced(frames))

    def close(self) -> None:
        self._frames = iter(())
        if self._scan:
            self._scan.close()
        self._demuxer.container.close()

    def _open(self) -> None:
        try:
            self._demuxer = Demuxer(self._source)
        except av.FFmpegError:
            raise NoVideo from None  # Its message has the address, and so the password.

    def _from_start(self) -> Packets:
        self._demuxer.container.close()
        self._open()
        return self._demuxer.numbered_packets()

    def _from_before(self, number: int) -> Iterator[Decoded]:
        if key := self._keyframe_before(number):
            frames = self._decoded(self._from_packet(key.address), key)
            if first := next(frames, None):
                yield from chain([first], frames)
                return
        yield from self._decoded(self._from_start(), None)

    def _keyframe_before(self, number: int) -> Keyframe | None:
        """A file is scanned only once, and only as far as need be."""
        if self._demuxer.stream.codec_context.pix_fmt == "pal8":
            return None  # The palette comes with an earlier packet.
        if self._scan is None and self._first and isinstance(self._source, Path):
            self._scan = scan_keyframes(self._source, self.fps, *self._first)
        while self._scan and self._scanned_to < number and (key := next(self._scan, None)):
            # Playing knows better, for it sees which packets are too damaged to give a frame.
            self._keyframes.setdefault(key.address.ordinal, key)
            self._scanned_to = key.number
        earlier = (key for key in self._keyframes.values() if 0 < key.number <= number)
        return max(earlier, key=lambda key: key.number, default=None)

    def _from_packet(self, address: Address) -> Packets:
        """FFmpeg's seeking is quick but may miss. Counting packets from the start cannot."""
        demuxer, (ordinal, pts, pos) = self._demuxer, address
        if demuxer.has_times and pts is not None:
            with suppress(av.FFmpegError):
                demuxer.container.seek(pts - round(1 / demuxer.tick_s), stream=demuxer.stream)
                packets = demuxer.packets()
                for packet in takewhile(lambda it: pos is None or (it.pos or 0) <= pos, packets):
                    if (packet.pts, packet.pos) == (pts, pos):
                        return enumerate(chain([packet], packets), ordinal)
        return islice(self._from_start(), ordinal, None)

    def _decoded(self, packets: Packets, start: Keyframe | None) -> Iterator[Decoded]:
        """Gives nothing if decoding cannot begin at `start` after all."""
        demuxer, keys = self._demuxer, dict[int | None, Address]()
        clock, damage = (
            StreamClock(demuxer, self.fps, start.seconds if start else None),
            Damage(demuxer),
        )
        frames = self._decoder_output(packets, damage, keys)
        if start:
            early = (it for it in islice(frames, _MOST_REORDERED) if it.pts == start.address.pts)
            if not ((first := next(early, None)) and first.key_frame):
                return
            frames = chain([first], frames)
        for number, frame in enumerate(frames, start.number if start else 0):
            self._first = self._first or (frame.pts, frame.interlaced_frame)
            stamp = frame.pts if demuxer.has_times else None if demuxer.is_raw else frame.dts
            damage.see_frame(seconds := clock.seconds(stamp))
            if (address := keys.pop(frame.pts, None)) and frame.key_frame:
                self._keyframes[address.ordinal] = Keyframe(number, seconds, address)
            yield Decoded(frame, number, seconds, demuxer.stream.codec_context.sample_aspect_ratio)
        self.problem = damage.problem(self.fps) or self.problem

    def _decoder_output(
        self, packets: Packets, damage: Damage, keys: dict[int | None, Address]
    ) -> Iterator[av.VideoFrame]:
        for ordinal, packet in packets:
            damage.see_packet(ordinal, packet)
            if packet.is_keyframe and packet.pts is not None and isinstance(self._source, Path):
                keys[packet.pts] = Address.of(ordinal, packet)
            yield from self._decode(packet, damage)
        yield from self._decode(None, damage)

    def _decode(self, packet: Packet | None, damage: Damage) -> Iterator[av.VideoFrame]:
        frames, has_failed = [], False
        with av.logging.Capture() as log:
            try:
                frames = self._demuxer.stream.decode(packet)
            except av.FFmpegError:
                has_failed = True
        if has_failed or tells_of_damage(log):
            damage.note(packet.pts if packet else None)
        for frame in frames:
            if frame.is_corrupt:
                damage.see_spoilt_frame(frame)
            yield frame

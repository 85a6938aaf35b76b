"""`detector demo`."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import compress, count, islice
from pathlib import Path

import numpy as np

from darkloom.darknet_commands.arguments import Count, Fraction
from darkloom.darknet_commands.data_file import DataFile
from darkloom.darknet_commands.finder import HIERARCHY_THRESHOLD, Finder, Search
from darkloom.darknet_commands.host import Host, LiveRequest, say, tell
from darkloom.darknet_commands.replacing import is_same_file
from darkloom.darknet_commands.reports import (
    Object,
    as_prediction,
    frame_json,
    json_array,
    objects_in,
    place_text,
)
from darkloom.errors import FileError
from darkloom.files import write_bytes
from darkloom.inference.detector import NMS_LIMIT
from darkloom.inference.drawing import marks_of
from darkloom.live.embedding_tracking import EmbeddingTracker, TrackOptions
from darkloom.vision.drawing import Mark, draw_marks
from darkloom.vision.feeds import frames_of
from darkloom.vision.pictures import Pixels, encode_picture
from darkloom.vision.recording import VideoWriter
from darkloom.vision.video import Frame, Source, camera_numbered, parse_source


def demo(
    host: Host,
    data: Path,
    cfg: Path,
    weights: Path,
    video: str | None = None,
    *,
    c: Count = 0,
    thresh: Fraction = 0.25,
    dont_show: bool = False,
    hier: Fraction = HIERARCHY_THRESHOLD,
    nms: Fraction = NMS_LIMIT,
    skip_classes: str = "",
    letter_box: bool = False,
    ext_output: bool = False,
    out_filename: Path | None = None,
    prefix: str | None = None,
    json_file_output: Path | None = None,
    dontdraw_bbox: bool = False,
    s: Count = 0,
    time_limit_sec: Count = 0,
    benchmark: bool = False,
) -> None:
    settings = DataFile(data)
    source = parse_source(video) if video else camera_numbered(c)
    if out_filename and isinstance(source, Path) and is_same_file(source, out_filename):
        raise FileError(source, "would be replaced by its own result. Change -out_filename.")
    if not (dont_show or benchmark or out_filename or prefix or json_file_output or time_limit_sec):
        idle = {"-ext_output": ext_output, "-letter_box": letter_box, "-s": s}
        idle |= {"-hier": hier != HIERARCHY_THRESHOLD, "-dontdraw_bbox": dontdraw_bbox}
        idle |= {"-nms": nms != NMS_LIMIT, "-skip_classes": bool(skip_classes)}
        for flag in compress(idle, idle.values()):
            tell(f"{flag} has no effect on the Live page. Add -dont_show.")
        return host.show_live(LiveRequest(cfg, weights, settings.names_file(), source, thresh))
    if not dont_show:
        tell("With these flags no window opens. Ctrl+C stops, and keeps the files.")
    finder = Finder.load(host, settings.names_file(), cfg, weights)
    search = Search(nms, letter_box, hier, skipped=finder.classes_in(skip_classes))
    reporter = _Reporter(finder, thresh, search, ext_output)
    writer = _FrameWriter(out_filename, prefix)
    with json_array(json_file_output) as results, closing(writer), suppress(KeyboardInterrupt):
        for number, frame, fps in _timed_frames(source, s, time_limit_sec or math.inf):
            objects, marks = reporter.report(frame.pixels)
            results.add(frame_json(number, None, objects, finder.names))
            writer.add(number, frame, fps, [] if dontdraw_bbox else marks)
    return None


def _timed_frames(source: Source, skip: int, limit_s: float) -> Iterator[tuple[int, Frame, float]]:
    """Each with its number from 1 and the source's rate. Prints the speed after each."""
    start = last = time.perf_counter()
    for done, (frame, details) in enumerate(islice(frames_of(source), 0, None, skip + 1)):
        yield done * (skip + 1) + 1, frame, details.fps
        before, last = last, time.perf_counter()
        say(f"\nFPS:{1 / (last - before):.1f} \t AVG_FPS:{(done + 1) / (last - start):.1f}")
        if last - start > limit_s:
            return


class _Reporter:
    """Prints what each frame holds. A network with embeddings also tracks its objects.

    Darknet lists every class of an unclipped box, which a `Pipeline`'s prediction does not keep.
    """

    def __init__(self, finder: Finder, threshold: float, search: Search, places: bool) -> None:
        self._finder, self._threshold = finder, threshold
        self._search, self._places = search, places
        self._tracker = EmbeddingTracker(count(1), TrackOptions.of(finder.network.architecture))

    def report(self, picture: Pixels) -> tuple[list[Object], list[Mark]]:
        names, size = self._finder.names, (picture.shape[1], picture.shape[0])
        found, vectors = self._finder.find_with_embeddings(picture, self._threshold, self._search)
        objects = objects_in(found, names)
        best, ids = as_prediction(objects, names, size, top=1), np.zeros(len(objects), np.int64)
        if vectors is not None:
            embeddings = vectors[[it.row for it in objects]]
            ids, is_shown = self._tracker.update(replace(best, embedding=embeddings))
            objects, best, ids = list(compress(objects, is_shown)), best[is_shown], ids[is_shown]
        say("Objects:\n")
        for it, id in zip(objects, ids, strict=True):
            classes = [f"{names[n]}: {score:.0%} " for n, score in it.scores.items()]
            classes[0] += f"(track = {id}) " if id else ""
            say(", ".join(classes) + (place_text(it.in_pixels(size)) if self._places else ""))
        return objects, marks_of(replace(best, track_id=ids))


class _FrameWriter:
    """The frames as a video, as numbered pictures, both or neither."""

    def __init__(self, video: Path | None, prefix: str | None) -> None:
        self._video, self._prefix = video, prefix
        self._writer: VideoWriter | None = None

    def add(self, number: int, frame: Frame, fps: float, marks: Sequence[Mark]) -> None:
        if not (self._video or self._prefix):
            return
        picture = frame.pixels.copy()
        draw_marks(picture, marks)
        if self._prefix:
            write_bytes(Path(f"{self._prefix}_{number:08}.jpg"), encode_picture(picture, ".jpg"))
        if self._video:
            self._writer = self._writer or VideoWriter(self._video, fps)
            self._writer.write_at(picture, frame.seconds)

    def close(self) -> None:
        if self._writer:
            self._writer.close()

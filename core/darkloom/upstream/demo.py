"""`detector demo`."""

import math
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from darkloom.files import write_bytes
from darkloom.inference.drawing import draw_detections
from darkloom.inference.videos import frames_of
from darkloom.upstream.arguments import Count, Fraction
from darkloom.upstream.data_file import DataFile
from darkloom.upstream.finder import HIERARCHY_THRESHOLD, Finder
from darkloom.upstream.host import Host, LiveRequest, say, tell
from darkloom.upstream.reports import (
    Object,
    as_detections,
    frame_json,
    json_array,
    objects_in,
    place_text,
)
from darkloom.vision.pictures import encode_picture
from darkloom.vision.recording import VideoWriter
from darkloom.vision.video import camera_numbered, parse_source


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
    only_without_window = {
        "-hier": hier != HIERARCHY_THRESHOLD,
        "-letter_box": letter_box,
        "-ext_output": ext_output,
        "-out_filename": out_filename,
        "-prefix": prefix,
        "-json_file_output": json_file_output,
        "-dontdraw_bbox": dontdraw_bbox,
        "-s": s,
        "-time_limit_sec": time_limit_sec,
        "-benchmark": benchmark,
    }
    if not dont_show:
        if not (given := [flag for flag, value in only_without_window.items() if value]):
            return host.show_live(LiveRequest(cfg, weights, settings.names_file(), source, thresh))
        tell(f"With {', '.join(given)} no window opens. Ctrl+C stops, and keeps the files.")
    finder, pace = Finder.load(host, settings.names_file(), cfg, weights), _Pace()
    with ExitStack() as stack:
        results, writer = stack.enter_context(json_array(json_file_output)), None
        with suppress(KeyboardInterrupt):
            for count, (frame, details) in enumerate(frames_of(source), start=1):
                if (count - 1) % (s + 1):
                    continue
                picture, size = frame.pixels, (frame.pixels.shape[1], frame.pixels.shape[0])
                found = finder.find(picture, thresh, letter_box=letter_box, hier=hier)
                objects = objects_in(found, finder.names)
                _say_objects(objects, finder.names, size if ext_output else None)
                results.add(frame_json(count, None, objects, finder.names))
                if (prefix or out_filename) and not dontdraw_bbox:
                    picture = draw_detections(picture, as_detections(objects, finder.names, size))
                if prefix:
                    write_bytes(Path(f"{prefix}_{count:08}.jpg"), encode_picture(picture, ".jpg"))
                if out_filename:
                    writer = writer or stack.enter_context(VideoWriter(out_filename, details.fps))
                    writer.write_at(picture, frame.seconds)
                say(pace.after_frame())
                if pace.seconds > (time_limit_sec or math.inf):
                    break
    return None


class _Pace:
    def __init__(self) -> None:
        self._start = self._last = time.perf_counter()
        self._frames = 0

    @property
    def seconds(self) -> float:
        return self._last - self._start

    def after_frame(self) -> str:
        before, self._last, self._frames = self._last, time.perf_counter(), self._frames + 1
        return f"\nFPS:{1 / (self._last - before):.1f} \t AVG_FPS:{self._frames / self.seconds:.1f}"


def _say_objects(objects: list[Object], names: Sequence[str], size: tuple[int, int] | None) -> None:
    say("Objects:\n")
    for it in objects:
        classes = ", ".join(f"{names[n]}: {score:.0%} " for n, score in it.scores.items())
        say(classes + (place_text(it.in_pixels(size)) if size else ""))

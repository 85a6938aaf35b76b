"""A video or a folder of pictures, from end to end, as fast as the machine can."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from darkloom.datasets.detection_files import list_inputs
from darkloom.errors import Cancelled, FileError
from darkloom.inference.predictor import Predictor
from darkloom.live.frame_results import FrameResult, LiveSettings
from darkloom.live.pipeline import Pipeline
from darkloom.progress import OnProgress, reported
from darkloom.stations.events import EventMaker
from darkloom.stations.models import require_fit
from darkloom.stations.outputs.dispatch import Outputs
from darkloom.stations.report import Report
from darkloom.stations.saved import SavedStation
from darkloom.stations.watcher import Watcher
from darkloom.vision.feeds import frames_of
from darkloom.vision.finding import is_picture
from darkloom.vision.video import Frame


def with_report_files(saved: SavedStation) -> SavedStation:
    """A report needs the events' pictures, and has a log beside it."""
    options = saved.station.outputs
    kinds = tuple(dict.fromkeys([*options.snapshot, "in", "out", "pass", "fail"]))
    return saved.changed(outputs=replace(options, snapshot=kinds, csv=True))


def try_on(
    saved: SavedStation,
    source: Path,
    predictor: Predictor,
    settings: LiveSettings,
    on_progress: OnProgress,
) -> Report:
    """Into a report in the station's folder of events. It contacts nothing and makes no sound."""
    require_fit(predictor, settings)
    saved = with_report_files(saved.changed(outputs=saved.station.outputs.for_trial()))
    report = Report(saved.name, source.name, saved.station.model, settings)
    outputs = Outputs(saved, may_wait=True, on_event=report.add_event)
    watcher = Watcher(
        Pipeline(predictor, settings), EventMaker(saved.name, source.name), is_live=False
    )
    watcher.use_outputs(lambda: outputs)
    with closing(watcher):
        process_whole(source, watcher, report, on_progress)
    report.write(outputs.store)
    return report


def process_whole(source: Path, watcher: Watcher, report: Report, on_progress: OnProgress) -> None:
    """What cannot be read goes into the report's `faults`, unless nothing at all can be."""
    report.is_of_pictures = source.is_dir() or is_picture(source)
    process = _pictures if report.is_of_pictures else _video
    started = time.monotonic()
    try:
        for result in process(source, watcher, on_progress, report.add_fault):
            report.add(result)
    except FileError as error:
        if not report.frames:
            raise
        report.add_fault(error)
    except Cancelled:
        report.was_stopped = True
        raise
    finally:
        report.took_s = time.monotonic() - started
    if not report.is_of_pictures and (last := watcher.finish()):
        report.end_with(last)


def _video(
    path: Path, watcher: Watcher, on_progress: OnProgress, _: Callable[[FileError], None]
) -> Iterator[FrameResult]:
    with closing(frames_of(path)) as frames:
        for frame, details in frames:
            on_progress(f"Watching {path.name}", frame.number, details.length)
            yield watcher.process(frame)


def _pictures(
    folder: Path, watcher: Watcher, on_progress: OnProgress, on_fault: Callable[[FileError], None]
) -> Iterator[FrameResult]:
    inputs, passed_over = list_inputs([folder], on_progress)
    if not any(it.is_still for it in inputs):
        raise FileError(folder, "holds no pictures. Give its videos one at a time.")
    predictor = watcher.pipeline.predictor
    assert predictor
    for number, each in enumerate(reported(inputs, f"Checking {folder.name}", on_progress)):
        watcher.maker = watcher.maker._replace(source=each.place.as_posix())
        try:
            if not each.is_still:
                raise FileError(each.title, "is a video, which needs a pass of its own.")
            pixels = predictor.read(Path(each.title))
        except FileError as error:
            on_fault(error)
            watcher.interrupt(str(error))
        else:
            yield watcher.process_picture(Frame(pixels, number, 0.0, time.monotonic(), number))
    for note in passed_over:
        on_fault(note)

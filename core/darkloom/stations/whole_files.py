"""A video or a folder of pictures, from end to end, as fast as the machine can."""

import time
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import cv2
from msgspec.structs import replace

from darkloom.datasets.detection_files import Input, list_inputs
from darkloom.errors import Cancelled, FileError, Note
from darkloom.files import make_folder
from darkloom.inference.predictor import Predictor
from darkloom.live.frame_results import FrameResult, LiveSettings
from darkloom.live.pipeline import Pipeline
from darkloom.progress import OnProgress, reported
from darkloom.stations.events import EventMaker
from darkloom.stations.models import require_fit
from darkloom.stations.outputs.dispatch import Collect, Outputs
from darkloom.stations.report import MOST_FAULTS, Report
from darkloom.stations.saved import SavedStation
from darkloom.stations.watcher import Watcher
from darkloom.vision.feeds import frames_of
from darkloom.vision.finding import LABEL_SUFFIXES, is_picture
from darkloom.vision.video import Details, Frame


def is_of_pictures(source: Path) -> bool:
    return source.is_dir() or is_picture(source)


def new_report(saved: SavedStation, source: Path, settings: LiveSettings) -> Report:
    model = saved.located(saved.station.model).name if saved.station.model else ""
    return Report(saved.name, source.name or source.resolve().name, model, settings)


def with_report_files(saved: SavedStation) -> SavedStation:
    """A report has a log beside it."""
    return saved.changed(outputs=replace(saved.station.outputs, csv=True))


def outputs_for(
    saved: SavedStation,
    source: Path,
    report: Report,
    folder: Path | None = None,
    collect: Collect | None = None,
) -> Outputs:
    """Only the events that the report lists get pictures for it, or the limit would take those."""
    if is_of_pictures(source):
        saved = saved.changed(outputs=replace(saved.station.outputs, clip=()))
    return Outputs(
        with_report_files(saved),
        may_wait=True,
        folder=make_folder(folder or saved.events_folder),  # Not only after hours of work.
        collect=collect,
        on_event=report.add_event,
        needs_picture=report.would_list,
    )


def try_on(
    saved: SavedStation,
    source: Path,
    predictor: Predictor,
    settings: LiveSettings,
    on_progress: OnProgress,
) -> Report:
    """Into a report in the station's folder of events. It contacts nothing and makes no sound."""
    require_fit(predictor, settings)
    saved = saved.changed(outputs=saved.station.outputs.for_trial())
    report = new_report(saved, source, settings)
    outputs, maker = outputs_for(saved, source, report), EventMaker(saved.name, report.source)
    watcher = Watcher(Pipeline(predictor, settings), maker, is_live=False)
    watcher.use_outputs(lambda: outputs)
    with closing(watcher):
        process_whole(source, watcher, report, on_progress)
    report.write(outputs.store)
    return report


def process_whole(source: Path, watcher: Watcher, report: Report, on_progress: OnProgress) -> None:
    """What cannot be read goes into the report's `faults`, unless nothing at all can be."""
    report.is_of_pictures = is_of_pictures(source)
    process = _pictures if report.is_of_pictures else _video
    started = time.monotonic()
    try:
        for result in process(source, watcher, on_progress, report):
            report.add(result)
    except Cancelled:
        report.was_stopped = True
        raise
    finally:
        report.took_s = time.monotonic() - started


def _video(
    path: Path, watcher: Watcher, on_progress: OnProgress, report: Report
) -> Iterator[FrameResult]:
    try:
        with closing(_decoded_ahead(path)) as frames:
            for frame, details in frames:
                on_progress(f"Watching {path.name}", frame.number, details.length)
                yield watcher.process(frame)
    except FileError as error:
        if not report.frames:
            raise
        report.add_fault(error)
    if last := watcher.finish():
        report.end_with(last)
    for fault in report.faults:  # Receivers must not be left with a PASS for half a video.
        watcher.interrupt(f"{path.name} {fault.problem}")


def _decoded_ahead(path: Path) -> Generator[tuple[Frame, Details]]:
    """The next frame is decoded while this one is in the parts of detection that use one core."""
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)  # OpenCV's threads spin after each resize, on cores that are needed.
    try:
        with closing(frames_of(path)) as frames, ThreadPoolExecutor(1, "darkloom decoding") as pool:
            coming = pool.submit(next, frames, None)
            while decoded := coming.result():
                coming = pool.submit(next, frames, None)
                yield decoded
    finally:
        cv2.setNumThreads(threads)


def _pictures(
    folder: Path, watcher: Watcher, on_progress: OnProgress, report: Report
) -> Iterator[FrameResult]:
    inputs, maker = _list_pictures(folder, watcher, on_progress, report), watcher.maker
    predictor = watcher.pipeline.predictor
    assert predictor
    for number, each in enumerate(reported(inputs, f"Checking {report.source}", on_progress)):
        watcher.maker = maker._replace(source=each.place.as_posix())
        try:
            pixels = predictor.read(Path(each.title))
        except FileError as error:
            report.add_fault(error)
            watcher.interrupt(f"{each.place.name} {error.problem}")
        else:
            yield watcher.process_picture(Frame(pixels, number, 0.0, time.monotonic(), number))
    watcher.maker = maker


def _list_pictures(
    folder: Path, watcher: Watcher, on_progress: OnProgress, report: Report
) -> list[Input]:
    """But for the snapshots and clips of earlier passes, which may be stored within it."""
    inputs, notes = list_inputs([folder], on_progress)
    if outputs := watcher.outputs:
        inputs = [it for it in inputs if not outputs.store.holds(Path(it.title))]
    if not (pictures := [it for it in inputs if it.is_still]):
        raise FileError(folder, "holds no pictures. Give its videos one at a time.")
    advice = "is a video, which needs a pass of its own."
    notes += [FileError(it.title, advice) for it in inputs if not it.is_still]
    report.notes = [str(it) for it in notes if not _is_of_labels(it)][:MOST_FAULTS]
    return pictures


def _is_of_labels(note: FileError) -> bool:
    files = note.files if isinstance(note, Note) else ()
    return bool(files) and all(it.suffix.lower() in LABEL_SUFFIXES for it in files)

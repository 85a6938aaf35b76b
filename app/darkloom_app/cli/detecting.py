"""The work of `darkloom detect`, which prints as it goes so that a long video needs no memory."""

import json
import signal
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from darkloom.datasets.detection_files import Detected, DetectionFiles, Input
from darkloom.errors import Cancelled, DarkloomError, FileError
from darkloom.inference.prediction import Prediction
from darkloom.inference.predictor import Predictor
from darkloom.live.frame_results import LiveSettings
from darkloom.live.pipeline import Pipeline
from darkloom.progress import OnProgress
from darkloom.vision.feeds import frames_of
from darkloom.vision.video import Frame, Source
from darkloom_app.cli.console import say, showing_progress, tell
from darkloom_app.cli.streams import ignore_closed_stdout


class _Lines:
    """For people: each picture's boxes or classes, and each change in what a video shows."""

    def __init__(self, write: Callable[[str], object]) -> None:
        self._write, self._last = write, ("", "")

    def add(self, title: str, frame: Frame | None, found: Prediction) -> None:
        # Without boxes, the rows are rival answers to one question.
        likeliest = found[:1].labels if found.xyxy is None else []
        if frame is None:
            gist = likeliest[0] if likeliest else f"{len(found) or 'nothing'} found"
            self._write(f"{title}: {gist}")
            for row in found.rows():
                corners = "".join(f" {value:5.0f}" for value in row.get("xyxy", ()))
                sizes = "".join(f", {it} {row[it]:z.0f}" for it in ("area", "angle") if it in row)
                self._write(f"  {row['score']:.2f}{corners}  {row['label']}{sizes}")
            return
        counts = sorted(Counter(found.labels).items())
        gist = ", ".join(likeliest or (f"{n} {label}" for label, n in counts)) or "nothing"
        if (title, gist) != self._last:
            self._write(f"{title}, frame {frame.number}, {frame.seconds:.2f} s: {gist}")
        self._last = title, gist

    def close(self, *, went_well: bool) -> None:
        pass


class _JsonLines:
    """One JSON list, with an entry on each line."""

    def __init__(self, write: Callable[[str], object]) -> None:
        self._write, self._opener = write, "["

    def add(self, title: str, frame: Frame | None, found: Prediction) -> None:
        when = {"frame": frame.number, "seconds": round(frame.seconds, 3)} if frame else {}
        entry = {"source": title, **when, "detections": found.rows()}
        line, self._opener = self._opener + json.dumps(entry, allow_nan=False), ","
        self._write(line)

    def close(self, *, went_well: bool) -> None:
        """A failure before the first result prints nothing."""
        if self._opener != "[":
            self._write("]")
        elif went_well:
            self._write("[]")


_Report = _Lines | _JsonLines


@dataclass(frozen=True)
class DetectCommand:
    predictor: Predictor
    threshold: float
    top: int | None
    most_frames: int | None
    files: DetectionFiles
    as_json: bool

    def run(self, inputs: Sequence[Input]) -> None:
        """A bad file costs nobody the results for the rest, but the exit status tells of it."""
        if self.files.writes_any:
            ignore_closed_stdout()
        with _channels(any(each.is_live for each in inputs)) as (write, on_progress):
            report, went_well = _JsonLines(write) if self.as_json else _Lines(write), False
            try:
                faults = list(self._detect_all(inputs, report, on_progress))
                went_well = not faults
            finally:
                report.close(went_well=went_well)
        if len(faults) == len(inputs) == 1:
            raise faults[0]
        for fault in faults:
            tell(str(fault))
        if faults:
            kind = "pictures" if all(each.is_still for each in inputs) else "sources"
            raise DarkloomError(f"{len(faults):,} of {len(inputs):,} {kind} could not be read.")

    def _detect_all(
        self, inputs: Sequence[Input], report: _Report, on_progress: OnProgress
    ) -> Iterator[FileError]:
        """Yields the fault of each input that cannot be read."""
        with suppress(Cancelled):
            for done, each in enumerate(inputs):
                if each.is_still:
                    on_progress("Detecting", done, len(inputs))
                try:
                    self._detect(each, report, on_progress)
                except FileError as error:
                    if error.path != each.source:  # It is the output that fails.
                        raise
                    yield error

    def _detect(self, each: Input, report: _Report, on_progress: OnProgress) -> None:
        self.predictor.reset_state()  # A recurrent model must not mix up two sources.
        if each.is_still:
            picture = self.predictor.read(Path(each.title))
            found = self.predictor.predict_shapes(picture, self.threshold, most=self.top)
            self.files.add_picture(each, picture, found)
            report.add(each.title, None, found)
            return
        frames = self._frames(each.source, on_progress)
        passing = self.files.passing(each, islice(frames, self.most_frames))
        with closing(frames), closing(passing):
            for frame, found, _ in passing:
                report.add(each.title, frame, found)

    def _frames(self, source: Source, on_progress: OnProgress) -> Generator[Detected]:
        pipeline = Pipeline(self.predictor, LiveSettings(self.threshold, track=False))
        for frame, details in frames_of(source, on_progress):
            length = details.length if isinstance(source, Path) else 0
            on_progress(f"Detecting in {source.name}", frame.number, length)
            yield frame, pipeline.process(frame).prediction[: self.top], details.fps


@contextmanager
def _channels(is_live: bool) -> Iterator[tuple[Callable[[str], object], OnProgress]]:
    """Where results and progress go. On one terminal, results wait until the bar is gone."""
    with ExitStack() as stack:
        if is_live:
            yield say, stack.enter_context(_until_interrupted())
        elif sys.stdout.isatty():
            held = stack.enter_context(_held_lines())
            yield held, stack.enter_context(showing_progress())
        else:
            yield say, stack.enter_context(showing_progress())


@contextmanager
def _held_lines() -> Iterator[Callable[[str], object]]:
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="backslashreplace") as held:
        try:
            yield lambda line: print(line, file=held)
        finally:
            held.seek(0)
            for line in held:
                say(line.removesuffix("\n"))


@contextmanager
def _until_interrupted() -> Iterator[OnProgress]:
    """Ctrl+C is the usual end for a camera, so it stops between frames and leaves whole files."""
    is_interrupted, current = False, ""

    def interrupt(*_: object) -> None:
        nonlocal is_interrupted
        is_interrupted = True
        signal.signal(signal.SIGINT, usual)  # A second one does not wait.

    def on_progress(activity: str, done: int, total: int) -> None:
        nonlocal current
        if is_interrupted:
            raise Cancelled
        if activity != current:
            current = activity
            tell(f"{activity}. Ctrl+C stops.")

    usual = signal.signal(signal.SIGINT, interrupt)
    try:
        yield on_progress
    finally:
        signal.signal(signal.SIGINT, usual)

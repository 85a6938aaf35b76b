"""The work of `darkloom watch`."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from darkloom.errors import Cancelled, DarkloomError, FileError
from darkloom.inference.predictor import Predictor
from darkloom.live.frame_results import FrameResult, LiveSettings
from darkloom.live.pipeline import Pipeline, classes_of, warm_up
from darkloom.progress import OnProgress
from darkloom.stations.events import Event, EventMaker, rules_as_json
from darkloom.stations.models import load_for_station, require_fit
from darkloom.stations.outputs.dispatch import Collect, Outputs
from darkloom.stations.report import Report
from darkloom.stations.saved import SavedStation
from darkloom.stations.watcher import Watcher
from darkloom.stations.whole_files import process_whole, with_report_files
from darkloom.vision.feeds import Interrupted, LiveFeed
from darkloom.vision.video import Camera, Frame, Source, Stream
from darkloom.wording import counted
from darkloom_app.cli.console import say, say_json, say_table, showing_progress, tell
from darkloom_app.cli.streams import ignore_closed_stdout

if TYPE_CHECKING:
    from darkloom.project.project import Project

INTERRUPTED = 130
POLL_S = 0.1


class Stop:
    """A plain flag, since a signal's handler must take no lock that its thread may hold."""

    signal: int | None = None

    def checking(self, on_progress: OnProgress) -> OnProgress:
        def check(activity: str, done: int, total: int) -> None:
            if self.signal:
                raise Cancelled
            on_progress(activity, done, total)

        return check


@contextmanager
def until_signalled() -> Iterator[Stop]:
    """SIGTERM and Ctrl+C stop between frames. A second one does not wait."""
    stop = Stop()

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def hear(number: int, _: object) -> None:
        stop.signal = number
        restore()

    usual = {it: signal.signal(it, hear) for it in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        restore()


@dataclass
class WatchCommand:
    saved: SavedStation
    source: Source
    folder: Path | None
    """For events and reports. With none, nothing is stored."""
    device: str
    as_json: bool
    stop: Stop

    def run(self) -> None:
        if self.folder:
            ignore_closed_stdout()
        if isinstance(self.source, Path) and not self.source.exists():
            raise FileError(self.source, "does not exist.")
        with ExitStack() as stack:
            project = self._open_project(stack)
            try:
                predictor = self._load(project)
            except Cancelled:
                self._print_totals(None, self.saved.station.settings(0), [])
                return
            settings = self.saved.station.settings(predictor.manifest.threshold)
            require_fit(predictor, settings)
            self._watch(Pipeline(predictor, settings), self._collector(project))

    def _open_project(self, stack: ExitStack) -> "Project | None":
        if folder := self.saved.project_folder:
            from darkloom.project.project import Project

            if Project.exists(folder):
                return stack.enter_context(Project.open(folder))
        if self.saved.station.outputs.collect:
            raise FileError(
                self.saved.path, "collects frames, but is not among a project’s stations."
            )
        return None

    def _load(self, project: "Project | None") -> Predictor:
        with showing_progress() as shown:
            on_progress = self.stop.checking(shown)
            predictor = load_for_station(
                project, *self.saved.model_files(), self.device, on_progress
            )
            warm_up(predictor, on_progress)
        return predictor

    def _collector(self, project: "Project | None") -> Collect | None:
        if project is None:
            return None
        from darkloom.stations.labelling import add_to_project

        filmed = f"camera {datetime.now():%Y-%m-%d %H.%M.%S}"
        group = self.source.stem if isinstance(self.source, Path) else filmed
        return partial(
            add_to_project, project, group=group, model=Path(self.saved.station.model).name
        )

    def _watch(self, pipeline: Pipeline, collect: Collect | None) -> None:
        saved, source, settings = self.saved, self.source, pipeline.settings
        is_file = isinstance(source, Path)
        report = Report(saved.name, source.name, saved.station.model, settings)
        outputs = Outputs(
            with_report_files(saved) if is_file and self.folder else saved,
            may_wait=is_file,
            folder=self.folder,
            collect=collect,
            on_event=report.add_event if is_file else self._tell_event,
        )
        with closing(
            Watcher(pipeline, EventMaker(saved.name, source.name), is_live=not is_file)
        ) as watcher:
            watcher.use_outputs(lambda: outputs)
            if isinstance(source, Path):
                with suppress(Cancelled), showing_progress() as on_progress:
                    process_whole(source, watcher, report, self.stop.checking(on_progress))
            else:
                self._watch_live(source, watcher, outputs)
        for line in outputs.status.lines():
            tell(line)
        if is_file and self.folder:
            report.write(outputs.store)
            tell(f"The report is in {report.path}")
        listed = classes_of(pipeline.predictor, ()).among(settings.classes)
        self._print_totals(watcher.last, settings, sorted(listed))
        self._end(report, outputs.status.unsaved)

    def _watch_live(self, source: Camera | Stream, watcher: Watcher, outputs: Outputs) -> None:
        tell(f"Watching {source.name}. Ctrl+C stops.")
        feed, ended = LiveFeed(source), threading.Event()

        def supervise() -> None:
            told: list[str] = []
            while not (ended.wait(POLL_S) or self.stop.signal):
                status = outputs.status
                if (
                    problems := [status.problem, *(it.problem for it in status.deliveries)]
                ) != told:
                    if any(problems) or any(told):
                        tell("\n".join(status.lines()))
                    told = problems
            feed.close()

        threading.Thread(target=supervise, daemon=True).start()
        try:
            for event in feed:
                if isinstance(event, Frame):
                    watcher.process(event)
                elif isinstance(event, Interrupted):
                    watcher.interrupt(event.reason)
                else:
                    watcher.finish()
                    break
        finally:
            ended.set()

    def _tell_event(self, event: Event) -> None:
        is_result = event.kind in ("in", "out", "pass", "fail") and not self.as_json
        advice = ". Trying again." if event.kind == "lost" else ""
        (say if is_result else tell)(f"{event.time[:19].replace('T', ' ')}  {event.text}{advice}")

    def _print_totals(
        self, last: FrameResult | None, settings: LiveSettings, listed: list[str]
    ) -> None:
        totals, rules = (last.totals, last.rules) if last else ({}, ())
        regions: list[dict[str, Any]] = []
        for region in settings.regions:
            own = sorted(totals.get(region.name, {}).items())
            classes = {label: {"in": 0, "out": 0} for label in listed}
            classes |= {label: {"in": it.entered, "out": it.left} for label, it in own}
            regions.append({"name": region.name, "classes": classes})
        if self.as_json:
            say_json({"regions": regions, **({"rules": rules_as_json(rules)} if rules else {})})
            return
        for each in regions:
            rows = [(label, *it.values()) for label, it in each["classes"].items()]
            say_table((each["name"], "in", "out"), rows or [("nothing", 0, 0)])
        if rules:
            say_table(
                ("Rule", "passed", "failed"), [(it.name, it.passed, it.failed) for it in rules]
            )
        elif not regions:
            tell("There was nothing to count at. Give a --line or a --zone.")

    def _end(self, report: Report, unsaved: int) -> None:
        """Totals of part of a file must not pass for those of the whole."""
        for fault in report.faults:
            tell(str(fault))
        if report.fault_count:
            raise DarkloomError(f"{counted(report.fault_count, 'file')} could not be read in full.")
        if unsaved and isinstance(self.source, Path):
            raise DarkloomError("Not all events could be stored.")
        if report.was_stopped:
            tell(f"Stopped before the end, after {counted(report.frames, 'frame')}.")
            if self.stop.signal == signal.SIGINT:
                raise typer.Exit(INTERRUPTED)

"""The work of `darkloom watch`."""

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
from darkloom.stations.events import Event, EventMaker, rules_as_json
from darkloom.stations.models import load_for_station, require_fit
from darkloom.stations.outputs.dispatch import Collect, Outputs
from darkloom.stations.report import Report
from darkloom.stations.saved import SavedStation
from darkloom.stations.watcher import Watcher
from darkloom.stations.whole_files import new_report, outputs_for, process_whole
from darkloom.vision.feeds import Interrupted, LiveFeed
from darkloom.vision.video import Camera, Frame, Source, Stream
from darkloom.wording import counted
from darkloom_app.cli.console import INTERRUPTED, say, say_json, say_table, showing_progress, tell
from darkloom_app.cli.streams import READER_LEFT, ignore_closed_stdout
from darkloom_app.cli.watching_signals import Stop

if TYPE_CHECKING:
    from darkloom.project.project import Project

POLL_S = 0.1


@dataclass
class WatchCommand:
    saved: SavedStation
    source: Source
    folder: Path | None
    """For events and reports. With none, nothing is stored."""
    device: str
    as_json: bool
    stop: Stop
    _has_no_reader: bool = False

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
                self._end_early("Stopped before the first frame.")
                return
            settings = self.saved.station.settings(predictor.manifest.threshold)
            require_fit(predictor, settings)
            pipeline, collect = Pipeline(predictor, settings), self._collector(project)
            if isinstance(self.source, Path):
                self._watch_file(self.source, pipeline, collect)
            else:
                self._watch_live(self.source, pipeline, collect)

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
            (on_progress := self.stop.checking(shown))("Loading the model", 0, 0)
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

    def _watch_file(self, source: Path, pipeline: Pipeline, collect: Collect | None) -> None:
        report = new_report(self.saved, source, pipeline.settings)
        folder = self.folder
        outputs = outputs_for(self.saved, source, report, folder, collect) if folder else None
        with (
            self._watching(pipeline, report.source, outputs) as watcher,
            suppress(Cancelled),
            showing_progress() as on_progress,
        ):
            process_whole(source, watcher, report, self.stop.checking(on_progress))
        if outputs:
            report.write(outputs.store)
            tell(f"The report is in {report.path}")
        self._end(report, outputs.status.unsaved if outputs else 0)

    def _watch_live(
        self, source: Camera | Stream, pipeline: Pipeline, collect: Collect | None
    ) -> None:
        outputs = Outputs(
            self.saved, may_wait=False, folder=self.folder, collect=collect, on_event=self._tell
        )
        tell(f"Watching {source.name}. Ctrl+C stops.")
        with (
            self._watching(pipeline, source.name, outputs) as watcher,
            self._supervised(LiveFeed(source), outputs) as feed,
        ):
            for event in feed:
                if isinstance(event, Frame):
                    watcher.process(event)
                elif isinstance(event, Interrupted):
                    watcher.interrupt(event.reason)
                else:
                    watcher.finish()
                    break
        if self._has_no_reader:
            raise typer.Exit(READER_LEFT)

    @contextmanager
    def _watching(
        self, pipeline: Pipeline, source: str, outputs: Outputs | None
    ) -> Iterator[Watcher]:
        """The totals are printed once the outputs are closed."""
        maker, is_live = EventMaker(self.saved.name, source), not isinstance(self.source, Path)
        with closing(Watcher(pipeline, maker, is_live=is_live)) as watcher:
            watcher.use_outputs(lambda: outputs)
            yield watcher
        for line in outputs.status.lines() if outputs else ():
            tell(line)
        listed = classes_of(pipeline.predictor, ()).among(pipeline.settings.classes)
        self._print_totals(watcher.last, pipeline.settings, sorted(listed))

    @contextmanager
    def _supervised(self, feed: LiveFeed, outputs: Outputs) -> Iterator[LiveFeed]:
        """Ends the feed when asked to stop, and tells of outputs' problems as they come and go."""
        ended = threading.Event()

        def supervise() -> None:
            told: list[str] = []
            while not (ended.wait(POLL_S) or self.stop.is_asked):
                status = outputs.status
                problems = [status.problem, *(it.problem for it in status.deliveries)]
                if problems != told and any([*problems, *told]):
                    tell("\n".join(status.lines()))
                told = problems
            feed.close()

        threading.Thread(target=supervise, daemon=True).start()
        try:
            yield feed
        finally:
            ended.set()

    def _tell(self, event: Event) -> None:
        is_result = event.kind in ("in", "out", "pass", "fail") and not self.as_json
        advice = ". Trying again." if event.kind == "lost" else ""
        try:
            (say if is_result else tell)(
                f"{event.time[:19].replace('T', ' ')}  {event.text}{advice}"
            )
        except SystemExit:  # For a closed stdout. It would end only this thread.
            self._has_no_reader = self.stop.is_asked = True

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
        for line in (*report.notes, *report.faults):
            tell(str(line))
        if report.fault_count:
            raise DarkloomError(f"{counted(report.fault_count, 'file')} could not be read in full.")
        if unsaved:
            raise DarkloomError("Not all events could be stored.")
        if report.was_stopped:
            self._end_early(f"Stopped before the end, after {counted(report.frames, 'frame')}.")

    def _end_early(self, note: str) -> None:
        tell(note)
        if self.stop.by_keyboard and isinstance(self.source, Path):
            raise typer.Exit(INTERRUPTED)

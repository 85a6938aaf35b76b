"""The report of a pass over a whole file: totals, charts over time, and events with pictures."""

import math
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import darkloom_resources
from darkloom.errors import FileError
from darkloom.files import read_text, write_bytes
from darkloom.live.counting import RegionTotals
from darkloom.live.frame_results import VERDICT_WORDS, FrameResult, LiveSettings
from darkloom.live.verdicts import RuleState
from darkloom.stations.events import Event
from darkloom.stations.outputs.storage import EventStore
from darkloom.stations.timeline import Timeline
from darkloom.vision.palette import class_rgb

MOST_EVENTS = 500
"""Of failures, and of other events. The log has them all."""
MOST_FAULTS, MOST_SERIES = 100, 6
TEMPLATE = Path(darkloom_resources.__file__).parent / "report.html"


class Series(NamedTuple):
    name: str
    colour: str
    values: list[float]


class Chart(NamedTuple):
    title: str
    series: list[Series]
    left_out: int

    @property
    def top(self) -> int:
        """Even, so that the line halfway up stands at a whole number."""
        return 2 * max(math.ceil(max(max(it.values) for it in self.series) / 2), 1)


class Report:
    """Its memory does not grow with the file. `add_event` may come from another thread."""

    def __init__(self, station: str, source: str, model: str, settings: LiveSettings) -> None:
        self.station, self.source, self.model, self.settings = station, source, model, settings
        self.is_of_pictures = self.was_stopped = False
        self.frames, self.seconds, self.took_s = 0, 0.0, 0.0
        self.totals: RegionTotals = {}
        self.rules: Sequence[RuleState] = ()
        self.events: list[Event] = []
        self.event_counts: Counter[bool] = Counter()
        self.faults: list[FileError] = []
        self.fault_count = 0
        self.notes: list[str] = []
        """On other files in a folder, which were passed over."""
        self.path: Path | None = None
        """Once it is written."""
        self._timeline: Timeline | None = None

    def add(self, result: FrameResult) -> None:
        self._timeline = self._timeline or Timeline(1 if self.is_of_pictures else 0.125)
        at = result.frame.number if self.is_of_pictures else result.frame.seconds
        self._timeline.add(at, result, self.settings.threshold)
        self.frames, self.seconds = self.frames + 1, result.frame.seconds
        self.end_with(result)

    def end_with(self, result: FrameResult) -> None:
        self.totals, self.rules = result.totals, result.rules

    def would_list(self, event: Event) -> bool:
        return event.kind != "stop" and self.event_counts[event.kind == "fail"] < MOST_EVENTS

    def add_event(self, event: Event) -> None:
        if self.would_list(event):
            self.events.append(event)
        self.event_counts[event.kind == "fail"] += event.kind != "stop"

    def add_fault(self, fault: FileError) -> None:
        self.fault_count += 1
        if len(self.faults) < MOST_FAULTS:
            self.faults.append(FileError(fault.path, fault.problem, fault.line))  # No traceback.

    def write(self, store: EventStore) -> None:
        """Beside the pass's log and pictures. It needs no script and no network."""
        from jinja2 import Environment, StrictUndefined

        pages = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
        pages.filters["clock"] = clock
        path = store.path("report.html")
        page = pages.from_string(read_text(TEMPLATE, 1)).render(self._context(store))
        write_bytes(path, page.encode(errors="replace"))
        store.keep(path)
        self.path = path

    def _context(self, store: EventStore) -> dict[str, Any]:
        def kept(name: str | None) -> str | None:
            """The disk limit may have taken it."""
            return Path(name).name if name and (store.folder / name).exists() else None

        timeline = self._timeline or Timeline(1)
        return {
            "report": self,
            "made": f"{datetime.now():%Y-%m-%d %H:%M}",
            "charts": _charts(timeline),
            "span": timeline.width * len(timeline.bins),
            "verdicts": [_worst(it.verdicts) for it in timeline.bins],
            "events": [(it, kept(it.snapshot), kept(it.clip)) for it in self.events],
            "unlisted": self.event_counts.total() - len(self.events),
            "words": VERDICT_WORDS,
        }


def clock(seconds: float) -> str:
    minutes, rest = divmod(round(10 * seconds), 600)
    start = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
    return f"{start}:{rest / 10:04.1f}"


def _worst(verdicts: set[str]) -> str | None:
    return next((it for it in ("fail", "unknown", "pass") if it in verdicts), None)


def _charts(timeline: Timeline) -> list[Chart]:
    bins, colours = timeline.bins, dict[str, str]()

    def series(name: str, values: list[float]) -> Series:
        colour = colours.setdefault(name, "#{:02x}{:02x}{:02x}".format(*class_rgb(len(colours))))
        return Series(name, colour, values)

    def means(label: str) -> list[float]:
        """A bin may fall between two frames."""
        values = [0.0]
        for it in bins:
            values.append(it.in_view[label] / it.frames if it.frames else values[-1])
        return values[1:]

    labels, spare = _commonest([it.in_view for it in bins])
    charts = [Chart("In view", [series(it, means(it)) for it in labels], spare)]
    for region in dict.fromkeys(name for it in bins for name, _ in it.entered):
        own = [Counter({k[1]: n for k, n in it.entered.items() if k[0] == region}) for it in bins]
        labels, spare = _commonest(own)
        lines = [series(k, [*accumulate(float(it[k]) for it in own)]) for k in labels]
        charts.append(Chart(f"{region}: in so far", lines, spare))
    return [it for it in charts if it.series]


def _commonest(counts: Sequence[Counter[str]]) -> tuple[list[str], int]:
    """And how many others there are."""
    total = sum(counts, Counter[str]())
    return [key for key, _ in total.most_common(MOST_SERIES)], max(len(total) - MOST_SERIES, 0)

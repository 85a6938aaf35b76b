"""Trying a station on a video or a folder, and showing what came of it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtGui import QImage, QPixmap
from PySide6.QtWidgets import QGridLayout, QLabel, QLayout, QWidget

from darkloom.errors import FileError
from darkloom.inference.predictor import Predictor
from darkloom.live.frame_results import LiveSettings
from darkloom.progress import OnProgress
from darkloom.stations.events import Event
from darkloom.stations.report import Report, clock
from darkloom.stations.saved import SavedStation
from darkloom.stations.whole_files import try_on
from darkloom.vision.pictures import read_reduced
from darkloom.wording import counted
from darkloom_app.background import TaskHandle
from darkloom_app.pages.live.form_fields import Paragraph, default_button, scrolling, shortened
from darkloom_app.widgets.controls import Button, Line, Text, plain_tooltip
from darkloom_app.widgets.dialog import Dialog
from darkloom_app.widgets.layout import STRETCH, Item, column, row, section
from darkloom_app.widgets.messages import Toasts, offer_to_show
from darkloom_app.widgets.picture_view import to_qimage

MOST_PICTURES, MOST_ROWS, MOST_FAULTS = 3, 20, 3
PICTURE_WIDTH, PICTURE_HEIGHT = 216, 162


class _Sample(NamedTuple):
    event: Event
    picture: QImage


def run_trial(
    owner: QWidget,
    toasts: Toasts,
    saved: SavedStation,
    source: Path,
    load: Callable[[OnProgress], Predictor],
    settings: Callable[[Predictor], LiveSettings],
) -> TaskHandle:
    """`load` and `settings` are called on another thread. It ends if `owner` is deleted."""

    def work(on_progress: OnProgress) -> tuple[Report, list[_Sample]]:
        predictor = load(on_progress)
        report = try_on(saved, source, predictor, settings(predictor), on_progress)
        return report, list(islice(_samples(report, saved.events_folder), MOST_PICTURES))

    activity = f"Trying the station on {source.name}"
    return toasts.run(activity, work, lambda done: TrialDialog(owner, *done).show())


class TrialDialog(Dialog):
    def __init__(self, parent: QWidget, report: Report, samples: Sequence[_Sample]) -> None:
        super().__init__(parent, "Trial")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        assert report.path
        parts = [*_faults(report), *_rules(report), *_totals(report), *_events(report, samples)]
        contents = column(*parts, STRETCH)
        buttons = row(
            Button("Show folder", offer_to_show(report.path.parent).action),
            STRETCH,
            Button("Close", self.reject),
            default_button("Open report", offer_to_show(report.path).action),
        )
        title = Line(f"{report.station}: {report.source}", "large")
        self.fill(title, Text(_summary(report), "muted"), scrolling(contents), buttons)
        self.setMinimumWidth(width := MOST_PICTURES * (PICTURE_WIDTH + 8) + 56)
        self.resize(width, min(contents.totalHeightForWidth(width - 56) + 160, 640))


def _samples(report: Report, folder: Path) -> Iterator[_Sample]:
    """Failures first. The disk limit may have taken a picture."""
    events = sorted(report.events, key=lambda it: it.kind != "fail")
    firsts = {it.snapshot: it for it in reversed(events) if it.snapshot}
    for event in (it for it in events if it.snapshot and firsts[it.snapshot] is it):
        with suppress(FileError):
            pixels = read_reduced(
                folder / str(event.snapshot), 2 * PICTURE_WIDTH, 2 * PICTURE_HEIGHT
            )
            yield _Sample(event, _fitted(to_qimage(pixels)))


def _fitted(image: QImage) -> QImage:
    """With twice the pixels that it covers, so that it is sharp on any screen."""
    keep, smooth = Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation
    fitted = image.scaled(2 * PICTURE_WIDTH, 2 * PICTURE_HEIGHT, keep, smooth)
    fitted.setDevicePixelRatio(2)
    return fitted


def _summary(report: Report) -> str:
    if report.is_of_pictures:
        return f"{counted(report.frames, 'picture')}, checked in {report.took_s:.1f} s"
    length = f"{counted(report.frames, 'frame')}, {clock(report.seconds)} long"
    return f"{length}, watched in {report.took_s:.1f} s"


def _faults(report: Report) -> list[Item]:
    if not report.faults:
        return []
    lines = [f"{it.path.name} {it.problem}" for it in report.faults[:MOST_FAULTS]]
    more = [f"… and {rest:,} more."] if (rest := report.fault_count - len(lines)) else []
    heading = "These results are incomplete."
    return [8, Paragraph("\n".join([heading, *lines, *more]), "warning")]


def _rules(report: Report) -> list[Item]:
    unit = "pictures" if report.is_of_pictures else "changes of verdict"
    rows = [
        (it.name, "parts" if rule.each == "part" else unit, f"{it.passed:,}", f"{it.failed:,}")
        for rule, it in zip(report.settings.rules, report.rules, strict=False)
    ]
    return _table(("Rule", "Counted in", "Passed", "Failed"), rows)


def _totals(report: Report) -> list[Item]:
    rows: list[Sequence[str]] = []
    for region in report.settings.regions:
        totals = sorted(report.totals.get(region.name, {}).items(), key=lambda it: -it[1].entered)
        own = [(region.name, label, f"{it.entered:,}", f"{it.left:,}") for label, it in totals]
        rows += own or [(region.name, "nothing", "0", "0")]
    columns = 3 if report.is_of_pictures else 4  # Nothing leaves a still picture.
    return _table(("Region", "Class", "In", "Out")[:columns], [it[:columns] for it in rows])


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> list[Item]:
    """Two columns of names, and then numbers."""
    grid = QGridLayout()
    grid.setVerticalSpacing(4)
    for down, cells in enumerate([headings, *rows[:MOST_ROWS]]):
        for across, words in enumerate(cells):
            cell = Line(words, "" if down else "section")
            if across >= 2:
                cell.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
            grid.addWidget(cell, down, across)
    for across, share in enumerate((4, 3, 1, 1)):
        grid.setColumnStretch(across, share)
    rest = len(rows) - MOST_ROWS
    more = [Text(f"… and {rest:,} more in the report.", "note")] if rest > 0 else []
    return [8, grid, *more] if rows else []


def _events(report: Report, samples: Sequence[_Sample]) -> list[Item]:
    if not (report.settings.rules or report.settings.regions):
        return [
            8,
            Paragraph("Nothing was counted or judged. Draw a line or a zone, or add a rule."),
        ]
    title = section(counted(report.event_counts.total(), "event"))
    return [8, title, row(*(_card(it, report) for it in samples), STRETCH)]


def _card(sample: _Sample, report: Report) -> QLayout:
    event, picture = sample.event, QLabel()
    picture.setPixmap(QPixmap.fromImage(sample.picture))
    picture.setAccessibleName(event.text)
    place = Line(event.source if report.is_of_pictures else clock(event.seconds or 0), "note")
    text = Text(shortened(event.text), "bad" if event.kind == "fail" else "", wrap=True)
    text.setToolTip(plain_tooltip(event.text))
    for widget in (picture, place, text):
        widget.setFixedWidth(PICTURE_WIDTH)
    return column(picture, place, text, STRETCH, gap=4)

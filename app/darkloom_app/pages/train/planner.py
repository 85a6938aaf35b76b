"""Keeps the preview of the next run up to date with the labels and the settings."""

from contextlib import suppress
from dataclasses import dataclass

from PySide6.QtCore import QObject, QRectF, Signal
from PySide6.QtGui import QColor

from darkloom.datasets.records import Dataset, Origin, Split
from darkloom.datasets.splits import SHARES
from darkloom.errors import DarkloomError
from darkloom.progress import OnProgress
from darkloom.project.training import with_project_mirror
from darkloom.runs.creation import statistics_ahead
from darkloom.runs.preview import CLOSE_UP_SIZE, CloseUp, RunPreview, samples, smallest_object
from darkloom.runs.request import Settings
from darkloom.runs.untrained import untrained_class_warnings
from darkloom.training.dataset_statistics import DatasetStatistics
from darkloom.vision.boxes import Box
from darkloom_app.background import BackgroundTask, TaskHandle
from darkloom_app.open_project.document import Document
from darkloom_app.pages.train.picture_grid import GridPicture
from darkloom_app.widgets.boxes import Shape, rect_of
from darkloom_app.widgets.picture_view import to_qimage

_RING_GAP_PX = 3


@dataclass(frozen=True)
class NextRunPlan:
    """The pictures are left out if they cannot be read."""

    stats: DatasetStatistics
    preview: RunPreview
    samples: list[GridPicture]
    smallest: tuple[CloseUp, GridPicture] | None
    mirror_is_answered: bool
    warnings: list[str]


class Planner(QObject):
    planned = Signal(NextRunPlan)
    failed = Signal(Exception)

    def __init__(self, owner: QObject, document: Document) -> None:
        super().__init__(owner)
        self.plan: NextRunPlan | None = None
        self._document = document
        self._asked: tuple[int, Settings, float | None, int] | None = None
        self._measured: tuple[int, DatasetStatistics, list[str]] | None = None
        self._task = TaskHandle()

    def ask(self, settings: Settings, speed: float | None, shuffle: int) -> None:
        """It costs nothing to ask the same again."""
        revision = self._document.revision
        if self._asked == (asked := (revision, settings, speed, shuffle)):
            return
        self._asked = asked
        colours = [colour for colour, _ in self._document.class_styles().values()]

        def work(on_progress: OnProgress) -> NextRunPlan:
            stats, warnings = self._stats(revision)
            on_progress("Planning", 0, 0)
            answered = with_project_mirror(self._document.project, settings)
            preview = RunPreview.of(answered, stats, speed)
            pictures = _pictures(stats, preview, colours, shuffle)
            return NextRunPlan(stats, preview, *pictures, answered.mirror is not None, warnings)

        self._task.cancel()
        self._task = BackgroundTask(self, work, self._take, self.failed.emit)

    def forget(self) -> None:
        """For a change that neither the labels nor the settings show."""
        self._asked = None

    def _stats(self, revision: int) -> tuple[DatasetStatistics, list[str]]:
        measured = self._measured
        if measured is None or measured[0] != revision:
            dataset = self._document.project.dataset()
            warnings = [*untrained_class_warnings(dataset), *_flattering_val(dataset)]
            measured = self._measured = revision, statistics_ahead(dataset), warnings
        return measured[1:]

    def _take(self, plan: NextRunPlan) -> None:
        self.plan = plan
        self.planned.emit(plan)


def _flattering_val(dataset: Dataset) -> list[str]:
    """Said beforehand, since the pictures that starting moves to val stay there."""
    train = [
        picture.annotations for picture in dataset.labelled(Split.TRAIN) if picture.annotations
    ]
    fair = sum(all(label.origin != Origin.MODEL for label in labels) for labels in train)
    if any(dataset.class_counts(Split.VAL)) or fair >= SHARES[Split.VAL] * len(train):
        return []
    return [
        "Label some of the validation set first. Otherwise the run is scored against labels that a "
        "model proposed, which flatters it."
    ]


def _pictures(
    stats: DatasetStatistics, preview: RunPreview, colours: list[QColor], shuffle: int
) -> tuple[list[GridPicture], tuple[CloseUp, GridPicture] | None]:
    def shape(rect: QRectF, class_index: int) -> Shape:
        return Shape(0, rect, colours[class_index % len(colours)], "")

    cells, smallest = [], None
    with suppress(DarkloomError):
        for pixels, truth in zip(*samples(stats, preview.config, shuffle), strict=True):
            shapes = [shape(rect_of(Box.around(*row[:4])), int(row[4])) for row in truth.tolist()]
            cells.append(GridPicture(to_qimage(pixels), shapes))
    with suppress(DarkloomError):
        close_up = smallest_object(stats, preview.config)
        # Wide of the object, which an outline would otherwise cover.
        sides = (side + 2 * _RING_GAP_PX for side in (close_up.box.width, close_up.box.height))
        ring = Box.around(*close_up.box.centre, *sides).scaled(*(1 / it for it in CLOSE_UP_SIZE))
        shapes = [shape(rect_of(ring), close_up.class_index)]
        smallest = close_up, GridPicture(to_qimage(close_up.pixels), shapes)
    return cells, smallest

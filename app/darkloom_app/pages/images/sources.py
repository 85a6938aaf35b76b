"""Bringing pictures into the open project, and keeping it in step with its folders."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtWidgets import QWidget

from darkloom.datasets.formats import CLASS_FOLDERS, PICTURES_ONLY
from darkloom.datasets.formats.archives import is_zip
from darkloom.datasets.formats.unread import UnreadLabels
from darkloom.datasets.records import LabelKind
from darkloom.errors import FileError, UnknownEncoding
from darkloom.progress import OnProgress
from darkloom.project.importing import import_pictures, import_source, rescans
from darkloom.project.importing.report import ImportReport
from darkloom.project.importing.sorted_pictures import (
    FoundClasses,
    find_classes,
    import_as_a_class,
    import_video_of_a_class,
)
from darkloom.vision.finding import is_picture
from darkloom.vision.frame_picking import USUAL_PICKING
from darkloom.vision.video import is_video
from darkloom.wording import counted
from darkloom_app.background import BackgroundTask, TaskHandle, post
from darkloom_app.open_project.document import Document
from darkloom_app.open_project.opening import Opened
from darkloom_app.pages.images.report import ImportReportCard
from darkloom_app.pages.images.video_dialog import VideoDialog
from darkloom_app.widgets.classes_dialog import ClassesDialog
from darkloom_app.widgets.encoding_dialog import offer_encodings
from darkloom_app.widgets.file_dialogs import ask_for_files, ask_for_folder
from darkloom_app.widgets.messages import Offer, Toasts
from darkloom_app.wording import short_path

FIRST_PICTURES_MS = 300
"""The first thumbnails get the processor to themselves for this long."""


Job = Callable[..., ImportReport]
"""It takes `on_progress` and, if it reads labels, `encoding`."""


class Sources(QObject):
    """Its jobs run one after another, so that none waits on another for the database."""

    added = Signal()
    """After an import that the user asked for."""
    busy_changed = Signal()

    def __init__(
        self, page: QWidget, document: Document, toasts: Toasts, report: ImportReportCard
    ) -> None:
        super().__init__(page)
        self._page, self._document, self._toasts, self._report = page, document, toasts, report
        self._project = document.project
        self._waiting: list[Callable[[], BackgroundTask]] = []
        self._job = TaskHandle()
        self._total: ImportReport | None = None

    @property
    def is_busy(self) -> bool:
        return self._job.running

    def begin(self, opened: Opened) -> None:
        if opened.report:
            self._tell(opened.report, self._where_it_is_kept)
        elif opened.video:
            QTimer.singleShot(0, self, partial(self.add, [opened.video]))
        else:
            QTimer.singleShot(FIRST_PICTURES_MS, self, self._catch_up)

    def ask_for_folder(self) -> None:
        if folder := ask_for_folder(self._page, "Add a folder of pictures"):
            self.add([folder])

    def ask_for_files(self) -> None:
        self.add(ask_for_files(self._page, "Add pictures, videos, zips or labels"))

    def offer(self, paths: Sequence[Path]) -> None:
        """For a drop, which may have been meant to open them. A video is asked about anyway."""
        if all(map(is_video, paths)):
            QTimer.singleShot(0, self, partial(self.add, paths))  # Once the drag has ended.
        else:
            what = f"these {counted(len(paths), 'item')}" if paths[1:] else f"“{paths[0].name}”"
            offer = Offer("Add them", partial(self.add, paths))
            self._toasts.tell(f"Add the pictures of {what} to this project?", offer)

    def add(self, paths: Sequence[Path], format: str | None = None) -> None:
        """Asks first whether folders are classes, if they look so and the project can hold such."""
        document, holds_classes = self._document, self._document.label_kind == LabelKind.CLASSES
        is_boxed = not holds_classes and document.has_labels
        if format or is_boxed or not any(path.is_dir() or is_zip(path) for path in paths):
            self._add(paths, format)
            return

        def ask(found: FoundClasses | None) -> None:
            if not found:
                self._add(paths, None)
                return
            are_classes = ClassesDialog(self._page, found.counts, may_box=not holds_classes).ask()
            if are_classes:
                self.add_classes(paths, found)
            elif are_classes is not None:
                self._add(paths, PICTURES_ONLY if holds_classes else None)

        known = [info.name for info in document.classes] if holds_classes else []
        self._toasts.run("Adding pictures", partial(find_classes, paths, known), ask)

    def add_classes(self, paths: Sequence[Path], found: FoundClasses) -> None:
        if found.are_the_sources:
            for path in paths:
                self._queue(partial(import_as_a_class, self._project, path))
        else:
            self._add(paths, CLASS_FOLDERS)

    def _add(self, paths: Sequence[Path], format: str | None) -> None:
        project = self._project
        videos = [path for path in paths if is_video(path) and path.is_file()]
        answer = VideoDialog(self._page, videos, self._document).ask() if videos else None
        if videos and answer is None:
            return
        picking, class_id = answer or (USUAL_PICKING, None)
        pictures = {path: None for path in paths if is_picture(path) and path.is_file()}
        if pictures:
            self._queue(partial(import_pictures, project, list(pictures)))
        for path in (path for path in paths if path not in pictures):
            if class_id and path in videos:
                self._queue(partial(import_video_of_a_class, project, path, picking, class_id))
            else:
                self._queue(partial(import_source, project, path, format, picking=picking), path)

    def rescan(self) -> None:
        """Of every folder, even if only its labels or the contents of its files have changed."""
        project, start = self._project, partial(self._rescan, is_asked_for=True)
        BackgroundTask(self, lambda _: rescans.watched_folders(project), start, self._toasts.warn)

    def _catch_up(self) -> None:
        find = partial(rescans.changed_folders, self._project)
        BackgroundTask(self, find, partial(self._rescan, is_asked_for=False), self._toasts.warn)

    def _rescan(self, folders: list[rescans.Watched], *, is_asked_for: bool) -> None:
        if is_asked_for and not folders:
            self._toasts.tell("No folder of this project is there to look in.")
        show_more = partial(post, self, self._document.reload)
        for folder in folders:
            job = partial(rescans.rescan, self._project, folder, on_staged=show_more)
            place = self._where_it_is_kept if folder.listing == rescans.UNFINISHED else ""
            self._queue(job, folder.path, place, is_asked_for=is_asked_for)

    def _queue(
        self, job: Job, source: Path | None = None, place: str = "", *, is_asked_for: bool = True
    ) -> None:
        def work(on_progress: OnProgress) -> ImportReport:
            try:
                return job(on_progress=on_progress).with_groups()
            finally:
                post(self, self.busy_changed.emit)  # Nothing else is heard of a cancelled job.

        def tell(report: ImportReport) -> None:
            self._total = self._total + report if self._total else report
            if is_asked_for or report.is_news:
                self._tell(self._total, place)

        def finish(report: ImportReport) -> None:
            self._document.reload()
            tell(report)
            if is_asked_for:
                self.added.emit()
            self._next()

        def retry(encoding: str) -> None:
            self._queue(partial(job, encoding=encoding), source, place)

        def fail(error: Exception) -> None:
            if isinstance(error, UnknownEncoding):
                offer_encodings(self._toasts, error, retry)
            elif source and (isinstance(error, UnreadLabels) or place):
                offer = Offer("Add without labels", partial(self.add, [source], PICTURES_ONLY))
                self._toasts.warn(error, offer)
            else:
                self._toasts.warn(error)
            if isinstance(error, FileError) and is_asked_for and (self._total or self._waiting):
                tell(ImportReport(PICTURES_ONLY, [error]))  # Only the last few toasts stay.
            self._next()

        if not self._job.running:
            self._waiting, self._total = [], None  # Cancel has stopped any that were waiting.
        self._waiting.append(lambda: self._toasts.run("Adding pictures", work, finish, fail))
        if not self._job.running:
            self._next()

    def _next(self) -> None:
        self._job = self._waiting.pop(0)() if self._waiting else TaskHandle()
        self.busy_changed.emit()

    @property
    def _where_it_is_kept(self) -> str:
        return f"Your files stay as they are. The project is {short_path(self._project.folder)}"

    def _tell(self, report: ImportReport, place: str) -> None:
        self._report.tell(report.sentence, place, report.groups)

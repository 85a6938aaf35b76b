"""Keeps the Darknet files beside the pictures in step with the document, if the user asks."""

from functools import partial

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction

from darkloom.errors import DarkloomError, FileError
from darkloom.progress import OnProgress
from darkloom.project.edits import Touched
from darkloom.project.sidecars import are_kept, set_kept, update_sidecars
from darkloom.project.sidecars.folder import SidecarReport
from darkloom_app.background import BackgroundTask, TaskSlot
from darkloom_app.open_project.document import Document
from darkloom_app.widgets.messages import Offer, Toasts
from darkloom_app.wording import short_path


class SidecarKeeper(QObject):
    """`action` is the checkable menu entry that turns it on and off."""

    def __init__(self, document: Document, toasts: Toasts) -> None:
        super().__init__(document)
        self._project, self._toasts = document.project, toasts
        self._waiting: set[int] | None = set()
        """The pictures whose files are behind, or None for all."""
        self._updating = TaskSlot(self, self._fail)
        self._told: set[str] = set()
        self.action = QAction("Keep Darknet .txt files beside the pictures", self, checkable=True)
        self.action.triggered.connect(self._switch)
        document.edited.connect(self._follow)
        document.reloaded.connect(self._catch_up)
        BackgroundTask(self, lambda _: are_kept(self._project), self._begin, toasts.warn)

    def _begin(self, is_kept: bool) -> None:
        self.action.setChecked(is_kept)
        self._catch_up()

    def _switch(self, is_kept: bool) -> None:
        def finish(_: None) -> None:
            self.action.setChecked(is_kept)
            if is_kept:
                self._update_all(replace=False)

        def fail(error: Exception) -> None:
            self.action.setChecked(not is_kept)
            self._toasts.warn(error)

        BackgroundTask(self, lambda _: set_kept(self._project, is_kept), finish, fail)

    def _update_all(self, replace: bool) -> None:
        """The user asked for it, so its progress and its outcome are shown."""

        def work(on_progress: OnProgress) -> SidecarReport:
            return update_sidecars(self._project, None, replace, on_progress)

        def finish(report: SidecarReport) -> None:
            news = "The label files beside the pictures now follow every edit."
            if report.backup and report.changed:
                news += f" The replaced ones are in {short_path(report.backup)}."
            self._toasts.tell(news)
            self._told.clear()
            self._warn(report)

        self._toasts.run("Writing label files", work, finish)

    def _follow(self, touched: Touched) -> None:
        if touched.classes:
            self._waiting = None
        elif self._waiting is not None:
            self._waiting |= touched.pictures
        self._update_waiting()

    def _catch_up(self) -> None:
        self._waiting = None
        self._update_waiting()

    def _update_waiting(self) -> None:
        if self._updating.running:
            return
        ids, self._waiting = self._waiting, set()
        if self.action.isChecked() and ids != set():
            # It reports no progress, so closing the project does not stop it halfway.
            self._updating.start(lambda _: update_sidecars(self._project, ids), self._finish)

    def _finish(self, report: SidecarReport) -> None:
        self._warn(report)
        self._update_waiting()

    def _fail(self, error: Exception) -> None:
        self._toasts.warn(error, Offer("Try again", self._catch_up))
        self._update_waiting()

    def _warn(self, report: SidecarReport) -> None:
        replace = Offer("Replace", partial(self._update_all, replace=True))
        retry = Offer("Try again", partial(self._update_all, replace=False))
        for notes, offer in ((report.conflicts, replace), (report.problems, retry)):
            if fresh := [note for note in notes if str(note) not in self._told]:
                self._told.update(map(str, fresh))
                self._toasts.warn(_summed_up(fresh), offer)


def _summed_up(notes: list[FileError]) -> DarkloomError:
    more = f" There is such trouble with {len(notes) - 1:,} more." if notes[1:] else ""
    return DarkloomError(f"{short_path(notes[0].path)} {notes[0].problem}{more}")

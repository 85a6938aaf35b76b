"""Looks after the open project: backs it up, and notices what commands do to it."""

import time
from functools import partial

from PySide6.QtCore import QObject, QTimer

from darkloom.files import remove_drafts
from darkloom.project import backups
from darkloom.project.pixel_ranges import refresh_pixel_ranges
from darkloom_app.background import BackgroundTask
from darkloom_app.open_project.document import Document
from darkloom_app.widgets.messages import Toasts

FIRST_BACKUP_MS = 5_000
"""The first pictures get the processor to themselves for this long."""
BACKUP_INTERVAL_MS = 5 * 60_000
LOOK_INTERVAL_MS = 2_000
DRAFT_LIFE_S = 24 * 3600
CHANGED_ELSEWHERE = "A command has changed this project. The window shows the result."


class Safekeeper(QObject):
    def __init__(self, document: Document, toasts: Toasts) -> None:
        super().__init__(document)
        self._document, self._project, self._toasts = document, document.project, toasts
        self._told: set[str] = set()
        if not self._project.database.is_read_only:
            QTimer.singleShot(FIRST_BACKUP_MS, self, self._back_up)
            QTimer.singleShot(LOOK_INTERVAL_MS, self, self._look)
            measure = partial(refresh_pixel_ranges, self._project.database)
            BackgroundTask(self, measure, self._take_ranges, self._warn)

    def _take_ranges(self, have_changed: bool) -> None:
        if have_changed:
            self._document.reload()

    def _back_up(self) -> None:
        project = self._project
        folders = project.media_folder, project.runs_folder, project.folder / backups.FOLDER

        def work() -> None:
            for folder in folders:
                remove_drafts(folder, older_than=time.time() - DRAFT_LIFE_S)
            project.database.check_writable()
            backups.back_up(project.database.path)

        QTimer.singleShot(BACKUP_INTERVAL_MS, self, self._back_up)
        BackgroundTask(self, lambda _: work(), lambda _: self._told.clear(), self._warn)

    def _look(self) -> None:
        def work() -> bool:
            self._project.database.check_writable()
            return self._project.database.was_changed_elsewhere()

        def finish(was_changed: bool) -> None:
            QTimer.singleShot(LOOK_INTERVAL_MS, self, self._look)
            if was_changed:
                self._document.reload()
                self._toasts.tell(CHANGED_ELSEWHERE)

        def fail(error: Exception) -> None:
            self._warn(error)
            finish(False)

        BackgroundTask(self, lambda _: work(), finish, fail)

    def _warn(self, error: Exception) -> None:
        """Once, although it is tried again and again."""
        if str(error) not in self._told:
            self._told.add(str(error))
            self._toasts.warn(error)

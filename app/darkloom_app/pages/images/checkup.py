"""The project's health findings, checked again whenever they are in use and out of date."""

from PySide6.QtCore import QObject, Signal

from darkloom.project.health import check
from darkloom.project.health.findings import Finding, Kind
from darkloom_app.background import TaskSlot
from darkloom_app.open_project.document import Document

_GRAVE = (Kind.MISSING, Kind.UNREADABLE, Kind.LEAKS)


def tone_of(finding: Finding) -> str:
    return "bad" if finding.kind in _GRAVE else "warning"


class Checkup(QObject):
    changed = Signal()
    progressed = Signal(str, int, int)

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document = document
        self.findings: list[Finding] = []
        self.error: Exception | None = None
        self._revision: int | None = None
        self._task = TaskSlot(self, self._fail)

    @property
    def is_fresh(self) -> bool:
        """A fix that was worked out before the last edit could undo that edit's work."""
        is_current = self._revision == self._document.own_revision
        return is_current and not self._task.running and not self.error

    def refresh(self) -> None:
        if self._revision != self._document.own_revision:
            self.check()

    def check(self) -> None:
        project, unreadable = self._document.project, self._document.summary.unreadable
        self._revision, self.error = self._document.own_revision, None
        self._task.start(
            lambda progress: (check(project, progress), project.summary().unreadable != unreadable),
            lambda outcome: self._take(*outcome),
            self.progressed.emit,
        )
        self.changed.emit()

    def _take(self, findings: list[Finding], files_changed: bool) -> None:
        self.findings = findings
        if files_changed:
            self._document.reload()
        self.changed.emit()

    def _fail(self, error: Exception) -> None:
        self.error = error
        self.changed.emit()

"""Asks which of a project's backups to restore."""

from pathlib import Path

from PySide6.QtGui import QColor
from PySide6.QtWidgets import QWidget

from darkloom.errors import FileError
from darkloom.project.backups import Backup, Occasion, list_backups
from darkloom_app.background import BackgroundTask
from darkloom_app.log import explain
from darkloom_app.widgets import theme
from darkloom_app.widgets.controls import Button, Line, Text
from darkloom_app.widgets.dialog import Dialog
from darkloom_app.widgets.table import Cell, Table, TableRow
from darkloom_app.wording import moment

EXPLANATION = (
    "Restoring brings back the classes, labels and splits of that moment. The present ones are "
    "kept as another backup, and picture files and runs stay as they are."
)
NONE_YET = "There is no backup yet. One is made every few minutes while you work on a project."

_Counted = list[tuple[Backup, tuple[int, int] | None]]


class BackupDialog(Dialog):
    def __init__(self, parent: QWidget, project_folder: Path) -> None:
        super().__init__(parent)
        self.setFixedWidth(560)
        self._words = Text(EXPLANATION, "muted", wrap=True)
        self._table = Table("Backup list", ("Made", "Kind", "Pictures", "Labels"))
        self._table.setFixedHeight(280)
        self._restore = Button("Restore", self.accept, look="primary")
        self._restore.setEnabled(False)
        title = Line(f"Backups of {project_folder.name}", "large")
        self.fill(title, self._words, self._table, self.cancel_or(self._restore), gap=12)
        BackgroundTask(self, lambda _: _read(project_folder), self._show, self._fail)

    def ask(self) -> Backup | None:
        return self._table.key if self.is_accepted() else None

    def _show(self, found: _Counted) -> None:
        self._table.show_rows([_row(*each) for each in found])
        self._restore.setEnabled(bool(found))
        if not found:
            self._words.setText(NONE_YET)
            self._table.hide()
            self.adjustSize()

    def _fail(self, error: Exception) -> None:
        self._words.setText(explain(error))


def _read(project_folder: Path) -> _Counted:
    return [(backup, _counts(backup)) for backup in list_backups(project_folder)]


def _counts(backup: Backup) -> tuple[int, int] | None:
    try:
        return backup.counts()
    except FileError:
        return None


def _row(backup: Backup, counts: tuple[int, int] | None) -> TableRow:
    colours = theme.colours()
    colour = colours.faint if backup.occasion == Occasion.AUTOMATIC else colours.accent
    kind = backup.occasion.capitalize() if counts else "Damaged"
    figures = [Cell(f"{count:,}", count) for count in counts] if counts else [Cell("–", -1)] * 2
    cells = [Cell(moment(backup.time), backup.number), Cell(kind, kind), *figures]
    return TableRow(backup, QColor(colour if counts else colours.bad), cells)

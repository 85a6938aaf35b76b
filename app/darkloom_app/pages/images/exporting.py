"""Exporting the project from the window."""

from itertools import count
from pathlib import Path

from PySide6.QtWidgets import QFileDialog

from darkloom.datasets.formats import ExportReport, export_dataset
from darkloom.progress import OnProgress
from darkloom.project.project import Project
from darkloom_app.pages.images.report import Report
from darkloom_app.widgets.messages import Toasts
from darkloom_app.wording import counted, short_path


def ask_and_export(project: Project, format: str, toasts: Toasts, report: Report) -> None:
    """Into a new folder, inside the one that the user picks."""
    if not (parent := QFileDialog.getExistingDirectory(report.window(), "Export into a folder")):
        return
    names = (f"{project.name} {format}" + f" {n}" * (n > 1) for n in count(1))
    out = next(path for name in names if not (path := Path(parent, name)).exists())

    def export(on_progress: OnProgress) -> ExportReport:
        return export_dataset(project.dataset(), out, format, on_progress)

    def finish(done: ExportReport) -> None:
        what = f"{counted(done.pictures, 'picture')} and {counted(done.boxes, 'box')}"
        report.tell(f"Exported {what}.", f"They are in {short_path(out)}", done.notes)

    toasts.run("Exporting", export, finish)

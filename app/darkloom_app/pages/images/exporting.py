"""Exporting the project from the window."""

from darkloom.datasets.file_names import free_path
from darkloom.datasets.formats import ExportReport
from darkloom.progress import OnProgress
from darkloom.project.exporting import export_project
from darkloom.project.project import Project
from darkloom.wording import counted
from darkloom_app.pages.images.report import ImportReportCard
from darkloom_app.widgets.file_dialogs import ask_for_folder
from darkloom_app.widgets.messages import Toasts
from darkloom_app.wording import short_path


def ask_and_export(project: Project, format: str, toasts: Toasts, report: ImportReportCard) -> None:
    """Into a new folder, inside the one that the user picks."""
    if not (parent := ask_for_folder(report.window(), "Export into a folder")):
        return
    out = free_path(parent, f"{project.name} {format}")

    def export(on_progress: OnProgress) -> ExportReport:
        return export_project(project, out, format, on_progress)

    def finish(done: ExportReport) -> None:
        what = f"{counted(done.pictures, 'picture')} and {counted(done.labels, 'label')}"
        report.tell(f"Exported {what}.", f"They are in {short_path(out)}", done.notes)

    toasts.run("Exporting", export, finish)

"""Writing a project's pictures and labels for another tool."""

from pathlib import Path

from darkloom.datasets.formats import ExportReport, export_dataset
from darkloom.errors import FileError
from darkloom.progress import OnProgress, unwatched
from darkloom.project.importing.rescans import watched_folders
from darkloom.project.pixel_ranges import refresh_pixel_ranges
from darkloom.project.project import Project


def export_project(
    project: Project, out: Path, format: str, on_progress: OnProgress = unwatched
) -> ExportReport:
    _refuse_watched_folders(project, out)
    refresh_pixel_ranges(project.database, on_progress)
    report = export_dataset(project.dataset(), out, format, on_progress)
    if unreadable := project.summary().unreadable:
        report.notes.append(f"Unreadable pictures left out: {unreadable:,}.")
    return report


def _refuse_watched_folders(project: Project, out: Path) -> None:
    around = out.resolve().parents
    for folder in watched_folders(project):
        # A scan does not go into a project that lies below its folder.
        is_shielded = project.folder in around and folder.path in project.folder.parents
        if folder.path in around and not is_shielded:
            raise FileError(
                folder.path,
                "is scanned for new pictures, so an export inside it would come back as "
                "duplicates. Choose a folder outside it.",
            )

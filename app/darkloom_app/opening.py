"""The ways into a project. Each is slow, and runs in the background."""

from dataclasses import dataclass
from pathlib import Path

from darkloom.errors import FileError
from darkloom.progress import OnProgress
from darkloom.project import library
from darkloom.project.importing import ImportReport
from darkloom.project.project import Project
from darkloom.vision.pictures import is_picture
from darkloom_app.document import Contents


@dataclass(frozen=True)
class Opened:
    contents: Contents
    report: ImportReport | None = None


def open_path(path: Path, on_progress: OnProgress) -> Opened:
    """A project, a folder of pictures, or a file in such a folder."""
    if not path.exists():
        raise FileError(path, "does not exist.")
    folder = path if path.is_dir() else path.parent
    if Project.exists(folder):
        return Opened(Contents.read(Project.open(folder)))
    if not path.is_dir() and not is_picture(path):
        raise FileError(path, "is not a folder. Choose the folder that holds your pictures.")
    project, report = library.open_folder(folder, on_progress)
    return Opened(Contents.read(project), report if report.pictures or report.boxes else None)


def open_sample(on_progress: OnProgress) -> Opened:
    return Opened(Contents.read(library.open_sample(on_progress)))


def open_for_camera(on_progress: OnProgress) -> Opened:
    return Opened(Contents.read(library.new_project("Camera")))

"""The ways into a project. Each is slow, as is importing them, so both happen in the background."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from darkloom.errors import FileError
from darkloom.progress import OnProgress
from darkloom.project import library
from darkloom.project.importing import ImportReport
from darkloom.project.project import Project
from darkloom.project.records import ClassInfo, PictureInfo, Summary
from darkloom.vision.pictures import is_picture


@dataclass(frozen=True)
class Contents:
    """Slow to read for a large project, so it is read in the background."""

    project: Project
    pictures: list[PictureInfo]
    classes: list[ClassInfo]
    summary: Summary

    @classmethod
    def read(cls, project: Project) -> Self:
        return cls(project, project.pictures(), project.classes(), project.summary())


@dataclass(frozen=True)
class Opened:
    contents: Contents
    report: ImportReport | None = None


def open_path(path: Path, on_progress: OnProgress) -> Opened:
    """A project, a folder of pictures, or a picture in such a folder."""
    if not path.exists():
        raise FileError(path, "does not exist.")
    if Project.exists(path):
        return Opened(Contents.read(Project.open(path)))
    if not path.is_dir() and not is_picture(path):
        raise FileError(path, "is not a folder. Choose the folder that holds your pictures.")
    project, report = library.open_folder(path if path.is_dir() else path.parent, on_progress)
    is_news = report.pictures or report.boxes
    return Opened(Contents.read(project), report if is_news else None)


def open_sample(on_progress: OnProgress) -> Opened:
    return Opened(Contents.read(library.open_sample(on_progress)))


def open_for_camera() -> Opened:
    return Opened(Contents.read(library.new_project("Camera")))

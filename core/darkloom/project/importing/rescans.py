"""Keeping a project in step with its folders, and showing a large one before it is all read.

Pictures that are shown early are "staged": they have yet to get their labels and splits. The
rescan that follows gives them both, and one that is cancelled is taken up at the next opening.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from sqlalchemy import select

from darkloom.datasets.file_names import is_storable
from darkloom.datasets.formats import IMPORT_FORMATS
from darkloom.datasets.formats.mask_files import may_be_mask
from darkloom.datasets.scanning import FileScan, listing_of, scan_picture
from darkloom.files import MEGABYTE
from darkloom.progress import OnProgress, reported, unwatched
from darkloom.project import folders
from darkloom.project.edits import Touched
from darkloom.project.edits.class_edits import SetLabelKind
from darkloom.project.importing import rescan_folder
from darkloom.project.importing.merging import insert_staged
from darkloom.project.importing.report import ImportReport
from darkloom.project.label_kinds import read_label_kind
from darkloom.project.project import Project
from darkloom.project.rows import among_texts
from darkloom.project.schema import FolderRow, PictureRow, RemovedRow, file_columns
from darkloom.vision.finding import is_picture, walk

MOST_PICTURES_TO_WAIT_FOR = 400
MOST_MB_TO_WAIT_FOR = 40
FIRST_PICTURES = 40
FIRST_BATCH_S = 0.05
BATCH_S = 1.0
UNFINISHED = ""
"""The listing of a folder that has never been read to the end."""


@dataclass(frozen=True)
class Watched:
    """A folder that was imported whole."""

    path: Path
    format: str | None
    listing: str


def is_large(folder: Path) -> bool:
    """Whether reading all of it first would keep someone waiting."""
    size = 0
    for count, path in enumerate(_pictures_in(folder, in_order=False), 1):
        size += path.stat().st_size if path.exists() else 0
        if count > MOST_PICTURES_TO_WAIT_FOR or size > MOST_MB_TO_WAIT_FOR * MEGABYTE:
            return True
    return False


def stage_first_pictures(project: Project, folder: Path) -> None:
    """About a screenful, into a project that has none."""
    with project.database.writing() as session:
        id = folders.folder_id(session, folder, project.folder)
        session.get_one(FolderRow, id).listing = UNFINISHED
    first = islice(_sure_pictures_in(folder), FIRST_PICTURES)
    _stage(project, folder, next(_scanned(first, FIRST_BATCH_S), {}))


def start_again(project: Project, folder: Path, format: str) -> None:
    """Have the next rescan read a folder in this format, whose kind of label is set at once."""
    with project.database.writing() as session:
        if format in IMPORT_FORMATS:
            SetLabelKind(IMPORT_FORMATS[format].label_kind).apply(session, Touched())
        row = session.get_one(FolderRow, folders.folder_id(session, folder, project.folder))
        row.listing, row.format = UNFINISHED, format


def watched_folders(project: Project) -> list[Watched]:
    """Those that are there now."""
    with project.database.reading() as session:
        kind = read_label_kind(session)  # It may have changed since a format was forced.
        unfit = {name for name, it in IMPORT_FORMATS.items() if it.label_kind != kind}
        found = []
        for row in session.scalars(select(FolderRow).order_by(FolderRow.id)):
            if row.listing is not None:
                format = None if (row.format or "").lower() in unfit else row.format
                found.append(Watched(Path(row.path), format, row.listing))
    return [folder for folder in found if folder.path.is_dir()]


def changed_folders(project: Project, on_progress: OnProgress = unwatched) -> list[Watched]:
    """Those in which pictures have come, gone or been renamed. No picture is read."""
    return [
        folder
        for folder in watched_folders(project)
        if folder.listing == UNFINISHED or folder.listing != listing_of(folder.path, on_progress)
    ]


def rescan(
    project: Project,
    folder: Watched,
    on_progress: OnProgress = unwatched,
    on_staged: Callable[[], object] = lambda: None,
    encoding: str | None = None,
) -> ImportReport:
    """`on_staged` is called whenever more pictures can be seen."""
    if folder.listing == UNFINISHED:
        paths = list(_sure_pictures_in(folder.path))
        for scans in _scanned(reported(paths, "Finding pictures", on_progress), BATCH_S):
            _stage(project, folder.path, scans)
            on_staged()
        del paths
    return rescan_folder(project, folder.path, folder.format, on_progress, encoding)


def _pictures_in(folder: Path, *, in_order: bool = True) -> Iterator[Path]:
    paths = (here / name for here, names in walk(folder, in_order=in_order) for name in names)
    return (path for path in paths if is_picture(path) and is_storable(path))


def _sure_pictures_in(folder: Path) -> Iterator[Path]:
    """What may be a mask waits for the reading, which tells."""
    return (path for path in _pictures_in(folder) if not may_be_mask(path, below=folder))


def _scanned(paths: Iterator[Path], batch_s: float) -> Iterator[dict[Path, FileScan]]:
    batch, started = {}, time.monotonic()
    for path in paths:
        batch[path] = scan_picture(path)
        if time.monotonic() - started > batch_s:
            yield batch
            batch, started = {}, time.monotonic()
    yield batch


def _stage(project: Project, folder: Path, scans: dict[Path, FileScan]) -> None:
    named = {"/".join(path.parts[len(folder.parts) :]): scan for path, scan in scans.items()}
    with project.database.writing() as session:
        id = folders.folder_id(session, folder, project.folder)
        for table in (PictureRow, RemovedRow):
            there = select(table.name).where(table.folder_id == id, among_texts(table.name, named))
            for name in session.scalars(there).all():
                del named[name]
        insert_staged(session, [file_columns(id, name, scan) for name, scan in named.items()])

"""Darknet label files kept up to date beside the pictures, for people who also use other tools.

The database stays the truth, so a write that fails loses nothing: the next update makes it good.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import ColumnElement, delete, false, insert, or_, select
from sqlalchemy.orm import Session

from darkloom.datasets.records import Picture
from darkloom.errors import DarkloomError, FileError
from darkloom.progress import OnProgress, unwatched
from darkloom.project import folders, queries
from darkloom.project.label_kinds import holds_classes
from darkloom.project.project import Project
from darkloom.project.rows import Ids, among, among_texts, read_setting, write_setting
from darkloom.project.schema import BoxRow, PictureRow, SidecarRow
from darkloom.project.sidecars.folder import SidecarFolder, SidecarReport

BACKUPS = "replaced-labels"
FEW_PICTURES = 200

_SETTING = "keep_darknet_files"
_one_update = threading.Lock()  # An older snapshot must never be written over a newer one.


def are_kept(project: Project) -> bool:
    with project.database.reading() as session:
        return read_setting(session, _SETTING) is not None and not holds_classes(session)


def set_kept(project: Project, is_kept: bool) -> None:
    """Turning it off leaves the files as they are."""
    with project.database.writing() as session:
        if is_kept and holds_classes(session):
            raise DarkloomError("Darknet’s label files hold boxes, and this project has none.")
        write_setting(session, _SETTING, "yes" if is_kept else None)


def update_sidecars(
    project: Project,
    picture_ids: Ids | None = None,
    replace: bool = False,
    on_progress: OnProgress = unwatched,
) -> SidecarReport:
    """For all pictures, or at least those named. It does nothing unless the files are kept.

    With `replace`, files that hold other people's changes are backed up and overwritten.
    """
    report = SidecarReport()
    if replace:
        report.backup = project.folder / BACKUPS / time.strftime("%Y-%m-%d %H.%M.%S")
    with _one_update:
        if not are_kept(project):
            return report
        is_partial = picture_ids is not None and len(picture_ids) <= FEW_PICTURES
        found = _open_folders(project, picture_ids if is_partial else None, report)
        if is_partial and any(folder.is_renumbered for _, folder in found):
            report.problems.clear()
            found = _open_folders(project, None, report)
        for root, folder in found:
            with _remembering(project, root, folder):
                try:
                    folder.update(report, on_progress)
                except FileError as error:
                    report.problems.append(error)
    return report


class _Root(NamedTuple):
    """A folder that pictures were imported from. They may lie in its subfolders."""

    id: int
    path: Path


def _open_folders(
    project: Project, picture_ids: Ids | None, report: SidecarReport
) -> list[tuple[_Root, SidecarFolder]]:
    with project.database.reading() as session:
        roots = {path: _Root(id, path) for id, path in folders.folder_paths(session).items()}
        classes, by_folder = _read_labels(session, picture_ids)
        encodings = folders.encodings(session)
    found = []
    for (root, folder), pictures in by_folder.items():
        try:
            opened = SidecarFolder(folder, root, classes, pictures, encodings.get(root))
            found.append((roots[root], opened))
        except FileError as error:
            report.problems.append(error)
    return found


def _read_labels(
    session: Session, picture_ids: Ids | None
) -> tuple[list[str], dict[tuple[Path, Path], list[Picture]]]:
    """The class names, and the pictures by their root and their own folder."""
    wanted: ColumnElement[bool] = PictureRow.problem.is_(None)
    if picture_ids is not None:
        wanted &= _namesakes(session, picture_ids)
    on_them = BoxRow.picture_id.in_(select(PictureRow.id).where(wanted))
    labels, by_folder = queries.annotations(session, on_them), defaultdict(list)
    for p in queries.pictures(session, wanted):
        by_folder[p.folder, p.path.parent].append(p.with_labels(labels[p.id]))
    return list(queries.class_names(session).values()), by_folder


def _namesakes(session: Session, picture_ids: Ids) -> ColumnElement[bool]:
    """a.jpg and a.png have one label file, so neither is written without the other."""
    row = PictureRow
    named = session.execute(select(row.folder_id, row.name).where(among(row.id, picture_ids)))
    stems = ((id, name.rpartition(".")[0] or name) for id, name in named)
    # In SQLite's order, "/" comes straight after ".".
    ranges = ((row.folder_id == id) & row.name.between(stem, f"{stem}/") for id, stem in stems)
    return or_(false(), *ranges)


@contextmanager
def _remembering(project: Project, root: _Root, folder: SidecarFolder) -> Iterator[None]:
    """Give a folder the hashes of its files, and store them again however the block ends."""
    paths = {path.relative_to(root.path).as_posix(): path for path in folder.files()}
    are_its = (SidecarRow.folder_id == root.id) & among_texts(SidecarRow.name, paths)
    with project.database.reading() as session:
        rows = session.execute(select(SidecarRow.name, SidecarRow.content_hash).where(are_its))
        before = {paths[name]: content_hash for name, content_hash in rows}
    folder.hashes = dict(before)
    try:
        yield
    finally:
        if folder.hashes != before:
            kept = ((name, folder.hashes.get(path)) for name, path in paths.items())
            values = [{"folder_id": root.id, "name": n, "content_hash": h} for n, h in kept if h]
            with project.database.writing() as session:
                session.execute(delete(SidecarRow).where(are_its))
                if values:
                    session.connection().execute(insert(SidecarRow), values)

"""Bringing what a project knows of its picture files up to date."""

from pathlib import Path

from msgspec.structs import asdict, replace
from sqlalchemy import bindparam, select, update

from darkloom.datasets.scanning import GONE, FileScan, scan_picture
from darkloom.progress import OnProgress, reported
from darkloom.project.folders import folder_paths
from darkloom.project.pixel_ranges import update_pixel_ranges
from darkloom.project.project import Project
from darkloom.project.schema import BY_NAME, SCAN_COLUMNS, PictureRow


def recheck_files(project: Project, on_progress: OnProgress) -> list[int]:
    """Store what has changed, and return the ids of the pictures whose files are missing."""
    row = PictureRow
    with project.database.reading() as session:
        folders = folder_paths(session)
        query = select(row.id, row.folder_id, row.name, *SCAN_COLUMNS)
        rows = session.connection().execute(query.order_by(*BY_NAME))
        known = [(id, folder_id, name, FileScan(*scan)) for id, folder_id, name, *scan in rows]
    # A drive that is only unplugged must not leave its pictures marked once it is back.
    away = {id for id, folder in folders.items() if not folder.is_dir()}
    missing, changes = [], []
    for id, folder_id, name, earlier in reported(known, "Checking files", on_progress, every=64):
        scan = None if folder_id in away else _rescan(folders[folder_id] / name, earlier)
        if scan is None or scan.problem == GONE:
            missing.append(id)
        if scan and scan != earlier:
            changes.append({"picture": id, **asdict(scan)})
    if changes:
        with project.database.writing() as session:
            session.connection().execute(update(row).where(row.id == bindparam("picture")), changes)
            update_pixel_ranges(session)
    return missing


def _rescan(path: Path, earlier: FileScan) -> FileScan:
    """A file that cannot be read keeps its size and hash, by which it may be found again."""
    scan = scan_picture(path, earlier)
    if scan.problem:
        return replace(earlier, problem=scan.problem if path.exists() else GONE)
    return scan

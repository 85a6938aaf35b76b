"""Going back to a backup. What the project held until then is always kept."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import delete, select

from darkloom.errors import DamagedDatabase, FileError
from darkloom.files import draft_path, flush_to_disk, replace_patiently
from darkloom.progress import OnProgress, unwatched
from darkloom.project import backups
from darkloom.project.database import DATABASE_NAME, Database
from darkloom.project.rows import insert_batch, read_batches
from darkloom.project.schema import Row, SidecarRow
from darkloom.project.sqlite_files import connect, damaged, explaining_errors, is_sound
from darkloom.project.window_lock import WindowLock

_ACTIVITY = "Restoring the backup"


def restore(
    project_folder: Path, backup: backups.Backup, on_progress: OnProgress = unwatched
) -> Path | None:
    """Returns where the present database was put, if it was too damaged to be backed up."""
    path = project_folder / DATABASE_NAME
    on_progress(_ACTIVITY, 0, 0)
    with (
        closing(WindowLock(project_folder)),
        explaining_errors(path),
        _checked_copy(backup) as copy,
    ):
        try:
            with closing(Database(path)) as present, closing(Database(copy)) as source:
                _replace_rows(present, source, on_progress)
        except DamagedDatabase:
            return _replace_file(path, copy)
    return None


@contextmanager
def _checked_copy(backup: backups.Backup) -> Iterator[Path]:
    """A backup from an older Darkloom is updated, which must not happen to the backup itself."""
    folder = draft_path(backup.path)
    try:
        folder.mkdir()
        copy = shutil.copyfile(backup.path, folder / DATABASE_NAME)
        try:
            _check(copy)
            Database(copy).close()
        except DamagedDatabase as error:
            raise FileError(backup.path, "is damaged too. Choose another backup.") from error
        except FileError as error:
            raise FileError(backup.path, error.problem) from error
        yield copy
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _check(path: Path) -> None:
    with explaining_errors(path), closing(connect(path, "mode=rw")) as connection:
        if not (path.stat().st_size and is_sound(connection)):
            raise damaged(path)


def _replace_rows(present: Database, source: Database, on_progress: OnProgress) -> None:
    """One transaction, which suits any command that has the project open, and reuses no id."""
    # The label files beside the pictures stay as they are, and so must our record of them.
    tables = [table for table in Row.metadata.sorted_tables if table is not SidecarRow.__table__]
    _check(present.path)
    with present.writing() as session, source.reading() as old:
        backups.back_up(present.path, backups.Occasion.RESTORE)
        for table in reversed(tables):
            session.execute(delete(table))
        for table in tables:
            for batch in read_batches(old, select(table)):
                on_progress(_ACTIVITY, 0, 0)
                insert_batch(session, table, batch)


def _replace_file(path: Path, copy: Path) -> Path:
    """If this is cut short, the database is missing, and restoring is offered again."""
    flush_to_disk(copy)
    aside = backups.next_path(path.parent, "damaged")
    aside.mkdir()
    # The old journal would be played into the new file.
    for file in (Path(f"{path}{ending}") for ending in ("", "-wal", "-shm", "-journal")):
        if file.exists():
            replace_patiently(file, aside / file.name)
    replace_patiently(copy, path)
    return aside

"""Copies of a project's database, in its folder `backups`. Each is a whole, plain database."""

import re
import shutil
import sqlite3
import threading
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from pathlib import Path

from darkloom.errors import FileError
from darkloom.files import MEGABYTE, drafting, make_folder
from darkloom.project.sqlite_files import (
    connect,
    damaged,
    explaining_errors,
    is_sound,
    read_stamp,
    uri,
)

FOLDER = "backups"
NEWEST_KEPT = 6
DAYS_KEPT = 10
MOST_MB = 1_000
FEWEST_KEPT = 2
"""Of the automatic backups, even if they are larger than `MOST_MB`."""

_TIME_FORMAT = "%Y-%m-%d %H.%M"
_NAME = re.compile(r"([0-9]{1,9}) ([0-9]{4}-[0-9-]{5} [0-9.]{5}) ([a-z ]+)(\.db)?")
_one_at_a_time = threading.Lock()


class Occasion(StrEnum):
    """Only automatic backups are ever deleted."""

    AUTOMATIC = "automatic"
    UPDATE = "before update"
    RESTORE = "before restore"


@dataclass(frozen=True)
class Backup:
    path: Path
    number: int
    """It gives the order, which a clock that is put back would upset."""
    time: datetime
    occasion: Occasion

    def counts(self) -> tuple[int, int]:
        """Its pictures, and its labels other than suggestions."""
        query = "SELECT (SELECT count(*) FROM pictures), count(*) FROM boxes WHERE score IS NULL"
        with explaining_errors(self.path), closing(connect(self.path, "immutable=1")) as connection:
            pictures, labels = connection.execute(query).fetchone()
            columns = connection.execute("SELECT name FROM pragma_table_info('pictures')")
            if ("class_id",) in columns.fetchall():  # Not before format 3.
                labels += connection.execute("SELECT count(class_id) FROM pictures").fetchone()[0]
        return pictures, labels


def list_backups(project_folder: Path) -> list[Backup]:
    """Newest first."""
    found = []
    for path in (project_folder / FOLDER).glob("*.db"):
        if name := _NAME.fullmatch(path.name):
            with suppress(ValueError):
                time = datetime.strptime(name[2], _TIME_FORMAT)
                found.append(Backup(path, int(name[1]), time, Occasion(name[3])))
    return sorted(found, key=lambda backup: backup.number, reverse=True)


def next_path(project_folder: Path, words: str) -> Path:
    folder = make_folder(project_folder / FOLDER)
    names = (_NAME.fullmatch(path.name) for path in folder.iterdir())
    number = 1 + max((int(name[1]) for name in names if name), default=0)
    return folder / f"{number:04} {datetime.now():{_TIME_FORMAT}} {words}"


def back_up(database: Path, occasion: Occasion = Occasion.AUTOMATIC) -> None:
    """Edits can go on meanwhile. Nothing is done if the last such backup is still up to date."""
    with _one_at_a_time, explaining_errors(database):
        alike = [each for each in list_backups(database.parent) if each.occasion == occasion]
        with closing(connect(database, "mode=rw")) as connection:
            if alike and _holds(alike[0], read_stamp(connection)):
                return
            _check_room(database)
            with drafting(next_path(database.parent, f"{occasion}.db")) as draft:
                connection.execute("VACUUM INTO ?", (uri(draft),))
                with closing(connect(draft, "immutable=1")) as copy:
                    if not is_sound(copy):  # Or bad backups would push out the good ones.
                        raise damaged(database)
        for backup in _surplus(list_backups(database.parent)):
            backup.path.unlink(missing_ok=True)


def _holds(backup: Backup, stamp: int) -> bool:
    with suppress(sqlite3.Error), closing(connect(backup.path, "immutable=1")) as connection:
        return read_stamp(connection) == stamp
    return False


def _check_room(database: Path) -> None:
    """A backup must not take the room that the next edit needs."""
    if shutil.disk_usage(database.parent).free < 2 * database.stat().st_size + MEGABYTE:
        raise FileError(database, "cannot be backed up, as the disk is too full. Free some space.")


def _surplus(newest_first: list[Backup]) -> list[Backup]:
    rolling = [backup for backup in newest_first if backup.occasion == Occasion.AUTOMATIC]
    days = list(dict.fromkeys(backup.time.date() for backup in rolling))[:DAYS_KEPT]
    last_of_day = {backup.time.date(): backup for backup in reversed(rolling)}
    daily = [last_of_day[day] for day in days]
    # When room is short, yesterday is worth more than a quarter of an hour ago.
    by_worth = dict.fromkeys([*daily[:FEWEST_KEPT], *rolling[:NEWEST_KEPT], *daily])
    kept, size = set(), 0
    for count, backup in enumerate(by_worth, 1):
        size += backup.path.stat().st_size
        if count <= FEWEST_KEPT or size <= MOST_MB * MEGABYTE:
            kept.add(backup)
    return [backup for backup in rolling if backup not in kept]

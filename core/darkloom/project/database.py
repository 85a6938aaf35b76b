"""The SQLite file: its journal, its version, and transactions that any thread may open."""

import os
import secrets
import sqlite3
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import cast

from sqlalchemy import QueuePool, create_engine, inspect, text
from sqlalchemy.orm import Session

from darkloom.errors import FileError
from darkloom.project import backups
from darkloom.project.schema import Row
from darkloom.project.shares import is_on_a_share
from darkloom.project.sqlite_files import Access, connect, damaged, explaining_errors, read_stamp

DATABASE_NAME = "darkloom.db"
FORMAT_VERSION = 4
"""The revision of the newest migration. Knowing it here saves importing Alembic at each start."""

_STAMPS_KEPT = 256


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        is_blank = not (path.exists() and path.stat().st_size)
        if is_blank and backups.list_backups(path.parent):
            raise damaged(path)  # Starting afresh would look as if the labels were lost.
        present = filter(Path.exists, (path, path.parent))
        self.is_read_only = not all(os.access(each, os.W_OK) for each in present)
        self._access: Access = _read_only_access(path) if self.is_read_only else "mode=rwc"
        self._engine = create_engine(
            "sqlite://",
            creator=lambda: connect(path, self._access),
            poolclass=QueuePool,
            max_overflow=-1,
        )
        self._known_stamps: deque[int] = deque(maxlen=_STAMPS_KEPT)
        self._has_news = self._is_closed = False
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def reading(self) -> AbstractContextManager[Session]:
        """Every query inside sees the same moment."""
        return self._transaction("BEGIN")

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """All is stored on leaving, or nothing is."""
        self.check_writable()
        # Locking at the start makes a second writer wait. Locking later would make it fail.
        with self._transaction("BEGIN IMMEDIATE") as session:
            connection = _driver(session)
            self._look_at_stamp(session)
            changes = connection.total_changes
            yield session
            session.flush()
            if connection.total_changes != changes:
                self._known_stamps.append(stamp := secrets.randbits(31))
                connection.execute(f"PRAGMA user_version = {stamp}")

    def check_writable(self) -> None:
        if self.is_read_only:
            problem = (
                "is read-only. To change the project, copy it or allow writing, and reopen it."
            )
            raise FileError(self.path.parent, problem)
        # SQLite would go on writing to a file that nobody can open.
        if _identity(self.path) != self._identity:
            problem = "has been moved, replaced or deleted. Put it back, or open it again."
            raise FileError(self.path.parent, problem)

    def was_changed_elsewhere(self) -> bool:
        """By another program, since the last time of asking."""
        with self.reading() as session:
            self._look_at_stamp(session)
        has_news, self._has_news = self._has_news, False
        return has_news

    def close(self) -> None:
        self._is_closed = True
        self._engine.dispose()

    @contextmanager
    def _transaction(self, opening: str) -> Iterator[Session]:
        try:
            with explaining_errors(self.path), Session(self._engine) as session, session.begin():
                session.execute(text(opening))
                yield session
        finally:
            if self._is_closed:  # Background work that ends late must not hold the file open.
                self._engine.dispose()

    def _look_at_stamp(self, session: Session) -> None:
        if (stamp := read_stamp(_driver(session))) not in self._known_stamps:
            self._version(session)  # The other program may be a newer Darkloom.
            self._has_news = True
        self._known_stamps.append(stamp)

    def _prepare(self) -> None:
        with self.reading() as session:
            version = self._version(session)
        self._identity = _identity(self.path)
        if not self.is_read_only:
            self._access = "mode=rw"
            self._choose_journal()
        if version == 0:
            self._create_tables()
        elif version < FORMAT_VERSION:
            from darkloom.project.upgrading import upgrade

            self.check_writable()
            upgrade(self.path)
        self.was_changed_elsewhere()

    def _version(self, session: Session) -> int:
        tables = inspect(session.connection()).get_table_names()
        if not tables:
            return 0
        version = None
        if "alembic_version" in tables:
            version = session.scalar(text("SELECT version_num FROM alembic_version"))
        if not str(version).isdecimal():
            raise FileError(self.path, "is not a Darkloom project.")
        if int(str(version)) > FORMAT_VERSION:
            raise FileError(self.path, "was made by a newer Darkloom. Update Darkloom to open it.")
        return int(str(version))

    def _choose_journal(self) -> None:
        # WAL lets readers go on during a write, but it needs memory shared on one machine.
        mode = "DELETE" if is_on_a_share(self.path.parent) else "WAL"
        with self._transaction(f"PRAGMA journal_mode = {mode}"):
            pass

    def _create_tables(self) -> None:
        """What the migrations would build, without the wait for Alembic to load."""
        with self.writing() as session:
            if inspect(session.connection()).get_table_names():
                return  # Another process was first.
            Row.metadata.create_all(session.connection(), checkfirst=False)
            session.execute(text("CREATE TABLE alembic_version (version_num TEXT PRIMARY KEY)"))
            session.execute(text(f"INSERT INTO alembic_version VALUES ('{FORMAT_VERSION}')"))


def _identity(path: Path) -> int | None:
    with suppress(OSError):
        return path.stat().st_ino
    return None


def _read_only_access(path: Path) -> Access:
    """Even to read, WAL needs files beside the database. Without them, nobody has it open."""
    is_in_use = any(Path(f"{path}{ending}").exists() for ending in ("-wal", "-journal"))
    return "mode=ro" if is_in_use else "immutable=1"


def _driver(session: Session) -> sqlite3.Connection:
    return cast(sqlite3.Connection, session.connection().connection.driver_connection)

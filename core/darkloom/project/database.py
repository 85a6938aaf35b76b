"""The SQLite file: its journal, its version, and transactions that any thread may open."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from sqlalchemy import URL, create_engine, event, inspect, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from darkloom.errors import FileError
from darkloom.project.schema import Row
from darkloom.project.shares import is_on_a_share

DATABASE_NAME = "darkloom.db"
FORMAT_VERSION = 1
"""The revision of the newest migration. Knowing it here saves importing Alembic at each start."""

MIGRATIONS = Path(__file__).with_name("migrations")
WAIT_FOR_WRITER_S = 30

_migrating = threading.Lock()  # Alembic keeps its context in module globals.


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": WAIT_FOR_WRITER_S},
            max_overflow=-1,
        )
        event.listen(self._engine, "connect", _configure)
        try:
            version = self._version()
            self._choose_journal()
            if version == 0:
                self._create_tables()
            elif version < FORMAT_VERSION:
                self._migrate()
        except BaseException:
            self.close()
            raise

    def reading(self) -> AbstractContextManager[Session]:
        """Every query inside sees the same moment."""
        return self._transaction("BEGIN")

    def writing(self) -> AbstractContextManager[Session]:
        """All is stored on leaving, or nothing is."""
        # Locking at the start makes a second writer wait. Locking later would make it fail.
        return self._transaction("BEGIN IMMEDIATE")

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _transaction(self, opening: str) -> Iterator[Session]:
        try:
            with Session(self._engine) as session, session.begin():
                session.execute(text(opening))
                yield session
        except DBAPIError as error:
            raise FileError(self.path, _explain(error.orig)) from error

    def _version(self) -> int:
        with self.reading() as session:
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

    def _migrate(self) -> None:
        from alembic import command
        from alembic.config import Config

        with _migrating, self.writing() as session:
            config = Config(attributes={"connection": session.connection()})
            config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
            command.upgrade(config, "head")


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None  # The driver would not begin before a read or a CREATE.
    connection.execute("PRAGMA foreign_keys = ON")


def _explain(error: BaseException | None) -> str:
    match getattr(error, "sqlite_errorcode", 0) & 0xFF:
        case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED:
            return "is being changed by another window or command. Try again when that is done."
        case sqlite3.SQLITE_FULL:
            return "cannot be changed, because the disk is full. Free some space and try again."
        case sqlite3.SQLITE_READONLY | sqlite3.SQLITE_CANTOPEN:
            return "cannot be written. Check that its folder is there and is not read-only."
        case sqlite3.SQLITE_NOTADB | sqlite3.SQLITE_CORRUPT:
            return "is damaged, or is not a Darkloom project."
        case _:
            return f"cannot be used: {error}."

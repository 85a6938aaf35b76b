"""Bringing an older database up to this version: after a backup, and whole or not at all."""

import secrets
import threading
from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection, NullPool, create_engine

from darkloom.errors import FileError
from darkloom.project import backups
from darkloom.project.sqlite_files import connect, explaining_errors

MIGRATIONS = Path(__file__).with_name("migrations")

_migrating = threading.Lock()  # Alembic keeps its context in module globals.


def upgrade(path: Path) -> None:
    """A database that is up to date is only backed up."""
    engine = create_engine(
        "sqlite://", creator=lambda: connect(path, "mode=rw"), poolclass=NullPool
    )
    with _migrating, explaining_errors(path), engine.connect() as connection:
        # SQLite alters a table by dropping it for a copy, which the rows that refer to it forbid.
        connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        backups.back_up(path, backups.Occasion.UPDATE)
        try:
            with explaining_errors(path):
                _migrate(connection)
        except Exception as error:
            cause = f"It {error.problem}" if isinstance(error, FileError) else f"{error!r}."
            problem = f"could not be updated for this Darkloom, and is as it was. {cause}"
            raise FileError(path, problem) from error
        connection.commit()


def _migrate(connection: Connection) -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    last_ids = connection.exec_driver_sql("SELECT seq, name FROM sqlite_sequence").all()
    command.upgrade(config, "head")
    if connection.exec_driver_sql("PRAGMA foreign_key_check").first():
        raise ValueError("Rows would refer to others that are gone")
    for last_id, table in last_ids:  # A copied table forgets the ids of its deleted rows.
        statement = "UPDATE sqlite_sequence SET seq = max(seq, ?) WHERE name = ?"
        connection.exec_driver_sql(statement, (last_id, table))
    connection.exec_driver_sql(f"PRAGMA user_version = {secrets.randbits(31)}")

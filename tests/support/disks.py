"""Disks that are really full or read-only, and looking at a project's files from outside."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest


@contextmanager
def _mounted(folder, *arguments):
    command = ["mount", *arguments, folder]
    if not shutil.which("mount") or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("needs the right to mount a file system")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def small_disk(folder, megabytes=8):
    folder.mkdir(parents=True)
    return _mounted(folder, "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs")


@contextmanager
def filled(disk, leaving=0):
    """All but so many bytes of a `small_disk` are taken."""
    assert disk.is_mount()
    filler = disk / "filler"
    filler.write_bytes(bytes(max(shutil.disk_usage(disk).free - leaving, 0)))
    try:
        yield
    finally:
        filler.unlink()


@contextmanager
def read_only(folder):
    """By permissions or, for root, whom they do not bind, by a mount."""
    modes = {path: path.stat().st_mode for path in (folder, *folder.rglob("*"))}
    try:
        for path, mode in modes.items():
            path.chmod(mode & ~0o222)
        if not _can_write_in(folder):
            yield
        else:
            with _mounted(folder, "-o", "bind,ro", folder):
                assert not _can_write_in(folder)
                yield
    finally:
        for path, mode in modes.items():
            path.chmod(mode)


def _can_write_in(folder):
    with suppress(OSError):
        (folder / "probe").touch()
        (folder / "probe").unlink()
        return True
    return False


def all_bytes(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def run_sql(database, statement):
    with closing(sqlite3.connect(database, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def dump(database):
    """Every table and row, as SQL."""
    with closing(sqlite3.connect(database)) as connection:
        return sorted(connection.iterdump())


@contextmanager
def sound_copy(database):
    """Of a database that is not open. Its own recovery from a crash is left to the next opener."""
    with tempfile.TemporaryDirectory() as scratch:
        for file in database.parent.iterdir():
            if file.name.startswith(database.name):
                shutil.copy(file, scratch)
        copy = Path(scratch, database.name)
        assert run_sql(copy, "PRAGMA integrity_check") == [("ok",)]
        assert run_sql(copy, "PRAGMA foreign_key_check") == []
        yield copy


def spoil_table(database, table):
    """Overwrite its first page, as a failing disk might. The database still opens."""
    run_sql(database, "PRAGMA wal_checkpoint(TRUNCATE)")  # Or the journal's copy would heal it.
    [(page,)] = run_sql(database, f"SELECT rootpage FROM sqlite_master WHERE name = '{table}'")
    [(size,)] = run_sql(database, "PRAGMA page_size")
    with database.open("r+b") as file:
        file.seek((page - 1) * size, os.SEEK_SET)
        file.write(b"\xff" * size)

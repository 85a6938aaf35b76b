"""The stations of a project: a file for each, and which of them was open last."""

import os
import re
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import TypeVar

from msgspec.structs import fields, replace

from darkloom.datasets.file_names import folded, portable_name
from darkloom.errors import DarkloomError, FileError
from darkloom.files import (
    file_errors,
    make_folder,
    read_bytes,
    read_text,
    replace_patiently,
    write_bytes,
)
from darkloom.stations.saved import EVENTS_SUFFIX, STATIONS
from darkloom.stations.station import OutputOptions, Station
from darkloom.stations.station_files import MOST_MB, SUFFIX, read_station, write_station
from darkloom.vision.finding import natural_key

Value = TypeVar("Value")

FIRST_NAME, SPARE_NAME = "Station 1", "Quick look"
SETTLING_S = 0.1
"""An editor may empty a file before it fills it."""
_LAST_OPEN = ".last-open"


class StationLibrary:
    """Nothing here deletes or takes over a folder of events, or touches what a station names."""

    def __init__(self, project_folder: Path) -> None:
        self.folder = project_folder / STATIONS

    def path_of(self, name: str) -> Path:
        return self.folder / f"{name}{SUFFIX}"

    def events_of(self, name: str) -> Path:
        return self.folder / f"{name}{EVENTS_SUFFIX}"

    def names(self) -> list[str]:
        """With those of damaged files."""
        return sorted(self._stems(SUFFIX), key=natural_key)

    def last_open(self) -> str:
        """Or else the first, or else a name for the first that will be."""
        names = self.names()
        with suppress(DarkloomError):
            if (name := read_text(self.folder / _LAST_OPEN, MOST_MB).strip()) in names:
                return name
        return names[0] if names else self.free_name(FIRST_NAME)

    def note_open(self, name: str) -> None:
        """A mere convenience, which never fails."""
        with suppress(DarkloomError, OSError, UnicodeError):
            if not (self.folder / _LAST_OPEN).exists() or name != self.last_open():
                write_bytes(self.folder / _LAST_OPEN, name.encode())

    def free_name(self, wanted: str) -> str:
        """That, made fit for a file, or else with the next free number at its end."""
        name, taken = portable_name(wanted), {*map(folded, self._stems(SUFFIX, EVENTS_SUFFIX))}
        if folded(name) not in taken:
            return name
        stem = re.sub(r" [0-9]+$", "", name)
        return next(it for n in count(2) if folded(it := f"{stem} {n}") not in taken)

    def spare(self) -> str:
        """The name of one for trying things out. One that the user has since set up is kept."""
        for name in self.names():
            if re.fullmatch(f"{SPARE_NAME}( [0-9]+)?", name):
                with suppress(DarkloomError):
                    if not read_station(self.path_of(name)).is_set_up:
                        return name
        return self.free_name(SPARE_NAME)

    def make(self, wanted: str, station: Station) -> str:
        name = self.require_free(wanted)
        write_station(self.path_of(name), station)
        return name

    def duplicate(self, name: str) -> str:
        """With its comments, and without its events."""
        data, copy = read_bytes(self.path_of(name), MOST_MB), self.free_name(f"{name} copy")
        write_bytes(self.path_of(copy), data)
        return copy

    def rename(self, name: str, wanted: str) -> str:
        """Its events go with it. If they cannot, it keeps its name."""
        new = self.require_free(wanted, own=name)
        _move(self.path_of(name), self.path_of(new))
        if self.events_of(name).exists():
            try:
                _move(self.events_of(name), self.events_of(new))
            except FileError:
                _move(self.path_of(new), self.path_of(name))
                raise
        return new

    def delete(self, name: str) -> bytes:
        """Returns what `restore` needs. Its events stay."""
        data = read_bytes(path := self.path_of(name), MOST_MB)
        with file_errors(path, "deleted"):
            path.unlink()
        return data

    def restore(self, name: str, data: bytes) -> str:
        if folded(name) in map(folded, self.names()):
            name = self.free_name(name)
        make_folder(self.folder)
        write_bytes(self.path_of(name), data)
        return name

    def require_free(self, wanted: str, own: str = "") -> str:
        if not wanted.strip(" ."):
            raise DarkloomError("A station needs a name.")
        name = portable_name(wanted)
        for twin in self._stems(SUFFIX):
            if twin != own and folded(twin) == folded(name):
                raise DarkloomError(f"There is a station named “{twin}” already.")
        for twin in self._stems(EVENTS_SUFFIX):
            if twin != own and folded(twin) == folded(name):
                problem = "holds the events of an earlier station. Move it, or choose another name."
                raise FileError(self.events_of(twin), problem)
        return name

    def _stems(self, *suffixes: str) -> list[str]:
        with file_errors(self.folder, "read"):
            try:
                paths = [it for it in self.folder.iterdir() if not it.name.startswith(".")]
            except (FileNotFoundError, NotADirectoryError):
                return []
        return [it.stem for it in paths if it.suffix in suffixes]


def save_changes(path: Path, before: Station, after: Station) -> Station:
    """Write what has changed from `before` to `after`, and keep what was edited by hand.

    Returns the station as it then is. A file that cannot be read is left alone, and raises.
    """
    if not os.path.lexists(path):
        if after != before:
            write_station(path, after)
        return after
    stored, last = read_station(path), before
    while stored != last:
        time.sleep(SETTLING_S)
        stored, last = read_station(path), stored
    if (station := merged(before, after, stored)) != stored:
        write_station(path, station)
    return station


def merged(before: Value, ours: Value, theirs: Value) -> Value:
    """Both sides' changes to a station. Where both have changed one setting, ours counts."""
    if ours == before:
        return theirs
    if theirs == before or not isinstance(ours, Station | OutputOptions):
        return ours
    sides, keys = (before, ours, theirs), [it.name for it in fields(ours)]
    return replace(ours, **{key: merged(*(getattr(it, key) for it in sides)) for key in keys})


def _move(old: Path, new: Path) -> None:
    with file_errors(old, "renamed"):
        replace_patiently(old, new)

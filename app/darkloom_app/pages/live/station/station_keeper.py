"""Keeps the open station and its file in step, both ways, and opens a project's other stations."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QTimer, Signal

from darkloom.errors import DarkloomError
from darkloom.stations.library import StationLibrary, merged, save_changes
from darkloom.stations.saved import SavedStation
from darkloom.stations.station import Station
from darkloom.stations.station_files import read_station
from darkloom.vision.finding import natural_key
from darkloom_app.log import explain, log
from darkloom_app.pages.live.station.errands import Errands
from darkloom_app.pages.live.station.open_station import OpenStation

SAVE_DELAY_MS, LOOK_INTERVAL_MS = 400, 1000
CLOSING_PATIENCE_S = 5


class _Found(NamedTuple):
    saved: SavedStation
    names: list[str]
    written_at: float | None = None
    fault: DarkloomError | None = None


class StationKeeper(OpenStation):
    """A project without stations has a blank one, which gets its file with its first change."""

    listed = Signal()
    """`names` or `problem` has changed."""

    def __init__(self, project_folder: Path, *, is_read_only: bool) -> None:
        self.library, self.is_read_only = StationLibrary(project_folder), is_read_only
        found = self._find(None)
        super().__init__(found.saved)
        self._errands = Errands(self, self.failed.emit)
        self._saving = QTimer(self, singleShot=True, interval=SAVE_DELAY_MS)
        self._looking = QTimer(self, interval=LOOK_INTERVAL_MS)
        for timer in (self._saving, self._looking):
            timer.timeout.connect(self._sync)
        self._looking.start()
        self._turn = self._moves = 0
        """What comes back from the disk for an earlier turn is out of date."""
        self._settle(found)

    @property
    def name(self) -> str:
        return self.saved.name

    @property
    def names(self) -> list[str]:
        return sorted({*self._names, self.name}, key=natural_key)

    @property
    def has_file(self) -> bool:
        return self.name in self._names

    def keep(self) -> None:
        if self.station != (self._sent or self._stored) and not self.is_read_only:
            self._wants_saving = True
            self._saving.start()

    def open(self, name: str) -> None:
        self._move(lambda: name)

    def make(self, name: str) -> None:
        self._move(partial(self.library.make, name, Station()))

    def open_spare(self, then: Callable[[Station], object]) -> None:
        """`then` gets the station that was left."""
        self._move(self.library.spare, then)

    def duplicate(self, then: Callable[[str], object]) -> None:
        """`then` gets the copy's name. This station stays open."""
        saved = self.saved

        def work() -> str:
            self._give_file(saved)
            return self.library.duplicate(saved.name)

        self._flush(self.failed.emit)
        self._errands.add(work, then)

    def rename(self, name: str, stop: Callable[[], object], wait: Callable[[], object]) -> None:
        """If the name will do, it calls `stop`, and then `wait` off the window's thread."""
        old = self.saved

        def begin(_: str) -> None:
            if self.name == old.name:
                stop()
                self._move(work, catch_up, needs_file=True)

        def work() -> str:
            wait()
            return self.library.rename(old.name, name)

        def catch_up(left: Station) -> None:
            self._become(merged(old.station, left, self.station))  # What was changed meanwhile.
            self.keep()

        self._errands.add(partial(self.library.require_free, name, own=old.name), begin)

    def delete(self, then: Callable[[Callable[[], None], Path | None], object]) -> None:
        """`then` gets the way to undo it, and the folder of events that stays, if there is one."""
        name, library = self.name, self.library
        deleted: list[tuple[bytes, Path | None]] = []

        def work() -> None:
            events = library.events_of(name)
            deleted.append((library.delete(name), events if events.exists() else None))

        def undo() -> None:
            self._move(partial(library.restore, name, deleted[0][0]))

        self._move(work, lambda _: then(undo, deleted[0][1]), needs_file=True)

    def close(self) -> None:
        """Waits, so that whoever opens the project next finds every change."""
        self._looking.stop()
        self._flush(lambda error: None)
        self._errands.wait(CLOSING_PATIENCE_S)

    def _find(self, name: str | None) -> _Found:
        """By default, the one that was open last."""
        library, names = self.library, []
        path = library.path_of(name or "Station")
        try:
            names, path = library.names(), library.path_of(name or library.last_open())
            if path.stem not in names:
                return _Found(SavedStation(path, Station()), names)
            saved = SavedStation(path, read_station(path))
        except DarkloomError as fault:
            return _Found(SavedStation(path, Station()), names, fault=fault)
        with suppress(OSError):
            return _Found(saved, names, path.stat().st_mtime)
        return _Found(saved, names)

    def _settle(self, found: _Found) -> None:
        self._hold(found.saved)
        self._names, self.written_at, self.fault = found.names, found.written_at, found.fault
        self._stored = found.saved.station
        self._sent: Station | None = None
        """What is on its way to the disk."""
        self._wants_saving, self.problem = False, ""
        self._turn += 1

    def _move(
        self,
        work: Callable[[], str | None],
        then: Callable[[Station], object] = lambda _: None,
        *,
        needs_file: bool = False,
    ) -> None:
        """Save this station, do the work, and open the station that it names.

        `then` gets the station that was left, as it was by then.
        """

        def go() -> _Found:
            if needs_file:
                self._give_file(saved)
            found = self._find(work())
            if found.saved.name in found.names and not self.is_read_only:
                self.library.note_open(found.saved.name)
            return found

        def arrive(found: _Found) -> None:
            self._moves, left = self._moves - 1, self.station
            self._settle(found)
            self.replaced.emit()
            self.listed.emit()
            then(left)

        def fail(error: Exception) -> None:
            self._moves -= 1
            self.listed.emit()
            self.failed.emit(error)

        saved = self.saved
        if not self._moves:
            self._flush(self.failed.emit)
        self._moves += 1
        self._errands.add(go, arrive, fail)

    def _give_file(self, saved: SavedStation) -> None:
        if saved.name not in self.library.names():
            saved.write()

    def _flush(self, on_error: Callable[[Exception], object]) -> None:
        """Even while an earlier save is under way."""
        if not self._wants_saving or self._moves:
            return
        save = partial(self._save, self.saved.path, self._sent or self._stored, self.station)

        def work() -> None:
            try:
                save()
            except DarkloomError as error:
                log.warning("A station's last changes were not saved: %s", error)
                raise DarkloomError(f"The last changes were not saved. {error}") from error

        self._saving.stop()
        self._errands.add(work, on_error=on_error)

    def _sync(self) -> None:
        if self._sent or self._moves or self._saving.isActive():
            return
        turn, path, stored = self._turn, self.saved.path, self._stored
        sent = self._sent = self.station if self._wants_saving else stored
        self._errands.add(
            partial(self._find, self.name)
            if self.fault
            else partial(self._save, path, stored, sent),
            lambda found: self._take(sent, found) if turn == self._turn else None,
            lambda error: self._refuse(error) if turn == self._turn else None,
        )

    def _save(self, path: Path, before: Station, after: Station) -> _Found:
        saved = SavedStation(path, save_changes(path, before, after))
        if after != before:
            self.library.note_open(saved.name)
        return _Found(saved, self.library.names())

    def _take(self, sent: Station, found: _Found) -> None:
        if self.fault and str(found.fault) != str(self.fault):
            self._settle(found)
            self.replaced.emit()
            self.listed.emit()
            return
        self._sent, self._stored = None, found.saved.station
        self._wants_saving &= self.station != sent
        if (found.names, "") != (self._names, self.problem):
            self._names, self.problem = found.names, ""
            self.listed.emit()
        self._become(merged(sent, self.station, self._stored))

    def _refuse(self, error: Exception) -> None:
        """The changes wait, and are tried again."""
        self._sent = None
        if (problem := explain(error)) != self.problem:
            self.problem = problem
            self.listed.emit()
            self.failed.emit(DarkloomError(f"The station cannot be saved. {problem}"))

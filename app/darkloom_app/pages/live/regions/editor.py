"""A station's regions while they are edited: the selection, every change, and its undoing."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from typing import NamedTuple

from PySide6.QtCore import QObject, Signal

from darkloom.datasets.file_names import folded
from darkloom.live.counting import RegionTotals, Totals
from darkloom.live.regions import MOST_REGIONS, Region, check_name, new_region
from darkloom.vision.drawing import Point

MOST_UNDOS = 200


class _Step(NamedTuple):
    regions: Mapping[int, Region]
    key: int
    """Of the one that the edit changed."""


class RegionEditor(QObject):
    """Each region has a key, which outlasts its name, its corners and its deletion.

    An edit changes the name or the corners, never both: totals and rules follow by the other.
    """

    changed = Signal(object)
    """With the regions, after an edit, an undo or a redo."""
    edited = Signal()
    """There is a new step to undo."""
    replaced = Signal()
    selection_changed = Signal()
    refused = Signal(str)
    """With the reason why an edit changed nothing."""
    deleted = Signal(str, object)
    """With its name, and a function that brings it back."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.by_key: Mapping[int, Region] = {}
        self.selected: int | None = None
        self.totals: dict[int, Mapping[str, Totals]] = {}
        """By key, since a still frame goes on knowing a region by the name that it had."""
        self._given_totals: RegionTotals | None = None
        self._keys, self._station = count(), object()
        self._undos, self._redos = deque[_Step](maxlen=MOST_UNDOS), deque[_Step]()

    @property
    def regions(self) -> tuple[Region, ...]:
        return tuple(self.by_key.values())

    @property
    def selected_region(self) -> Region | None:
        return None if self.selected is None else self.by_key[self.selected]

    def use(self, regions: Sequence[Region]) -> None:
        self.by_key = {next(self._keys): it for it in regions}
        self.selected, self.totals, self._given_totals, self._station = None, {}, None, object()
        self._undos.clear()
        self._redos.clear()
        self.replaced.emit()

    def take_totals(self, totals: RegionTotals) -> None:
        if totals is not self._given_totals:
            self._given_totals = totals
            given = {key: totals[it.name] for key, it in self.by_key.items() if it.name in totals}
            self.totals = self.totals | given if totals else {}

    def select(self, key: int | None) -> None:
        if key != self.selected:
            self.selected = key
            self.selection_changed.emit()

    def add(self, corners: Sequence[Point]) -> bool:
        try:
            self._check_room()
            region = new_region(corners, self.regions)
        except ValueError as error:
            self.refused.emit(f"{error}.")
            return False
        key = next(self._keys)
        self._apply({**self.by_key, key: region}, key)
        return True

    def reshape(self, key: int, corners: Sequence[Point]) -> None:
        old = self.by_key[key]
        try:
            if not old.is_line and len(corners) < 3:
                raise ValueError("A zone needs at least three corners")
            region = Region(old.name, tuple(corners), old.colour)
        except ValueError as error:
            self.refused.emit(f"{error}.")
        else:
            self._apply({**self.by_key, key: region}, key)

    def delete_corner(self, key: int, number: int) -> None:
        region = self.by_key[key]
        if region.is_line:
            self.refused.emit("A line needs both its ends.")
        else:
            self.reshape(key, region.corners[:number] + region.corners[number + 1 :])

    def turn_round(self, key: int) -> None:
        self.reshape(key, self.by_key[key].corners[::-1])

    def recolour(self, key: int, colour: str) -> None:
        old = self.by_key[key]
        self._apply({**self.by_key, key: Region(old.name, old.corners, colour)}, key)

    def rename(self, key: int, name: str) -> None:
        """Raises `ValueError`, so that the reason can be shown where the name is typed."""
        old, name = self.by_key[key], name.strip()
        self._check_name(key, name)
        self._apply({**self.by_key, key: Region(name, old.corners, old.colour)}, key)

    def delete(self, key: int) -> None:
        before = self.by_key
        self._apply({other: it for other, it in before.items() if other != key}, key)
        self.deleted.emit(before[key].name, self._restorer(self._undos[-1]))

    def undo(self) -> bool:
        return self._step(self._undos, self._redos)

    def redo(self) -> bool:
        return self._step(self._redos, self._undos)

    def _restorer(self, step: _Step) -> Callable[[], None]:
        """The offer outlives later edits, which it must leave alone, and even the station."""
        station, (before, key) = self._station, step

        def restore() -> None:
            if station is not self._station:
                self.refused.emit(f"“{before[key].name}” was in a station that is no longer open.")
            elif self._undos and self._undos[-1] is step:
                self.undo()
            elif key not in self.by_key:
                self._put_back(key, before[key])

        return restore

    def _put_back(self, key: int, region: Region) -> None:
        try:
            self._check_room()
            self._check_name(key, region.name)
        except ValueError as error:
            self.refused.emit(f"{error}.")
        else:
            self._apply(dict(sorted({**self.by_key, key: region}.items())), key)

    def _check_room(self) -> None:
        if len(self.by_key) >= MOST_REGIONS:
            raise ValueError(f"A station has at most {MOST_REGIONS} lines and zones")

    def _check_name(self, key: int, name: str) -> None:
        if not name:
            raise ValueError("A name cannot be empty")
        check_name(name)
        for other, it in self.by_key.items():
            if other != key and folded(it.name) == folded(name):
                raise ValueError(f"There is already a {kind_of(it)} called “{it.name}”")

    def _apply(self, regions: Mapping[int, Region], key: int) -> None:
        if regions != self.by_key:
            self._undos.append(_Step(self.by_key, key))
            self._redos.clear()
            self._show(regions, key)
            self.edited.emit()

    def _step(self, source: deque[_Step], other: deque[_Step]) -> bool:
        if not source:
            return False
        regions, key = source.pop()
        other.append(_Step(self.by_key, key))
        self._show(regions, key)
        return True

    def _show(self, regions: Mapping[int, Region], key: int) -> None:
        self.by_key, self.selected = regions, key if key in regions else None
        self.changed.emit(self.regions)


def kind_of(region: Region) -> str:
    return "line" if region.is_line else "zone"

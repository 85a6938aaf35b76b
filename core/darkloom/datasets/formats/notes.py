"""What an import changed or skipped, where, and why."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from darkloom.errors import FileError

MAX_NOTES_A_FILE = 100_000
"""A note takes hundreds of times the memory of a short bad line."""


@dataclass(frozen=True)
class Place:
    """Where in a label file something is. JSON has items where other formats have lines."""

    file: Path
    line: int | None = None
    item: str = ""

    def note(self, problem: str) -> FileError:
        return FileError(self.file, f"{self.item} {problem}".lstrip(), self.line)


class Notes:
    def __init__(self) -> None:
        self.listed: list[FileError] = []
        self._counts = Counter[Path]()
        self._tallies = Counter[str]()
        self._first_places: dict[str, Place] = {}

    def add(self, place: Place, problem: str) -> None:
        self._counts[place.file] += 1
        if self._counts[place.file] <= MAX_NOTES_A_FILE:
            self.listed.append(place.note(problem))

    def tally(self, place: Place, change: str) -> None:
        """For a change that may come to every box of a dataset, and so gets one note in all."""
        self._tallies[change] += 1
        self._first_places.setdefault(change, place)

    def take(self, other: "Notes") -> None:
        self.listed += other.listed
        self._counts += other._counts
        self._tallies += other._tallies
        self._first_places = other._first_places | self._first_places

    def sum_up(self) -> None:
        """List what has only been counted so far."""
        for change, count in self._tallies.items():
            more = f" So were {count - 1:,} more." if count > 1 else ""
            self.listed.append(self._first_places[change].note(change + more))
        for file, count in self._counts.items():
            if (unlisted := count - MAX_NOTES_A_FILE) > 0:
                self.listed.append(FileError(file, f"has {unlisted:,} more faults, not listed."))

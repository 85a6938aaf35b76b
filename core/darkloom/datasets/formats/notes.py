"""What an import changed or skipped, where, and why."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from darkloom.errors import FileError, Note
from darkloom.wording import agreeing, counted

MAX_NOTES_A_FILE = 100_000
"""A note takes hundreds of times the memory of a short bad line."""


@dataclass(frozen=True)
class Place:
    """Where in a label file something is. JSON has items where other formats have lines."""

    file: Path
    line: int | None = None
    item: str = ""

    def note(self, problem: str, pictures: Iterable[Path] = (), labels: int = 0) -> Note:
        whole = f"{self.item} {problem}".lstrip()
        return Note(self.file, whole, self.line, pictures, labels, problem)


@dataclass
class _Tally:
    first: Place
    count: int = 0
    labels: int = 0
    pictures: dict[Path, None] = field(default_factory=dict)
    files: dict[Path, None] = field(default_factory=dict)


class Notes:
    def __init__(self) -> None:
        self.listed: list[FileError] = []
        self._counts = Counter[Path]()
        self._tallies: dict[str, _Tally] = {}

    def add(self, place: Place, problem: str, picture: Path | None = None, labels: int = 0) -> None:
        self._counts[place.file] += 1
        if self._counts[place.file] <= MAX_NOTES_A_FILE:
            self.listed.append(place.note(problem, [picture] if picture else (), labels))

    def tally(
        self, place: Place, change: str, picture: Path | None = None, labels: int = 1
    ) -> None:
        """For a change that may come to every box of a dataset, and so gets one note in all."""
        tally = self._tallies.get(change) or self._tallies.setdefault(change, _Tally(place))
        tally.count += 1
        tally.labels += labels
        tally.files[place.file] = None
        if picture:
            tally.pictures[picture] = None

    def take(self, other: "Notes") -> None:
        self.listed += other.listed
        self._counts += other._counts
        for change, theirs in other._tallies.items():
            ours = self._tallies.setdefault(change, _Tally(theirs.first))
            ours.count += theirs.count
            ours.labels += theirs.labels
            ours.pictures |= theirs.pictures
            ours.files |= theirs.files

    def files(self) -> set[Path]:
        """Those that a note names."""
        tallied = (file for tally in self._tallies.values() for file in tally.files)
        return {*tallied, *(note.path for note in self.listed)}

    def sum_up(self) -> None:
        """List what has only been counted so far."""
        for change, tally in self._tallies.items():
            note = tally.first.note(change, tally.pictures, tally.labels)
            if not tally.pictures and len(tally.files) > 1:
                note.files = tuple(tally.files)
            if more := tally.count - 1:
                note.problem += f" So {agreeing(more, 'was', 'were')} {more:,} more."
            self.listed.append(note)
        for file, count in self._counts.items():
            if (unlisted := count - MAX_NOTES_A_FILE) > 0:
                faults = counted(unlisted, "more fault")
                self.listed.append(FileError(file, f"has {faults}, not listed."))

"""Gathers what a format's reader finds, and applies the rules that all formats share."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, KeysView, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from darkloom.datasets.file_names import portable_name
from darkloom.datasets.formats.layout import split_ending
from darkloom.datasets.formats.namesakes import Namesakes
from darkloom.datasets.formats.parsing import parse_number
from darkloom.datasets.formats.source import APART, Source, path_in_link
from darkloom.datasets.records import Annotation, Dataset, Picture, Split, Status, clean_class_name
from darkloom.datasets.scanning import Scan, scan_picture
from darkloom.errors import FileError
from darkloom.progress import OnProgress
from darkloom.vision.boxes import Box
from darkloom.vision.pictures import MAX_MEGAPIXELS, natural_key

MAX_CLASSES = 10_000
ROUNDING_PX = 0.01
NAMELESS_CLASS = "object"
ABSENT = "was not found. Put the picture there, or import the folder that holds it."

Item = TypeVar("Item")


@dataclass(frozen=True)
class Place:
    """Where in a label file something is. JSON has items where other formats have lines."""

    file: Path
    line: int | None = None
    item: str = ""

    def note(self, problem: str) -> FileError:
        return FileError(self.file, f"{self.item} {problem}".lstrip(), self.line)


@dataclass
class _Entry:
    status: Status = Status.UNLABELLED
    split: Split | None = None
    annotations: list[Annotation] = field(default_factory=list)
    last_file: Path | None = None
    of_other_files: frozenset[Annotation] = frozenset()
    label_distance: int | None = None
    lost_a_box: bool = False


class Collector:
    def __init__(
        self,
        source: Source,
        known: Mapping[Path, Scan],
        on_progress: OnProgress,
        strays: Container[tuple[Path, str]] = (),
    ) -> None:
        """`strays` are those that `namesakes` found in an earlier reading."""
        self.source, self.namesakes, self._strays = source, Namesakes(), strays
        self.notes: list[FileError] = []
        self.scans: dict[Path, Scan] = {}
        self._known, self.on_progress = known, on_progress
        self._tallies = Counter[str]()
        self._first_places: dict[str, Place] = {}
        self._has_near_labels = False
        self._classes: dict[str, int] = {}
        self._entries: dict[Path, _Entry] = {}
        if source.chosen is None and not source.is_labels_only:
            self._entries = {picture: _Entry() for picture in source.pictures}

    def each(self, activity: str, items: Sequence[Item]) -> Iterator[Item]:
        for done, item in enumerate(items):
            if done % 16 == 0:
                self.on_progress(activity, done, len(items))
            yield item

    def nearest_first(self, labels: Iterable[Path]) -> Iterator[Path]:
        """For formats with a file for each picture, in the order that `takes_file` needs."""
        return self.each("Reading labels", sorted(labels, key=self.source.distance))

    def takes_file(self, label: Path, picture: Path) -> bool:
        """Editors keep the nearest up to date. The others are backups or predictions."""
        entry, distance = self._entry(picture), self.source.distance(label)
        if entry.label_distance not in (None, distance):
            self.tally(Place(label), "is for a picture that has a nearer label file. Skipped.")
            return False
        self._has_near_labels |= distance < APART
        if self._has_near_labels and distance == APART:
            self.tally(Place(label), "lies apart from the other labels. Matched by name alone.")
        entry.label_distance, entry.status = distance, Status.DONE
        return True

    def note(self, place: Place, problem: str) -> None:
        self.notes.append(place.note(problem))

    def tally(self, place: Place, change: str) -> None:
        """For a change that may come to every box of a dataset, and so gets one note in all."""
        self._tallies[change] += 1
        self._first_places.setdefault(change, place)

    def scan(self, picture: Path) -> Scan:
        if picture not in self.scans:
            self.scans[picture] = scan_picture(picture, self._known.get(picture))
        return self.scans[picture]

    def find_picture(
        self,
        name: str,
        place: Place,
        size: tuple[object, object] = (None, None),
        split: Split | None = None,
    ) -> Path | None:
        """For formats in which one file names many pictures. `size` is as the file states it."""
        source = self.source
        if (place.file, name) in self._strays:
            problem = "as well as a namesake, and only one of them is here. Skipped."
            self.note(place, f'names the picture "{name}" {problem}')
            return None
        if not (split or source.pictures_beside(place.file)):  # red_train.json is one picture's.
            split = split_ending(place.file.stem)
        found = source.pictures_like(name, place.file, split or source.split_of(place.file))
        if picture := self.one_of(found, name, place, size):
            self.namesakes.add(place.file, name, picture)
            self.set_split(picture, split, place)
        return picture

    def one_of(
        self,
        pictures: list[Path],
        name: str,
        place: Place,
        size: tuple[object, object] = (None, None),
    ) -> Path | None:
        """The picture that a label file names, or a note of why there is none."""
        stated = _stated_size(*size)
        if len(pictures) == 1:
            self._check_size(pictures[0], stated, place)
            return pictures[0]
        if self.source.is_labels_only and stated and name and not pictures:
            return self._absent_picture(name, stated)
        found = f"could be {pictures[0]} or {pictures[1]}" if pictures else "was not found"
        self.note(place, f'names the picture "{name}", which {found}. Skipped.')
        return None

    def _absent_picture(self, name: str, size: tuple[int, int]) -> Path:
        """Its last folder is kept, to tell `day/1.jpg` from `night/1.jpg`."""
        parts = [part for part in re.split(r"[\\/]", path_in_link(name)) if part.strip(".")]
        picture = self.source.folder.joinpath(*map(portable_name, parts[-2:] or [name]))
        self.scans.setdefault(picture, Scan(*size, problem=ABSENT))
        return picture

    def add_class(self, name: str, place: Place) -> int:
        name = clean_class_name(name)
        if name not in self._classes and len(self._classes) == MAX_CLASSES:
            raise place.note(f"takes the dataset past the limit of {MAX_CLASSES:,} classes.")
        return self._classes.setdefault(name, len(self._classes))

    @property
    def class_names(self) -> KeysView[str]:
        return self._classes.keys()

    def sort_classes(self, start: int) -> None:
        """For formats that number no classes: order those from `start` on by name."""
        names = list(self._classes)
        order = names[:start] + sorted(names[start:], key=natural_key)
        self._classes = {name: index for index, name in enumerate(order)}
        for entry in self._entries.values():
            entry.annotations = [
                replace(a, class_index=self._classes[names[a.class_index]])
                for a in entry.annotations
            ]

    def set_status(self, picture: Path, status: Status) -> None:
        entry = self._entry(picture)
        if entry.status != Status.DONE:
            entry.status = status

    def set_split(self, picture: Path, split: Split | None, place: Place) -> None:
        entry = self._entry(picture)
        if split and entry.split and split != entry.split:
            both = sorted((entry.split, split), key=list(Split).index)
            self.note(
                place, f'"{picture.name}" is in both {" and ".join(both)}. It stays in the first.'
            )
            split = both[0]
        entry.split = split or entry.split

    def _check_size(self, picture: Path, stated: tuple[int, int] | None, place: Place) -> None:
        if stated is None or (scan := self.scan(picture)).problem:
            return
        width, height = stated
        if (width, height) != (scan.width, scan.height):
            swapped = (height, width) == (scan.width, scan.height)
            cause = "Width and height are swapped" if swapped else "It may have been resized"
            self.note(
                place,
                f'gives the size {width}×{height}, but "{picture.name}" is {scan.width}×'
                f"{scan.height} when upright. {cause}, so check its boxes.",
            )

    def add_box(
        self,
        picture: Path,
        class_name: str,
        box: Box,
        place: Place,
        crowd: bool = False,
        difficult: bool = False,
    ) -> None:
        scan = self.scan(picture)
        if not scan.width:
            return None
        inside = box.clipped(scan.width, scan.height)
        if not clean_class_name(class_name):
            return self.skip_box(picture, place, "has a box with no class name.")
        if box.is_empty:
            return self.skip_box(picture, place, "has a box of zero or negative size.")
        if inside.is_empty:
            return self.skip_box(picture, place, "has a box wholly outside the picture.")
        if max(box) <= 1 < min(scan.width, scan.height):
            return self.skip_box(picture, place, "has a box that seems to be in fractions of 1.")
        overhang = max(-box.left, -box.top, box.right - scan.width, box.bottom - scan.height)
        if overhang > ROUNDING_PX:
            self.note(place, f"has a box {overhang:.3g} px over the picture's edge. Clipped.")
        class_index = self.add_class(class_name, place)
        return self._keep(picture, Annotation(inside, class_index, crowd, difficult), place)

    def add_outline(
        self, picture: Path, class_name: str, shape: str, box: Box, place: Place, **flags: bool
    ) -> None:
        """`box` is the upright box around a polygon or a rotated box."""
        self.tally(place, f"has a {shape}. Kept as the box around it.")
        self.add_box(picture, class_name, box, place, **flags)

    def skip_shape(self, picture: Path, shape: str, place: Place) -> None:
        self.skip_box(picture, place, f'has a shape of the kind "{shape[:30]}", not a box.')

    def skip_box(self, picture: Path, place: Place, problem: str) -> None:
        self._entry(picture).lost_a_box = True
        self.note(place, f"{problem} Skipped.")

    def _keep(self, picture: Path, annotation: Annotation, place: Place) -> None:
        """Datasets often hold the same box twice: in a file for all, and in one for its split."""
        entry = self._entry(picture)
        if entry.last_file != place.file:
            entry.last_file, entry.of_other_files = place.file, frozenset(entry.annotations)
        if annotation not in entry.of_other_files:
            entry.annotations.append(annotation)
            if entry.of_other_files:
                self.tally(place, "has a box for a picture that another file labels too. Added.")

    def _entry(self, picture: Path) -> _Entry:
        return self._entries.get(picture) or self._entries.setdefault(picture, _Entry())

    @property
    def pictures(self) -> list[Path]:
        return list(self._entries)

    @property
    def labelled_count(self) -> int:
        return sum(entry.status != Status.UNLABELLED for entry in self._entries.values())

    def borrow_splits(self, other: "Collector") -> bool:
        """Take the splits that another format gives to the same pictures, if this gives none."""
        if any(entry.split for entry in self._entries.values()):
            return False
        for path, entry in other._entries.items():
            if path in self._entries:
                self._entries[path].split = entry.split
        return any(entry.split for entry in self._entries.values())

    def borrow_labels(self, other: "Collector") -> int:
        """Take another format's labels for the pictures that have none here, and count those."""
        names, count = list(other.class_names), 0
        for path, theirs in other._entries.items():
            ours = self._entries.get(path)
            if ours and ours.status == Status.UNLABELLED and theirs.annotations:
                self.scans[path], ours.status, count = other.scans[path], theirs.status, count + 1
                ours.annotations = [
                    replace(a, class_index=self.add_class(names[a.class_index], Place(path)))
                    for a in theirs.annotations
                ]
        if count:
            self.notes += other.notes
            self._tallies += other._tallies
            self._first_places = other._first_places | self._first_places
        return count

    def dataset(self) -> Dataset:
        for change, count in self._tallies.items():
            more = f" So were {count - 1:,} more." if count > 1 else ""
            self.note(self._first_places[change], change + more)
        if not self.source.is_labels_only:
            self._take_splits_from_folders()
        pictures = []
        for path in self.each("Reading pictures", self.pictures):
            entry, scan = self._entries[path], self.scan(path)
            if not is_storable(path):
                self.note(Place(path), "has a name that is not valid text. Rename it. Skipped.")
                continue
            if scan.problem:
                kept = " Its boxes are kept." if entry.annotations else ""
                self.note(Place(path), f"{scan.problem}{kept} It is left out of training.")
            # Without its boxes, it would teach that there is nothing on it.
            if not scan.width or (entry.lost_a_box and not entry.annotations):
                entry.status = Status.UNLABELLED
            size, boxes = (scan.width, scan.height), tuple(entry.annotations)
            pictures.append(Picture(str(path), *size, entry.split, entry.status, boxes))
        return Dataset(tuple(self._classes), tuple(pictures))

    def _take_splits_from_folders(self) -> None:
        """One folder called `train` among `car` and `bus` is not a split."""
        waiting = [(path, entry) for path, entry in self._entries.items() if entry.split is None]
        by_folder = {path.parent: path for path, _ in waiting}
        named = {folder: self.source.split_of(path) for folder, path in by_folder.items()}
        splits = set(named.values())
        if None not in splits or len(splits) > 2:
            for path, entry in waiting:
                entry.split = named[path.parent]


def is_storable(path: Path) -> bool:
    return not re.search("[\ud800-\udfff]", str(path))


def _stated_size(width: object, height: object) -> tuple[int, int] | None:
    try:
        size = round(parse_number(width)), round(parse_number(height))
    except ValueError:  # It is optional in every format.
        return None
    return size if min(size) > 0 and size[0] * size[1] <= MAX_MEGAPIXELS * 1e6 else None

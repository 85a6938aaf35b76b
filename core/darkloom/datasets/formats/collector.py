"""Gathers what a format's reader finds, and applies the rules that all formats share."""

import math
import re
from collections.abc import Iterator, KeysView, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from darkloom.datasets.formats.source import Source
from darkloom.datasets.records import Annotation, Dataset, Picture, Split, Status, clean_class_name
from darkloom.datasets.scanning import Scan, scan_picture
from darkloom.errors import FileError
from darkloom.files import read_text
from darkloom.progress import OnProgress
from darkloom.vision.boxes import Box
from darkloom.vision.pictures import natural_key

MAX_LABEL_FILE_MB = 20
MAX_LIST_MB = 200
MAX_CLASSES = 10_000
ROUNDING_PX = 0.01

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
    first_file: Path | None = None
    lost_a_box: bool = False


class Collector:
    def __init__(self, source: Source, known: Mapping[Path, Scan], on_progress: OnProgress) -> None:
        self.source = source
        self.notes: list[FileError] = []
        self.scans: dict[Path, Scan] = {}
        self._known, self._on_progress = known, on_progress
        self._classes: dict[str, int] = {}
        self._entries: dict[Path, _Entry] = {}
        if source.chosen is None:
            self._entries = {picture: _Entry() for picture in source.pictures}

    def each(self, activity: str, items: Sequence[Item]) -> Iterator[Item]:
        for done, item in enumerate(items):
            if done % 16 == 0:
                self._on_progress(activity, done, len(items))
            yield item

    def note(self, place: Place, problem: str) -> None:
        self.notes.append(place.note(problem))

    def scan(self, picture: Path) -> Scan:
        if picture not in self.scans:
            self.scans[picture] = scan_picture(picture, self._known.get(picture))
        return self.scans[picture]

    def one_of(self, pictures: list[Path], name: str, place: Place) -> Path | None:
        """The picture that a label file names, or a note of why there is none."""
        if len(pictures) == 1:
            return pictures[0]
        found = f"could be {pictures[0]} or {pictures[1]}" if pictures else "was not found"
        self.note(place, f'names the picture "{name}", which {found}. Skipped.')
        return None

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

    def check_size(
        self, picture: Path, stated_width: str, stated_height: str, place: Place
    ) -> None:
        try:
            width, height = parse_number(stated_width), parse_number(stated_height)
        except ValueError:  # The stated size is optional, and is only compared.
            return
        scan = self.scan(picture)
        if scan.problem or not (width > 0 and height > 0):
            return
        if (width, height) != (scan.width, scan.height):
            swapped = (height, width) == (scan.width, scan.height)
            cause = "Width and height are swapped" if swapped else "It may have been resized"
            self.note(
                place,
                f'gives the size {width:g}×{height:g}, but "{picture.name}" is {scan.width}×'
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
        if scan.problem:
            return None
        inside = box.clipped(scan.width, scan.height)
        if not clean_class_name(class_name):
            return self.skip_box(picture, place, "has a box with no class name.")
        if box.is_empty:
            return self.skip_box(picture, place, "has a box of zero or negative size.")
        if inside.is_empty:
            return self.skip_box(picture, place, "has a box wholly outside the picture.")
        overhang = max(-box.left, -box.top, box.right - scan.width, box.bottom - scan.height)
        if overhang > ROUNDING_PX:
            self.note(place, f"has a box {overhang:.3g} px over the picture's edge. Clipped.")
        class_index = self.add_class(class_name, place)
        return self._keep(picture, Annotation(inside, class_index, crowd, difficult), place)

    def skip_box(self, picture: Path, place: Place, problem: str) -> None:
        self._entry(picture).lost_a_box = True
        self.note(place, f"{problem} Skipped.")

    def _keep(self, picture: Path, annotation: Annotation, place: Place) -> None:
        """Datasets often hold the same box twice: in a file for all, and in one for its split."""
        entry = self._entry(picture)
        entry.first_file = entry.first_file or place.file
        if entry.first_file == place.file or annotation not in entry.annotations:
            entry.annotations.append(annotation)

    def _entry(self, picture: Path) -> _Entry:
        return self._entries.get(picture) or self._entries.setdefault(picture, _Entry())

    @property
    def pictures(self) -> list[Path]:
        return list(self._entries)

    def dataset(self) -> Dataset:
        self._take_splits_from_folders()
        pictures = []
        for path in self.each("Reading pictures", self.pictures):
            entry, scan = self._entries[path], self.scan(path)
            if not is_storable(path):
                self.note(Place(path), "has a name that is not valid text. Rename it. Skipped.")
                continue
            if scan.problem:
                self.note(Place(path), f"{scan.problem} It is left out of training.")
            # Without its boxes, it would teach that there is nothing on it.
            if scan.problem or (entry.lost_a_box and not entry.annotations):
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


def numbered_lines(path: Path, limit_mb: int) -> list[tuple[int, str]]:
    """Stripped, and without blank lines and comments."""
    lines = (line.strip() for line in re.split(r"\r\n?|\n", read_text(path, limit_mb)))
    return [(n, line) for n, line in enumerate(lines, 1) if line and not line.startswith("# ")]


def parse_number(text: str) -> float:
    """With a decimal point or comma. Raises ValueError, also for 1,234, which could be either."""
    text = text.strip().replace("−", "-")
    if "_" in text or ("," in text and re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text)):
        raise ValueError(text)
    if not math.isfinite(number := float(text.replace(",", "."))):
        raise ValueError(text)
    return number


def format_number(number: float, decimals: int) -> str:
    return f"{number:.{decimals}f}".rstrip("0").removesuffix(".")


def is_true(value: object) -> bool:
    return str(value).strip().lower() in ("1", "1.0", "true", "yes")

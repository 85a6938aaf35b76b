"""What a format's reader hands its finds to. It applies the rules that all formats share."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from darkloom.datasets.file_names import portable_name
from darkloom.datasets.formats.embedded import decode_embedded, is_copy_of
from darkloom.datasets.formats.labels import Labels
from darkloom.datasets.formats.layout import split_ending
from darkloom.datasets.formats.namesakes import Namesakes
from darkloom.datasets.formats.notes import Notes, Place
from darkloom.datasets.formats.references import path_in_link
from darkloom.datasets.formats.shapes import BadShape, Figure
from darkloom.datasets.formats.signs import format_of
from darkloom.datasets.formats.source import APART, Source
from darkloom.datasets.formats.stated_sizes import Size, parse_size
from darkloom.datasets.records import Annotation, Origin, Split, Status, clean_class_name
from darkloom.datasets.scanning import FileScan, scan_picture
from darkloom.errors import FileError, UnknownEncoding
from darkloom.progress import Item, reported
from darkloom.vision.boxes import Box
from darkloom.vision.shapes import Outline, RotatedBox, Shape, bounds_of, outline_of, within

ROUNDING_PX = 0.01
NAMELESS_CLASS = "object"
ABSENT = "was not found. Put the picture there, or import the folder that holds it."

_SHAPES_WITH_AREA = ("circle", "ellipse", "mask", "brush", "cuboid")


class FoundBox(NamedTuple):
    class_name: str
    box: Box
    place: Place
    crowd: bool = False
    difficult: bool = False
    score: float | None = None
    origin: Origin = Origin.FILE
    is_fitted: bool = False
    """Its file has fractions, so it is in the picture's own pixels whatever size is stated."""
    outline: Outline | None = None
    """If there is one, `box` is its bounds."""
    former_boxes: tuple[Box, ...] = ()

    @property
    def shape(self) -> Shape:
        return self.outline or self.box

    def with_figure(self, figure: Figure) -> "FoundBox":
        shape, former = figure
        return self._replace(box=bounds_of(shape), outline=outline_of(shape), former_boxes=former)


class Collector:
    def __init__(
        self,
        source: Source,
        known: Mapping[Path, FileScan],
        strays: Container[tuple[Path, str]] = (),
    ) -> None:
        """`strays` are those that `namesakes` found in an earlier reading."""
        self.source, self.namesakes, self._strays = source, Namesakes(), strays
        self.notes = Notes()
        self.note, self.tally = self.notes.add, self.notes.tally
        takes_all = source.chosen is None and not source.is_labels_only
        self.labels = Labels(source.pictures if takes_all else (), self.notes)
        self.scans: dict[Path, FileScan] = {}
        self._known, self.on_progress = known, source.on_progress
        self._has_near_labels = False
        self.yaml_splits: defaultdict[tuple[Path, Split], set[Path]] = defaultdict(set)
        """The pictures that each YAML file lists for each split."""
        self.deferred: defaultdict[tuple[Path, Path], list[FoundBox]] = defaultdict(list)
        """By picture and label file: the boxes that wait for `settle`, for a score or a size."""
        self.other_sizes: dict[tuple[Path, Path], tuple[Size, Place]] = {}
        """By picture and label file: a stated size that is not the picture's."""
        self.outranked_folders: set[Path] = set()
        self.matched_by_name: dict[Path, Path] = {}
        self.unscored_files: set[Path] = set()
        self.unboxed: dict[tuple[Path, str], Place] = {}
        """By picture and class: where an object's shape, such as a cuboid, was skipped."""

    def each(self, activity: str, items: Sequence[Item]) -> Iterator[Item]:
        return reported(items, activity, self.on_progress, every=16)

    def nearest_first(self, labels: Iterable[Path]) -> Iterator[Path]:
        """For formats with a file for each picture, in the order that `takes_file` needs."""
        return self.each("Reading labels", sorted(labels, key=self.source.distance))

    def takes_file(self, label: Path, picture: Path) -> bool:
        """Editors keep the nearest up to date. The others are backups or predictions."""
        entry, distance = self.labels.entries[picture], self.source.distance(label)
        if entry.label_distance not in (None, distance):
            self.tally(Place(label), "is for a picture that has a nearer label file. Skipped.")
            self.deferred.pop((picture, label), None)
            self.outranked_folders.add(label.parent)
            return False
        self._has_near_labels |= distance < APART
        if self._has_near_labels and distance == APART:
            self.tally(Place(label), "lies apart from the other labels. Matched by name alone.")
            self.matched_by_name[picture] = label
        entry.label_distance, entry.status = distance, Status.DONE
        entry.sources.add(label.parent)
        return True

    def scan(self, picture: Path) -> FileScan:
        if picture not in self.scans:
            self.scans[picture] = scan_picture(picture, self._known.get(picture))
        return self.scans[picture]

    def find_picture(
        self,
        name: str,
        place: Place,
        size: tuple[object, object] = (None, None),
        split: Split | None = None,
        embedded: str = "",
        labels: int = 0,
    ) -> Path | None:
        """For formats in which one file names many pictures. `size` is as the file states it."""
        source = self.source
        if (place.file, name) in self._strays:
            problem = "as well as a namesake, and only one of them is here. Skipped."
            self.note(place, f'names the picture "{name}" {problem}', labels=labels)
            return None
        if not (split or source.pictures_beside(place.file)):  # red_train.json is one picture's.
            split = split_ending(place.file.stem)
        found = source.pictures_like(name, place.file, split or source.split_of(place.file))
        if picture := self.one_of(found, name, place, size, embedded, labels):
            self.namesakes.add(place.file, name, picture)
            self.labels.set_split(picture, split, place)
        return picture

    def one_of(
        self,
        pictures: list[Path],
        name: str,
        place: Place,
        size: tuple[object, object] = (None, None),
        embedded: str = "",
        labels: int = 0,
    ) -> Path | None:
        """The picture that a label file names or has `embedded`, or a note of the `labels` lost."""
        stated = parse_size(*size)
        if embedded and (len(pictures) != 1 or self.source.is_labels_only):
            pictures = self._like_embedded(pictures, embedded, name, place)
        if len(pictures) == 1:
            self._check_size(pictures[0], stated, place)
            return pictures[0]
        if self.source.is_labels_only and stated and name and not pictures:
            return self._absent_picture(name, stated)
        found = f"could be {pictures[0]} or {pictures[1]}" if pictures else "was not found"
        self.note(place, f'names the picture "{name}", which {found}. Skipped.', labels=labels)
        return None

    def _like_embedded(self, namesakes: list[Path], text: str, name: str, at: Place) -> list[Path]:
        """The namesake that shows the same, or else the embedded picture itself."""
        source = self.source
        # With no pictures here, a second reading looks next door and in the project first.
        if not (source.embedded and (source.pictures or source.is_labels_only)):
            return namesakes
        if not (data := decode_embedded(text, at.file)):
            self.note(at, "has a picture inside it that is damaged.")
            return namesakes
        if same := next((it for it in namesakes if is_copy_of(it, data)), None):
            return [same]
        picture = source.embedded.save(data, name, at.file)
        self.labels.entries[picture].embedded_in = at.file
        return [picture]

    def _absent_picture(self, name: str, size: Size) -> Path:
        """Its last folder is kept, to tell `day/1.jpg` from `night/1.jpg`."""
        parts = [part for part in re.split(r"[\\/]", path_in_link(name)) if part.strip(".")]
        picture = self.source.folder.joinpath(*map(portable_name, parts[-2:] or [name]))
        self.scans.setdefault(picture, FileScan(*size, problem=ABSENT))
        return picture

    def stated_size(self, picture: Path, file: Path) -> Size:
        """That in whose pixels a label file gives its shapes."""
        scan, other = self.scan(picture), self.other_sizes.get((picture, file))
        return other[0] if other else (scan.width, scan.height)

    def _check_size(self, picture: Path, stated: Size | None, place: Place) -> None:
        if stated and (scan := self.scan(picture)).width and stated != (scan.width, scan.height):
            self.other_sizes[picture, place.file] = stated, place
            self.deferred.setdefault((picture, place.file), [])

    def add_box(self, picture: Path, class_name: str, box: Box, place: Place, **more: Any) -> None:
        """`more` are the other fields of `FoundBox`. A box with a score becomes a suggestion."""
        self.add(picture, FoundBox(class_name, box, place, **more))

    def add_figure(
        self, picture: Path, class_name: str, figure: Figure, place: Place, **more: Any
    ) -> None:
        self.add(picture, FoundBox(class_name, Box(0, 0, 0, 0), place, **more).with_figure(figure))

    def add(self, picture: Path, found: FoundBox) -> None:
        class_name, place = found.class_name, found.place
        if not self.scan(picture).width:
            return
        if not clean_class_name(class_name):
            self.skip_box(picture, place, "has a box with no class name.")
        elif found.score is None and (picture, place.file) not in self.deferred:
            self.unscored_files.add(place.file)
            self.keep_box(picture, found)
        else:
            self.labels.add_class(class_name, place)  # In time for the reader to sort them.
            self.deferred[picture, place.file].append(found)

    def keep_box(self, picture: Path, found: FoundBox) -> None:
        scan, box, place = self.scan(picture), found.box, found.place
        size = scan.width, scan.height
        if box.is_empty:
            return self.skip_box(picture, place, "has a box of zero or negative size.")
        if not (inside := within(found.shape, *size)):
            return self.skip_box(picture, place, "has a box wholly outside the picture.")
        is_pixel = found.outline and box == (0, 0, 1, 1) and found.outline.area == 1  # Of a mask.
        if max(box) <= 1 < min(size) and not is_pixel:
            return self.skip_box(picture, place, "has a box that seems to be in fractions of 1.")
        overhang = max(-box.left, -box.top, box.right - scan.width, box.bottom - scan.height)
        if overhang > ROUNDING_PX and not isinstance(found.outline, RotatedBox):
            kind = "polygon" if found.outline else "box"
            problem = f"has a {kind} {overhang:.3g} px over the picture's edge. Clipped."
            self.note(place, problem, picture, 1)
        class_index = self.labels.add_class(found.class_name, place)
        marks = found.crowd, found.difficult, found.origin, found.score
        clipped = (it.clipped(*size) for it in found.former_boxes)
        former = tuple(it for it in clipped if not it.is_empty)
        annotation = Annotation(inside[0], class_index, *marks, inside[1])
        return self.labels.keep(picture, annotation, place, former)

    def skip_shape(
        self, picture: Path, class_name: str, kind: str, place: Place, why: Exception | None = None
    ) -> None:
        """One that could not be read, or without a `why`, one of a kind that never is."""
        if why is None:
            problem = f'has a shape of the kind "{kind[:30]}", not a box or an area.'
        else:
            problem = f'has a shape of the kind "{kind[:30]}" with unreadable numbers.'
        self.skip_box(picture, place, str(why) if isinstance(why, BadShape) else problem)
        if kind in _SHAPES_WITH_AREA:
            self.unboxed.setdefault((picture, clean_class_name(class_name)), place)

    def skip_outline(self, picture: Path, place: Place, why: Exception) -> None:
        """For an object that has a box as well."""
        problem = str(why) if isinstance(why, BadShape) else "has an unreadable outline."
        self.note(place, f"{problem} Skipped, but its box is kept.", picture, 1)

    def skip_file(self, error: FileError) -> None:
        """For the file of one picture. An unknown encoding is asked about, and so is raised."""
        if isinstance(error, UnknownEncoding) and format_of(error.path):
            raise error
        self.note(Place(error.path, error.line), f"{error.problem} Skipped.")

    def skip_box(self, picture: Path, place: Place, problem: str) -> None:
        self.labels.entries[picture].lost_a_box = True
        self.note(place, f"{problem} Skipped.", picture, 1)

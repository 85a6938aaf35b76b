"""The classes, boxes, statuses and splits that have been read so far."""

from collections import defaultdict
from collections.abc import Iterable, KeysView, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from darkloom.datasets.formats.former_boxes import FormerBoxes, outlined_twins
from darkloom.datasets.formats.notes import Notes, Place
from darkloom.datasets.formats.shapes import is_just_its_box
from darkloom.datasets.records import Annotation, ClassLabel, Split, Status, clean_class_name
from darkloom.vision.boxes import Box
from darkloom.vision.finding import natural_key

MAX_CLASSES = 10_000
MAX_CLASS_NAME = 1_000


@dataclass
class PictureLabels:
    status: Status = Status.UNLABELLED
    split: Split | None = None
    annotations: list[Annotation] = field(default_factory=list)
    former_boxes: FormerBoxes = field(default_factory=FormerBoxes)
    class_label: ClassLabel | None = None
    last_file: Path | None = None
    of_other_files: dict[Annotation, int] | None = None
    """Where each of the first `settled` annotations is, also by its plain box. None while only
    one file has had a say."""
    classes_of_other_files: frozenset[int] = frozenset()
    settled: int = 0
    label_distance: int | None = None
    lost_a_box: bool = False
    needs_review: bool = False
    sources: set[Path] = field(default_factory=set)
    """The files that call it done, and the folders of the files that are its own."""
    embedded_in: Path | None = None

    @property
    def final_status(self) -> Status:
        if self.lost_a_box and not self.annotations:  # It would teach that nothing is on it.
            return Status.UNLABELLED
        is_doubtful = self.needs_review and (self.annotations or self.status == Status.DONE)
        return Status.SUGGESTED if is_doubtful else self.status

    def plain(self, annotation: Annotation) -> Annotation:
        """As a file without outlines would have it."""
        boxes = self.former_boxes.of(annotation)
        return replace(annotation, box=boxes[0] if boxes else annotation.box, outline=None)

    def give_outline(self, index: int, theirs: Annotation) -> None:
        ours = self.annotations[index]
        self.annotations[index] = replace(ours, box=theirs.box, outline=theirs.outline)
        self.former_boxes.add(theirs, (ours.box,))

    def borrow_outlines(self, others: Sequence[Annotation], former: FormerBoxes) -> None:
        """Files of boxes are often made from those with outlines, as Darknet's are by Darkloom."""
        if not (others := [it for it in others if it.outline and it.score is None]):
            return
        plain = [index for index, it in enumerate(self.annotations) if not it.outline]
        twins = outlined_twins([self.annotations[index].box for index in plain], others, former)
        for theirs, ours in twins.items():
            if len(ours) == 1 and not is_just_its_box(others[theirs].shape):
                self.give_outline(plain[ours[0]], others[theirs])


class Labels:
    def __init__(self, pictures: Iterable[Path], notes: Notes) -> None:
        self.entries = defaultdict(PictureLabels, {path: PictureLabels() for path in pictures})
        self._classes: dict[str, int] = {}
        self.first_places: dict[str, Place] = {}
        """Where each class was first named."""
        self._notes = notes

    @property
    def class_names(self) -> KeysView[str]:
        return self._classes.keys()

    @property
    def labelled_count(self) -> int:
        return sum(entry.status != Status.UNLABELLED for entry in self.entries.values())

    @property
    def done_count(self) -> int:
        return sum(e.status == Status.DONE and not e.needs_review for e in self.entries.values())

    @property
    def fullness(self) -> tuple[int, int, bool]:
        has_shapes = any(entry.annotations for entry in self.entries.values())
        return self.done_count, self.labelled_count, has_shapes

    def add_class(self, name: str, place: Place) -> int:
        name = clean_class_name(name)
        if len(name) > MAX_CLASS_NAME:
            raise place.note(f"has a class name over the limit of {MAX_CLASS_NAME:,} characters.")
        if name not in self._classes and len(self._classes) == MAX_CLASSES:
            raise place.note(f"takes the dataset past the limit of {MAX_CLASSES:,} classes.")
        self.first_places.setdefault(name, place)
        return self._classes.setdefault(name, len(self._classes))

    def sort_classes(self, start: int) -> None:
        """For formats that number no classes: order those from `start` on by name."""
        names = list(self._classes)
        order = names[:start] + sorted(names[start:], key=natural_key)
        self._classes = {name: index for index, name in enumerate(order)}
        for entry in self.entries.values():
            entry.annotations = [
                replace(a, class_index=self._classes[names[a.class_index]])
                for a in entry.annotations
            ]
            entry.of_other_files, entry.settled = None, 0  # These have the old numbers.
            entry.classes_of_other_files = frozenset()

    def set_status(self, picture: Path, status: Status, source: Path | None = None) -> None:
        """Name the `source` in formats that can hold scores, as a model makes no negatives."""
        entry = self.entries[picture]
        if source and status == Status.DONE:
            entry.sources.add(source)
        if entry.status != Status.DONE:
            entry.status = status

    def set_split(self, picture: Path, split: Split | None, place: Place) -> None:
        entry = self.entries[picture]
        if split and entry.split and split != entry.split:
            both = sorted((entry.split, split), key=list(Split).index)
            problem = f'"{picture.name}" is in both {" and ".join(both)}. It stays in the first.'
            self._notes.add(place, problem)
            split = both[0]
        entry.split = split or entry.split

    def keep(
        self, picture: Path, annotation: Annotation, place: Place, former: tuple[Box, ...]
    ) -> None:
        """Datasets often hold the same box twice: in a file for all, and in one for its split."""
        entry = self.entries[picture]
        entry.former_boxes.add(annotation, former)
        if entry.annotations and entry.last_file != place.file:
            entry.of_other_files = entry.of_other_files or {}
            for index, it in enumerate(latest := entry.annotations[entry.settled :], entry.settled):
                entry.of_other_files |= {it: index, entry.plain(it): index}
            entry.classes_of_other_files |= {a.class_index for a in latest}
            entry.settled = len(entry.annotations)
        entry.last_file = place.file
        entry.needs_review |= annotation.score is not None
        if not entry.of_other_files:
            entry.annotations.append(annotation)
        elif annotation not in entry.of_other_files:
            twin = entry.of_other_files.get(entry.plain(annotation))
            if twin is not None and not entry.annotations[twin].outline:
                entry.give_outline(twin, annotation)
                entry.of_other_files[annotation] = twin
                return
            entry.annotations.append(annotation)
            # Files that disagree about a class would give an object two boxes.
            disagrees = annotation.class_index in entry.classes_of_other_files
            entry.needs_review |= disagrees
            change = "has a box for a picture that another file labels too. Added"
            self._notes.tally(place, change + (", for review." if disagrees else "."), picture)

    def borrow_splits(self, other: "Labels") -> bool:
        """Take the splits that another format gives to the same pictures, if this gives none."""
        if any(entry.split for entry in self.entries.values()):
            return False
        for path, entry in other.entries.items():
            if path in self.entries:
                self.entries[path].split = entry.split
        return any(entry.split for entry in self.entries.values())

    def borrow_boxes(self, other: "Labels") -> int:
        """Take another format's boxes for the pictures that have no labels here. Counts those.

        On the other pictures, equal boxes take its outlines.
        """
        names, count = list(other.class_names), 0
        for path, theirs in other.entries.items():
            ours = self.entries.get(path)
            if ours and ours.status == Status.UNLABELLED and theirs.annotations:
                ours.status, count = theirs.final_status, count + 1
                ours.annotations = [
                    replace(a, class_index=self.add_class(names[a.class_index], Place(path)))
                    for a in theirs.annotations
                ]
                ours.former_boxes = theirs.former_boxes
            elif ours:
                ours.borrow_outlines(theirs.annotations, theirs.former_boxes)
        if count:
            self._notes.take(other._notes)
        return count

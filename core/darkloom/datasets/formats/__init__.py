"""Reading and writing label formats. Each is a module with `read`, and perhaps `write`."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from darkloom.datasets.file_names import is_storable
from darkloom.datasets.formats import (
    class_folders,
    coco,
    createml,
    csv_boxes,
    cvat,
    darknet,
    dota,
    keras,
    label_studio,
    labelme,
    masks,
    via,
    voc,
    yolo,
)
from darkloom.datasets.formats.accounting import UnusedFiles, note_boxes_not_taken
from darkloom.datasets.formats.assembly import assemble, take_splits_from_folders
from darkloom.datasets.formats.backgrounds import take_backgrounds
from darkloom.datasets.formats.class_lists import find_class_lists
from darkloom.datasets.formats.collector import Collector
from darkloom.datasets.formats.embedded import EmbeddedPictures
from darkloom.datasets.formats.former_boxes import FormerBoxes
from darkloom.datasets.formats.next_door import pictures_next_door
from darkloom.datasets.formats.output import Output, has_labels, new_folder
from darkloom.datasets.formats.settling import settle
from darkloom.datasets.formats.signs import has_darknet_lines
from darkloom.datasets.formats.source import Source
from darkloom.datasets.formats.unread import find_unread
from darkloom.datasets.passed_over import nothing_to_use
from darkloom.datasets.records import Dataset, LabelKind, Split
from darkloom.datasets.scanning import FileScan
from darkloom.errors import DarkloomError, FileError, UnknownEncoding
from darkloom.progress import OnProgress, unwatched
from darkloom.vision.shapes import kind_of
from darkloom.wording import counted


@dataclass(frozen=True)
class Format:
    title: str
    read: Callable[[Collector], None]
    write: Callable[[Dataset, Output], None] | None = None
    label_kind: LabelKind = LabelKind.SHAPES
    only_boxes: bool = False
    """Whether it is written with the box around each outline."""
    read_as: str | None = None
    """The format that it is a way of writing."""


CLASS_FOLDERS = "classes"
"""It is never detected, since such folders may be mere piles of pictures."""
# Where a folder holds several equally, the first is read, so those that say more come first.
IMPORT_FORMATS = {
    "coco": Format("COCO", coco.read, coco.write),
    "cvat": Format("CVAT XML", cvat.read, cvat.write),
    "voc": Format("Pascal VOC", voc.read, voc.write, only_boxes=True),
    "labelme": Format("LabelMe", labelme.read, labelme.write),
    "label-studio": Format("Label Studio", label_studio.read, label_studio.write),
    "via": Format("VIA", via.read, via.write),
    "yolo": Format("Ultralytics YOLO", yolo.read, yolo.write, only_boxes=True),
    "yolo-seg": Format("YOLO segments", yolo.read, yolo.write_segments, read_as="yolo"),
    "yolo-obb": Format("YOLO oriented boxes", yolo.read, yolo.write_oriented, read_as="yolo"),
    "dota": Format("DOTA", dota.read, dota.write),
    "darknet": Format("Darknet", darknet.read, darknet.write, only_boxes=True),
    "keras": Format("Keras YOLO", keras.read),
    "createml": Format("CreateML", createml.read, createml.write, only_boxes=True),
    "csv": Format("CSV", csv_boxes.read, csv_boxes.write, only_boxes=True),
    "masks": Format("PNG masks", masks.read, masks.write),
    CLASS_FOLDERS: Format(
        "A folder for each class", class_folders.read, class_folders.write, LabelKind.CLASSES
    ),
}
EXPORT_FORMATS = {name: format for name, format in IMPORT_FORMATS.items() if format.write}
PICTURES_ONLY = "folder"


@dataclass(frozen=True)
class Reading:
    """What a source holds. Each note says what was changed or skipped, where, and why."""

    folder: Path
    format: str
    dataset: Dataset
    scans: dict[Path, FileScan]
    notes: list[FileError]
    backgrounds: frozenset[Path] = frozenset()
    """The pictures that are negatives for lack of a label file."""
    former_boxes: Mapping[Path, FormerBoxes] = field(default_factory=dict)


@dataclass(frozen=True)
class ExportReport:
    pictures: int
    labels: int
    notes: list[str]


def read_dataset(
    path: Path,
    format: str | None = None,
    on_progress: OnProgress = unwatched,
    known: Mapping[Path, FileScan] | None = None,
    encoding: str | None = None,
    embedded: EmbeddedPictures | None = None,
    known_classes: Collection[str] = (),
) -> Reading:
    """Read a folder, or one label file and the pictures that it names.

    `known` pictures are not read again, and are those meant by labels that come without any.
    Pictures inside label files are used only if there is an `embedded` to save them.
    """
    format = format and _checked(format, (*IMPORT_FORMATS, PICTURES_ONLY))
    if format in IMPORT_FORMATS:
        format = IMPORT_FORMATS[format].read_as or format
    with suppress(MemoryError):  # Left before raising, so that all that was read is let go.
        return _read(
            Source(path, on_progress, encoding, embedded, known_classes), format, known or {}
        )
    raise FileError(path, "has labels that need more memory than is free. Import it in parts.")


def _read(source: Source, format: str | None, known: Mapping[Path, FileScan]) -> Reading:
    path, on_progress = source.path, source.on_progress
    if not is_storable(source.folder):
        raise FileError(path, "has a name that is not valid text. Rename it.")
    reader = _Reader(source, known)
    if format is None:
        format, collector = reader.read_fullest()
    elif format in (PICTURES_ONLY, CLASS_FOLDERS) or _is_in(source, format):
        collector = reader.read(format)
    else:
        raise FileError(path, f"holds no {IMPORT_FORMATS[format].title} labels.")
    if not collector.labels.entries and format != CLASS_FOLDERS:
        present = [path for path, scan in known.items() if not scan.problem]
        names = {path.name for path in present}
        next_door = [] if source.chosen else pictures_next_door(source.folder, on_progress)
        present += [path for path in next_door if path.name not in names]
        collector = _Reader(source.as_labels_for(present), known).read(format)
        reader.borrowed.clear()
    backgrounds = take_backgrounds(collector)
    is_bare = format == PICTURES_ONLY and not collector.source.is_labels_only
    if format != CLASS_FOLDERS and not (is_bare and class_folders.correct_splits(collector)):
        take_splits_from_folders(collector)
    dataset, notes = assemble(collector), collector.notes.listed
    if format in IMPORT_FORMATS:
        dataset = replace(dataset, label_kind=IMPORT_FORMATS[format].label_kind)
    titles = {name: each.title for name, each in IMPORT_FORMATS.items()}
    notes += list(UnusedFiles(collector, format).notes(titles, reader.borrowed))
    if not dataset.pictures:
        raise nothing_to_use(path, "has no pictures in or around it.", notes)
    entries = collector.labels.entries.items()
    former = {picture: it.former_boxes for picture, it in entries if it.former_boxes}
    return Reading(source.folder, format, dataset, collector.scans, notes, backgrounds, former)


def _is_in(source: Source, format: str) -> bool:
    return darknet.is_in(source) if format == "darknet" else bool(source.files_of(format))


class _Reader:
    def __init__(self, source: Source, known: Mapping[Path, FileScan]) -> None:
        self._source, self._known = source, dict(known)
        self.borrowed: dict[str, str] = {}
        """For each format but the fullest, what was taken from it."""

    def read(self, format: str) -> Collector:
        collector = Collector(self._source, self._known)
        if format != PICTURES_ONLY:
            IMPORT_FORMATS[format].read(collector)
        self._known |= collector.scans
        if strays := set(collector.namesakes.strays()):  # They show only once all names are seen.
            collector = Collector(self._source, self._known, strays)
            IMPORT_FORMATS[format].read(collector)
        settle(collector)
        return collector

    def read_fullest(self) -> tuple[str, Collector]:
        """Read each format that is there, and keep the one that labels most pictures."""
        readings, errors = dict[str, Collector](), list[FileError]()
        for format in self._formats():
            if format == "masks" and any(map(self._outdoes_masks, readings.values())):
                continue
            try:
                readings[format] = self.read(format)
            except UnknownEncoding:  # It may be the fullest, once the user has answered.
                raise
            except FileError as error:
                errors.append(error)
        if errors and not any(reading.labels.labelled_count for reading in readings.values()):
            raise errors[0]
        unread = find_unread(self._source, has_other_labels=bool(readings))
        if not readings:
            if unread or self._source.chosen:
                problem = "is not a label file that is read. Name a folder."
                raise unread or FileError(self._source.path, problem)
            format = "darknet" if find_class_lists(self._source) else PICTURES_ONLY
            readings[format] = self.read(format)
        # Masks seldom name their classes, so they give way to label files with finished shapes.
        has_shapes = any(all(it.labels.fullness) for key, it in readings.items() if key != "masks")
        rivals = [it for it in readings if not (it == "masks" and has_shapes)]
        best = max(rivals, key=lambda it: readings[it].labels.fullness)
        collector = readings.pop(best)
        collector.notes.listed += [*errors, unread] if unread else errors
        self._add_others(collector, readings)
        return best, collector

    def _formats(self) -> list[str]:
        found = [format for format in IMPORT_FORMATS if _is_in(self._source, format)]
        claims_text_files = "yolo" in found or "keras" in found
        if "dota" in found and not claims_text_files:
            others = set(self._source.with_suffix(".txt")) - set(self._source.files_of("dota"))
            claims_text_files = not any(map(has_darknet_lines, others))
        return [format for format in found if format != "darknet" or not claims_text_files]

    def _outdoes_masks(self, reading: Collector) -> bool:
        """As in Pascal VOC, whose masks would take long to trace, and add nothing."""
        done, _, has_shapes = reading.labels.fullness
        masked = {mask.stem for mask in self._source.masks}
        return has_shapes and done == len(self._source.pictures) > len(masked)

    def _add_others(self, collector: Collector, others: dict[str, Collector]) -> None:
        for format, other in others.items():
            borrowed = ["the splits"] * collector.labels.borrow_splits(other.labels)
            if count := collector.labels.borrow_boxes(other.labels):
                borrowed.append(f"the boxes for pictures with no other labels ({count:,})")
            self.borrowed[format] = " and ".join(borrowed)
            if other.labels.done_count:  # A YAML file without label files has no backgrounds.
                collector.yaml_splits |= other.yaml_splits
            note_boxes_not_taken(collector, other, IMPORT_FORMATS[format].title)


def export_formats(kind: LabelKind) -> dict[str, Format]:
    """Those that can hold such labels."""
    return {name: it for name, it in EXPORT_FORMATS.items() if it.label_kind == kind}


def export_dataset(
    dataset: Dataset, folder: Path, format: str, on_progress: OnProgress = unwatched
) -> ExportReport:
    """Write labels and pictures into a folder that is new or empty."""
    format, fitting = _checked(format, EXPORT_FORMATS), export_formats(dataset.label_kind)
    if format not in fitting:
        raise DarkloomError(
            f'The format "{format}" cannot hold labels that are {dataset.label_kind.words}. '
            f"Choose from: {', '.join(fitting)}."
        )
    chosen = fitting[format]
    assert chosen.write
    with new_folder(folder) as draft:
        output = Output(draft, chosen.title, on_progress)
        pictures = tuple(p if p.split else replace(p, split=Split.TRAIN) for p in dataset.pictures)
        chosen.write(replace(dataset, pictures=pictures), output)
        if chosen.only_boxes:
            _tally_lost_outlines(dataset, output)
        coco.write_unfinished(dataset.classes, output)
        if output.unlabelled:
            some = counted(output.unlabelled, "picture is", "pictures are")
            output.note(f"{some} not labelled, and so set aside.")
        if not output.pictures:
            raise DarkloomError(" ".join(["There are no pictures to export.", *output.notes[:1]]))
    output.sum_up()
    return ExportReport(output.pictures, output.labels, output.notes)


def _tally_lost_outlines(dataset: Dataset, output: Output) -> None:
    labels = (it for picture in filter(has_labels, dataset.pictures) for it in picture.annotations)
    for kind in (kind_of(it.outline) for it in labels if it.outline):
        output.tally(f"holds only upright boxes, so each {kind} is written as the box around it")


def _checked(format: str, choices: Collection[str]) -> str:
    if format.lower() not in choices:
        raise DarkloomError(f'There is no format "{format}". Choose from {", ".join(choices)}.')
    return format.lower()

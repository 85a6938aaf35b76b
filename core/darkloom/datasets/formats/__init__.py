"""Reading and writing label formats. A format is a module with the three functions of `Format`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from darkloom.datasets.formats import coco, darknet, voc
from darkloom.datasets.formats.class_lists import find_class_lists
from darkloom.datasets.formats.collector import Collector, Place, is_storable
from darkloom.datasets.formats.output import Output, new_output
from darkloom.datasets.formats.source import Source, glimpse
from darkloom.datasets.formats.unread import UnreadLabels, find_ultralytics, find_unread
from darkloom.datasets.records import Dataset
from darkloom.datasets.scanning import Scan
from darkloom.errors import DarkloomError, FileError
from darkloom.progress import OnProgress, unwatched


@dataclass(frozen=True)
class Format:
    title: str
    suffix: str
    count_labelled: Callable[[Source], int]
    """Roughly how many pictures have labels in this format."""
    read: Callable[[Collector], None]
    write: Callable[[Dataset, Output], None]


# Where a folder holds several equally, the first is read, so those that say more come first.
FORMATS = {
    "coco": Format("COCO", ".json", coco.count_labelled, coco.read, coco.write),
    "voc": Format("Pascal VOC", ".xml", voc.count_labelled, voc.read, voc.write),
    "darknet": Format("Darknet", ".txt", darknet.count_labelled, darknet.read, darknet.write),
}
FORMAT_NAMES = tuple(FORMATS)
PICTURES_ONLY = "folder"


@dataclass(frozen=True)
class Reading:
    """What a source holds. Each note says what was changed or skipped, where, and why."""

    folder: Path
    format: str
    dataset: Dataset
    scans: dict[Path, Scan]
    notes: list[FileError]


@dataclass(frozen=True)
class ExportReport:
    pictures: int
    boxes: int
    notes: list[str]


def read_dataset(
    path: Path,
    format: str | None = None,
    on_progress: OnProgress = unwatched,
    known: Mapping[Path, Scan] | None = None,
) -> Reading:
    """Read a folder, or a file that lists pictures. `known` spares rereading unchanged ones."""
    format = format and _checked(format, (*FORMAT_NAMES, PICTURES_ONLY))
    source = Source(path, on_progress)
    if not is_storable(source.folder):
        raise FileError(path, "has a name that is not valid text. Rename it.")
    collector = Collector(source, known or {}, on_progress)
    if format is None:
        format = _detect(collector)
    elif format != PICTURES_ONLY and not FORMATS[format].count_labelled(source):
        raise FileError(path, f"holds no {FORMATS[format].title} labels.")
    if format != PICTURES_ONLY:
        FORMATS[format].read(collector)
    dataset = collector.dataset()
    if not dataset.pictures:
        reason = f" {collector.notes[0]}" if collector.notes else ""
        raise FileError(path, f"has no pictures in or around it.{reason}")
    return Reading(source.folder, format, dataset, collector.scans, collector.notes)


def _detect(collector: Collector) -> str:
    source = collector.source
    counts = {name: format.count_labelled(source) for name, format in FORMATS.items()}
    found = sorted(filter(counts.__getitem__, counts), key=lambda name: -counts[name])
    best = found[0] if found else None
    if best in (None, "darknet") and (ultralytics := find_ultralytics(source)):
        raise ultralytics
    unread = find_unread(source, FORMATS[best].suffix if best else None)
    if best != "voc":  # Its reader names empty files itself.
        for file in source.with_suffix(".json", ".xml"):
            if source.chosen is None and not glimpse(file):
                collector.note(Place(file), "is empty or unreadable, so no labels came from it.")
    if best is None:
        if unread:
            raise unread
        if source.chosen:
            raise FileError(source.path, "is not a label file that is read. Name a folder.")
        return "darknet" if find_class_lists(source) else PICTURES_ONLY
    if unread:
        collector.notes.append(unread)
    for other in found[1:]:
        read, left = FORMATS[best].title, FORMATS[other].title
        collector.note(Place(source.folder), f"also holds {left} labels. Only {read} was read.")
    return best


def export_dataset(
    dataset: Dataset, folder: Path, format: str, on_progress: OnProgress = unwatched
) -> ExportReport:
    """Write labels and pictures into a folder that is new or empty."""
    write = FORMATS[_checked(format, FORMAT_NAMES)].write
    with new_output(folder, on_progress) as output:
        write(dataset, output)
        if not output.pictures:
            raise DarkloomError(" ".join(["There are no pictures to export.", *output.notes[:1]]))
    return ExportReport(output.pictures, output.boxes, output.notes)


def _checked(format: str, choices: tuple[str, ...]) -> str:
    if format.lower() not in choices:
        raise DarkloomError(f'There is no format "{format}". Choose from {", ".join(choices)}.')
    return format.lower()


__all__ = [
    "FORMATS",
    "FORMAT_NAMES",
    "PICTURES_ONLY",
    "ExportReport",
    "Reading",
    "UnreadLabels",
    "export_dataset",
    "read_dataset",
]

"""A folder for each class, as torchvision's ImageFolder, Keras and Ultralytics read them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import count
from pathlib import Path

import msgspec

from darkloom.datasets.file_names import folded, is_storable, portable_name
from darkloom.datasets.formats.archives import glimpses_in, is_zip, names_in_zip
from darkloom.datasets.formats.class_layout import UNLABELLED, ClassLayout
from darkloom.datasets.formats.collector import Collector
from darkloom.datasets.formats.layout import split_named
from darkloom.datasets.formats.next_door import children
from darkloom.datasets.formats.notes import Place
from darkloom.datasets.formats.output import Output
from darkloom.datasets.formats.references import Parts
from darkloom.datasets.formats.signs import SUFFIXES, glimpse, holds_boxes
from darkloom.datasets.formats.source import Source
from darkloom.datasets.records import (
    ClassLabel,
    Dataset,
    Origin,
    Picture,
    Split,
    Status,
    clean_class_name,
)
from darkloom.errors import DarkloomError, FileError
from darkloom.files import read_text
from darkloom.progress import OnProgress, unwatched
from darkloom.vision.finding import find_files, is_picture, is_visible, natural_key
from darkloom.vision.generated import generated_folder
from darkloom.wording import quoted

CLASS_RECORD = "darkloom-classes.json"
_FILES_TO_TRY = 50


class _ExportedClass(msgspec.Struct):
    name: str
    folder: str


class _ExportRecord(msgspec.Struct):
    """What the folders of an export cannot hold: exact names, their order, and origins."""

    classes: list[_ExportedClass]
    proposed: list[str] = []
    """The pictures whose class was accepted from a model, as paths inside the export."""


def class_folders(
    source: Path,
    known: Collection[str] = (),
    on_progress: OnProgress = unwatched,
    encoding: str | None = None,
) -> dict[str, int]:
    """If a folder or zip looks like class folders, how many pictures each has. None is opened.

    That takes two classes, or one of those `known`, and no label files of boxes.
    """
    if not (source.is_dir() or is_zip(source)):
        return {}
    try:
        files = files_unless_boxed(source, on_progress, encoding)
    except FileError:
        return {}  # The import will say what is wrong.
    sizes = Counter(file.parts[:-1] for file in files if is_picture(file))
    records = [file.parts[:-1] for file in files if file.name == CLASS_RECORD]
    layout = ClassLayout(sizes, known, _export_around(records, sizes))
    names, counts = layout.class_names(), Counter[str]()
    for folder, role in layout.roles.items():
        if role.class_folder in names:
            counts[names[role.class_folder]] += sizes[folder]
    if len(counts) < 2 and set(map(folded, known)).isdisjoint(map(folded, counts)):
        return {}
    return {name: counts[name] for name in sorted(counts, key=natural_key)}


def files_unless_boxed(source: Path, on_progress: OnProgress, encoding: str | None) -> list[Path]:
    if is_zip(source):
        files = [it for it in names_in_zip(source, encoding) if all(map(is_visible, it.parts))]
    else:
        files = [Path(*it.parts[len(source.parts) :]) for it in find_files(source, on_progress)]
    texts = [it for it in files if it.suffix.lower() in SUFFIXES][:_FILES_TO_TRY]
    if not texts:
        return files
    if is_zip(source):
        ends = glimpses_in(source, texts, encoding)
    else:
        ends = [glimpse(source / it) for it in texts]
    return [] if any(map(holds_boxes, texts, ends)) else files


def _export_around(records: Sequence[Parts], folders: Iterable[Parts]) -> Parts | None:
    """The folder of the one record, if all the pictures lie in it."""
    if len(records) == 1 and all(it[: len(records[0])] == records[0] for it in folders):
        return records[0]
    return None


def read(collector: Collector) -> None:
    source = collector.source
    if source.chosen:
        raise FileError(source.path, "is not a folder or zip with a folder for each class.")
    layout, export = _layout_of(source)
    record = _ExportRecord([]) if export is None else _read_record(collector, export)
    exact = {folded(it.folder): it.name for it in record.classes}
    names = {at: exact.get(folded(at[-1]), name) for at, name in layout.class_names().items()}
    if source.pictures and not names:
        problem = "has no folder for each class. Name the folder that holds those, or the splits."
        raise FileError(source.path, problem)
    ordered = [*exact.values(), *sorted(names.values(), key=natural_key)]
    indices = {name: collector.labels.add_class(name, Place(source.folder)) for name in ordered}
    proposed = {folded(str(source.folder.joinpath(*export or (), it))) for it in record.proposed}
    _take_splits(collector, layout)
    for picture in collector.each("Reading pictures", _storable_pictures(source)):
        if name := names.get(layout.roles[_parts_of(source, picture)].class_folder):
            origin = Origin.MODEL if folded(str(picture)) in proposed else Origin.FILE
            entry = collector.labels.entries[picture]
            entry.class_label, entry.status = ClassLabel(indices[name], origin), Status.DONE
        else:
            problem = "is in no class’s folder. Left unlabelled."
            collector.tally(Place(picture), problem, picture, labels=0)
    if export is None:
        _note_doubtful_folders(collector, layout, names)
    _note_empty_folders(collector, names)
    _note_conflicts(collector)


def correct_splits(collector: Collector) -> bool:
    """For pictures that are taken without labels: val/train may be a class in val."""
    layout = _layout_of(collector.source)[0]
    names = set(layout.class_names().values())
    if is_needed := len(names) > 1 and any(map(split_named, names)):
        _take_splits(collector, layout)
    return is_needed


def _layout_of(source: Source) -> tuple[ClassLayout, Parts | None]:
    folders = {_parts_of(source, picture) for picture in _storable_pictures(source)}
    files = [it for it in source.with_suffix(".json") if it.name == CLASS_RECORD]
    records = [_parts_of(source, it) for it in files if it.is_relative_to(source.folder)]
    export = _export_around(records, folders)
    return ClassLayout(folders, source.known_classes, export), export


def _storable_pictures(source: Source) -> list[Path]:
    return list(filter(is_storable, source.pictures))


def _parts_of(source: Source, file: Path) -> Parts:
    return file.parts[len(source.folder.parts) : -1]


def _take_splits(collector: Collector, layout: ClassLayout) -> None:
    source = collector.source
    for picture in _storable_pictures(source):
        split = layout.roles[_parts_of(source, picture)].split
        collector.labels.entries[picture].split = split or source.own_split


def _read_record(collector: Collector, export: Parts) -> _ExportRecord:
    path = collector.source.folder.joinpath(*export, CLASS_RECORD)
    try:
        record = msgspec.json.decode(read_text(path, limit_mb=100), type=_ExportRecord)
    except (msgspec.DecodeError, RecursionError) as error:
        problem = f"is damaged: {error}. Without it, the classes get their folders’ names."
        raise FileError(path, problem) from error
    if not all(clean_class_name(it.name) for it in record.classes):
        raise FileError(path, "has a class with no name.")
    return record


def _note_doubtful_folders(
    collector: Collector, layout: ClassLayout, names: Mapping[Parts, str]
) -> None:
    def note(folder: Parts, problem: str) -> None:
        collector.note(Place(collector.source.folder.joinpath(*folder)), problem)

    for folder, name in names.items():
        if clean_class_name(folder[-1]) != name:
            note(folder, f'is taken for the class "{name}".')
    for folder in layout.beside_splits:
        if folded(folder[-1]) != UNLABELLED:
            note(
                folder, "lies beside the splits, but is not named as one. Its pictures go to train."
            )
    nested = {
        role.class_folder
        for folder, role in layout.roles.items()
        if role.class_folder in names
        and any(not split_named(it) for it in folder[len(role.class_folder) :])
    }
    for folder in sorted(nested):
        note(folder, f'has subfolders. Their pictures all get the class "{names[folder]}".')


def _note_empty_folders(collector: Collector, names: Mapping[Parts, str]) -> None:
    source, taken = collector.source, {folded(folder[-1]) for folder in names}
    told = {*source.left_out.generated, *(error.path for error in source.left_out.unreadable)}
    used = {
        around
        for folder in {it.parent for it in source.pictures}
        for around in (folder, *folder.parents)
    }
    for parent in sorted({folder[:-1] for folder in names}):
        for path in children(source.folder.joinpath(*parent)):
            is_new = folded(path.name) not in taken and path not in used and path not in told
            if is_new and is_visible(path.name) and path.is_dir():
                collector.note(Place(path), "has no pictures, so it gives no class.")


def _note_conflicts(collector: Collector) -> None:
    names, firsts = list(collector.labels.class_names), dict[str, tuple[Path, int]]()
    for picture, entry in collector.each("Reading pictures", [*collector.labels.entries.items()]):
        if entry.class_label and (content := collector.scan(picture).content_hash):
            first, index = firsts.setdefault(content, (picture, entry.class_label.class_index))
            if index != entry.class_label.class_index:
                other = first.relative_to(collector.source.folder).as_posix()
                problem = f'is the same picture as "{other}", which has the class "{names[index]}".'
                collector.note(Place(picture), f"{problem} Both are kept.", picture, labels=1)


def write(dataset: Dataset, output: Output) -> None:
    folders = _folder_names(dataset.classes)

    def folder_for(picture: Picture) -> str:
        if label := picture.class_label:
            return f"{picture.split}/{folders[label.class_index]}"
        return f"{UNLABELLED}/{picture.split}"

    record = _ExportRecord(list(map(_ExportedClass, dataset.classes, folders)))
    held = defaultdict[Split | None, set[str]](set)
    for picture, path in output.copy_pictures(dataset, folder_for):
        if label := picture.class_label:
            held[picture.split].add(dataset.classes[label.class_index])
            record.proposed += [str(path)] * (label.origin == Origin.MODEL)
    if not held:
        raise DarkloomError("No picture has a class yet, so there are no class folders to export.")
    output.write_lines(CLASS_RECORD, [msgspec.json.format(msgspec.json.encode(record)).decode()])
    for split, names in held.items():
        if lacking := sorted(set().union(*held.values()) - names):
            output.note(
                f"{split} has no picture of {quoted(lacking, 3, 'or')}. A tool that numbers each "
                "split’s folders by themselves will get its classes wrong."
            )


def _folder_names(classes: Sequence[str]) -> list[str]:
    """Different on every system, and none that a search for pictures would pass over."""
    folders: dict[str, str] = {}
    for name in classes:
        base = portable_name(name)
        if not is_visible(base) or generated_folder(Path(base), (), ()):
            base += "_"
        numbered = (f"{base}_{n}" if n > 1 else base for n in count(1))
        folder = next(it for it in numbered if folded(it) not in folders)
        folders[folded(folder)] = folder
    return list(folders.values())

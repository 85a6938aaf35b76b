"""Darknet: a text file for each picture, with a line `class x y width height` for each box.

x and y are the box's centre, and all four are fractions of the picture's size.
Ultralytics YOLO shares these files, and so `read_declared` and `write_label_files`.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path, PurePosixPath

from darkloom.darknet_files.names import read_class_list
from darkloom.datasets.file_names import folded
from darkloom.datasets.formats import dota
from darkloom.datasets.formats.class_lists import ClassLists, find_class_lists
from darkloom.datasets.formats.collector import Collector
from darkloom.datasets.formats.darknet_lines import LineReader, format_lines, lend_outlines
from darkloom.datasets.formats.layout import split_ending, split_named
from darkloom.datasets.formats.notes import Place
from darkloom.datasets.formats.output import Output, has_labels
from darkloom.datasets.formats.parsing import (
    MAX_DATA_FILE_MB,
    MAX_LABEL_FILE_MB,
    MAX_LIST_MB,
    numbered_lines,
)
from darkloom.datasets.formats.predicted import PredictedFiles
from darkloom.datasets.formats.signs import glimpse, has_darknet_lines
from darkloom.datasets.formats.source import Source
from darkloom.datasets.predictions import RECORD, proposed_labels, record_line
from darkloom.datasets.records import Dataset, Picture, Split
from darkloom.errors import FileError, UnknownEncoding
from darkloom.files import encode_lines
from darkloom.models.zoo import SCRATCH_CFG
from darkloom.vision.finding import is_picture

_DATA_KEYS = {"train": Split.TRAIN, "valid": Split.VAL, "test": Split.TEST}
_DARKNET_MAX_BOXES = 200
_OUTRANKED = "holds a model’s output for a picture that another file labels. Skipped."


@dataclass
class DataConfig:
    """What a dataset's `.data` or YAML files declare."""

    lists: dict[Path, Split | None] = field(default_factory=dict)
    names: dict[Path, list[str]] = field(default_factory=dict)
    keypoint_numbers: int | None = None
    """How many numbers follow each box, in a dataset of poses."""


def is_in(source: Source) -> bool:
    if source.chosen:
        return source.chosen.suffix.lower() == ".data" or _is_picture_list(source.chosen)
    files = source.with_suffix(".txt")
    if any(map(has_darknet_lines, files)):
        return True
    paired = [file for file in files if source.pictures_beside(file)]
    return bool(paired) and not any(map(glimpse, paired))


def read(collector: Collector) -> None:
    source, declared = collector.source, DataConfig()
    for data_file in source.to_read(".data"):
        for key, file in _read_data_file(collector, data_file):
            if key == "names":
                stated = re.search(rb"(?im)^\s*classes\s*=\s*([0-9]{1,9})", glimpse(data_file))
                count = int(stated[1]) if stated else 0
                declared.names[file] = read_class_list(file, source.encoding, count)
            else:
                declared.lists.setdefault(file, _DATA_KEYS[key])
    for file in source.with_suffix(".txt"):
        split, is_known = split_ending(file.stem), source.chosen or file in declared.lists
        if (file == source.chosen if source.chosen else split) and _is_picture_list(file):
            declared.lists.setdefault(file, split)
        elif split_named(file.stem) and not (is_known or _is_label(file)):
            collector.note(Place(file), "does not list paths of pictures. Skipped.")
    read_declared(collector, declared)


def read_declared(collector: Collector, declared: DataConfig) -> dict[Path, list[Path]]:
    """Returns the pictures of each list."""
    source = collector.source
    class_lists = ClassLists(source, declared.names)
    listed = {
        f: list(_read_picture_list(collector, f, split)) for f, split in declared.lists.items()
    }
    labels = _pair_labels(collector, not_labels={*declared.lists, *find_class_lists(source)})
    folders = dict.fromkeys(file.parent for file in labels or source.pictures[:1])
    for listing in dict.fromkeys(filter(None, map(class_lists.nearest, folders))):
        _add_classes(collector, class_lists.lists[listing], Place(listing))
    _read_labels(collector, labels, class_lists, declared.keypoint_numbers)
    if "class 0" in collector.labels.class_names and not class_lists.lists:
        collector.note(Place(source.folder), "has no classes.txt, so its classes are numbered.")
    return listed


def _read_labels(
    collector: Collector,
    labels: dict[Path, list[Path]],
    lists: ClassLists,
    keypoint_numbers: int | None,
) -> None:
    """A model's files come last, since they yield to a person's however near they lie."""
    predicted, entries = PredictedFiles(collector.source), collector.labels.entries
    reader = LineReader(collector, predicted, keypoint_numbers)
    unreviewed = {file: None for file in labels if predicted.is_unreviewed(file)}
    in_dota = set(collector.source.files_of("dota"))  # As YOLOv5's oriented boxes are.
    others = (file for file in labels if file not in unreviewed)
    for file in chain(collector.nearest_first(others), collector.nearest_first(unreviewed)):
        try:
            lines = numbered_lines(file, MAX_LABEL_FILE_MB, collector.source.encoding)
        except FileError as error:
            if isinstance(error, UnknownEncoding) and has_darknet_lines(file):
                raise
            collector.notes.listed.append(error)
            continue
        if file in unreviewed and not lines:  # A model that found nothing makes no negative.
            continue
        if unreviewed and not lines:  # A person who found nothing does, even among its files.
            collector.unscored_files.add(file)
        for picture in labels[file]:
            if file in unreviewed and entries[picture].label_distance is not None:
                collector.tally(Place(file), _OUTRANKED, labels=0)
            elif not collector.takes_file(file, picture):
                lend_outlines(collector, picture, lines)
            elif file in in_dota:
                dota.read_lines(collector, picture, file, lines, lists.names_in(file.parent))
            else:
                reader.read(picture, file, lines, lists.names_in(file.parent))
    reader.finish()


def _add_classes(collector: Collector, names: list[str], place: Place) -> None:
    ids: dict[int, int] = {}
    for id, name in enumerate(names):
        if (first := ids.setdefault(collector.labels.add_class(name, place), id)) != id:
            collector.note(place, f'calls both class {first} and {id} "{name}". Merged.')


def _read_data_file(collector: Collector, data_file: Path) -> Iterator[tuple[str, Path]]:
    if b"=" not in glimpse(data_file) or not re.search(rb"names|train", glimpse(data_file)):
        return
    unseen = {*_DATA_KEYS, "names"}
    for number, line in numbered_lines(data_file, MAX_DATA_FILE_MB, collector.source.encoding):
        key, _, value = (part.strip().strip("\"'") for part in line.partition("="))
        if (key := key.lower()) in unseen:
            unseen.remove(key)  # As in Darknet, the first wins.
            # Its paths start from wherever Darknet was run, so go by how they end.
            wanted = re.split(r"[\\/]", folded(value))
            files = collector.source.with_suffix(Path(wanted[-1]).suffix)
            found = [file for file in files if folded(file.name) == wanted[-1]]
            if found:
                yield key, max(found, key=lambda file: _likeness(file, wanted, data_file))
            else:
                collector.note(Place(data_file, number), f'names "{value}", which was not found.')


def _likeness(file: Path, wanted: list[str], data_file: Path) -> tuple[bool, bool]:
    return [folded(file.parent.name)] == wanted[-2:-1], file.parent == data_file.parent


def _is_label(file: Path) -> bool:
    return has_darknet_lines(file) or not glimpse(file)


def _is_picture_list(file: Path) -> bool:
    lines = glimpse(file).splitlines()[:20] if file.suffix.lower() == ".txt" else []
    return any(is_picture(Path(ascii(line.strip(b" \t\"'"))[2:-1])) for line in lines)


def _read_picture_list(collector: Collector, file: Path, split: Split | None) -> Iterator[Path]:
    lines = numbered_lines(file, MAX_LIST_MB, collector.source.encoding)
    for number, line in collector.each("Reading lists", lines):
        place, name = Place(file, number), line.strip('"')
        found = collector.source.pictures_at(name, file, split)
        if picture := collector.one_of(found, name, place):
            collector.labels.set_split(picture, split, place)
            yield picture


def _pair_labels(collector: Collector, not_labels: set[Path]) -> dict[Path, list[Path]]:
    source, wanted, labels = collector.source, set(collector.labels.entries), {}
    if source.is_labels_only:
        wanted.update(source.pictures)
    for file in source.with_suffix(".txt"):
        if file in not_labels:
            continue
        pictures = source.pictures_for(file)
        if len(pictures) > 1:
            names = " and ".join(f'"{picture.name}"' for picture in pictures)
            collector.note(Place(file), f"fits {names}. Each gets its boxes.")
        if wanted.intersection(pictures):
            labels[file] = [picture for picture in pictures if picture in wanted]
    for picture in sorted(wanted.difference(source.pictures)):  # Listed, but lying elsewhere.
        twin = re.sub(r"(.*)/(images|JPEGImages)/", r"\1/labels/", picture.as_posix())
        files = (Path(path).with_suffix(".txt") for path in (picture, twin))
        if label := next(filter(Path.is_file, files), None):
            labels[label] = [picture]
    files_for = Counter(picture for pictures in labels.values() for picture in pictures)
    # A caption beside a picture must not take the place of its labels.
    return {f: its for f, its in labels.items() if files_for[its[0]] == 1 or not _is_text(f)}


def _is_text(file: Path) -> bool:
    return glimpse(file)[:1].isalpha() and not has_darknet_lines(file)


def write(dataset: Dataset, output: Output) -> None:
    listed: dict[Split | None, list[str]] = {split: [] for split in Split}
    labelled = {}
    for picture, name in output.copy_pictures(dataset, lambda picture: str(picture.split)):
        if has_labels(picture):
            labelled[name.with_suffix(".txt")] = picture
            listed[picture.split].append(str(name))
    write_label_files(labelled, dataset.classes, output)
    for key, split in _DATA_KEYS.items():
        output.write_lines(f"{key}.txt", listed[split])
    output.write_lines("obj.names", dataset.classes)
    settings = ["train = train.txt", "valid = valid.txt", "names = obj.names", "backup = ."]
    settings += ["test = test.txt"] if listed[Split.TEST] else []  # For CVAT. Darknet ignores it.
    output.write_lines("obj.data", [f"classes = {len(dataset.classes)}", *settings])
    if dataset.classes:
        output.write_lines("obj.cfg", _cfg_lines(dataset, len(listed[Split.TRAIN])))
    if not listed[Split.TRAIN]:
        output.note("Darknet needs labelled pictures in train, and there are none.")
    output.note_lost_flags(dataset)


def write_label_files(
    pictures: dict[PurePosixPath, Picture],
    classes: Sequence[str],
    output: Output,
    lines_for: Callable[[Picture], list[str]] = format_lines,
) -> None:
    """With a record of the labels that a model proposed, which the files have no column for."""
    records: dict[PurePosixPath, list[str]] = {}
    for name, picture in pictures.items():
        output.write_lines(name, lines := lines_for(picture))
        if proposed := proposed_labels(picture, classes):
            line = record_line(name.name, encode_lines(lines), proposed, "", is_reviewed=True)
            records.setdefault(name.with_name(RECORD), []).append(line.decode())
    for name, lines in records.items():
        output.write_lines(name, lines)


def _cfg_lines(dataset: Dataset, pictures: int) -> list[str]:
    """Our small detector, with the schedule that Darknet's manual advises for such a dataset."""
    classes = len(dataset.classes)
    most_boxes = max([_DARKNET_MAX_BOXES, *(len(p.annotations) for p in dataset.pictures)])
    batches = max(2_000 * classes, pictures, 6_000)
    training = (
        "batch=64\nsubdivisions=4\nmomentum=0.9\ndecay=0.0005\nlearning_rate=0.001\nburn_in=1000\n"
        f"max_batches={batches}\npolicy=steps\nsteps={batches * 8 // 10},{batches * 9 // 10}\n"
        "scales=0.1,0.1\nsaturation=1.5\nexposure=1.5\nhue=0.1"
    )
    cfg = "\n".join(line for _, line in numbered_lines(SCRATCH_CFG, 1) if line[0] != "#")
    cfg = cfg.replace("[net]", f"[net]\n{training}").replace("\n[", "\n\n[")
    filters = f"filters={3 * (classes + 5)}"
    cfg = re.sub(r"filters=\d+(?=[^\[]*\[yolo\])", filters, cfg)
    head = f"classes={classes}\nignore_thresh=0.7\njitter=0.3\nmax={most_boxes}"
    cfg = re.sub(r"classes=\d+", head, cfg)
    return ["# darknet detector train obj.data obj.cfg", "", cfg]

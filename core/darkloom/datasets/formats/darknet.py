"""Darknet: a text file for each picture, with a line `class x y width height` for each box.

x and y are the box's centre, and all four are fractions of the picture's size.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from darkloom.datasets.file_names import folded
from darkloom.datasets.formats.class_lists import ClassLists, find_class_lists
from darkloom.datasets.formats.collector import (
    MAX_LABEL_FILE_MB,
    MAX_LIST_MB,
    Collector,
    Place,
    format_number,
    numbered_lines,
    parse_number,
)
from darkloom.datasets.formats.layout import split_ending, split_named
from darkloom.datasets.formats.output import Output
from darkloom.datasets.formats.source import Source, glimpse, has_darknet_lines
from darkloom.datasets.records import Annotation, Dataset, Picture, Split, Status
from darkloom.errors import FileError
from darkloom.vision.boxes import Box
from darkloom.vision.pictures import is_picture

MAX_UNNAMED_ID = 999
LARGEST_FRACTION = 2

_DATA_KEYS = {"train": Split.TRAIN, "valid": Split.VAL, "test": Split.TEST}


def count_labelled(source: Source) -> int:
    if source.chosen:
        return source.chosen.suffix.lower() == ".data" or _is_picture_list(source.chosen)
    files = source.with_suffix(".txt")
    if any(map(has_darknet_lines, files)):
        return max(1, sum(bool(source.pictures_for(file)) for file in files))
    paired = [file for file in files if source.pictures_beside(file)]
    return 0 if any(map(glimpse, paired)) else len(paired)


def read(collector: Collector) -> None:
    source = collector.source
    lists, declared_names = _find_lists(collector)
    class_lists = ClassLists(source, declared_names)
    for file, split in lists.items():
        _read_picture_list(collector, file, split)
    labels = _pair_labels(collector, not_labels={*lists, *find_class_lists(source)})
    for folder in dict.fromkeys(file.parent for file in labels or source.pictures[:1]):
        if names_file := class_lists.nearest(folder):
            for name in class_lists.lists[names_file]:
                collector.add_class(name, Place(names_file))
    if labels and not class_lists.lists:
        collector.note(Place(source.folder), "has no classes.txt, so its classes are numbered.")
    for file in collector.each("Reading labels", list(labels)):
        names_file = class_lists.nearest(file.parent)
        try:
            lines = numbered_lines(file, MAX_LABEL_FILE_MB)
        except FileError as error:
            collector.notes.append(error)
            continue
        for picture in labels[file]:
            collector.set_status(picture, Status.DONE)
            for number, line in lines:
                names = class_lists.lists[names_file] if names_file else []
                _read_box(collector, picture, line, names, Place(file, number))


def _find_lists(collector: Collector) -> tuple[dict[Path, Split | None], list[Path]]:
    """The lists of pictures with their splits, and the class lists that `.data` files name."""
    source, names = collector.source, []
    lists: dict[Path, Split | None] = {}
    for data_file in source.with_suffix(".data"):
        if source.chosen in (None, data_file):
            for key, file in _read_data_file(collector, data_file):
                if key == "names":
                    names.append(file)
                else:
                    lists.setdefault(file, _DATA_KEYS[key])
    for file in source.with_suffix(".txt"):
        split = split_ending(file.stem)
        if (file == source.chosen if source.chosen else split) and _is_picture_list(file):
            lists.setdefault(file, split)
        elif split_named(file.stem) and not (source.chosen or file in lists or _is_label(file)):
            collector.note(Place(file), "does not list paths of pictures. Skipped.")
    return lists, names


def _read_data_file(collector: Collector, data_file: Path) -> Iterator[tuple[str, Path]]:
    if b"=" not in glimpse(data_file) or not re.search(rb"names|train", glimpse(data_file)):
        return
    for number, line in numbered_lines(data_file, MAX_LABEL_FILE_MB):
        key, _, value = (part.strip().strip("\"'") for part in line.partition("="))
        if (key := key.lower()) in (*_DATA_KEYS, "names"):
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


def _read_picture_list(collector: Collector, file: Path, split: Split | None) -> None:
    for number, line in collector.each("Reading lists", numbered_lines(file, MAX_LIST_MB)):
        place, name = Place(file, number), line.strip('"')
        found = collector.source.pictures_at(name, file, split)
        if picture := collector.one_of(found, name, place):
            collector.set_split(picture, split, place)


def _pair_labels(collector: Collector, not_labels: set[Path]) -> dict[Path, list[Path]]:
    source, wanted, labels = collector.source, set(collector.pictures), {}
    for file in source.with_suffix(".txt"):
        if file in not_labels:
            continue
        pictures = source.pictures_for(file)
        if len(pictures) > 1:
            names = " and ".join(f'"{picture.name}"' for picture in pictures)
            collector.note(Place(file), f"fits {names}. Each gets its boxes.")
        if wanted.intersection(pictures):
            labels[file] = [picture for picture in pictures if picture in wanted]
        elif not pictures and not source.chosen and has_darknet_lines(file):
            collector.note(Place(file), "has no picture, or none that is clearly its own. Skipped.")
    for picture in sorted(wanted.difference(source.pictures)):  # Listed, but lying elsewhere.
        twin = re.sub(r"(.*)/(images|JPEGImages)/", r"\1/labels/", picture.as_posix())
        files = (Path(path).with_suffix(".txt") for path in (picture, twin))
        if label := next(filter(Path.is_file, files), None):
            labels[label] = [picture]
    return labels


def _read_box(
    collector: Collector, picture: Path, line: str, names: list[str], place: Place
) -> None:
    try:
        class_id, *fractions = _parse_line(line)
    except ValueError:
        problem = f'"{line[:60]}" is not five numbers: class, x, y, width and height.'
        return collector.skip_box(picture, place, problem)
    if max(fractions) > LARGEST_FRACTION:
        return collector.skip_box(picture, place, "seems to be in pixels, not fractions of 1.")
    if not class_id.is_integer() or not 0 <= class_id <= max(len(names) - 1, MAX_UNNAMED_ID):
        return collector.skip_box(picture, place, f"{class_id:g} is not a class id.")
    scan = collector.scan(picture)
    box = Box.around(*fractions).scaled(scan.width, scan.height)
    return collector.add_box(picture, _name(collector, int(class_id), names, place), box, place)


def _parse_line(line: str) -> list[float]:
    """Commas are decimal marks if there are five fields without them, and separators if not."""
    line = line.partition("#")[0].strip(" \t,;")
    fields = re.split(r"[\s;]+", re.sub(r",\s", " ", line))
    if len(fields) != 5:
        fields = line.split(",")
    if len(fields) != 5:
        raise ValueError(line)
    return [parse_number(field.replace(",", ".")) for field in fields]


def _name(collector: Collector, class_id: int, names: list[str], place: Place) -> str:
    if class_id < len(names):
        return names[class_id]
    if names:
        known = f"only 0–{len(names) - 1} have names"
        collector.note(place, f'uses class {class_id}, but {known}. Kept as "class {class_id}".')
    else:  # Those below it too, so that every class keeps its number.
        for lower in range(len(collector.class_names), class_id):
            collector.add_class(f"class {lower}", place)
    return f"class {class_id}"


def write(dataset: Dataset, output: Output) -> None:
    listed: dict[Split | None, list[str]] = {split: [] for split in Split}
    for picture, name in output.copy_pictures(dataset, lambda picture: str(picture.split)):
        if picture.status == Status.DONE or picture.annotations:
            lines = (_format_line(picture, annotation) for annotation in picture.annotations)
            output.write_lines(name.with_suffix(".txt"), lines)
            listed[picture.split].append(str(name))
    for key, split in _DATA_KEYS.items():
        output.write_lines(f"{key}.txt", listed[split])
    output.write_lines("obj.names", dataset.classes)
    settings = ["train = train.txt", "valid = valid.txt", "names = obj.names", "backup = ."]
    output.write_lines("obj.data", [f"classes = {len(dataset.classes)}", *settings])
    if flagged := sum(a.crowd or a.difficult for p in dataset.pictures for a in p.annotations):
        output.note(f"Darknet has no crowd or difficult flag, so {flagged:,} boxes lose theirs.")


def _format_line(picture: Picture, annotation: Annotation) -> str:
    box = annotation.box.scaled(1 / picture.width, 1 / picture.height)
    numbers = (format_number(number, 8) for number in (*box.centre, box.width, box.height))
    return f"{annotation.class_index} {' '.join(numbers)}"

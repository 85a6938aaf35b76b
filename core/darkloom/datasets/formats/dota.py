"""DOTA: a text file for each picture, with four corners in pixels, a name and a difficulty."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from darkloom.datasets.formats.class_lists import classes_in_listed_order, find_class_lists
from darkloom.datasets.formats.collector import Collector
from darkloom.datasets.formats.notes import Place
from darkloom.datasets.formats.output import Output, format_number, has_labels
from darkloom.datasets.formats.parsing import MAX_LABEL_FILE_MB, numbered_lines, parse_number
from darkloom.datasets.formats.rings import rotated_corners
from darkloom.datasets.formats.shapes import BadShape, paired, parse_ring, rectangle_or_polygon
from darkloom.datasets.formats.signs import glimpse
from darkloom.datasets.records import Annotation, Dataset, Picture
from darkloom.errors import FileError
from darkloom.vision.shapes import Polygon

_HEADER = re.compile(r"(imagesource|gsd|acquisition dates?)\s*:", re.IGNORECASE)


def read(collector: Collector) -> None:
    source = collector.source
    files = set(source.files_of("dota"))
    folders = {file.parent for file in files}
    files.update(it for it in source.to_read(".txt") if it.parent in folders and not glimpse(it))
    files.difference_update(find_class_lists(source))
    with classes_in_listed_order(collector):
        names = list(collector.labels.class_names)
        for file in collector.nearest_first(it for it in source.to_read(".txt") if it in files):
            _read_file(collector, file, names)


def _read_file(collector: Collector, file: Path, names: Sequence[str]) -> None:
    try:
        lines = numbered_lines(file, MAX_LABEL_FILE_MB, collector.source.encoding)
    except FileError as error:
        return collector.skip_file(error)
    found = collector.source.pictures_for(file)
    labels = sum(not _HEADER.match(line) for _, line in lines)
    picture = collector.one_of(found, file.stem, Place(file), labels=labels)
    if picture and collector.takes_file(file, picture):
        read_lines(collector, picture, file, lines, names)
    return None


def read_lines(
    collector: Collector,
    picture: Path,
    file: Path,
    lines: list[tuple[int, str]],
    names: Sequence[str],
) -> None:
    """`names` are those of a class list, which may have spaces."""
    listed = _by_word(tuple(names))
    for number, line in lines:
        if not _HEADER.match(line):
            _read_line(collector, picture, line, listed, Place(file, number))


def _read_line(
    collector: Collector, picture: Path, line: str, listed: dict[str, str], place: Place
) -> None:
    *corners, rest = line.split(maxsplit=8)
    name, mark = _name_and_mark(rest)
    try:
        if len(corners) < 8:
            raise ValueError(line)
        figure = rectangle_or_polygon(parse_ring(paired(corners)))
    except BadShape as error:
        return collector.skip_box(picture, place, str(error))
    except ValueError:
        return collector.skip_box(picture, place, f'"{line[:60]}" is not four corners and a name.')
    marks = {"difficult": mark >= 1, "score": mark if 0 < mark < 1 else None}
    return collector.add_figure(picture, listed.get(name, name), figure, place, **marks)


def _name_and_mark(text: str) -> tuple[str, float]:
    """A difficulty, which is 2 where a tile cuts through the object, or else a model's score."""
    *name, last = text.rsplit(maxsplit=1)
    with suppress(ValueError):
        if name and 0 <= (mark := parse_number(last)) <= 2:
            return name[0], mark
    return text, 0


@lru_cache(maxsize=4)
def _by_word(names: tuple[str, ...]) -> dict[str, str]:
    """Its kit splits a line at spaces, so `tennis court` is written `tennis-court`."""
    by_word, taken = {}, set(names)
    for name in names:
        word = name.replace(" ", "-")
        while word != name and word in taken:
            word += "-"
        taken.add(word)
        by_word[word] = name
    return by_word


def write(dataset: Dataset, output: Output) -> None:
    def folder_for(picture: Picture) -> str:
        return f"{picture.split}/images" if has_labels(picture) else f"unlabelled/{picture.split}"

    words = list(_by_word(dataset.classes))
    for picture, name in output.copy_pictures(dataset, folder_for):
        if has_labels(picture):
            lines = [_format(it, words[it.class_index], output) for it in picture.annotations]
            output.write_lines(f"{picture.split}/labelTxt/{name.stem}.txt", lines)
    output.write_lines("classes.txt", dataset.classes)
    output.note_lost_flags(dataset, keeps_difficult=True)


def _format(annotation: Annotation, word: str, output: Output) -> str:
    shape = annotation.shape
    rings = [ring for part in shape.parts for ring in part] if isinstance(shape, Polygon) else []
    corners = rings[0] if list(map(len, rings)) == [4] else rotated_corners(shape, output)
    numbers = " ".join(format_number(number, 4) for number in corners.ravel().tolist())
    return f"{numbers} {word} {int(annotation.difficult)}"

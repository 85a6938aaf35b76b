"""One picture's detections in the forms that scripts parse."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from darkloom.darknet_commands.finder import ranked
from darkloom.darknet_commands.replacing import back_up_file
from darkloom.errors import DarkloomError
from darkloom.files import atomic_write
from darkloom.inference.decoding import Candidates
from darkloom.inference.prediction import Prediction
from darkloom.vision.boxes import Box

_HIDDEN = "dont_show"
_RESULTS = re.compile(rb'\[\s*(\]|\{\s*"(frame_id|image_id|name": "[^"]*", "category)")')


class Object(NamedTuple):
    """A box's centre and size as fractions of the picture, and its classes, best first."""

    box: tuple[float, float, float, float]
    scores: dict[int, float]
    row: int
    """Among the candidates."""

    def in_pixels(self, size: tuple[int, int]) -> Box:
        return Box.around(*self.box).scaled(*size)


def objects_in(found: Candidates, names: Sequence[str] = ()) -> list[Object]:
    """From left to right. Given the names, leaves out the classes that ask for it."""
    objects: dict[int, Object] = {}
    for row, class_id, score in zip(*(it.tolist() for it in ranked(found)), strict=True):
        if not (names and names[class_id].startswith(_HIDDEN)):
            it = objects.setdefault(row, Object(tuple(found.boxes[row].tolist()), {}, row))
            it.scores[class_id] = score
    return sorted(objects.values(), key=lambda it: it.box[0] - it.box[2] / 2)


def as_prediction(
    objects: Iterable[Object], names: Sequence[str], size: tuple[int, int], top: int | None = None
) -> Prediction:
    """A row for each of an object's `top` classes, in the objects' order."""
    rows = [
        (class_id, score, *it.in_pixels(size).clipped(*size))
        for it in objects
        for class_id, score in list(it.scores.items())[:top]
    ]
    table = np.array(rows, np.float64).reshape(-1, 6)
    return Prediction(names, table[:, 0].astype(np.intp), table[:, 1], table[:, 2:])


def place_text(box: Box) -> str:
    sides = f"width: {box.width:4.0f}   height: {box.height:4.0f}"
    return f"\t(left_x: {box.left:4.0f}   top_y: {box.top:4.0f}   {sides})"


def frame_json(
    number: int, filename: str | None, objects: Iterable[Object], names: Sequence[str]
) -> str:
    """Laid out as Darknet's, since many scripts read it line by line."""
    entries = [
        f'  {{"class_id":{class_id}, "name":{json.dumps(names[class_id])}, '
        f'"relative_coordinates":{{"center_x":{x:f}, "center_y":{y:f}, '
        f'"width":{width:f}, "height":{height:f}}}, "confidence":{score:f}}}'
        for (x, y, width, height), scores, _ in objects
        for class_id, score in scores.items()
    ]
    source = "" if filename is None else f' "filename":{json.dumps(filename)}, \n'
    listed = ", \n".join(entries)
    return f'{{\n "frame_id":{number}, \n{source} "objects": [ \n{listed}\n ] \n}}'


class JsonArray:
    """Writes elements as they come, so that a long video takes no memory."""

    def __init__(self, file: BinaryIO | None) -> None:
        self._file, self.is_empty = file, True

    def add(self, element: str) -> None:
        if self._file:
            self._file.write((element if self.is_empty else f", \n{element}").encode())
        self.is_empty = False


@contextmanager
def json_array(path: Path | None) -> Iterator[JsonArray]:
    """Without a path, nothing is written. After Ctrl+C or an error, the elements so far are."""
    if path is None:
        yield JsonArray(None)
        return
    interruption = None
    with atomic_write(path) as file:
        file.write(b"[\n")
        try:
            yield (array := JsonArray(file))
        except (KeyboardInterrupt, SystemExit, DarkloomError, BrokenPipeError) as error:
            if array.is_empty:
                raise
            interruption = error
        file.write(b"\n]\n")
        if not _holds_results(path):
            back_up_file(path)
    if interruption:
        raise interruption


def _holds_results(path: Path) -> bool:
    """Of an earlier run, rather than a picture or labels whose name was given by a slip."""
    with suppress(OSError), path.open("rb") as file:
        return bool(_RESULTS.match(file.read(200)))
    return False

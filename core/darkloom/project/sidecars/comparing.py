"""What a label file beside a picture holds, compared with what the project does."""

import math
from pathlib import Path

from darkloom.datasets.formats.darknet_lines import LineFormat, line_shape, parse_line
from darkloom.datasets.formats.parsing import MAX_LABEL_FILE_MB, numbered_lines
from darkloom.datasets.formats.stated_sizes import Size
from darkloom.datasets.records import Annotation, Picture
from darkloom.errors import FileError
from darkloom.vision.boxes import Box
from darkloom.vision.shapes import shape_iou, within

ROUNDING = 1e-6
SAME_OUTLINE_IOU = 0.9999


class LabelFile:
    def __init__(self, path: Path) -> None:
        self._lines: list[tuple[float, LineFormat]] = []
        self._is_whole = True
        try:
            texts = numbered_lines(path, MAX_LABEL_FILE_MB)
        except FileError:
            texts, self._is_whole = [], False
        for _, text in texts:
            try:
                class_id, *numbers = parse_line(text)
                self._lines.append((class_id, line_shape(numbers)))
            except ValueError:
                self._is_whole = False

    @property
    def has_outlines(self) -> bool:
        return any(line.points for _, line in self._lines)

    def is_plain(self, box_count: int) -> bool:
        """Whether it has no polygon, score or other line that writing it anew would lose."""
        are_plain = (it == LineFormat(it.box, "box") for _, it in self._lines)
        return len(self._lines) == box_count and all(are_plain)

    def says(self, picture: Picture) -> bool:
        """Whether it has these labels. Where only one side has an outline, the boxes decide."""
        lines = [(id, it) for id, it in self._lines if not it.box.clipped(1, 1).is_empty]
        if not self._is_whole or len(lines) != len(picture.annotations):
            return False
        size = picture.width, picture.height
        return all(
            id == label.class_index and _is_same(line, label, size)
            for (id, line), label in zip(lines, picture.annotations, strict=True)
        )


def _is_same(line: LineFormat, label: Annotation, size: Size) -> bool:
    if not (line.points and label.outline):
        ours = label.box.scaled(1 / size[0], 1 / size[1])
        return _are_close(line.box.clipped(1, 1), ours)
    try:
        inside = within(line.figure(size).shape, *size)
    except ValueError:
        return False
    return bool(inside and inside[1] and shape_iou(inside[1], label.outline) > SAME_OUTLINE_IOU)


def _are_close(first: Box, second: Box) -> bool:
    return all(math.isclose(a, b, abs_tol=ROUNDING) for a, b in zip(first, second, strict=True))

"""Writing YOLO's lines of vertices. All in a file are of one kind, as Ultralytics requires."""

import numpy as np

from darkloom.datasets.formats.output import Output, format_number
from darkloom.datasets.formats.rings import one_ring, rotated_corners
from darkloom.datasets.formats.shapes import rectangle_through
from darkloom.datasets.records import Picture
from darkloom.vision.shapes import Polygon, Ring, Shape


def segment_lines(picture: Picture, output: Output | None = None) -> list[str]:
    return [
        _line(it.class_index, _segment(it.shape, picture, output), picture)
        for it in picture.annotations
    ]


def oriented_lines(picture: Picture, output: Output) -> list[str]:
    return [
        _line(it.class_index, rotated_corners(it.shape, output), picture)
        for it in picture.annotations
    ]


def _segment(shape: Shape, picture: Picture, output: Output | None) -> Ring:
    ring = one_ring(shape, output)
    if not isinstance(shape, Polygon):
        return ring
    # A last vertex on the top or the bottom edge could be taken for a score and a track id.
    is_clear = ((ring[:, 1] > 0) & (ring[:, 1] < picture.height)) | (ring[:, 0] == 0)
    ring = np.roll(ring, int(is_clear[::-1].argmax()), axis=0)
    # With a fifth vertex, it is not taken for a rotated box.
    return np.concatenate([ring[-1:], ring]) if rectangle_through(ring) else ring


def _line(class_index: int, ring: Ring, picture: Picture) -> str:
    fractions = (ring / (picture.width, picture.height)).ravel().tolist()
    return f"{class_index} {' '.join(format_number(number, 8) for number in fractions)}"

"""Descriptors of a sample of the training objects, which show what an augmentation would blur."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from darkloom.datasets.records import Annotation, Picture
from darkloom.errors import FileError
from darkloom.kernels.cores import usable_cores
from darkloom.vision.pictures import Pixels, read_reduced, resize

Features: TypeAlias = NDArray[np.float32]

MOST_OF_A_CLASS, MOST_CROPS = 48, 2_400
USUAL_MEGAPIXELS, MOST_MEGAPIXELS = 100, 1_000
"""These bound the decoding with no clock, so that the same labels always give the same answer."""
FEWEST_OF_A_CLASS = 12
"""Only a class with fewer may go past the usual bound."""
LEAST_MEGAPIXELS = 0.05
"""What opening any picture is taken to cost."""

_SIDE, _CELLS, _BINS, _COLOUR_CELLS = 32, 4, 8, 6
_MARGIN = 0.1
_MIDDLE = slice(_SIDE // 4, -_SIDE // 4)
_FAINT = 8.0
"""Contrast below about this many levels is not enlarged into a pattern."""


@dataclass(frozen=True)
class Crops:
    """The arrays have a row for each object."""

    classes: NDArray[np.int64]
    pictures: NDArray[np.int64]
    """Objects of one picture have the same number."""
    boxes: Features
    """Centre x, centre y, width and height, as fractions of the picture."""
    pixels: Features

    @classmethod
    def of(cls, objects: Sequence[tuple[Picture, Annotation]]) -> Self | None:
        """Pictures that cannot be read are left for training to report."""
        with ThreadPoolExecutor(min(usable_cores(), 8), "crops") as pool:
            found = pool.map(lambda it: _cut(*it), _sample(objects))
            rows = [(number, *row) for number, cut in enumerate(found) for row in cut]
        if not rows:
            return None
        pictures, classes, boxes, pixels = map(np.array, zip(*rows, strict=True))
        return cls(classes, pictures, boxes, pixels.astype(np.float32))

    def flipped(self, rows: NDArray[np.int64], shift_px: int = 0) -> "Crops":
        """These objects, from left to right, and then moved sideways in their crops."""
        boxes = np.column_stack([1 - self.boxes[rows, 0], self.boxes[rows, 1:]])
        columns = (np.arange(_SIDE)[::-1] + shift_px).clip(0, _SIDE - 1)
        pixels = self.pixels[rows].take(columns, axis=2)
        return Crops(self.classes[rows], self.pictures[rows], boxes, pixels)

    @cached_property
    def edges(self) -> Features:
        """A histogram of oriented gradients (HOG), by row, column and unsigned direction."""
        return _edges(self.pixels)

    @cached_property
    def colours(self) -> Features:
        """The mean BGR of the middle of the box."""
        return np.asarray(self.pixels[:, _MIDDLE, _MIDDLE].mean(axis=(1, 2)))

    @cached_property
    def looks(self) -> Features:
        """A vector for each, whatever its place, size and brightness."""
        return np.hstack([it.reshape(len(it), -1) for it in (self.edges, _pattern(self.pixels))])


def _sample(
    objects: Sequence[tuple[Picture, Annotation]],
) -> Iterator[tuple[Picture, list[Annotation]]]:
    """The classes take turns, and each takes from as many pictures as it can."""
    shuffled = [objects[row] for row in np.random.default_rng(0).permutation(len(objects))]
    on_picture, in_class = Counter[tuple[str, int]](), Counter[int]()

    def repeat(pair: tuple[Picture, Annotation]) -> int:
        on_picture[key := (pair[0].file, pair[1].class_index)] += 1
        return on_picture[key]

    def turn(pair: tuple[Picture, Annotation]) -> int:
        in_class[pair[1].class_index] += 1
        return in_class[pair[1].class_index]

    chosen: dict[str, tuple[Picture, list[Annotation]]] = {}
    taken, megapixels = Counter[int](), 0.0
    for picture, label in sorted(sorted(shuffled, key=repeat), key=turn):
        if taken[label.class_index] == MOST_OF_A_CLASS or taken.total() == MOST_CROPS:
            continue
        if picture.file not in chosen:
            is_short = taken[label.class_index] < FEWEST_OF_A_CLASS
            if megapixels > (MOST_MEGAPIXELS if is_short else USUAL_MEGAPIXELS):
                continue
            megapixels += max(picture.width * picture.height / 1e6, LEAST_MEGAPIXELS)
        chosen.setdefault(picture.file, (picture, []))[1].append(label)
        taken[label.class_index] += 1
    return iter(chosen.values())


def _cut(picture: Picture, labels: list[Annotation]) -> list[tuple[int, Features, Pixels]]:
    whole = np.array([picture.width, picture.height])
    scale = min(1, _SIDE / min(math.sqrt(it.box.width * it.box.height) for it in labels))
    width, height = np.ceil(whole * scale).astype(int).tolist()
    try:
        pixels = read_reduced(picture.path, width, height, picture.pixel_ranges)
    except FileError:
        return []
    size, found = np.array(pixels.shape[1::-1]), []
    for label in labels:
        centre, sides = label.box.centre / whole, (label.box.width, label.box.height) / whole
        reach = (0.5 + _MARGIN) * sides
        (left, top), (right, bottom) = (
            np.rint(it.clip(0, 1) * size).astype(int) for it in (centre - reach, centre + reach)
        )
        if left < right and top < bottom:
            crop = resize(pixels[top:bottom, left:right], _SIDE, _SIDE)
            found.append((label.class_index, np.hstack([centre, sides], dtype=np.float32), crop))
    return found


def _edges(pixels: Features) -> Features:
    """Of the channel that changes most, so that neither the colours nor their order matters."""
    blurred = np.array([cv2.GaussianBlur(it, (5, 5), 1) for it in pixels])
    down, across = np.gradient(blurred, axis=(1, 2))
    strongest = (down**2 + across**2).argmax(axis=3)[..., None]
    down, across = (np.take_along_axis(it, strongest, 3) for it in (down, across))
    directions = np.arctan2(down, across) * np.float32(_BINS / np.pi)
    offsets = (directions - np.arange(0.5, _BINS, dtype=np.float32)) % _BINS
    votes = (np.abs(offsets - _BINS / 2) - (_BINS / 2 - 1)).clip(0) * np.hypot(down, across)
    cells = _pooled(votes, _CELLS)
    return _normalised(cells - cells.mean(axis=(1, 2, 3), keepdims=True), _FAINT / _SIDE)


def _pattern(pixels: Features) -> Features:
    """Colours by row, column and channel, less the crop's mean, at one contrast."""
    cells = _pooled(pixels, _COLOUR_CELLS)
    return _normalised(cells - cells.mean(axis=(1, 2), keepdims=True), _FAINT * _COLOUR_CELLS)


def _pooled(maps: Features, cells: int) -> Features:
    """Each pixel counts in its nearest cells, so that a box a little off changes little."""
    places = (np.arange(_SIDE) + 0.5) * cells / _SIDE - 0.5
    weights = (1 - np.abs(places - np.arange(cells)[:, None])).clip(0).astype(np.float32)
    weights /= weights.sum(axis=1, keepdims=True)
    return np.asarray(np.einsum("ry,cx,nyxk->nrck", weights, weights, maps, optimize=True))


def _normalised(cells: Features, faint: float) -> Features:
    return np.asarray(cells / (np.sqrt((cells**2).sum(axis=(1, 2, 3), keepdims=True)) + faint))

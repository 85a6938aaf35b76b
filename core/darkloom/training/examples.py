"""Training pictures, decoded once, shrunk to what the network can use, and cut into tiles."""

import math
import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator

from darkloom.datasets.records import Picture
from darkloom.errors import DarkloomError, FileError
from darkloom.evaluation.pictures import check_shape
from darkloom.files import MEGABYTE
from darkloom.inference.tiling import Tiling
from darkloom.training.augmentation import MAX_ZOOM, MIN_VISIBLE_SHARE, Example
from darkloom.training.survey import taught
from darkloom.vision.boxes import areas, as_corners
from darkloom.vision.pictures import read_reduced, resize

CACHE_MB = 750
RECENT_SHARE = 0.15
"""Of the cache, for the pictures read last, from which mosaics are made. The rest never changes:
with shuffled epochs, evicting one picture for another would gain nothing."""

WHOLE_SHARE = 0.15
"""With tiling, the detector still sees each picture whole too, and must learn that view."""
OBJECT_TILE_SHARE = 0.7
"""Small objects are sparse, so most tiles are placed on one."""


class Examples:
    """Pictures no larger than the strongest zoom needs. Any thread may use it."""

    def __init__(
        self,
        pictures: Sequence[Picture],
        size: tuple[int, int],
        on_unreadable: Callable[[FileError], None],
        tiling: Tiling | None = None,
        cache_bytes: int = CACHE_MB * MEGABYTE,
    ) -> None:
        self._pictures, self._tiling, self._on_unreadable = pictures, tiling, on_unreadable
        self._largest = math.ceil(size[0] * MAX_ZOOM), math.ceil(size[1] * MAX_ZOOM)
        self._recent_room = int(cache_bytes * RECENT_SHARE)
        self._kept_room = cache_bytes - self._recent_room
        self._kept: dict[int, Example] = {}
        self._recent: OrderedDict[int, Example] = OrderedDict()
        self._unreadable: dict[int, FileError] = {}
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._pictures)

    def get(self, index: int, random: Generator) -> Example:
        """A view of this picture or, if it cannot be read, of another."""
        while (example := self._cached(index) or self._load(index)) is None:
            if len(self._unreadable) == len(self):
                raise DarkloomError(f"No training picture can be read. {self._unreadable[index]}")
            index = int(random.integers(len(self)))
        if self._tiling is None:
            return example
        if random.random() < WHOLE_SHARE:
            return example._replace(pixels=resize(example.pixels, *self._largest))
        return _random_tile(example, self._tiling, random)

    def _cached(self, index: int) -> Example | None:
        with self._lock:
            return self._kept.get(index) or self._recent.get(index)

    def _load(self, index: int) -> Example | None:
        if index in self._unreadable:
            return None
        try:
            example = self._read(self._pictures[index])
        except FileError as error:
            if self._unreadable.setdefault(index, error) is error:
                self._on_unreadable(error)
            return None
        with self._lock:
            if index not in self._kept and index not in self._recent:
                self._remember(index, example)
        return example

    def _remember(self, index: int, example: Example) -> None:
        if example.pixels.nbytes <= self._kept_room:
            self._kept[index] = example
            self._kept_room -= example.pixels.nbytes
            return
        self._recent[index] = example
        self._recent_room -= example.pixels.nbytes
        while self._recent_room < 0:
            self._recent_room += self._recent.popitem(last=False)[1].pixels.nbytes

    def _read(self, picture: Picture) -> Example:
        whole = picture.width, picture.height
        width, height = tiled_size(whole, self._largest, self._tiling)
        pixels = read_reduced(picture.path, width, height)
        check_shape(picture, pixels)
        pixels = resize(pixels, min(width, pixels.shape[1]), min(height, pixels.shape[0]))
        labels = taught(picture)
        corners = as_corners([label.box for label in labels]) / (whole * 2)
        classes = [label.class_index for label in labels]
        return Example(pixels, np.column_stack([corners.clip(0, 1), classes]))


def tiled_size(
    picture: tuple[int, int], view: tuple[int, int], tiling: Tiling | None
) -> tuple[int, int]:
    """How small a picture may be made, if each of its views must still be as large as `view`."""
    if tiling is None:
        return view
    scale = min(1.0, max(view) * tiling.zoom / max(picture))
    return math.ceil(picture[0] * scale), math.ceil(picture[1] * scale)


def _random_tile(example: Example, tiling: Tiling, random: Generator) -> Example:
    size = np.array(example.pixels.shape[1::-1])
    tile = np.array(tiling.tile_size(*size))
    corners = example.objects[:, :4] * np.tile(size, 2)
    start = random.uniform(0, 1, 2) * (size - tile)
    if len(corners) and random.random() < OBJECT_TILE_SHARE:
        centre = corners[random.integers(len(corners))].reshape(2, 2).mean(axis=0)
        start = centre - random.uniform(0.1, 0.9, 2) * tile
    left, top = start = start.clip(0, size - tile).astype(int)
    whole = (corners - np.tile(start, 2)) / np.tile(tile, 2)
    shown = whole.clip(0, 1)
    kept = areas(shown) >= MIN_VISIBLE_SHARE * areas(whole)
    objects = np.hstack([shown, example.objects[:, 4:]])[kept]
    return Example(example.pixels[top : top + tile[1], left : left + tile[0]], objects)

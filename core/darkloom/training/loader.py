"""Batches of augmented pictures, each a pure function of the seed and the step.

So a resumed run needs no random state to see what an unbroken one would have seen.
"""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from darkloom.datasets.records import Picture
from darkloom.errors import DarkloomError, FileError
from darkloom.evaluation.pictures import check_shape
from darkloom.files import MEGABYTE
from darkloom.training.augmentation import MAX_ZOOM, Example, Truth, augment, mosaic
from darkloom.vision.boxes import as_corners
from darkloom.vision.pictures import Pixels, read_reduced, resize

MOSAIC_SHARE = 0.5
MOSAIC_UNTIL = 0.8
"""The end of a run sees only whole pictures, as the detector will."""

CACHE_MB = 750

_ORDER, _AUGMENTATION = range(2)  # Separate streams of random numbers.


class Batch(NamedTuple):
    """`pictures` is (batch, height, width, channels), BGR or grey."""

    pictures: NDArray[np.uint8]
    truth: list[Truth]


class Examples:
    """Decoded pictures, no larger than the strongest zoom needs. Only one thread may use it."""

    def __init__(
        self,
        pictures: Sequence[Picture],
        size: tuple[int, int],
        on_unreadable: Callable[[FileError], None],
        cache_bytes: int = CACHE_MB * MEGABYTE,
    ) -> None:
        self._pictures = pictures
        self._largest = tuple(math.ceil(side * MAX_ZOOM) for side in size)
        self._on_unreadable = on_unreadable
        self._room_bytes = cache_bytes
        self._cache: dict[int, Example] = {}
        self._unreadable: dict[int, FileError] = {}

    def __len__(self) -> int:
        return len(self._pictures)

    def get(self, index: int, random: Generator) -> Example:
        """This picture or, if it cannot be read, another."""
        while (example := self._cache.get(index) or self._load(index)) is None:
            if len(self._unreadable) == len(self):
                raise DarkloomError(f"No training picture can be read. {self._unreadable[index]}")
            index = int(random.integers(len(self)))
        return example

    def _load(self, index: int) -> Example | None:
        if index in self._unreadable:
            return None
        try:
            example = _read_example(self._pictures[index], *self._largest)
        except FileError as error:
            self._unreadable[index] = error
            self._on_unreadable(error)
            return None
        # Every picture is as likely to come next, so evicting one for another would gain nothing.
        if example.pixels.nbytes <= self._room_bytes:
            self._room_bytes -= example.pixels.nbytes
            self._cache[index] = example
        return example


def _read_example(picture: Picture, width: int, height: int) -> Example:
    pixels = read_reduced(picture.path, width, height)
    check_shape(picture, pixels)
    pixels = resize(pixels, min(width, pixels.shape[1]), min(height, pixels.shape[0]))
    labels = [label for label in picture.annotations if not (label.crowd or label.box.is_empty)]
    corners = as_corners([label.box for label in labels]) / ((picture.width, picture.height) * 2)
    classes = [label.class_index for label in labels]
    return Example(pixels, np.column_stack([corners.clip(0, 1), classes]))


class Loader:
    """Goes through the pictures in shuffled epochs, making the next batch on its own thread."""

    def __init__(
        self, examples: Examples, batch: int, size: tuple[int, int], channels: int, seed: int
    ) -> None:
        self._examples = examples
        self._batch, self._size, self._channels, self._seed = batch, size, channels, seed
        self._thread = ThreadPoolExecutor(1, "loader")
        self._ahead: dict[tuple[int, bool], Future[Batch]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.shutdown(cancel_futures=True)

    def batch(self, step: int, progress: float) -> Batch:
        """The batch for a step, counted from 0. `progress` through the run is from 0 to 1."""
        mosaics = progress < MOSAIC_UNTIL
        wanted = self._ahead.get((step, mosaics)) or self._thread.submit(self._make, step, mosaics)
        self._ahead = {(step + 1, mosaics): self._thread.submit(self._make, step + 1, mosaics)}
        return wanted.result()

    def _make(self, step: int, mosaics: bool) -> Batch:
        positions = range(step * self._batch, (step + 1) * self._batch)
        pictures, truth = zip(
            *(self._draw(position, mosaics) for position in positions), strict=True
        )
        if self._channels == 1:
            pictures = tuple(cv2.cvtColor(one, cv2.COLOR_BGR2GRAY)[..., None] for one in pictures)
        return Batch(np.stack(pictures), list(truth))

    def _draw(self, position: int, mosaics: bool) -> tuple[Pixels, Truth]:
        random = np.random.default_rng([_AUGMENTATION, position, self._seed])
        count = len(self._examples)
        epoch, place = divmod(position, count)
        example = self._examples.get(int(_order(self._seed, epoch, count)[place]), random)
        if not (mosaics and random.random() < MOSAIC_SHARE):
            return augment(example, self._size, random)
        tiles = [self._examples.get(int(index), random) for index in random.integers(count, size=3)]
        tiles.insert(int(random.integers(4)), example)
        return mosaic(tiles, self._size, random)


@lru_cache(maxsize=2)
def _order(seed: int, epoch: int, count: int) -> NDArray[np.int64]:
    return np.random.default_rng([_ORDER, epoch, seed]).permutation(count)

"""Batches of augmented pictures, each a pure function of the seed and the step.

So a resumed run needs no random state to see what an unbroken one would have seen.
"""

from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from darkloom.kernels.cores import usable_cores
from darkloom.training.augmentation import Augmenter, Example, Truth
from darkloom.training.examples import Examples
from darkloom.training.ranks import ALONE, Share
from darkloom.vision.pictures import Pixels

MOSAIC_SHARE = 0.5
MOSAIC_UNTIL = 0.8
"""The end of a run sees only whole pictures, as the detector will."""
MOSAIC_REACH = 96
"""A mosaic's other pictures are among this many shown before, which need no second decoding."""

_CORES_A_THREAD, _MOST_THREADS = 4, 4
_ORDER, _AUGMENTATION = range(2)  # Separate streams of random numbers.


class Batch(NamedTuple):
    """`pictures` is (batch, height, width, channels), BGR or grey."""

    pictures: NDArray[np.uint8]
    truth: list[Truth]


class Loader:
    """Goes through the pictures in shuffled epochs, making the next batches on its own threads."""

    def __init__(
        self,
        examples: Examples,
        augmenter: Augmenter,
        channels: int,
        seed: int,
        share: Share = ALONE.share,
    ) -> None:
        """It makes only this `share` of each batch."""
        self._examples, self._augmenter = examples, augmenter
        self._channels, self._seed, self._share = channels, seed, share
        self._threads = min(1 + usable_cores() // _CORES_A_THREAD, _MOST_THREADS)
        self._pool = ThreadPoolExecutor(self._threads, "loader")
        self._ahead: dict[tuple[int, int, bool], Future[Batch]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    def batch(self, step: int, size: int, progress: float) -> Batch:
        """The batch for a step, counted from 0. `progress` through the run is from 0 to 1."""
        mosaics = self._augmenter.variety.mosaic and progress < MOSAIC_UNTIL
        keys = [(step + lead, size, mosaics) for lead in range(1 + self._threads)]
        self._ahead = {it: self._ahead.get(it) or self._pool.submit(self._make, *it) for it in keys}
        return self._ahead.pop(keys[0]).result()

    def _make(self, step: int, size: int, mosaics: bool) -> Batch:
        drawn = (self._draw(step * size + place, mosaics) for place in self._share.of(size))
        pictures, truth = zip(*drawn, strict=True)
        if self._channels == 1:
            pictures = tuple(cv2.cvtColor(one, cv2.COLOR_BGR2GRAY)[..., None] for one in pictures)
        return Batch(np.stack(pictures), list(truth))

    def _draw(self, position: int, mosaics: bool) -> tuple[Pixels, Truth]:
        random = np.random.default_rng([_AUGMENTATION, position, self._seed])
        example = self._example_at(position, random)
        if not (mosaics and random.random() < MOSAIC_SHARE):
            return self._augmenter.single(example, random)
        others = max(position - MOSAIC_REACH, 0) + random.integers(MOSAIC_REACH, size=3)
        tiles = [self._example_at(int(other), random) for other in others]
        tiles.insert(int(random.integers(4)), example)
        return self._augmenter.mosaic(tiles, random)

    def _example_at(self, position: int, random: Generator) -> Example:
        count = len(self._examples)
        epoch, place = divmod(position, count)
        return self._examples.get(int(_order(self._seed, epoch, count)[place]), random)


@lru_cache(maxsize=16)
def _order(seed: int, epoch: int, count: int) -> NDArray[np.int64]:
    return np.random.default_rng([_ORDER, epoch, seed]).permutation(count)

"""Where objects like the examples are: kernel ridge regression on DINOv2's patches.

It has a closed form, so it needs no training run, and one example is enough. As in CenterNet, each
patch gives a heat for being an object's centre, and a box. Lengths here are in patches.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from darkloom.assist.kernel_ridge import Floats, kernel, ridge, unit

MOST_PATCHES, MOST_POOL = 2400, 12_000
_HEAT_KERNEL, _BOX_KERNEL = (4.0, 0.1), (2.0, 0.05)
"""How sharp each is, and its ridge."""
_SPREAD, _LEAST_SPREAD = 0.25, 0.6
"""Of an object's heat: as a share of its size, and in patches."""
_ON_OBJECT = 0.1
_BACKGROUND_SHARE = 0.6
"""Of an unfinished picture, the share least like its labels is taken for background."""
_NEIGHBOUR_CHANNELS = 96


class Patches(NamedTuple):
    """Of labelled pictures, a row each."""

    features: NDArray[Any]
    heat: Floats
    inside: Floats
    """1 within any object's box."""
    box: Floats
    """The way to its object's centre in that object's sizes, and the logarithms of those."""
    weight: Floats
    """How much it deserves a place in a sample."""

    def rows(self, chosen: NDArray[Any]) -> "Patches":
        return Patches(*(column[chosen] for column in self))

    def sample(self, most: int) -> NDArray[np.intp]:
        keys = np.random.default_rng(0).exponential(size=len(self.weight)) / self.weight
        return np.argsort(keys)[:most]


class HeatMaps(NamedTuple):
    """A row for each patch of a picture."""

    heat: Floats
    inside: Floats
    boxes: NDArray[np.float64]


def centres(grid: Floats) -> NDArray[np.float64]:
    rows, columns = np.indices(grid.shape[:2]).reshape(2, -1) + 0.5
    return np.column_stack([columns, rows])


def with_neighbours(grid: Floats) -> Floats:
    """Each patch, and a random projection of the four next to it, which place it in its object."""
    own = unit(grid)
    projection = np.random.default_rng(0).normal(size=(own.shape[2], _NEIGHBOUR_CHANNELS))
    near = np.pad(unit(own @ projection.astype(np.float32)) / 2, ((1, 1), (1, 1), (0, 0)), "edge")
    sides = near[:-2, 1:-1], near[2:, 1:-1], near[1:-1, :-2], near[1:-1, 2:]
    return unit(np.concatenate([own, *sides], axis=2)).reshape(len(own) * own.shape[1], -1)


def labelled_patches(grid: Floats, boxes: NDArray[np.float64], is_complete: bool) -> Patches:
    features, places = with_neighbours(grid), centres(grid)
    if not len(boxes):
        zeros = np.zeros((len(places), 4), np.float32)
        none = zeros[:, 0]
        return Patches(features, none, none, zeros, none + 0.02)
    middles, sizes = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
    offsets = middles - places[:, None]
    distances = np.square(offsets / np.maximum(sizes * _SPREAD, _LEAST_SPREAD)).sum(axis=2)
    heats = np.exp((distances.min(axis=0) - distances) / 2)
    owner, heat = heats.argmax(axis=1), heats.max(axis=1)
    inside = np.clip(sizes / 2 - np.abs(offsets) + 0.5, 0, 1).prod(axis=2).max(axis=1)
    box = np.hstack([(middles[owner] - places) / np.maximum(sizes[owner], 2), np.log(sizes[owner])])
    is_on = heat > _ON_OBJECT
    is_near = cv2.dilate(is_on.reshape(grid.shape[:2]).view(np.uint8), np.ones((3, 3))).ravel()
    shared_by = np.maximum(np.bincount(owner, is_on)[owner], 1)
    weight = np.where(is_on, 2 * (heat + 0.2) / shared_by**0.7, 0.02 + 0.1 * is_near)
    heat, inside, box, weight = (it.astype(np.float32) for it in (heat, inside, box, weight))
    patches = Patches(features, heat, inside, box, weight)
    if is_complete:
        return patches
    likeness = (features @ features[heat > 0.5].T).max(axis=1)
    return patches.rows((is_near > 0) | (likeness < np.quantile(likeness, _BACKGROUND_SHARE)))


class HeatModel:
    def __init__(self, pictures: Sequence[Patches]) -> None:
        """At least one of them must have an object."""
        every = Patches(*map(np.concatenate, zip(*pictures, strict=True)))
        every = every.rows(every.sample(MOST_POOL))
        every = every._replace(features=every.features.astype(np.float32))
        kept = every.rows(_with_hard_examples(every.features, every.heat))
        targets = np.column_stack([kept.heat, kept.inside])
        self._features, self._is_on = kept.features, kept.heat > _ON_OBJECT
        self._weights = ridge(kept.features, targets, *_HEAT_KERNEL)
        on = kept.rows(self._is_on)
        self._usual_box = on.box.mean(axis=0)
        self._box_weights = ridge(on.features, on.box - self._usual_box, *_BOX_KERNEL)

    def predict(self, grid: Floats) -> HeatMaps:
        distances = with_neighbours(grid) @ self._features.T - 1
        maps = np.exp(distances * _HEAT_KERNEL[0]) @ self._weights
        box = np.exp(distances[:, self._is_on] * _BOX_KERNEL[0]) @ self._box_weights
        box += self._usual_box
        sizes = np.exp(box[:, 2:])
        middles = centres(grid) + box[:, :2] * np.maximum(sizes, 2)
        boxes = np.hstack([middles - sizes / 2, middles + sizes / 2])
        return HeatMaps(maps[:, 0], maps[:, 1], boxes)


def _with_hard_examples(features: Floats, heat: Floats) -> NDArray[np.intp]:
    """The first rows, and those that a fit to them gets most wrong, as rejected suggestions are."""
    if len(features) <= MOST_PATCHES:
        return np.arange(len(features))
    first = MOST_PATCHES // 2
    weights = ridge(features[:first], heat[:first], *_HEAT_KERNEL)
    errors = np.abs(
        kernel(features[first:], features[:first], _HEAT_KERNEL[0]) @ weights - heat[first:]
    )
    hardest = first + np.argsort(-errors)[: MOST_PATCHES // 4]
    return np.union1d(np.arange(MOST_PATCHES * 3 // 4), hardest)

"""What the training pictures are like, as far as that bears on the choice of a run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from darkloom.datasets.records import Annotation, Picture
from darkloom.inference.tiling import Tiling
from darkloom.training.crop_features import Crops
from darkloom.training.distinctions import Cue, Pair, fragile_cues

SMALL_SHARE = 0.1
"""The small objects are this share of all, with each class counting the same, as in mAP."""
FULL_CLASS = 10
"""A class with fewer boxes counts for less, so that one stray box decides nothing."""
PLAIN_PX, PLAIN_SHARE = 20, 0.03
"""Objects this large in their own pictures are plain to see, so no more than this share of all
may be lost by shrinking."""
THIN_RATIO = 3
"""A thin object counts as no larger than this many times its thickness."""
MOST_PICTURES = 5_000

Size: TypeAlias = tuple[int, int]


@dataclass(frozen=True)
class DatasetStatistics:
    """The arrays have a row for each of `objects`, which come from an even sample of pictures."""

    classes: Sequence[str]
    pictures: int
    picture_size: Size
    """The median width and height."""
    largest_picture: Size
    objects: list[tuple[Picture, Annotation]]
    _sides: NDArray[np.float64]
    _picture_sizes: NDArray[np.float64]
    _weights: NDArray[np.float64]

    @classmethod
    def of(cls, pictures: Sequence[Picture], names: Sequence[str] = ()) -> "DatasetStatistics":
        """At least one of the pictures must have an object to learn."""
        boxed = [picture for picture in pictures if taught(picture)]
        sample = boxed[:: -(-len(boxed) // MOST_PICTURES)]
        objects = [(picture, label) for picture in sample for label in taught(picture)]
        width, height = np.median([(it.width, it.height) for it in sample], axis=0)
        classes = np.array([label.class_index for _, label in objects])
        return cls(
            names or [f"class {number}" for number in range(classes.max() + 1)],
            len(pictures),
            (round(width), round(height)),
            max(((it.width, it.height) for it in sample), key=max),
            objects,
            np.array([(label.box.width, label.box.height) for _, label in objects]),
            np.array([(picture.width, picture.height) for picture, _ in objects], float),
            1 / np.bincount(classes).clip(FULL_CLASS)[classes],
        )

    def resampled(self, most: int) -> "DatasetStatistics":
        """With no more objects, drawn by their weights so that a rare class keeps its say."""
        if len(self.objects) <= most:
            return self
        ends = np.cumsum(self._weights)
        rows = ends.searchsorted((np.arange(most) + 0.5) * ends[-1] / most)
        return replace(
            self,
            objects=[self.objects[row] for row in rows],
            _sides=self._sides[rows],
            _picture_sizes=self._picture_sizes[rows],
            _weights=np.ones(most),
        )

    @cached_property
    def crops(self) -> Crops | None:
        """This alone reads pictures."""
        return Crops.of(self.objects)

    @cached_property
    def fragile_cues(self) -> dict[Cue, Pair]:
        """What augmentation would blur, each with two classes that need it."""
        return dict(fragile_cues(self.crops)) if self.crops else {}

    def sides(self, size: Size, tiling: Tiling | None) -> NDArray[np.float64]:
        """Each object's width and height, in pixels of a network's input of this size."""
        return np.minimum(self._sides / _view_sizes(self._picture_sizes, tiling), 1) * size

    def object_px(self, size: Size, tiling: Tiling | None) -> NDArray[np.float64]:
        return object_px(self._sides, self._picture_sizes, size, tiling)

    def small_px(self, size: Size, tiling: Tiling | None) -> float:
        """The mean side, at the network, that the small objects do not exceed."""
        return self._quantile(np.sqrt(self.sides(size, tiling).prod(axis=1)), SMALL_SHARE)

    def visible_px(self, size: Size, tiling: Tiling | None) -> float:
        """The `object_px` that the small objects do not exceed."""
        return self._quantile(self.object_px(size, tiling), SMALL_SHARE)

    @property
    def median_share(self) -> float:
        """Of its picture's side, what the median object takes up."""
        return self._quantile(np.sqrt((self._sides / self._picture_sizes).prod(axis=1)), 0.5)

    def plain_px(self, size: Size, tiling: Tiling | None) -> float:
        """The same for the few that shrinking harms most, as in some very large pictures."""
        is_plain = self._sides.prod(axis=1) >= PLAIN_PX**2
        return self._quantile(np.where(is_plain, self.object_px(size, tiling), np.inf), PLAIN_SHARE)

    def tile_shares(self, tiling: Tiling) -> NDArray[np.float64]:
        """The overlap that each object needs, to lie whole in some tile."""
        tiles = _view_sizes(self._picture_sizes, tiling)
        return np.asarray((self._sides / tiles * (tiles < self._picture_sizes)).max(axis=1))

    def _quantile(self, values: NDArray[np.float64], share: float) -> float:
        order = np.argsort(values)
        shares = np.cumsum(self._weights[order]) / self._weights.sum()
        return float(values[order[np.searchsorted(shares, share)]])


def object_px(
    sides: NDArray[Any], picture_sizes: NDArray[Any], size: Size, tiling: Tiling | None
) -> NDArray[np.float64]:
    """How large objects are at a network's input, as the side of a square of the same area.

    Where a picture is squeezed out of shape, the axis that is stretched makes up for nothing.
    """
    sides, tiles = sides.clip(0, picture_sizes), _view_sizes(picture_sizes, tiling)
    # Tiles mostly cut a longer object, which must then be found in the whole picture.
    fits = ((2 * sides <= tiles) | (tiles == picture_sizes)).all(axis=1, keepdims=True)
    scales = size / np.where(fits, tiles, picture_sizes)
    mean_px = np.sqrt(sides.prod(axis=1)) * scales.min(axis=1)
    return np.asarray(np.minimum(mean_px, THIN_RATIO * (sides * scales).min(axis=1)))


def _view_sizes(picture_sizes: NDArray[Any], tiling: Tiling | None) -> NDArray[np.float64]:
    """`Tiling.tile_size`, for many pictures at once."""
    if tiling is None:
        return picture_sizes
    side = np.maximum(picture_sizes.max(axis=1, keepdims=True) / tiling.zoom, tiling.least_px)
    return np.asarray(np.minimum(picture_sizes, side))


def taught(picture: Picture) -> list[Annotation]:
    return [label for label in picture.annotations if not (label.crowd or label.box.is_empty)]

"""What the training pictures are like, as far as that bears on the choice of a network."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from darkloom.datasets.records import Annotation, Picture
from darkloom.inference.tiling import Tiling

SMALL_SHARE = 0.1
"""The small objects are this share of all, with each class counting the same, as in mAP."""
MOST_PICTURES = 5_000


@dataclass(frozen=True)
class Survey:
    """The arrays have a row for each of `objects`, which come from an even sample of pictures."""

    pictures: int
    picture_size: tuple[int, int]
    """The median width and height."""
    objects: list[tuple[Picture, Annotation]]
    _sides: NDArray[np.float64]
    _picture_sizes: NDArray[np.float64]
    _weights: NDArray[np.float64]

    @classmethod
    def of(cls, pictures: Sequence[Picture]) -> "Survey":
        """At least one of the pictures must have an object to learn."""
        boxed = [picture for picture in pictures if taught(picture)]
        sample = boxed[:: -(-len(boxed) // MOST_PICTURES)]
        objects = [(picture, label) for picture in sample for label in taught(picture)]
        width, height = np.median([(it.width, it.height) for it in sample], axis=0)
        classes = np.array([label.class_index for _, label in objects])
        return cls(
            len(pictures),
            (round(width), round(height)),
            objects,
            np.array([(label.box.width, label.box.height) for _, label in objects]),
            np.array([(picture.width, picture.height) for picture, _ in objects], float),
            1 / np.bincount(classes)[classes],
        )

    def sides(self, size: tuple[int, int], tiling: Tiling | None) -> NDArray[np.float64]:
        """Each object's width and height, in pixels of a network's input of this size."""
        views = self._picture_sizes
        if tiling:
            views = np.minimum(views, views.max(axis=1, keepdims=True) / tiling.zoom)
        return np.asarray(np.minimum(self._sides / views, 1) * size)

    def small_px(self, size: tuple[int, int], tiling: Tiling | None) -> float:
        """The mean side, at the network, that the small objects do not exceed."""
        mean_sides = np.sqrt(self.sides(size, tiling).prod(axis=1))
        order = np.argsort(mean_sides)
        shares = np.cumsum(self._weights[order]) / self._weights.sum()
        return float(mean_sides[order[np.searchsorted(shares, SMALL_SHARE)]])

    def smallest(self, size: tuple[int, int], tiling: Tiling | None) -> int:
        """The row of the object that is smallest at the network."""
        return int(self.sides(size, tiling).prod(axis=1).argmin())


def taught(picture: Picture) -> list[Annotation]:
    return [label for label in picture.annotations if not (label.crowd or label.box.is_empty)]

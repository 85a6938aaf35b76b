"""Augmentation for a label that is about the whole picture."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from darkloom.training.augmentation import Augmenter, Transforms, Truth
from darkloom.training.mosaic import Floats, Integers, MosaicTiles, factor
from darkloom.training.placed_objects import Objects

LEAST_ZOOM = 0.85
MOST_ASPECT_CHANGE = 1.08
SHRUNK_SHARE = 0.5
"""Of the pictures. The others fill the canvas, as they do at prediction."""


@dataclass(frozen=True)
class ClassAugmenter(Augmenter):
    """Nothing is ever cut off, since the evidence for a class may lie at an edge.

    The truth of a canvas is its class, and a random number from 0 to 1 for dropout.
    """

    classes: Integers
    """That of each source."""

    def place(
        self, tiles: MosaicTiles, views: Integers, objects: Objects
    ) -> tuple[Transforms, list[Truth]]:
        transforms, poses = self._transforms(tiles, views)
        classes = self.classes[views[:, 0]]
        if opposites := self.augmentation.flipped_classes:
            classes = np.where(poses.is_flipped, np.take(opposites, classes), classes)
        return transforms, list(np.column_stack([classes, tiles.cuts[:, 0]]).astype(np.float32))

    def _frames(
        self, tiles: MosaicTiles, sides: Integers, turned: NDArray[np.bool_]
    ) -> tuple[Floats, Floats]:
        draws = tiles.draws
        zoom = LEAST_ZOOM ** (draws["zoom"] / SHRUNK_SHARE)
        aspect = factor(draws["aspect"], MOST_ASPECT_CHANGE)
        zooms = np.column_stack([zoom * aspect, zoom / aspect]).clip(max=1)
        zooms[(draws["zoom"] >= SHRUNK_SHARE) | (not self.augmentation.zoom)] = 1
        return sides * (1 - zooms) * draws["position"], sides * zooms

"""Augmentation for a label that is about the whole picture."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from darkloom.training.augmentation import (
    Augmenter,
    Objects,
    Poses,
    Transforms,
    Truth,
)
from darkloom.training.mosaic import Floats, Integers, MosaicTiles, factor

MOST_ZOOM = 1.3
MOST_ASPECT_CHANGE = 1.1
WHOLE_SHARE = 0.5
"""Of the pictures, which keep their edges: the evidence for a class may lie there."""


@dataclass(frozen=True)
class ClassAugmenter(Augmenter):
    """The picture always fills the canvas. The truth of a canvas is just its class."""

    classes: Integers
    """That of each source."""

    def _frames(
        self, tiles: MosaicTiles, sides: Integers, turned: NDArray[np.bool_]
    ) -> tuple[Floats, Floats]:
        draws = tiles.draws
        zoom = MOST_ZOOM ** ((draws["zoom"] - WHOLE_SHARE) / (1 - WHOLE_SHARE))
        aspect = factor(draws["aspect"], MOST_ASPECT_CHANGE)
        zooms = np.column_stack([zoom * aspect, zoom / aspect]).clip(1)
        zooms[(zoom < 1) | (not self.augmentation.zoom)] = 1
        return sides * (1 - zooms) * draws["position"], sides * zooms

    def _truth(self, transforms: Transforms, poses: Poses, objects: Objects) -> list[Truth]:
        classes = self.classes[transforms.views[:, 0]]
        if opposites := self.augmentation.flipped_classes:
            classes = np.where(poses.is_mirrored, np.take(opposites, classes), classes)
        return list(classes.astype(np.float32))

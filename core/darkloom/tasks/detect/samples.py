"""What a detector would learn from, shown before its run is made."""

from contextlib import suppress

import cv2
import numpy as np

from darkloom.errors import DarkloomError
from darkloom.inference.prediction import Prediction
from darkloom.runs.auto_config import AutoConfig
from darkloom.runs.planning import SAMPLES, Sample
from darkloom.training.augmentation import GREY, Augmenter
from darkloom.training.dataset_statistics import DatasetStatistics
from darkloom.training.image_cache import ImageCache
from darkloom.training.loader import Loader
from darkloom.training.renderer import BatchRenderer
from darkloom.vision.boxes import Box, as_corners
from darkloom.vision.pictures import Pixels, read_reduced, resize

CLOSE_UP_SIZE = (120, 56)
_RING_GAP_PX = 3


def augmented(stats: DatasetStatistics, config: AutoConfig, seed: int) -> list[Sample]:
    """A batch as training would make it."""
    rows = np.random.default_rng(seed).integers(len(stats.objects), size=SAMPLES)
    chosen = [stats.objects[row][0] for row in rows]
    images = ImageCache(chosen, config.size, lambda _: None, config.tiling)
    augmenter = Augmenter(config.size, config.recipe.augmentation)
    with Loader(BatchRenderer(images, config.size, 3), augmenter, seed) as loader:
        pictures, truths = loader.batch(0, SAMPLES, progress=0)
    samples = []
    for pixels, truth in zip(pictures, truths, strict=True):
        boxes = [Box.around(*row).scaled(*config.size) for row in truth[:, :4].tolist()]
        samples.append(_sample(stats, pixels, boxes, truth[:, 4].tolist()))
    return samples


def smallest_object(stats: DatasetStatistics, config: AutoConfig) -> tuple[Box, Sample | None]:
    """In the network's own pixels, with a close-up if it fits in one and can be read."""
    picture, label = stats.objects[stats.object_px(config.size, config.tiling).argmin()]
    whole = picture.width, picture.height
    factors = np.divide(config.size, config.tiling.tile_size(*whole) if config.tiling else whole)
    box, (width, height) = label.box.scaled(*factors.tolist()), np.ceil(factors * whole).tolist()
    if box.width <= CLOSE_UP_SIZE[0] and box.height <= CLOSE_UP_SIZE[1]:
        with suppress(DarkloomError):
            size = int(width), int(height)
            pixels = resize(read_reduced(picture.path, *size, picture.pixel_ranges), *size)
            dx, dy = np.round(np.divide(CLOSE_UP_SIZE, 2) - box.centre).tolist()
            shift = np.array([[1, 0, dx], [0, 1, dy]])
            near = cv2.warpAffine(pixels, shift, CLOSE_UP_SIZE, borderValue=GREY).astype(np.uint8)
            # Wide of the object, which an outline would otherwise cover.
            sides = box.width + 2 * _RING_GAP_PX, box.height + 2 * _RING_GAP_PX
            ring = Box.around(*box.moved(dx, dy).centre, *sides)
            return box, _sample(stats, near, [ring], [label.class_index])
    return box, None


def _sample(stats: DatasetStatistics, pixels: Pixels, boxes: list[Box], ids: list[int]) -> Sample:
    labels = Prediction(stats.classes, np.array(ids, np.intp), np.ones(len(ids)), as_corners(boxes))
    return Sample(pixels, labels)

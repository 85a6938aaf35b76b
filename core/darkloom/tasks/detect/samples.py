"""What a detector would learn from, shown before its run is made."""

from contextlib import suppress
from dataclasses import replace

import cv2
import numpy as np

from darkloom.errors import DarkloomError
from darkloom.inference.prediction import Prediction, outline_column
from darkloom.runs.auto_config import AutoConfig
from darkloom.runs.planning import SAMPLES, Sample
from darkloom.training.augmentation import GREY, Augmenter
from darkloom.training.dataset_statistics import DatasetStatistics
from darkloom.training.image_cache import ImageCache
from darkloom.training.loader import Loader
from darkloom.training.renderer import BatchRenderer
from darkloom.vision.boxes import Box, as_corners
from darkloom.vision.pictures import read_reduced, resize
from darkloom.vision.shapes import Polygon, ShapeKind

CLOSE_UP_SIZE = (120, 56)
_RING_GAP_PX = 3


def augmented(
    stats: DatasetStatistics, config: AutoConfig, seed: int, kind: ShapeKind
) -> list[Sample]:
    """A batch as training would make it."""
    rows = np.random.default_rng(seed).integers(len(stats.objects), size=SAMPLES)
    chosen = [stats.objects[row][0] for row in rows]
    images = ImageCache(chosen, config.size, lambda _: None, config.tiling, shape_kind=kind)
    augmenter = Augmenter(config.size, config.recipe.augmentation, shape_kind=kind)
    with Loader(BatchRenderer(images, config.size, 3), augmenter, seed) as loader:
        pictures, _ = loader.batch(0, SAMPLES, progress=0)
        _, placed = augmenter.arrange(*loader.draw(0, SAMPLES, config.recipe.augmentation.mosaic))
    labels = Prediction(stats.classes, placed.classes.astype(np.intp), np.ones(len(placed.classes)))
    labels = replace(labels, xyxy=placed.corners)
    if kind != ShapeKind.BOX:
        outlines = [it and Polygon.from_geometry(it) for it in placed.outlines]
        labels = replace(labels, outline=outline_column(outlines))
    return [Sample(pixels, labels[placed.canvases == n]) for n, pixels in enumerate(pictures)]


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
            columns = np.array([label.class_index], np.intp), np.ones(1), as_corners([ring])
            return box, Sample(near, Prediction(stats.classes, *columns))
    return box, None

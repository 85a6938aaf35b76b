"""What a run would be like, worked out before it is made and without any download."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from darkloom.datasets.health import SMALLEST_OBJECT_PX
from darkloom.datasets.records import Picture
from darkloom.models import zoo
from darkloom.runs.auto_config import AutoConfig, choose, sentence
from darkloom.runs.model_spec import read_own_cfg
from darkloom.runs.request import Settings
from darkloom.training.augmentation import GREY, Augmenter
from darkloom.training.dataset_statistics import DatasetStatistics
from darkloom.training.image_cache import ImageCache
from darkloom.training.loader import Batch, Loader
from darkloom.training.renderer import BatchRenderer
from darkloom.vision.boxes import Box
from darkloom.vision.pictures import Pixels, read_reduced, resize

SAMPLES = 6
CLOSE_UP_SIZE = (120, 56)


@dataclass(frozen=True)
class RunPreview:
    config: AutoConfig
    sentence: str
    download_bytes: int
    lost: int
    """How many of the sampled objects are too small even so, as Health would count them."""

    @classmethod
    def of(cls, settings: Settings, stats: DatasetStatistics, speed: float | None) -> "RunPreview":
        own = read_own_cfg(settings.own_cfg) if settings.own_cfg else None
        config = choose(settings, stats, speed, own)
        is_fetched = zoo.design(config.model) and not (settings.improve or settings.weights)
        download_bytes = zoo.download_bytes(config.model) if is_fetched else 0
        lost = int((stats.object_px(config.size, config.tiling) < SMALLEST_OBJECT_PX).sum())
        return cls(config, sentence(settings, config, stats), download_bytes, lost)


class CloseUp(NamedTuple):
    """The surroundings of an object, in the network's own pixels."""

    picture: Picture
    pixels: Pixels
    box: Box
    class_index: int

    @property
    def is_whole(self) -> bool:
        """A part of a larger object tells nothing."""
        return self.box.width <= CLOSE_UP_SIZE[0] and self.box.height <= CLOSE_UP_SIZE[1]


def samples(stats: DatasetStatistics, config: AutoConfig, seed: int) -> Batch:
    """A batch as training would make it."""
    rows = np.random.default_rng(seed).integers(len(stats.objects), size=SAMPLES)
    pictures = [stats.objects[row][0] for row in rows]
    images = ImageCache(pictures, config.size, lambda _: None, config.tiling)
    augmenter = Augmenter(config.size, config.recipe.augmentation)
    with Loader(BatchRenderer(images, config.size, 3), augmenter, seed) as loader:
        return loader.batch(0, SAMPLES, progress=0)


def smallest_object(stats: DatasetStatistics, config: AutoConfig) -> CloseUp:
    picture, label = stats.objects[stats.object_px(config.size, config.tiling).argmin()]
    whole = picture.width, picture.height
    view = config.tiling.tile_size(*whole) if config.tiling else whole
    factors = np.divide(config.size, view)
    width, height = np.ceil(factors * whole).astype(int).tolist()
    pixels = resize(read_reduced(picture.path, width, height, picture.pixel_ranges), width, height)
    box = label.box.scaled(*factors.tolist())
    dx, dy = np.round(np.divide(CLOSE_UP_SIZE, 2) - box.centre).tolist()
    shift = np.array([[1, 0, dx], [0, 1, dy]])
    close_up = np.asarray(cv2.warpAffine(pixels, shift, CLOSE_UP_SIZE, borderValue=GREY), np.uint8)
    return CloseUp(picture, close_up, box.moved(dx, dy), label.class_index)

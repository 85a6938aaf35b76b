"""Choosing a classifier, its input and its recipe from the time, the machine and the pictures."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from darkloom.datasets.records import Annotation, Dataset, Picture
from darkloom.datasets.splits import TooFewLabels
from darkloom.errors import DarkloomError
from darkloom.inference.prediction import Prediction
from darkloom.layers.architecture import Architecture
from darkloom.runs.auto_augmentation import choose_augmentation
from darkloom.runs.auto_config import AutoConfig
from darkloom.runs.planning import SAMPLES, Planner, Sample, StartingPoint
from darkloom.runs.request import MAX_SIDE, SIZE_STEP, Settings
from darkloom.tasks.classify import head
from darkloom.tasks.classify.augmentation import ClassAugmenter
from darkloom.tasks.classify.objective import classes_of
from darkloom.training.dataset_statistics import MOST_PICTURES, DatasetStatistics, Size
from darkloom.training.fitting import with_input
from darkloom.training.image_cache import ImageCache
from darkloom.training.loader import Loader
from darkloom.training.recipe_options import Augmentation, Recipe
from darkloom.training.renderer import BatchRenderer
from darkloom.vision.boxes import Box

USUAL_MODEL, SCRATCH_MODEL = "mobilenetv4-small", "scratch-classifier"
BATCH = 16
OWN_CFG_RATE = 0.02
MOST_PROBE_PICTURES, PROBE_SHARE = 600, 0.25
MOST_ENLARGEMENT = 3
LEAST_SIDE = 64


class ClassifierPlanner(Planner[AutoConfig]):
    task, usual_model, scratch_model = "classify", USUAL_MODEL, SCRATCH_MODEL
    ladder = {"resnet50": 40_000, USUAL_MODEL: 0, SCRATCH_MODEL: 0}  # noqa: RUF012

    def __init__(self, dataset: Dataset) -> None:
        super().__init__(dataset)
        if len(set(classes_of(self.pictures).tolist())) < 2:
            raise TooFewLabels("Training needs pictures of two classes. Label some pictures first.")
        sample = self.pictures[:: -(-len(self.pictures) // MOST_PICTURES)]
        self.stats = DatasetStatistics.of([_as_one_object(it) for it in sample], self.classes)

    def configure(self, settings: Settings, start: StartingPoint) -> AutoConfig:
        if settings.tiles:
            raise DarkloomError("A classifier looks at the whole picture, so it takes no tiles.")
        size, design = start.size or self._size(start), start.throughput.design
        pictures = start.throughput.pictures(size, BATCH)
        usual = start.earlier.recipe.augmentation if start.earlier else Augmentation()
        augmentation, reasons = choose_augmentation(
            replace(settings, mosaic=False), self.stats, usual
        )
        is_pretrained = bool(design and design.weights) and not settings.own_cfg
        recipe = Recipe(
            batch=settings.batch or BATCH,
            rate=settings.rate or (design.rate if design else OWN_CFG_RATE),
            augmentation=augmentation,
            frozen_layers=design.frozen_layers if design and is_pretrained else 0,
            frozen_statistics=is_pretrained,
            probe_pictures=max(MOST_PROBE_PICTURES, 4 * len(self.classes)),
        )
        return AutoConfig(
            model=start.model, size=size, recipe=recipe, reasons=reasons, pictures=pictures
        )

    def adapted(self, architecture: Architecture) -> Architecture:
        return head.with_classes(architecture, len(self.classes))

    def fitted(self, adapted: Architecture, config: AutoConfig) -> Architecture:
        return with_input(adapted, config.size)

    def samples(self, config: AutoConfig, seed: int) -> Sequence[Sample]:
        rows = np.random.default_rng(seed).permutation(len(self.pictures))[:SAMPLES]
        pictures = [self.pictures[row] for row in rows]
        renderer = BatchRenderer(ImageCache(pictures, config.size, lambda _: None), config.size, 3)
        augmenter = ClassAugmenter(config.size, config.recipe.augmentation, classes_of(pictures))
        with Loader(renderer, augmenter, seed) as loader:
            batch = loader.batch(0, SAMPLES, progress=0)
        return [
            Sample(pixels, Prediction(self.classes, np.array([int(truth[0])]), np.ones(1)))
            for pixels, truth in zip(*batch, strict=True)
        ]

    def _size(self, start: StartingPoint) -> Size:
        """In the shape of the median picture."""
        if not (design := start.throughput.design):
            assert start.fixed
            return start.fixed.net.width, start.fixed.net.height
        width, height = self.stats.picture_size
        side = min(design.side, MOST_ENLARGEMENT * math.sqrt(width * height))
        stretch = math.sqrt(width / height)
        return _on_the_grid(side * stretch), _on_the_grid(side / stretch)


def _on_the_grid(side: float) -> int:
    return min(max(round(side / SIZE_STEP) * SIZE_STEP, LEAST_SIDE), MAX_SIDE)


def _as_one_object(picture: Picture) -> Picture:
    """So that it can be measured as objects are, for what a mirror or a new shade would spoil."""
    whole = Annotation(Box(0, 0, picture.width, picture.height), picture.labels[0].class_index)
    return replace(picture, annotations=(whole,), class_label=None)

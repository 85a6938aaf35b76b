"""What our recipe needs to know of a task to train it: its head, its loss and its batches."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from darkloom.datasets.records import Picture
from darkloom.errors import FileError
from darkloom.graph.builder import Graph
from darkloom.graph.values import Parameter, Value
from darkloom.inference.tiling import Tiling
from darkloom.kernels.base import Device
from darkloom.layers.architecture import Architecture
from darkloom.models.network import Network
from darkloom.progress import OnProgress
from darkloom.training.gpu_renderer import GpuBatchRenderer
from darkloom.training.image_cache import ImageCache
from darkloom.training.loader import Loader
from darkloom.training.ranks import Ranks
from darkloom.training.recipe_options import Recipe
from darkloom.training.renderer import BatchRenderer


@dataclass(frozen=True)
class LoaderOptions:
    pictures: Sequence[Picture]
    recipe: Recipe
    tiling: Tiling | None
    seed: int
    device: Device
    ranks: Ranks
    on_unreadable: Callable[[FileError], None]


class Objective(ABC):
    """`class_counts` are those of the training labels."""

    def __init__(self, architecture: Architecture, class_counts: Sequence[int]) -> None:
        self.architecture, self.class_counts = architecture, class_counts
        self.input_size = architecture.net.width, architecture.net.height

    @abstractmethod
    def initialise(self, network: Network, seed: int) -> None:
        """Give the head its first weights."""

    @abstractmethod
    def inherit(
        self, network: Network, original: Architecture, weights: Path, classes: Sequence[int | None]
    ) -> None:
        """Take what fits of `original`'s weights. `classes` has its number for each of ours."""

    def adopt(self, network: Network, weights: Path) -> None:
        """Take weights that already have our classes. Raises `FileError` if they do not fit."""
        network.load_weights(weights, whole=True)

    def warm_start(
        self, network: Network, loader: Loader, options: LoaderOptions, on_progress: OnProgress
    ) -> bool:
        """After `inherit`, quickly make a usable model if that can be done, and say if it was."""
        return False

    def rate_scale(self, network: Network, parameter: Parameter) -> float:
        """Its share of the learning rate for the whole run, going by the first weights."""
        return 1.0

    @abstractmethod
    def add_losses(self, graph: Graph) -> Sequence[Value]:
        """Add the ops of the loss, and return their costs."""

    @abstractmethod
    def truth_shape(self, batch: int) -> tuple[int, ...]: ...

    @abstractmethod
    def pack(self, truth: Sequence[Any]) -> NDArray[np.float32]:
        """A batch's targets as the loss reads them."""

    @abstractmethod
    def loader(self, options: LoaderOptions) -> Loader: ...

    def renderer(self, options: LoaderOptions) -> BatchRenderer:
        """It makes the batches where they are trained on."""
        size, channels, device = self.input_size, self.architecture.net.channels, options.device
        source = options.pictures, size, options.on_unreadable, options.tiling
        images = partial(ImageCache, *source, shape_kind=self.architecture.shape_kind)
        if device.is_host:
            cache = images(recent_share=1) if options.recipe.repeats > 1 else images()
            return BatchRenderer(cache, size, channels)
        count, cores = len(options.ranks.share.of(options.recipe.batch)), options.ranks.cores
        # What stays for good is on the GPU, so the host's cache is all for what passes through.
        return GpuBatchRenderer(images(recent_share=1), size, channels, device, count, cores)

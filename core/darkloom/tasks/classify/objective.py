"""How our recipe trains a classifier: a linear probe first, then fine-tuning by cross-entropy."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from darkloom.datasets.records import Picture
from darkloom.errors import FileError
from darkloom.graph.builder import Graph
from darkloom.graph.ops.losses import CrossEntropy
from darkloom.graph.values import Parameter, Value
from darkloom.inference.activation_maps import linear_head
from darkloom.kernels.arrays import Array
from darkloom.layers.architecture import Architecture
from darkloom.models.network import Network
from darkloom.models.weights import read_parameters
from darkloom.progress import OnProgress
from darkloom.tasks.classify import linear_probe
from darkloom.tasks.classify.augmentation import ClassAugmenter
from darkloom.tasks.classify.head import head_of, softmax_of
from darkloom.training.augmentation import Truth
from darkloom.training.loader import Loader
from darkloom.training.mosaic import Integers
from darkloom.training.objective import LoaderOptions, Objective

LABEL_SMOOTHING = 0.1
LEAST_SCALE = 0.02
OFFSET_SCALE = 0.04
"""What stands for the size of a bias, or of a normalisation's scale, in `rate_scale`."""


class ClassObjective(Objective):
    _has_learnt_head = False

    def initialise(self, network: Network, seed: int) -> None:
        """The layers' own random weights will do."""

    def inherit(
        self, network: Network, original: Architecture, weights: Path, classes: Sequence[int | None]
    ) -> None:
        """Each layer that keeps its place and shape, and the head's part for known classes."""
        arrays, _ = read_parameters(original, weights, whole=False)
        learnt = {(it.layer, it.name): array for it, array in arrays.items()}
        head = head_of(self.architecture)
        body = [it for it in network.store.spans if it not in head]
        fresh = {it.layer for it in body if np.shape(learnt.get((it.layer, it.name))) != it.shape}
        if fresh and all(it.layer in fresh for it in body):
            raise FileError(weights, "fits no layer of this cfg. Train it from scratch instead.")
        for it in body:
            if it.layer not in fresh:
                network.store.write(it, learnt[it.layer, it.name])
        if fresh:
            numbers = ", ".join(map(str, sorted(fresh)))
            network.notes.append(f"Layers {numbers} do not fit {weights.name}, so they start anew.")
        elif classes:
            self._inherit_head(network, [arrays[it] for it in head_of(original)], classes)

    def _inherit_head(
        self, network: Network, learnt: Sequence[Array], classes: Sequence[int | None]
    ) -> None:
        head = head_of(self.architecture)
        if [it.shape[:-1] for it in learnt] != [it.shape[:-1] for it in head]:
            return
        known = [ours for ours, theirs in enumerate(classes) if theirs is not None]
        for parameter, theirs in zip(head, learnt, strict=True):
            array = network.store.read(parameter)
            array[..., known] = theirs[..., [classes[it] for it in known]]
            network.store.write(parameter, array)
        self._has_learnt_head = len(known) == len(classes)

    def warm_start(
        self, network: Network, loader: Loader, options: LoaderOptions, on_progress: OnProgress
    ) -> bool:
        if self._has_learnt_head:
            return True
        if (head := linear_head(self.architecture)) is None:
            return False
        classes = classes_of(options.pictures)
        sample = linear_probe.balanced_sample(classes, options.recipe.probe_pictures, options.seed)
        found = linear_probe.features_of(network, head - 1, loader.images, sample, on_progress)
        if not found:
            return False
        features, labels = np.array([*found.values()]), classes[[*found]]
        fitted = linear_probe.fit_softmax(features, labels, len(self.class_counts))
        for parameter, array in zip(head_of(self.architecture), fitted[::-1], strict=True):
            network.store.write(parameter, array.reshape(parameter.shape).astype(np.float32))
        return True

    def rate_scale(self, network: Network, parameter: Parameter) -> float:
        """Adam's steps ignore the size of the weights, which differs far between backbones."""
        if parameter.role != "weight":
            return OFFSET_SCALE
        return max(float(np.sqrt(np.square(network.store.read(parameter)).mean())), LEAST_SCALE)

    def add_losses(self, graph: Graph) -> Sequence[Value]:
        assert graph.truth
        logits = graph.outputs[softmax_of(self.architecture) - 1]
        return [graph.add(CrossEntropy, (logits, graph.truth), (1,))]

    def truth_shape(self, batch: int) -> tuple[int, ...]:
        return batch, 1, 1, len(self.class_counts)

    def pack(self, truth: Sequence[Truth]) -> NDArray[np.float32]:
        shape = self.truth_shape(len(truth))
        targets = np.full(shape, LABEL_SMOOTHING / shape[-1], np.float32)
        targets[np.arange(len(truth)), 0, 0, np.array(truth, int)] += 1 - LABEL_SMOOTHING
        return targets

    def loader(self, options: LoaderOptions) -> Loader:
        classes = classes_of(options.pictures)
        augmenter = ClassAugmenter(self.input_size, options.recipe.augmentation, classes)
        return Loader(self.renderer(options), augmenter, options.seed, options.ranks.share)


def classes_of(pictures: Sequence[Picture]) -> Integers:
    return np.array([picture.labels[0].class_index for picture in pictures], np.int64)

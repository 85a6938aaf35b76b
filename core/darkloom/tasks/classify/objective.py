"""How our recipe trains a classifier: a linear probe first, then fine-tuning by cross-entropy."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from darkloom.datasets.records import Picture
from darkloom.errors import FileError
from darkloom.graph.builder import Graph
from darkloom.graph.ops.losses import CrossEntropy
from darkloom.graph.values import Parameter, Value
from darkloom.kernels.arrays import Array
from darkloom.kernels.cores import usable_cores
from darkloom.layers.architecture import Architecture
from darkloom.models.network import Network
from darkloom.models.pooled_head import PooledHead
from darkloom.models.weights import read_parameters
from darkloom.progress import OnProgress
from darkloom.tasks.classify import linear_probe
from darkloom.tasks.classify.augmentation import ClassAugmenter
from darkloom.tasks.classify.head import head_of, softmax_of
from darkloom.training.augmentation import Truth
from darkloom.training.loader import Loader
from darkloom.training.mosaic import Integers
from darkloom.training.objective import LoaderOptions, Objective
from darkloom.training.renderer import BatchRenderer

LABEL_SMOOTHING = 0.1
DROPOUT = 0.5
MOST_PROBE_VIEWS, PROBE_GAIN = 4, 1.25
_PROBE_BATCH, _MOST_DECODERS = 4, 8

HEAD_SCALE, OFFSET_SCALE, LEAST_SCALE = 3.0, 0.04, 0.02
"""In `rate_scale`: for the last layer, for biases and norms, and the least for any weights."""


class ClassObjective(Objective):
    def __init__(self, architecture: Architecture, class_counts: Sequence[int]) -> None:
        super().__init__(architecture, class_counts)
        self._pooled_head = head = PooledHead.of(architecture)
        self._standardiser = head.standardiser if head else None
        self._dropout_width = architecture.graph.outputs[head.pooled].channels if head else 0
        self._has_learnt_head = False

    def initialise(self, network: Network, seed: int) -> None:
        """Until a probe has measured the features, they are taken to be standard."""
        if self._standardiser is not None:
            ones = np.ones(self._dropout_width)
            _write(network, self._standardiser, 0 * ones, ones / math.sqrt(len(ones)))

    def inherit(
        self, network: Network, original: Architecture, weights: Path, classes: Sequence[int | None]
    ) -> None:
        """Each layer that keeps its place and shape, and the head's part for known classes."""
        arrays, _ = read_parameters(original, weights, whole=False)
        learnt = {(it.layer, it.name): array for it, array in arrays.items()}
        shapes = {(it.layer, it.name): it.shape for it in arrays}
        head = head_of(self.architecture)
        body = [it for it in network.store.spans if it not in head]
        fresh = {it.layer for it in body if shapes.get((it.layer, it.name)) != it.shape}
        if fresh and all(it.layer in fresh for it in body):
            raise FileError(weights, "fits no layer of this cfg. Train it from scratch instead.")
        for it in body:
            if it.layer not in fresh:
                network.store.write(it, learnt[it.layer, it.name])
        if numbers := ", ".join(str(it) for it in sorted(fresh) if it != self._standardiser):
            network.notes.append(f"Layers {numbers} do not fit {weights.name}, so they start anew.")
        if classes and not fresh:
            self._inherit_head(network, [arrays[it] for it in head_of(original)], classes)

    def _inherit_head(
        self, network: Network, learnt: Sequence[Array], classes: Sequence[int | None]
    ) -> None:
        head = head_of(self.architecture)
        if [it.shape[:-1] for it in learnt] != [it.shape[:-1] for it in head]:
            return
        known = {ours: theirs for ours, theirs in enumerate(classes) if theirs is not None}
        for parameter, theirs in zip(head, learnt, strict=True):
            array = network.store.read(parameter)
            array[..., [*known]] = theirs[..., [*known.values()]]
            network.store.write(parameter, array)
        self._has_learnt_head = len(known) == len(classes)

    def warm_start(
        self, network: Network, loader: Loader, options: LoaderOptions, on_progress: OnProgress
    ) -> bool:
        if self._has_learnt_head or not (head := self._pooled_head):
            return self._has_learnt_head
        most = options.recipe.probe_pictures
        sample = linear_probe.balanced_sample(classes_of(options.pictures), most, options.seed)
        views = min(most // len(sample), MOST_PROBE_VIEWS)
        renderer = BatchRenderer(loader.images, self.input_size, self.architecture.net.channels)
        renderer.threads = renderer.lead = min(usable_cores(), _MOST_DECODERS)
        with Loader(renderer, self._augmenter(options), options.seed, epoch=sample) as batches:
            x, truth = _features(network, head.pooled, batches, views * len(sample), on_progress)
        if head.standardiser is not None:
            widths = [self.architecture.graph.outputs[it].channels for it in head.maps]
            shifts, scales = linear_probe.standardisation(x, widths)
            _write(network, head.standardiser, shifts, scales)
            x = x * scales + shifts
        classes = len(self.class_counts)
        # The gap between logits that the smoothed labels ask for, and what the ridge takes off it.
        gap = PROBE_GAIN * math.log(1 + classes * (1 - LABEL_SMOOTHING) / LABEL_SMOOTHING)
        targets = gap * (truth[:, :1] == np.arange(classes))
        fitted = linear_probe.ridge_regression(x, targets, linear_probe.RIDGE * views)
        _write(network, head.linear, *fitted)
        return True

    def rate_scale(self, network: Network, parameter: Parameter) -> float:
        """Adam's steps ignore the size of the weights, which differs far between backbones."""
        if self._standardiser is not None and parameter.layer >= self._standardiser:
            return HEAD_SCALE * (parameter.layer > self._standardiser)
        if parameter.role != "weight":
            return OFFSET_SCALE
        return max(float(np.sqrt(np.square(network.store.read(parameter)).mean())), LEAST_SCALE)

    def add_losses(self, graph: Graph) -> Sequence[Value]:
        assert graph.truth
        logits = graph.outputs[softmax_of(self.architecture) - 1]
        if self._dropout_width:
            linear = graph.producer(logits)
            assert linear
            mask = graph.slice(graph.truth, logits.channels, self._dropout_width)
            dropped = graph.multiply(linear.inputs[0], mask)
            logits = Value(logits.shape, logits.origin)
            graph.ops.append(replace(linear, inputs=(dropped,), output=logits))
        targets = graph.slice(graph.truth, 0, logits.channels)
        return [graph.add(CrossEntropy, (logits, targets), (1,))]

    def truth_shape(self, batch: int) -> tuple[int, ...]:
        return batch, 1, 1, len(self.class_counts) + self._dropout_width

    def pack(self, truth: Sequence[Truth]) -> NDArray[np.float32]:
        """Smoothed labels, then dropout's masks: drawn here, they are the same after a resume."""
        classes, rows = len(self.class_counts), []
        for label, draw in truth:
            target = np.full(classes, LABEL_SMOOTHING / classes)
            target[int(label)] += 1 - LABEL_SMOOTHING
            kept = np.random.default_rng(int(draw * 2**24)).random(self._dropout_width) >= DROPOUT
            rows.append(np.concatenate([target, kept / (1 - DROPOUT)]))
        return np.array(rows, np.float32).reshape(self.truth_shape(len(rows)))

    def loader(self, options: LoaderOptions) -> Loader:
        epoch, share = oversampled(classes_of(options.pictures)), options.ranks.share
        renderer, augmenter = self.renderer(options), self._augmenter(options)
        return Loader(renderer, augmenter, options.seed, share, epoch=epoch)

    def _augmenter(self, options: LoaderOptions) -> ClassAugmenter:
        classes = classes_of(options.pictures)
        return ClassAugmenter(self.input_size, options.recipe.augmentation, classes)


def classes_of(pictures: Sequence[Picture]) -> Integers:
    return np.array([picture.labels[0].class_index for picture in pictures], np.int64)


def oversampled(classes: Integers) -> list[int]:
    """An epoch by square-root sampling, so that rare classes are not drowned, nor overrated."""
    counts = np.bincount(classes)
    repeats = np.sqrt(counts.max() / counts[classes]).round().astype(int)
    return list(np.arange(len(classes)).repeat(repeats).tolist())


def _features(
    network: Network, layer: int, loader: Loader, count: int, on_progress: OnProgress
) -> tuple[Array, Array]:
    """A layer's output for about this many pictures, and their truth."""
    features, truths, steps = [], [], -(-count // _PROBE_BATCH)
    for step in range(steps):
        on_progress("Fitting the last layer", step, steps)
        pictures, truth = loader.batch(step, _PROBE_BATCH, progress=0)
        (rows,) = network.infer(pictures[..., ::-1] * np.float32(1 / 255), (layer,))
        features.append(rows.reshape(len(rows), -1))
        truths += truth
    return np.concatenate(features), np.array(truths)


def _write(network: Network, layer: int, biases: Array, weights: Array) -> None:
    own = (it for it in network.store.spans if it.layer == layer)
    with network.lock:
        for parameter, array in zip(own, (biases, weights), strict=True):
            network.store.write(parameter, array.reshape(parameter.shape).astype(np.float32))

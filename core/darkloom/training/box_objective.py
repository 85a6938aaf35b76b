"""How our recipe trains [yolo] heads: their first weights, their loss and their batches."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import ClassVar

import numpy as np

from darkloom.datasets.records import Picture
from darkloom.errors import FileError
from darkloom.graph.builder import Graph
from darkloom.graph.ops.losses import RecipeLoss
from darkloom.graph.values import Parameter, Value
from darkloom.kernels.arrays import Array
from darkloom.kernels.portable.recipe_loss import RecipeRules
from darkloom.kernels.portable.yolo import FIRST_CLASS, OBJECTNESS
from darkloom.layers.architecture import Architecture
from darkloom.layers.yolo import Yolo
from darkloom.models.network import Network
from darkloom.models.weights import read_parameters
from darkloom.progress import OnProgress
from darkloom.training.augmentation import Augmenter, Truth
from darkloom.training.calibration import calibrate, folded_norms
from darkloom.training.dataset_statistics import taught
from darkloom.training.fitting import SCALE_XY
from darkloom.training.loader import Loader
from darkloom.training.objective import LoaderOptions, Objective
from darkloom.training.shape_branches import with_shapes
from darkloom.training.shape_truth import TRUTH_COLUMNS
from darkloom.training.truth import pack_boxes
from darkloom.vision.shapes import ShapeKind

LOSS = RecipeRules(box_weight=4.0, objectness_weight=1.0)
CALIBRATION_PICTURES = 16
RARE_SHARE, MOST_REPEATS = 0.2, 8
"""A class is rare if it is on under this share as many pictures as the commonest."""

_FEWEST_TRUTH_ROWS = 256
_FRESH_DEVIATION = 0.01
_RARE_OBJECT_LOGIT = -4.5


class BoxObjective(Objective):
    """For a cfg from `fitting.with_classes`."""

    loss: ClassVar[type[RecipeLoss]] = RecipeLoss
    loss_options: ClassVar[Mapping[str, object]] = {}
    _truth_rows = _FEWEST_TRUTH_ROWS

    def initialise(self, network: Network, seed: int) -> None:
        """Boxes of the anchors' sizes, few objects, and each class as common as it is."""
        random, counts = np.random.default_rng(seed), self.class_counts
        shares = (np.array(counts) + 1) / (sum(counts) + len(counts) + 1)
        for index, head in network.architecture.yolo_heads().items():
            biases, weights = projection(network.architecture, index)
            fields = np.zeros((len(head.own_anchors), FIRST_CLASS + head.classes))
            fields[:, OBJECTNESS] = _RARE_OBJECT_LOGIT
            fields[:, FIRST_CLASS:] = np.log(shares / (1 - shares)).clip(-4, 4)
            network.store.write(biases, fields.ravel())
            network.store.write(weights, random.normal(0, _FRESH_DEVIATION, weights.shape))
        for index in network.architecture.shape_heads:
            _, weights = projection(network.architecture, index)
            network.store.write(weights, random.normal(0, _FRESH_DEVIATION, weights.shape))

    def inherit(
        self, network: Network, original: Architecture, weights: Path, classes: Sequence[int | None]
    ) -> None:
        """Take what `original` has learnt, in each layer that still has its place and its shape."""
        arrays, _ = read_parameters(original, weights, whole=False)
        ours = {(it.layer, it.name): it for it in network.store.spans}
        loaded = []
        for layer, group in groupby(arrays, lambda parameter: parameter.layer):
            head = original.heads.get(layer + 1)
            if head is not None and not isinstance(head, Yolo):
                continue  # Its fields mean other things than those of the [yolo] in its place.
            pairs = {it: ours[layer, it.name] for it in group if (layer, it.name) in ours}
            if not _fits(pairs, head, network.architecture.yolo_heads().get(layer + 1)):
                continue
            for theirs, parameter in pairs.items():
                array = arrays[theirs]
                if head:
                    array = _with_known_fields(network.store.read(parameter), array, head, classes)
                network.store.write(parameter, array)
            loaded.append(layer)
        if not loaded:
            raise FileError(weights, "fits no layer of this cfg. Train it from scratch instead.")
        last_head = max(network.architecture.heads)  # Layers for shapes are expected to be new.
        if any(it.layer not in loaded and it.layer < last_head for it in ours.values()):
            spans = _spans(loaded, sorted({parameter.layer for parameter in ours.values()}))
            network.notes.append(
                f"Layers {spans} start from {weights.name}, and the rest at random."
            )

    def adopt(self, network: Network, weights: Path) -> None:
        """They may have been trained for another kind of shape."""
        with suppress(FileError):
            return super().adopt(network, weights)
        for kind in ShapeKind:
            with suppress(FileError):
                read_parameters(theirs := with_shapes(self.architecture, kind), weights, whole=True)
                return self.inherit(network, theirs, weights, range(len(self.class_counts)))
        raise FileError(weights, "does not fit this cfg.")

    def warm_start(
        self, network: Network, loader: Loader, options: LoaderOptions, on_progress: OnProgress
    ) -> bool:
        if norms := folded_norms(network):
            on_progress("Adapting the model to your pictures", 0, 0)
            count = max(
                CALIBRATION_PICTURES // len(options.ranks.share.of(options.recipe.batch)), 1
            )
            batches = (loader.batch(step, options.recipe.batch, 0) for step in range(count))
            calibrate(network, norms, (it for batch in batches for it in batch.pictures))
        return False

    def add_losses(self, graph: Graph) -> Sequence[Value]:
        heads = {n: it.head(*self.input_size) for n, it in self.architecture.yolo_heads().items()}
        logits = []
        for index, head in heads.items():
            x = graph.outputs[index - 1]
            squashing = graph.producer(x) if head.new_coords else None
            logits.append(squashing.inputs[0] if squashing else x)
        assert graph.truth
        inputs = *logits, *(graph.outputs[it] for it in self.architecture.shape_layers), graph.truth
        how = {"heads": tuple(heads.values()), "rules": LOSS, **self.loss_options}
        return [graph.add(self.loss, inputs, (1,), **how)]

    def truth_shape(self, batch: int) -> tuple[int, ...]:
        return batch, self._truth_rows, TRUTH_COLUMNS[self.architecture.shape_kind]

    def pack(self, truth: Sequence[Truth]) -> Truth:
        boxes = pack_boxes(truth)
        # Each shape of truth needs a plan of its own, which costs more than any number of rows.
        self._truth_rows = max(self._truth_rows, boxes.shape[1])
        return np.pad(boxes, [(0, 0), (0, self._truth_rows - boxes.shape[1]), (0, 0)])

    def loader(self, options: LoaderOptions) -> Loader:
        kind = self.architecture.shape_kind
        augmenter = Augmenter(self.input_size, options.recipe.augmentation, shape_kind=kind)
        share, repeats = options.ranks.share, options.recipe.repeats
        epoch = repeat_factor_epoch(options.pictures)
        return Loader(self.renderer(options), augmenter, options.seed, share, repeats, epoch)


def repeat_factor_epoch(pictures: Sequence[Picture]) -> list[int]:
    """Repeat factor sampling (Gupta and others, 2019): a picture's rarest class repeats it."""
    classes = [{label.class_index for label in taught(it)} for it in pictures]
    counts = Counter(number for own in classes for number in own)
    enough = RARE_SHARE * max(counts.values(), default=0)
    factors = np.sqrt([max([1, *(enough / counts[it] for it in own)]) for own in classes])
    repeats = np.diff(factors.clip(max=MOST_REPEATS).cumsum().round().astype(int), prepend=0)
    return list(np.arange(len(pictures)).repeat(np.maximum(repeats, 1)).tolist())


def _fits(pairs: dict[Parameter, Parameter], theirs: Yolo | None, ours: Yolo | None) -> bool:
    if theirs and ours:
        same_inputs = all(old.shape[:-1] == new.shape[:-1] for old, new in pairs.items())
        return same_inputs and len(theirs.own_anchors) == len(ours.own_anchors)
    same_shapes = all(old.shape == new.shape for old, new in pairs.items())
    return bool(pairs) and same_shapes and not (theirs or ours)


def _spans(chosen: list[int], layers: list[int]) -> str:
    runs = [list(run) for is_in, run in groupby(layers, lambda it: it in chosen) if is_in]
    return ", ".join(f"{run[0]} to {run[-1]}" if run[1:] else str(run[0]) for run in runs)


def _with_known_fields(
    fresh: Array, learnt: Array, head: Yolo, classes: Sequence[int | None]
) -> Array:
    def by_anchor(array: Array) -> Array:
        return array.reshape(*array.shape[:-1], len(head.own_anchors), -1)

    fields = by_anchor(fresh)
    fields[..., :FIRST_CLASS] = by_anchor(learnt)[..., :FIRST_CLASS]
    fields[..., :2] *= head.scale_x_y / SCALE_XY  # Keeps the centres about where they were.
    for ours, theirs in enumerate(classes):
        if theirs is not None:
            fields[..., FIRST_CLASS + ours] = by_anchor(learnt)[..., FIRST_CLASS + theirs]
    return fresh


def projection(architecture: Architecture, head: int) -> list[Parameter]:
    """The biases and weights of the convolution before a head."""
    return [it for it in architecture.graph.parameters if it.layer == head - 1]

"""Fitting a detector's heads to a project's classes: first in the cfg, then in the weights."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import numpy as np

from darkloom.darknet_files.cfg import format_cfg
from darkloom.errors import FileError
from darkloom.graph.values import Parameter
from darkloom.inference.detector import require_detector
from darkloom.inference.manifest import OPENCV_FLOOR
from darkloom.kernels.arrays import Array
from darkloom.kernels.portable.yolo import FIRST_CLASS, OBJECTNESS
from darkloom.layers.architecture import Architecture
from darkloom.layers.convolutional import Convolutional
from darkloom.layers.dropout import Dropout
from darkloom.layers.yolo import Yolo
from darkloom.models.network import Network
from darkloom.models.weights import read_parameters
from darkloom.training.fitting import with_yolo_heads

SCALE_XY = 2
"""Lets a cell predict a centre that lies in its neighbour, as the recipe's loss asks."""
_FRESH_DEVIATION = 0.01
_RARE_OBJECT_LOGIT = -4.5


def adapt_cfg(architecture: Architecture, classes: int) -> str:
    """The same detector for this many classes, set up as the recipe trains it."""
    require_detector(architecture)
    architecture = with_yolo_heads(architecture)
    heads = architecture.yolo_heads()
    sections = [layer.section for layer in architecture.layers]
    for index, layer in enumerate(architecture.layers):
        if isinstance(layer, Dropout):
            sections[index] = layer.section.changed(probability=0)
        elif head := heads.get(index):
            _check_projection(architecture, index)
            filters = len(head.own_anchors) * (FIRST_CLASS + classes)
            sections[index - 1] = sections[index - 1].changed(filters=filters)
            dropped = dict.fromkeys(("nms_kind", "beta_nms", "counters_per_class", "map"))
            sections[index] = layer.section.changed(
                classes=classes, scale_x_y=SCALE_XY, thresh=OPENCV_FLOOR, **dropped
            )
    return format_cfg([architecture.net.section.changed(letter_box=None), *sections])


def start_heads(network: Network, class_counts: Sequence[int], seed: int) -> None:
    """Begin with boxes of the anchors' sizes, few objects, and each class as common as it is."""
    random = np.random.default_rng(seed)
    shares = (np.array(class_counts) + 1) / (sum(class_counts) + len(class_counts) + 1)
    for index, head in network.architecture.yolo_heads().items():
        biases, weights = _projection(network.architecture, index)
        fields = np.zeros((len(head.own_anchors), FIRST_CLASS + head.classes))
        fields[:, OBJECTNESS] = _RARE_OBJECT_LOGIT
        fields[:, FIRST_CLASS:] = np.log(shares / (1 - shares)).clip(-4, 4)
        network.store.write(biases, fields.ravel())
        network.store.write(weights, random.normal(0, _FRESH_DEVIATION, weights.shape))


def inherit_weights(
    network: Network, original: Architecture, weights: Path, classes: Sequence[int | None]
) -> None:
    """Take what `original` has learnt, in each layer that still has its place and its shape.

    `classes` has, for each of our classes, its number in `original` if it has one.
    """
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
    if any(parameter.layer not in loaded for parameter in ours.values()):
        spans = _spans(loaded, sorted({parameter.layer for parameter in ours.values()}))
        network.notes.append(f"Layers {spans} start from {weights.name}, and the rest at random.")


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


def _projection(architecture: Architecture, head: int) -> list[Parameter]:
    """The biases and weights of the convolution before a head."""
    return [it for it in architecture.graph.parameters if it.layer == head - 1]


def _check_projection(architecture: Architecture, index: int) -> None:
    head, before = architecture.yolo_heads()[index], architecture.layers[index - 1]
    activation = "logistic" if head.new_coords else "linear"
    if not (
        isinstance(before, Convolutional)
        and (before.activation, before.batch_normalize, before.groups) == (activation, False, 1)
    ):
        raise head.error(
            None,
            "to be fitted to new classes, this head needs a [convolutional] just before it with "
            f"activation={activation}, no batch_normalize and no groups.",
        )

"""A backbone as timm stores it, rewritten as a Darknet .weights file that ends after it."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TypeAlias

import numpy as np
from safetensors.numpy import load_file

from darkloom.darknet_files.weights import write_weights
from darkloom.kernels.arrays import Array
from darkloom.kernels.portable.normalization import EPSILON
from darkloom.models.backbones import BACKBONES, Convolution

IMAGENET_MEAN = np.array([0.485, 0.456, 0.406])
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225])
GAINS = {"mobilenetv4-small": 16}
"""Each program that reads Darknet files adds an epsilon of its own to a variance, and some are
small enough for that to matter. So their filters are scaled up, which the normalisation undoes."""

Tensors: TypeAlias = Mapping[str, Array]


def convert_backbone(backbone: str, safetensors: Path, weights: Path) -> None:
    write_weights(weights, 0, _in_darknet_order(backbone, load_file(safetensors)))


def _in_darknet_order(backbone: str, tensors: Tensors) -> Iterator[Array]:
    # Standardising the input takes a layer of its own. Folded into the next, it would be wrong
    # at the border, whose padding must be the mean colour and not black.
    yield (-IMAGENET_MEAN / IMAGENET_DEVIATION).astype(np.float32)
    yield np.diag(1 / IMAGENET_DEVIATION).astype(np.float32)
    for layer in BACKBONES[backbone]():
        if isinstance(layer, Convolution):
            yield from _convolution(layer, tensors, GAINS.get(backbone))


def _convolution(layer: Convolution, tensors: Tensors, gain: int | None) -> Iterator[Array]:
    names = "bias", "weight", "running_mean", "running_var"
    biases, scales, mean, variance = (tensors[f"{layer.norm}.{name}"] for name in names)
    weights = tensors[f"{layer.name}.weight"]
    if gain:
        weights, mean = weights * gain, mean * gain
        variance = (variance + EPSILON) * gain**2 - EPSILON
    yield from (biases, scales, mean, variance, weights)

"""A ResNet-18 as PyTorch stores it, rewritten as the first layers of our Darknet template."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from darkloom.darknet_files.weights import write_weights

IMAGENET_MEAN = np.array([0.485, 0.456, 0.406])
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225])


def convert_resnet18(safetensors: Path, weights: Path) -> None:
    """Write a .weights file that ends after the backbone."""
    write_weights(weights, 0, _in_darknet_order(load_file(safetensors)))


def _in_darknet_order(tensors: Mapping[str, NDArray[np.float32]]) -> Iterator[NDArray[np.float32]]:
    # Standardising the input takes a layer of its own. Folded into the next, it would be wrong
    # at the border, whose padding must be the mean colour and not black.
    yield (-IMAGENET_MEAN / IMAGENET_DEVIATION).astype(np.float32)
    yield np.diag(1 / IMAGENET_DEVIATION).astype(np.float32)
    for convolution, norm in _layers():
        for name in ("bias", "weight", "running_mean", "running_var"):
            yield tensors[f"{norm}.{name}"]
        yield tensors[f"{convolution}.weight"]


def _layers() -> Iterator[tuple[str, str]]:
    yield "conv1", "bn1"
    for stage in (1, 2, 3, 4):
        for block in (f"layer{stage}.0", f"layer{stage}.1"):
            yield f"{block}.conv1", f"{block}.bn1"
            yield f"{block}.conv2", f"{block}.bn2"
            if stage > 1 and block.endswith(".0"):
                yield f"{block}.downsample.0", f"{block}.downsample.1"

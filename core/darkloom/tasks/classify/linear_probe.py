"""A linear probe: the last layer fitted to frozen features, which takes seconds."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from numpy.typing import NDArray

from darkloom.inference.decoding import Letterbox
from darkloom.kernels.cores import usable_cores
from darkloom.models.network import Network
from darkloom.progress import OnProgress
from darkloom.training.image_cache import ImageCache, Unreadable
from darkloom.training.mosaic import Integers

Features = NDArray[np.float32]

WEIGHT_DECAY = 0.2
"""For features whose mean variance is 1."""
_ROUNDS, _MOMENTUM = 150, 0.9
_BATCH, _MOST_DECODERS = 8, 8


def balanced_sample(classes: Integers, most: int, seed: int) -> list[int]:
    """The classes take turns, so that a rare one is sure of its place."""
    order = np.random.default_rng(seed).permutation(len(classes))
    order = order[np.argsort(classes[order], kind="stable")]
    turns = np.arange(len(order)) - classes[order].searchsorted(classes[order])
    return sorted(order[np.argsort(turns, kind="stable")[:most]].tolist())


def features_of(
    network: Network, layer: int, images: ImageCache, sources: Sequence[int], report: OnProgress
) -> dict[int, Features]:
    """A layer's output for each of these sources that can be read."""
    found: dict[int, Features] = {}
    with ThreadPoolExecutor(min(usable_cores(), _MOST_DECODERS), "decoder") as pool:
        for done in range(0, len(sources), _BATCH):
            report("Fitting the last layer", done, len(sources))
            batch = sources[done : done + _BATCH]
            read = zip(batch, pool.map(partial(_input, network, images), batch), strict=True)
            if inputs := {source: x for source, x in read if x is not None}:
                (rows,) = network.infer(np.concatenate([*inputs.values()]), (layer,))
                found |= zip(inputs, rows.reshape(len(rows), -1), strict=True)
    return found


def _input(network: Network, images: ImageCache, source: int) -> Features | None:
    try:
        pixels = images.pixels(source)
    except Unreadable:
        return None
    net = network.architecture.net
    sizes = (pixels.shape[1], pixels.shape[0]), (net.width, net.height)
    return Letterbox(*sizes, letterbox=False).to_input(pixels, net.channels)


def fit_softmax(features: Features, labels: Integers, classes: int) -> tuple[Features, Features]:
    """The weights and biases of a softmax regression, by Nesterov's gradient descent."""
    mean, deviation = features.mean(axis=0), np.sqrt(features.var(axis=0).mean()) or 1
    x = (features - mean) / deviation
    # The biases are the weights of one more feature, which is large so that they hardly decay.
    constant = np.sqrt(x.shape[1]) / 4
    x = np.column_stack([x, np.full(len(x), constant)]).astype(np.float32)
    rate = 1 / (np.linalg.eigvalsh(_smaller_gram(x))[-1] / (2 * len(x)) + WEIGHT_DECAY)
    weights, velocity = np.zeros((2, x.shape[1], classes), np.float32)
    for _ in range(_ROUNDS):
        ahead = weights + _MOMENTUM * velocity
        logits = x @ ahead
        errors = np.exp(logits - logits.max(axis=1, keepdims=True))
        errors /= errors.sum(axis=1, keepdims=True)
        errors[np.arange(len(x)), labels] -= 1
        velocity = _MOMENTUM * velocity - rate * (x.T @ errors / len(x) + WEIGHT_DECAY * ahead)
        weights += velocity
    unscaled = weights[:-1] / deviation
    return unscaled, weights[-1] * constant - mean @ unscaled


def _smaller_gram(x: Features) -> Features:
    return x @ x.T if len(x) < x.shape[1] else x.T @ x

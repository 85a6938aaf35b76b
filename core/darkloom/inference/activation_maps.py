"""Where a classifier looked: the class activation maps (CAM) of Zhou and others, 2016."""

import cv2
import numpy as np
from numpy.typing import NDArray

from darkloom.models.network import Network
from darkloom.models.pooled_head import PooledHead


def class_activation_map(
    network: Network, x: NDArray[np.float32], class_index: int
) -> NDArray[np.float32] | None:
    """For each cell of the last map, how much it speaks for this class, from 0 to 1.

    `x` is one input, with channels last. Only a `PooledHead` gives such a map.
    """
    if (head := PooledHead.of(network.architecture)) is None:
        return None
    _, weights = _read(network, head.linear)
    # What all classes have in common cancels in the softmax, so it is no evidence.
    votes, offset = weights[:, class_index] - weights.mean(axis=1), 0.0
    if head.standardiser is not None:
        shifts, scales = _read(network, head.standardiser)
        votes, offset = votes * scales[0], votes @ shifts[0]
    maps = [it[0] for it in network.infer(x[None], head.maps)]
    parts = np.split(votes, np.cumsum([it.shape[-1] for it in maps])[:-1])
    rows, columns, _ = maps[-1].shape
    evidence = offset + sum(
        cv2.resize(features @ part, (columns, rows), interpolation=cv2.INTER_AREA)
        for features, part in zip(maps, parts, strict=True)
    )
    evidence = np.maximum(evidence, 0)
    return np.asarray(evidence / (evidence.max() or 1), np.float32)


def _read(network: Network, layer: int) -> list[NDArray[np.float32]]:
    """A 1x1 convolution's biases and weights, with a column for each filter."""
    with network.lock:
        own = (it for it in network.store.spans if it.layer == layer)
        return [network.store.read(it).reshape(-1, it.shape[-1]) for it in own]

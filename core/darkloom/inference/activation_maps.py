"""Where a classifier looked: the class activation maps (CAM) of Zhou and others, 2016."""

import numpy as np
from numpy.typing import NDArray

from darkloom.layers.architecture import Architecture
from darkloom.layers.avgpool import Avgpool
from darkloom.layers.convolutional import Convolutional
from darkloom.layers.cost import Softmax
from darkloom.models.network import Network


def linear_head(architecture: Architecture) -> int | None:
    """The number of the layer that gives the logits, if it is linear and follows global pooling."""
    match architecture.layers[-3:]:
        case Avgpool(), Convolutional(size=1, groups=1, activation="linear") as head, Softmax():
            return None if head.batch_normalize else len(architecture.layers) - 2
    return None


def class_activation_map(
    network: Network, x: NDArray[np.float32], class_index: int
) -> NDArray[np.float32] | None:
    """For each cell of the last map, how much it speaks for this class, from 0 to 1.

    `x` is one input, with channels last. Without a `linear_head`, there is no such map.
    """
    if (head := linear_head(network.architecture)) is None:
        return None
    (weights,) = (it for it in network.store.spans if (it.layer, it.name) == (head, "weights"))
    with network.lock:
        columns = network.store.read(weights)[0, 0]
    (features,) = network.infer(x[None], (head - 2,))
    # What all classes have in common cancels in the softmax, so it is no evidence.
    evidence = (features[0] @ (columns[:, class_index] - columns.mean(axis=1))).clip(0)
    return np.asarray(evidence / (evidence.max() or 1), np.float32)

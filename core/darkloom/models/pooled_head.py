"""A classifier's head that is linear in the means of some maps."""

from typing import NamedTuple, Self

from darkloom.layers.architecture import Architecture
from darkloom.layers.avgpool import Avgpool
from darkloom.layers.base import Layer
from darkloom.layers.convolutional import Convolutional
from darkloom.layers.cost import Softmax
from darkloom.layers.route import Route


class PooledHead(NamedTuple):
    """The numbers of its layers."""

    maps: tuple[int, ...]
    pooled: int
    """It holds the means of all the maps, side by side."""
    standardiser: int | None
    """It shifts and scales each mean. It is set from the training pictures, and does not learn."""
    linear: int

    @classmethod
    def of(cls, architecture: Architecture) -> Self | None:
        layers, last = architecture.layers, len(architecture.layers) - 1
        match layers:
            case (_, *_, Avgpool(), linear, Softmax()) if _is_linear(linear):
                return cls((last - 3,), last - 2, None, last - 1)
            case (*_, Route() as route, scaling, linear, Softmax()) if _is_linear(linear):
                pools = [it + (last - 3) * (it < 0) for it in route.layers]
                width = architecture.graph.outputs[last - 3].channels
                are_pools = all(isinstance(layers[it], Avgpool) for it in pools)
                if are_pools and _is_linear(scaling, width):
                    return cls(tuple(it - 1 for it in pools), last - 3, last - 2, last - 1)
        return None


def _is_linear(layer: Layer, groups: int = 1) -> bool:
    """With several groups, it must keep each channel to itself."""
    match layer:
        case Convolutional(size=1, activation="linear") if not layer.batch_normalize:
            return layer.groups == groups and groups in (1, layer.filters)
    return False

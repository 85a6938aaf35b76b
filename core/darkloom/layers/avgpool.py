from dataclasses import dataclass

from darkloom.graph.builder import Graph
from darkloom.graph.ops.shaping import Resample
from darkloom.graph.values import Value
from darkloom.layers.base import Layer
from darkloom.layers.net import Net


@dataclass(frozen=True, kw_only=True)
class Avgpool(Layer):
    """The mean of each channel over the whole map."""

    names = ("avgpool", "avg")

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        return graph.add(Resample, (x,), x.resized(1, 1), factor=1 / (x.shape[1] * x.shape[2]))

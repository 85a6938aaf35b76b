from dataclasses import dataclass
from typing import ClassVar

from darkloom.graph.builder import Graph
from darkloom.graph.ops.pointwise import Drop
from darkloom.graph.values import Value
from darkloom.layers.base import Layer
from darkloom.layers.net import Net
from darkloom.layers.options import because, option, when_off


@dataclass(frozen=True, kw_only=True)
class Dropout(Layer):
    probability: float = option(0.2, "The chance of zeroing each value in training.", 0, 0.999)

    names = ("dropout",)
    refused: ClassVar = {**Layer.refused, **when_off("dropblock")}
    inert: ClassVar = because(
        "it only serves options that are off", "dropblock_size_abs dropblock_size_rel"
    )

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        if not graph.request.training or not self.probability:
            return x
        y = graph.add(Drop, (x,), x.shape, probability=self.probability)
        if graph.origin.layer > 0:  # Darknet drops in place, so routes to the layer before see it.
            graph.outputs[graph.origin.layer - 1] = y
        return y

from dataclasses import dataclass
from typing import ClassVar

from darkloom.graph.builder import Graph
from darkloom.graph.ops.losses import Compare, Total
from darkloom.graph.values import Value
from darkloom.layers.base import Layer
from darkloom.layers.net import Net
from darkloom.layers.options import because, option


@dataclass(frozen=True, kw_only=True)
class Cost(Layer):
    """The squared error between the layer before and a truth of the same shape."""

    scale: float = option(1.0, "Multiplies the delta.")

    names = ("cost",)
    refused: ClassVar = {**Layer.refused, "type": "sse"}
    inert: ClassVar = because("it has none in Darknet either", "ratio")

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        if not graph.truth:
            return x
        if graph.truth.shape != x.shape:
            raise self.error(None, "[cost] needs another shape of truth than the other losses do.")
        weight = self.scale * net.loss_scale
        errors = graph.add(Compare, (x, graph.truth), x.shape, kind="sse", delta_scale=weight)
        graph.add_loss(Total, errors)
        return errors

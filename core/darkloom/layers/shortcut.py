from dataclasses import dataclass
from typing import ClassVar

from darkloom.graph.builder import Graph
from darkloom.graph.ops.pointwise import Add
from darkloom.graph.values import Value
from darkloom.layers.base import Layer, activation_option
from darkloom.layers.net import Net
from darkloom.layers.options import because, option


@dataclass(frozen=True, kw_only=True)
class Shortcut(Layer):
    from_: tuple[int, ...] = option((), "The layers that are added to the one before.")
    activation: str = activation_option("linear")

    names = ("shortcut",)
    refused: ClassVar = {**Layer.refused, "weights_type": "none", "alpha": "1", "beta": "1"}
    inert: ClassVar = because("it only serves options that are off", "weights_normalization")

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        if not self.from_:
            raise self.error(None, "[shortcut] needs from=, such as from=-3.")
        sources = [self.source(graph, "from", reference) for reference in self.from_]
        for source in sources:
            self.require_same_size("from", x, source)
        return graph.activate(graph.add(Add, (x, *sources), x.shape), self.activation)

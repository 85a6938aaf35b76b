from dataclasses import dataclass

import numpy as np

from darkloom.graph.builder import Graph
from darkloom.graph.ops.filters import FixedFilter
from darkloom.graph.steps import Constant
from darkloom.graph.values import Value
from darkloom.kernels.portable.formulas import Shares
from darkloom.kernels.window import Axis, Window
from darkloom.layers.base import Layer, activation_option
from darkloom.layers.net import Net
from darkloom.layers.options import option

_WEIGHTS = ("none", "per_feature", "per_layer", "per_channel")
_NORMALIZATIONS = ("none", "relu", "avg_relu", "softmax")


@dataclass(frozen=True, kw_only=True)
class Shortcut(Layer):
    """Adds other layers to the one before, as far as both have channels.

    Of a larger map it takes every n-th pixel, and a smaller one goes into every n-th pixel.
    """

    from_: tuple[int, ...] = option((), "The layers that are added to the one before.")
    activation: str = activation_option("linear")
    weights_type: str = option(
        "none", "Learn a weight for each layer, or for each of its channels.", choices=_WEIGHTS
    )
    weights_normalization: str = option(
        "none", "Make the weights positive in this way, with a sum of 1.", choices=_NORMALIZATIONS
    )
    alpha: float = option(1.0, "Multiplies the layer before, where something is added to it.")
    beta: float = option(1.0, "Multiplies what is added.")

    names = ("shortcut",)

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        if not self.from_:
            raise self.error(None, "[shortcut] needs from=, such as from=-3.")
        sources = [self.source(graph, "from", reference) for reference in self.from_]
        terms = [self._scaled(graph, x, sources), *(self._fitted(graph, it, x) for it in sources)]
        if self.weights_type != "none":
            terms = self._weighted(graph, terms)
        return graph.activate(graph.sum(*terms), self.activation)

    def _scaled(self, graph: Graph, x: Value, sources: list[Value]) -> Value:
        if self.alpha == 1:
            return x
        factors = np.ones(x.shape[1:])
        for source in sources:
            step = self._step(x, source) if source.shape[1:3] < x.shape[1:3] else 1
            factors[::step, ::step, : source.channels] = self.alpha
        return graph.multiply(x, graph.constant(factors, x.shape))

    def _fitted(self, graph: Graph, source: Value, x: Value) -> Value:
        if self.beta == 1 and source.shape[1:3] == x.shape[1:3]:
            return source
        spreads = source.shape[1:3] < x.shape[1:3]
        axis = Axis(1, self._step(x, source) if spreads else self._step(source, x))
        return graph.add(
            FixedFilter,
            (source,),
            source.resized(*x.shape[1:3]),
            window=Window(axis, axis),
            groups=source.channels,
            weights=Constant(np.full((1, 1, 1, source.channels), self.beta)),
            transposed=spreads,
        )

    def _step(self, large: Value, small: Value) -> int:
        sides = list(zip(large.shape[1:3], small.shape[1:3], strict=True))
        step = max(-(-long // short) for long, short in sides)
        if any(-(-long // step) != short for long, short in sides):
            self.require_same_size("from", large, small)
        return step

    def _weighted(self, graph: Graph, terms: list[Value]) -> list[Value]:
        count, channels = len(terms), terms[0].channels
        width = channels if self.weights_type == "per_channel" else 1
        parameter = graph.parameter("weights", (count, width), "offset", start=1)
        weights = graph.learnt(parameter, (1, count, 1, channels), (1, count, 1, width))
        if self.weights_normalization != "none":
            weights = graph.apply(weights, Shares(self.weights_normalization == "softmax"))
        row, weighted = graph.rearrange(weights, (1, 1, 1, count * channels)), []
        for index, term in enumerate(terms):
            shared = min(term.channels, channels)
            factors = graph.slice(row, index * channels, shared)
            weighted.append(graph.multiply(graph.slice(term, 0, shared), factors))
        return weighted

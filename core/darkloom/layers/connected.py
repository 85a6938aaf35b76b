from dataclasses import dataclass

from darkloom.graph.builder import Graph
from darkloom.graph.values import Value
from darkloom.layers.base import Layer, activation_option
from darkloom.layers.net import Net
from darkloom.layers.options import option
from darkloom.layers.projection import Projection, declare_norm, declare_weights


@dataclass(frozen=True, kw_only=True)
class Dense(Layer):
    """The options of every layer that is made of connected ones."""

    output: int = option(1, "How many outputs there are.", 1, 10_000_000)
    batch_normalize: bool = option(False, "Normalise the output before the activation.")

    def declare(
        self, graph: Graph, net: Net, prefix: str, inputs: int, outputs: int, activation: str
    ) -> Projection:
        biases = graph.parameter(f"{prefix}biases", (outputs,), "offset")
        weights = declare_weights(graph, (1, 1, inputs, outputs), prefix)
        offsets = declare_norm(graph, biases, prefix) if self.batch_normalize else biases
        return Projection(weights, offsets, activation, delta_limit=net.loss_scale)


@dataclass(frozen=True, kw_only=True)
class Connected(Dense):
    """Every output sees the whole input. Its delta is cut to within 1 of zero."""

    activation: str = activation_option("logistic")

    names = ("connected", "conn")

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        x = graph.flatten(x)
        return self.declare(graph, net, "", x.channels, self.output, self.activation)(graph, x)

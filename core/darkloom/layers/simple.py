"""Layers that need only a line or two."""

from dataclasses import dataclass

from darkloom.graph.builder import Graph
from darkloom.graph.values import Value
from darkloom.kernels.portable.formulas import LocalResponse, UnitLength
from darkloom.layers.base import LARGEST_WINDOW, Layer, activation_option
from darkloom.layers.net import Net
from darkloom.layers.options import option
from darkloom.layers.projection import declare_norm
from darkloom.wording import counted

_MOST_LRN_CHANNELS = 8192  # Its kernel holds a weight for each pair of them.


@dataclass(frozen=True, kw_only=True)
class Activation(Layer):
    """An activation by itself."""

    activation: str = activation_option("linear")

    names = ("activation",)

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        return graph.activate(x, self.activation)


@dataclass(frozen=True, kw_only=True)
class Batchnorm(Layer):
    """A batch normalisation by itself."""

    names = ("batchnorm",)

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        biases = graph.parameter("biases", (x.channels,), "offset")
        return graph.normalize(x, declare_norm(graph, biases))


@dataclass(frozen=True, kw_only=True)
class Empty(Layer):
    """Does nothing, but keeps the numbers of later layers as they were."""

    names = ("empty", "silence")

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        return x


@dataclass(frozen=True, kw_only=True)
class Implicit(Layer):
    """Ignores its input, and gives the same learnt numbers for every picture."""

    filters: int = option(128, "Channels of the output.", 1, 1_000_000)
    atoms: int = option(1, "Rows of the output.", 1, 1_000_000)
    mean: float = option(0.0, "The numbers start around this.")
    std: float = option(0.2, "They start within this of it.", 0)

    names = ("implicit", "implicit_add", "implicit_mul")

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        stored, shape = (self.atoms, 1, 1, self.filters), x.resized(self.atoms, 1, self.filters)
        weights = graph.parameter("weights", stored, "weight", self.mean, self.std)
        return graph.learnt(weights, shape, (1, *shape[1:]))


@dataclass(frozen=True, kw_only=True)
class L2norm(Layer):
    """Scales each pixel's channels to a length of 1."""

    names = ("l2norm",)

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        return graph.apply(x, UnitLength())


@dataclass(frozen=True, kw_only=True)
class Normalization(Layer):
    """Local response normalisation: divides by `(kappa + alpha * squares nearby) ** beta`."""

    size: int = option(5, "How many channels count as nearby.", 1, LARGEST_WINDOW)
    alpha: float = option(0.0001, "The weight of their squares.", 0)
    beta: float = option(0.75, "The exponent.", 0)
    kappa: float = option(1.0, "The constant.", 0)

    names = ("normalization", "lrn")

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        if x.channels > _MOST_LRN_CHANNELS:
            raise self.error(None, f"this layer takes at most {_MOST_LRN_CHANNELS:,} channels.")
        return graph.apply(x, LocalResponse(self.size, self.alpha, self.beta, self.kappa))


@dataclass(frozen=True, kw_only=True)
class Sam(Layer):
    """Spatial attention: the product of two maps of the same shape."""

    from_: int | None = option(None, "The layer that the one before this multiplies.")
    activation: str = activation_option("linear")

    names = ("sam",)

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        source = self.source(graph, "from", self.from_)
        self.require_same_size("from", x, source)
        if source.channels != x.channels:
            problem = f"layer {source.origin.layer} has {counted(source.channels, 'channel')}"
            raise self.error("from", f"{problem}, but the layer before has {x.channels}.")
        return graph.activate(graph.multiply(source, x), self.activation)

from dataclasses import dataclass
from math import sqrt

from darkloom.graph.builder import Graph
from darkloom.graph.ops.filters import LearningFilter
from darkloom.graph.values import Value
from darkloom.kernels.window import Axis
from darkloom.layers.base import activation_option
from darkloom.layers.filtering import Clamped, Filtering
from darkloom.layers.net import Net
from darkloom.layers.options import option
from darkloom.layers.projection import declare_norm

_SPREAD = 0.02 * sqrt(3)  # A standard deviation of 0.02.


@dataclass(frozen=True, kw_only=True)
class Deconvolutional(Clamped, Filtering):
    """A transposed convolution: stride enlarges the map, and padding trims it."""

    filters: int = option(1, "Channels of the output.", 1, 1_000_000)
    output_padding: int = option(0, "Further rows and columns at the end; below stride.", 0)
    activation: str = activation_option("logistic")

    names = ("deconvolutional", "deconv")

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        _, height, width, channels = x.shape
        grown = height * (self.stride_y or self.stride), width * (self.stride_x or self.stride)
        window = self.window(*grown)
        if self.pad_mode != "same":
            grown = self._length(window.y, height), self._length(window.x, width)
        shape = x.resized(*grown, self.filters)
        biases = graph.parameter("biases", (self.filters,), "offset")
        norm = declare_norm(graph, biases) if self.batch_normalize else None
        filters = self.filter_shape(window, self.filters, channels, self.groups)
        weights = graph.parameter("weights", filters, "weight", spread=_SPREAD)
        how = {"window": window, "groups": self.groups, "weights": weights}
        y = graph.add(LearningFilter, (x,), shape, **how, transposed=True)
        y = graph.normalize(y, norm) if norm else graph.sum(y, graph.learnt(biases, shape))
        return self.bend(graph, y, self.activation)

    def _length(self, axis: Axis, inputs: int) -> int:
        if self.output_padding >= axis.stride:
            raise self.error("output_padding", "output_padding must be below the stride.")
        length = (inputs - 1) * axis.stride + axis.span - axis.padded(0) + self.output_padding
        if length < 1:
            raise self.error("padding", "the padding trims away the whole output.")
        return length

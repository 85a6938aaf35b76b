from dataclasses import dataclass

import numpy as np

from darkloom.graph.builder import Graph
from darkloom.graph.ops.filters import FixedFilter
from darkloom.graph.ops.learning import Convolve
from darkloom.graph.steps import Constant
from darkloom.graph.values import Value
from darkloom.kernels.window import Axis, Window
from darkloom.layers.base import LARGEST_WINDOW, Layer, activation_option
from darkloom.layers.net import Net
from darkloom.layers.options import option
from darkloom.layers.projection import POINT, declare_weights

_MOST_SELECTORS = 2**26


@dataclass(frozen=True, kw_only=True)
class Local(Layer):
    """A convolution with other weights and biases at every position."""

    filters: int = option(1, "Channels of the output.", 1, 1_000_000)
    size: int = option(1, "The side of a filter.", 1, 32)
    stride: int = option(1, "The step between outputs.", 1, LARGEST_WINDOW)
    pad: bool = option(False, "Pad by half the size.")
    activation: str = activation_option("logistic")

    names = ("local",)

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        borders = (self.size // 2, (self.size - 1) // 2) if self.pad else ()
        window = Window(*[Axis(self.size, self.stride, 1, *borders)] * 2)
        shape = _, height, width, _ = self.windowed(x, window, self.filters)
        depth, positions = x.channels * window.taps, height * width
        if depth * window.taps > _MOST_SELECTORS:
            raise self.error("size", f"size={self.size} is too large for {x.channels} channels.")
        biases = graph.parameter("biases", (height, width, 1, self.filters), "offset")
        weights = declare_weights(graph, (1, 1, depth, positions * self.filters))
        # Each position's window becomes one group of a convolution over a single pixel.
        taps = np.eye(window.taps, dtype=bool).reshape(self.size, self.size, 1, -1)
        selectors = Constant(np.tile(taps, x.channels))
        how = {"window": window, "groups": x.channels, "weights": selectors}
        windows = graph.add(FixedFilter, (x,), (*shape[:3], depth), **how)
        row = graph.rearrange(windows, x.resized(1, 1, positions * depth))
        how = {"window": POINT, "groups": positions, "weights": weights, "biases": None}
        y = graph.rearrange(graph.add(Convolve, (row,), x.resized(1, 1, biases.size), **how), shape)
        y = graph.sum(y, graph.learnt(biases, shape, (1, *shape[1:])))
        return graph.activate(y, self.activation)

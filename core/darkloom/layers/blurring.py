"""Fixed filters that treat each channel by itself."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from darkloom.graph.builder import Graph
from darkloom.graph.ops.filters import FixedFilter
from darkloom.graph.steps import Constant
from darkloom.graph.values import Value
from darkloom.kernels.window import Axis, Window
from darkloom.layers.base import Layer
from darkloom.layers.options import option


def blur(graph: Graph, x: Value, window: Window, taps: ArrayLike) -> Value:
    """`taps` is (row, column), or one number for all."""
    _, height, width, channels = x.shape
    shape = (window.y.size, window.x.size, 1, channels)
    weights = Constant(np.broadcast_to(np.asarray(taps)[..., None, None], shape))
    output = x.resized(window.y.outputs(height), window.x.outputs(width))
    return graph.add(FixedFilter, (x,), output, window=window, groups=channels, weights=weights)


@dataclass(frozen=True, kw_only=True)
class Antialiased(Layer):
    antialiasing: int = option(0, "Run at stride 1, then blur: 1 over 3x3, 2 over 2x2.", 0, 2)

    def unstrided(self, window: Window) -> Window:
        """The window that the layer itself uses."""
        if not self.antialiasing:
            return window
        return Window(replace(window.y, stride=1), replace(window.x, stride=1))

    def antialias(self, graph: Graph, x: Value, window: Window) -> Value:
        """Take the stride that `unstrided` left out."""
        if not self.antialiasing:
            return x
        taps, border = ([0.25, 0.5, 0.25], 1) if self.antialiasing == 1 else ([0.5, 0.5], 0)
        axes = (Axis(len(taps), it.stride, 1, border, border) for it in (window.y, window.x))
        self.windowed(x, strided := Window(*axes))
        return blur(graph, x, strided, np.outer(taps, taps))

from dataclasses import dataclass

from darkloom.graph.builder import Graph
from darkloom.graph.ops.shaping import Resample
from darkloom.graph.values import Value
from darkloom.layers.base import LARGEST_WINDOW, Layer, size_of
from darkloom.layers.net import Net
from darkloom.layers.options import option


@dataclass(frozen=True, kw_only=True)
class Upsample(Layer):
    """Repeats each pixel, or sums blocks of them."""

    stride: int = option(
        2, "How many times each side grows; if negative, shrinks.", most=LARGEST_WINDOW
    )
    scale: float = option(1.0, "Multiplies the output.")

    names = ("upsample",)

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        _, height, width, _ = x.shape
        if self.stride > 0:
            shape = x.resized(height * self.stride, width * self.stride)
        elif self.stride == 0 or height % self.stride or width % self.stride:
            problem = f"stride={self.stride} does not divide this layer's input of {size_of(x)}."
            raise self.error("stride", problem)
        else:
            shape = x.resized(height // -self.stride, width // -self.stride)
        return graph.add(Resample, (x,), shape, factor=self.scale)

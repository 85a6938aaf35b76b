from dataclasses import dataclass
from typing import ClassVar

from darkloom.graph.builder import Graph
from darkloom.graph.ops.shaping import MaxPool
from darkloom.graph.values import Value
from darkloom.kernels.window import Axis, Window
from darkloom.layers.base import LARGEST_WINDOW, Layer
from darkloom.layers.net import Net
from darkloom.layers.options import because, option, when_off


@dataclass(frozen=True, kw_only=True)
class Maxpool(Layer):
    stride: int = option(1, "The step between outputs.", 1, LARGEST_WINDOW)
    stride_x: int | None = option(None, "Replaces stride across.", 1, LARGEST_WINDOW)
    stride_y: int | None = option(None, "Replaces stride down.", 1, LARGEST_WINDOW)
    size: int | None = option(None, "The window's side; by default, stride.", 1, LARGEST_WINDOW)
    padding: int | None = option(None, "On both sides together; by default, size - 1.", 0)

    names = ("maxpool", "max")
    refused: ClassVar = {
        **Layer.refused,
        **when_off("antialiasing maxpool_depth maxpool_zero_nonmax"),
    }
    inert: ClassVar = because("it only serves options that are off", "out_channels")

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        size = self.size or self.stride
        padding = size - 1 if self.padding is None else self.padding
        if padding > 2 * (size - 1):
            problem = f"padding={padding} leaves windows with nothing in them."
            raise self.error("padding", f"{problem} Use at most {2 * (size - 1)}.")
        down, across = (
            Axis(size, stride or self.stride, 1, padding // 2, padding - padding // 2)
            for stride in (self.stride_y, self.stride_x)
        )
        window = Window(down, across)
        return graph.add(MaxPool, (x,), self.windowed(x, window), window=window)

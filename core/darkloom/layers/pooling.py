from dataclasses import dataclass
from math import prod

import numpy as np

from darkloom.graph.builder import Graph
from darkloom.graph.ops.shaping import MaxPool
from darkloom.graph.values import Value
from darkloom.kernels.portable.formulas import Peaks
from darkloom.kernels.window import Axis, Window
from darkloom.layers.base import LARGEST_WINDOW, Layer
from darkloom.layers.blurring import Antialiased, blur
from darkloom.layers.net import Net
from darkloom.layers.options import option
from darkloom.wording import counted


@dataclass(frozen=True, kw_only=True)
class Pooling(Layer):
    stride: int = option(1, "The step between outputs.", 1, LARGEST_WINDOW)
    stride_x: int | None = option(None, "Replaces stride across.", 1, LARGEST_WINDOW)
    stride_y: int | None = option(None, "Replaces stride down.", 1, LARGEST_WINDOW)
    size: int | None = option(None, "The window's side; by default, stride.", 1, LARGEST_WINDOW)
    padding: int | None = option(None, "On both sides together; by default, size - 1.", 0)

    @property
    def window(self) -> Window:
        size = self.size or self.stride
        padding = size - 1 if self.padding is None else self.padding
        if padding > 2 * (size - 1):
            problem = f"padding={padding} leaves windows with nothing in them."
            raise self.error("padding", f"{problem} Use at most {2 * (size - 1)}.")
        down, across = (
            Axis(size, stride or self.stride, 1, padding // 2, padding - padding // 2)
            for stride in (self.stride_y, self.stride_x)
        )
        return Window(down, across)


@dataclass(frozen=True, kw_only=True)
class Maxpool(Antialiased, Pooling):
    """The largest value in each window."""

    maxpool_depth: bool = option(False, "Pool over the channels instead.")
    out_channels: int = option(1, "Then channel g pools g, g + out_channels, and so on.", 1)
    maxpool_zero_nonmax: bool = option(False, "Keep each window's peak, and zero the rest.")

    names = ("maxpool", "max")

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        if self.maxpool_depth:
            return self._over_channels(graph, x)
        window = self.unstrided(self.window)
        if not self.maxpool_zero_nonmax:
            y = graph.add(MaxPool, (x,), self.windowed(x, window), window=window)
        elif self.windowed(x, window) == x.shape:
            y = graph.apply(x, Peaks(window))
        else:
            problem = "maxpool_zero_nonmax needs stride=1 and the default padding."
            raise self.error("maxpool_zero_nonmax", problem)
        return self.antialias(graph, y, self.window)

    def _over_channels(self, graph: Graph, x: Value) -> Value:
        count, left_over = divmod(x.channels, self.out_channels)
        if left_over:
            channels = counted(x.channels, "channel")
            problem = f"out_channels={self.out_channels} does not divide {channels}."
            raise self.error("out_channels", problem)
        rows = graph.rearrange(x, x.resized(prod(x.shape[1:3]), count, self.out_channels))
        window = Window(Axis(1), Axis(count))
        y = graph.add(MaxPool, (rows,), self.windowed(rows, window), window=window)
        return graph.rearrange(y, (*x.shape[:3], self.out_channels))


@dataclass(frozen=True, kw_only=True)
class LocalAvgpool(Pooling):
    """The mean of each window, not counting the padding."""

    names = ("local_avgpool", "local_avg")

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        window = self.window
        _, height, width, _ = self.windowed(x, window)
        counts = np.outer(_inside(window.y, x.shape[1]), _inside(window.x, x.shape[2]))
        if (counts == window.taps).all():
            return blur(graph, x, window, 1 / window.taps)
        shares = graph.constant(1 / counts[..., None], x.resized(height, width, 1))
        return graph.multiply(blur(graph, x, window, 1), shares)


def _inside(axis: Axis, length: int) -> list[int]:
    """For each output, how many of its taps are not padding."""
    starts = (output * axis.stride - axis.before for output in range(axis.outputs(length)))
    return [min(start + axis.size, length) - max(start, 0) for start in starts]

from dataclasses import dataclass
from math import prod
from typing import ClassVar

from darkloom.graph.builder import Graph
from darkloom.graph.values import Value
from darkloom.layers.base import LARGEST_WINDOW, Layer, size_of
from darkloom.layers.net import Net
from darkloom.layers.options import option

_TO_DARKNET, _FROM_DARKNET = (0, 3, 1, 2), (0, 2, 3, 1)


@dataclass(frozen=True, kw_only=True)
class Reorg3d(Layer):
    """Moves each block of pixels into the channels of one pixel."""

    stride: int = option(1, "The side of a block.", 1, LARGEST_WINDOW)
    reverse: bool = option(False, "Move channels out into blocks instead.")

    names: ClassVar[tuple[str, ...]] = ("reorg3d",)
    scrambles_in_reverse: ClassVar[bool] = True
    """Darknet's two layers each undo the other, not themselves."""

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        (n, height, width, channels), s = x.shape, self.stride
        if self.reverse:
            out = fine = (channels // s**2, height * s, width * s)
        else:
            out, fine = (channels * s**2, height // s, width // s), (channels, height, width)
        c, h, w = fine[0], fine[1] // s, fine[2] // s
        if self.reverse == self.scrambles_in_reverse:
            c, h, w = fine[0] // s**2, fine[1], fine[2]
        if not c * h * w * s**2 == prod(out) == prod(x.shape[1:]):
            problem = f"stride={s} does not fit this layer's input of {size_of(x)}x{channels}."
            raise self.error("stride", problem)
        if self.reverse:
            move = (n, s, s, c, h, w), (0, 3, 4, 1, 5, 2)
        else:
            move = (n, c, h, s, w, s), (0, 3, 5, 1, 2, 4)
        moves = (x.shape, _TO_DARKNET), move, ((n, *out), _FROM_DARKNET)
        return graph.rearrange(x, (n, *out[1:], out[0]), *moves)


@dataclass(frozen=True, kw_only=True)
class Reorg(Reorg3d):
    """As [reorg3d], but in the scrambled order that YOLOv2's weights expect."""

    flatten: bool = option(False, "Instead, put the values in the order row, column, channel.")
    extra: int = option(0, "Instead, make one vector with this many zeros added.", 0)

    names = ("reorg",)
    scrambles_in_reverse = False

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        if self.flatten:
            n, height, width, channels = x.shape
            there, back = (x.shape, _TO_DARKNET), ((n, channels, height, width), _FROM_DARKNET)
            return graph.rearrange(x, x.shape, there if self.reverse else back)
        if self.extra:
            zeros = graph.constant(0, x.resized(1, 1, self.extra))
            return graph.concatenate([graph.flatten(x), zeros])
        return super().lower(graph, x, net)

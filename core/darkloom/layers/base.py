"""What all layers have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import prod
from typing import ClassVar

from darkloom.graph.builder import Graph
from darkloom.graph.values import Value
from darkloom.kernels.arrays import Array
from darkloom.kernels.portable.activations import ACTIVATIONS
from darkloom.kernels.window import Window
from darkloom.layers.net import Net
from darkloom.layers.options import Options, because, option

LARGEST_WINDOW = 1024
LARGEST_ARRAY = 2**30
"""In floats, for one map or for all parameters. Kernels index with 32 bits."""


def activation_option(default: str, doc: str = "The function applied to the output.") -> str:
    return option(default, doc, choices=ACTIVATIONS)


@dataclass(frozen=True, kw_only=True)
class Layer(Options, ABC):
    learning_rate: float = option(1.0, "Multiplies the rate for this layer.", 0)
    clip: float = option(0.0, "Keeps the weights within this of zero.", 0)
    stopbackward: int = option(0, "Train only later layers: 1 always, N until iteration N.", 0)
    onlyforward: bool = option(False, "Skip this layer's backward pass.")
    train_only_bn: bool = option(False, "Up to here, only rolling statistics change.")
    dont_update: int = option(0, "Update this layer only after this iteration.", 0)
    burnin_update: int = option(0, "Update it only after this many times burn_in.", 0)
    dontload: bool = option(False, "The weights file has nothing for this layer.")
    dontloadscales: bool = option(False, "It has no scales or rolling statistics for it.")
    numload: int = option(0, "It has only this many of its filters.", 0)
    dontsave: bool = option(False, "Leave this layer out when saving.")
    truth: bool = option(False, "Later costs compare with this layer's output, not the truth.")

    names: ClassVar[tuple[str, ...]]
    """The section's name, then its aliases."""
    inert: ClassVar = because("only [cost] has a use for it", "smooth")

    @abstractmethod
    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        """Add this layer's ops to the graph. `x` is the output of the layer before."""

    def as_in_darknet(self, output: Array) -> Array:
        """This layer's output, from the engine's order to the public one."""
        return output.transpose(0, 3, 1, 2)

    def source(self, graph: Graph, key: str, reference: int | None) -> Value:
        return graph.outputs[self.index_of(graph, key, reference)]

    def index_of(self, graph: Graph, key: str, reference: int | None) -> int:
        """Another layer: counted back from this one if negative, else from 0."""
        if reference is None:
            raise self.error(None, f"[{self.names[0]}] needs {key}=, such as {key}=-2.")
        here = graph.origin.layer
        index = here + reference if reference < 0 else reference
        if not 0 <= index < here:
            raise self.error(
                key,
                f"{key}: {reference} is not an earlier layer. This is layer {here}, counting "
                f"from 0; a negative number counts back from it.",
            )
        return index

    def boxes(self, graph: Graph, key: str) -> Value:
        """The truth, which this option needs to be boxes."""
        if not graph.truth or len(graph.truth.shape) != 3:
            raise self.error(key, f"{key} works only in a detector.")
        return graph.truth

    def windowed(self, x: Value, window: Window, channels: int | None = None) -> tuple[int, ...]:
        """The shape of the output."""
        _, height, width, _ = x.shape
        shape = x.resized(window.y.outputs(height), window.x.outputs(width), channels)
        if min(shape) < 1:
            raise self.error(
                "size",
                f"the window is larger than this layer's input of {size_of(x)}. "
                "Use padding, a smaller size or a larger network input.",
            )
        return shape

    def require_room(self, x: Value) -> None:
        if prod(x.shape) > LARGEST_ARRAY:
            raise self.error(None, "this layer's output would take over the limit of 4 GB.")

    def require_same_size(self, key: str, a: Value, b: Value) -> None:
        if a.shape[:3] != b.shape[:3]:
            raise self.error(
                key,
                f"layer {a.origin.layer} is {size_of(a)} but layer {b.origin.layer} is "
                f"{size_of(b)}, so they cannot be joined. Check {key}=, and that the input's "
                "width and height are multiples of the network's stride (usually 32).",
            )


def size_of(x: Value) -> str:
    return f"{x.shape[2]}x{x.shape[1]}"

"""What all layers have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from darkloom.graph.builder import Graph
from darkloom.graph.values import Value
from darkloom.kernels.portable.activations import ACTIVATIONS
from darkloom.kernels.window import Window
from darkloom.layers.net import Net
from darkloom.layers.options import Options, option, when_off

LARGEST_WINDOW = 1024


def activation_option(default: str) -> str:
    return option(default, "The function applied to the output.", choices=ACTIVATIONS)


@dataclass(frozen=True, kw_only=True)
class Layer(Options, ABC):
    learning_rate: float = option(1.0, "Multiplies the rate for this layer.", 0)
    clip: float = option(0.0, "Keeps the weights within this of zero.", 0)
    stopbackward: int = option(0, "Train only later layers: 1 always, N until iteration N.", 0)
    onlyforward: bool = option(False, "Skip this layer's backward pass.")
    train_only_bn: bool = option(False, "Up to here, only rolling statistics change.")
    dont_update: int = option(0, "Update this layer only after this iteration.", 0)
    burnin_update: int = option(0, "Update it only after this many times burn_in.", 0)

    names: ClassVar[tuple[str, ...]]
    """The section's name, then its aliases."""
    refused: ClassVar = when_off("dontload dontloadscales dontsave numload")

    @abstractmethod
    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        """Add this layer's ops to the graph. `x` is the output of the layer before."""

    def source(self, graph: Graph, key: str, reference: int) -> Value:
        """The output of another layer: counted back from this one if negative, else from 0."""
        here = graph.origin.layer
        index = here + reference if reference < 0 else reference
        if not 0 <= index < here:
            raise self.error(
                key,
                f"{key}: {reference} is not an earlier layer. This is layer {here}, counting "
                f"from 0; a negative number counts back from it.",
            )
        return graph.outputs[index]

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

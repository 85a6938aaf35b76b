from dataclasses import dataclass
from math import sqrt
from typing import ClassVar

from darkloom.graph.builder import Graph
from darkloom.graph.ops.learning import Convolve, Norm
from darkloom.graph.values import Parameter, Value
from darkloom.kernels.window import Axis, Window
from darkloom.layers.base import LARGEST_WINDOW, Layer, activation_option
from darkloom.layers.net import Net
from darkloom.layers.options import because, option, when_off


@dataclass(frozen=True, kw_only=True)
class Convolutional(Layer):
    filters: int = option(1, "Channels of the output.", 1, 1_000_000)
    size: int = option(1, "The side of a filter.", 1, LARGEST_WINDOW)
    stride: int = option(1, "The step between outputs.", 1, LARGEST_WINDOW)
    stride_x: int | None = option(None, "Replaces stride across.", 1, LARGEST_WINDOW)
    stride_y: int | None = option(None, "Replaces stride down.", 1, LARGEST_WINDOW)
    dilation: int = option(1, "The step between a filter's taps.", 1, 64)
    groups: int = option(1, "Each filter sees only its own group of channels.", 1)
    pad: int = option(0, "If not 0, pads by half the size.", 0)
    padding: int = option(0, "Taps of padding on each side, unless pad is set.", 0, LARGEST_WINDOW)
    batch_normalize: bool = option(False, "Normalise the output before the activation.")
    activation: str = activation_option("logistic")
    flipped: bool = option(False, "The weights file holds this layer's matrix transposed.")

    names = ("convolutional", "conv")
    refused: ClassVar = {
        **Layer.refused,
        **when_off("antialiasing binary xnor cbn coordconv assisted_excitation grad_centr"),
        **when_off("sway rotate stretch stretch_sway reverse"),
        "share_index": "",
    }
    inert: ClassVar = {
        **because("it has none in Darknet either", "dot"),
        **because("it only serves options that are off", "angle bin_output"),
        **because("the compiler plans memory and launches by itself", "stream wait_stream"),
    }

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        if x.channels % self.groups or self.filters % self.groups:
            raise self.error(
                "groups",
                f"groups={self.groups} must divide both the input's {x.channels} channels "
                f"and filters={self.filters}.",
            )
        window = Window(self._axis(self.stride_y), self._axis(self.stride_x))
        shape = self.windowed(x, window, self.filters)
        biases = graph.parameter("biases", (self.filters,), "offset")
        norm = self._norm(graph, biases) if self.batch_normalize else None
        weights = self._weights(graph, x.channels // self.groups)
        options = {"window": window, "groups": self.groups, "biases": None if norm else biases}
        y = graph.add(Convolve, (x,), shape, weights=weights, **options)
        return graph.activate(graph.normalize(y, norm) if norm else y, self.activation)

    def _axis(self, stride: int | None) -> Axis:
        dilation = self.dilation if self.size > 1 else 1
        border = (self.size // 2 if self.pad else self.padding) * dilation
        return Axis(self.size, stride or self.stride, dilation, border, border)

    def _norm(self, graph: Graph, biases: Parameter) -> Norm:
        return Norm(
            biases,
            graph.parameter("scales", biases.shape, "offset", start=1),
            graph.parameter("rolling_mean", biases.shape, "statistic"),
            graph.parameter("rolling_variance", biases.shape, "statistic", start=1),
        )

    def _weights(self, graph: Graph, channels: int) -> Parameter:
        shape = (self.size, self.size, channels, self.filters)
        if self.activation.startswith("normalize_channels"):
            return graph.parameter("weights", shape, "weight", start=1)
        return graph.parameter("weights", shape, "weight", spread=sqrt(2 / channels) / self.size)

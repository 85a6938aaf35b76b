"""The options of every layer that is made of convolutions."""

from dataclasses import dataclass
from math import inf

from darkloom.graph.builder import Graph
from darkloom.graph.values import Value
from darkloom.kernels.portable.formulas import Clamp
from darkloom.kernels.window import Axis, Window
from darkloom.layers.base import LARGEST_WINDOW, Layer
from darkloom.layers.options import Options, option
from darkloom.wording import counted

_CLAMPS = {(0.0, inf): "relu", (0.0, 6.0): "relu6", (-1.0, 1.0): "hardtan"}

OWN_KEYS = [
    "size_x",
    "size_y",
    "dilation_x",
    "dilation_y",
    "padding_x",
    "padding_y",
    "pad_mode",
    "depth_multiplier",
    "activation_min",
    "activation_max",
    "output_padding",
]
"""Darknet itself ignores these, and would build another network."""


@dataclass(frozen=True, kw_only=True)
class Filtering(Layer):
    size: int = option(1, "The side of a filter.", 1, LARGEST_WINDOW)
    size_x: int | None = option(None, "Replaces size across.", 1, LARGEST_WINDOW)
    size_y: int | None = option(None, "Replaces size down.", 1, LARGEST_WINDOW)
    stride: int = option(1, "The step between outputs.", 1, LARGEST_WINDOW)
    stride_x: int | None = option(None, "Replaces stride across.", 1, LARGEST_WINDOW)
    stride_y: int | None = option(None, "Replaces stride down.", 1, LARGEST_WINDOW)
    dilation: int = option(1, "The step between a filter's taps.", 1, 64)
    dilation_x: int | None = option(None, "Replaces dilation across.", 1, 64)
    dilation_y: int | None = option(None, "Replaces dilation down.", 1, 64)
    pad: int = option(0, "If not 0, pads by half the size.", 0)
    padding: int = option(0, "Taps of padding on each side, unless pad is set.", 0, LARGEST_WINDOW)
    padding_x: int | None = option(None, "Replaces pad and padding across.", 0, LARGEST_WINDOW)
    padding_y: int | None = option(None, "Replaces pad and padding down.", 0, LARGEST_WINDOW)
    pad_mode: str = option(
        "", "Replaces all other padding, as in TensorFlow.", choices=("same", "valid")
    )
    groups: int = option(1, "Each filter sees only its own group of channels.", 1)
    batch_normalize: int = option(0, "1 normalises the output before the activation.", 0, 2)

    def window(self, height: int, width: int) -> Window:
        """For an input of this size, which only `pad_mode` needs."""
        return Window(
            self._axis(height, self.size_y, self.stride_y, self.dilation_y, self.padding_y),
            self._axis(width, self.size_x, self.stride_x, self.dilation_x, self.padding_x),
        )

    def filter_shape(
        self, window: Window, channels: int, filters: int, groups: int
    ) -> tuple[int, ...]:
        if channels % groups or filters % groups:
            raise self.error(
                "groups",
                f"groups={groups} must divide both the input's {counted(channels, 'channel')} "
                f"and the output's {filters}.",
            )
        return window.y.size, window.x.size, channels // groups, filters

    def warnings(self) -> list[str]:
        notes = super().warnings()
        if own := [key for key in self.section.settings if key in OWN_KEYS and hasattr(self, key)]:
            problem = f"Darknet itself does not know {', '.join(own)}, so this cfg is not portable."
            notes.append(str(self.error(own[0], problem)))
        return notes

    def _axis(
        self, length: int, size: int | None, stride: int | None, gap: int | None, taps: int | None
    ) -> Axis:
        size, stride = size or self.size, stride or self.stride
        dilation = (gap or self.dilation) if size > 1 else 1
        if self.pad_mode == "same":
            total = max((length - 1) // stride * stride + (size - 1) * dilation + 1 - length, 0)
            return Axis(size, stride, dilation, total // 2, total - total // 2)
        if taps is None:
            taps = size // 2 if self.pad else self.padding
        border = 0 if self.pad_mode else taps * dilation
        return Axis(size, stride, dilation, border, border)


@dataclass(frozen=True, kw_only=True)
class Clamped(Options):
    activation_min: float = option(-inf, "Raises the activation's result to at least this.")
    activation_max: float = option(inf, "Lowers it to at most this.")

    def bend(self, graph: Graph, x: Value, activation: str) -> Value:
        """The activation, then the clamp. Those that are an activation are fused as one."""
        limits = self.activation_min, self.activation_max
        if limits[0] >= limits[1]:
            raise self.error("activation_min", "activation_min must be below activation_max.")
        if activation == "linear" and limits in _CLAMPS:
            return graph.activate(x, _CLAMPS[limits])
        y = graph.activate(x, activation)
        return y if limits == (-inf, inf) else graph.apply(y, Clamp(*limits))

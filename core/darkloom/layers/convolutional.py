from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from operator import attrgetter
from typing import ClassVar

import numpy as np

from darkloom.graph.builder import Graph
from darkloom.graph.steps import CLOCK
from darkloom.graph.values import Parameter, Value
from darkloom.kernels.portable.constraints import Pose, poses_of
from darkloom.kernels.portable.crop_and_dropblock import draw_excitation
from darkloom.kernels.portable.formulas import ChannelMean
from darkloom.kernels.window import Window
from darkloom.layers.base import activation_option
from darkloom.layers.blurring import Antialiased
from darkloom.layers.filtering import Clamped, Filtering
from darkloom.layers.net import Net
from darkloom.layers.options import DEAD, NEEDLESS, because, option
from darkloom.layers.projection import Projection, declare_norm, declare_weights

_TIES = ("rotate", "sway", "stretch", "stretch_sway")


@dataclass(frozen=True, kw_only=True)
class Convolutional(Clamped, Antialiased, Filtering):
    """Filters that slide over the input."""

    filters: int = option(1, "Channels of the output.", 1, 1_000_000)
    depth_multiplier: int | None = option(
        None, "Replaces filters and groups: this many filters for each channel by itself.", 1, 1024
    )
    activation: str = activation_option("logistic")
    cbn: bool = option(False, "Normalise over all subdivisions so far; also batch_normalize=2.")
    share_index: int | None = option(None, "Use the parameters of this earlier convolution.")
    binary: bool = option(False, "Use only the signs and the mean magnitude of each filter.")
    xnor: bool = option(False, "As binary, and only the signs of the input. Ignores groups.")
    coordconv: bool = option(False, "Replace the first three channels by x, y and radius.")
    assisted_excitation: int = option(
        0, "Boost objects: 1 in the first half of training, N from burn_in to iteration N.", 0
    )
    rotate: bool = option(False, "In the first half of training, tie filters as quarter turns.")
    sway: bool = option(False, "Likewise, as turns by angle and a mirror image.")
    stretch: bool = option(False, "Likewise, as zooms.")
    stretch_sway: bool = option(False, "Likewise, as zooms, turns and a mirror image.")
    angle: float = option(15.0, "The degrees of sway.", -45, 45)
    grad_centr: bool = option(False, "Subtract each filter's mean from its gradient.")
    flipped: bool = option(False, "The weights file holds this layer's matrix transposed.")

    names = ("convolutional", "conv")
    inert: ClassVar = {
        **because(DEAD, "dot"),
        **because(NEEDLESS, "stream wait_stream"),
        **because("in Darknet it is an experiment that overruns its buffers", "reverse"),
        **because("it skips an activation whose sign is all that is used", "bin_output"),
    }

    @property
    def poses(self) -> tuple[Pose, ...]:
        """Those in which the filters are tied, if they are."""
        ties = [key for key in _TIES if getattr(self, key)]
        if len(ties) > 1:
            raise self.error(ties[1], f"use only one of {ties[0]} and {ties[1]}.")
        return poses_of(ties[0], self.angle) if ties else ()

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        window = self.window(*x.shape[1:3])
        self.windowed(x, self.unstrided(window))
        y = self._projection(graph, x.channels, self.unstrided(window))(graph, x)
        y = self.bend(graph, y, self.activation)
        training = graph.request.training  # Another objective keeps no clock to fade it by.
        if self.assisted_excitation and training and not training.add_losses:
            y = self._excite(graph, y, net)
        y = self.antialias(graph, y, window)
        return self._with_coordinates(graph, y) if self.coordconv else y

    def _projection(self, graph: Graph, channels: int, window: Window) -> Projection:
        filters, groups = self.filters, 1 if self.xnor else self.groups
        if self.depth_multiplier:
            if self.xnor:
                raise self.error("xnor", "xnor cannot be used with depth_multiplier.")
            filters, groups = channels * self.depth_multiplier, channels
        shape = self.filter_shape(window, channels, filters, groups)
        if self.poses and (filters % len(self.poses) or not 1 < shape[0] == shape[1]):
            problem = f"tied filters must be square, above 1x1, and a multiple of {len(self.poses)}"
            raise self.error("filters", f"{problem} in number.")
        if self.share_index is not None:
            lender = self.index_of(graph, "share_index", self.share_index)
            graph.lenders[graph.origin.layer] = graph.lenders.get(lender, lender)
        biases = graph.parameter("biases", (filters,), "offset")
        norm = declare_norm(graph, biases) if self.batch_normalize or self.cbn else None
        if self.activation.startswith("normalize_channels"):
            weights = graph.parameter("weights", shape, "weight", start=1)
        else:
            weights = declare_weights(graph, shape)
        used = {weights, norm.scales if norm else biases}
        if self.share_index is not None and not used <= _parameters_of(graph, weights.layer):
            problem = "names a layer with other filters, size, input channels or batch_normalize."
            raise self.error("share_index", f"share_index={self.share_index} {problem}")
        return Projection(
            weights,
            norm or biases,
            "linear",
            window,
            groups,
            bits="both" if self.xnor else "weights" if self.binary else "",
            across_batches=self.cbn or self.batch_normalize == 2,
        )

    def _excite(self, graph: Graph, y: Value, net: Net) -> Value:
        last = self.assisted_excitation
        span, fade = (net.burn_in, last), net.burn_in + last
        if last == 1:
            span, fade = (0, net.max_batches // 2), max(net.max_batches, 1)
        boxes, shape = self.boxes(graph, "assisted_excitation"), (*y.shape[:3], 1)
        strength = graph.generate(draw_excitation, shape, boxes, clock=CLOCK, span=span, fade=fade)
        return graph.sum(y, graph.multiply(graph.apply(y, ChannelMean()), strength))

    def _with_coordinates(self, graph: Graph, y: Value) -> Value:
        _, height, width, channels = y.shape
        if channels <= 3:
            raise self.error("coordconv", "coordconv replaces three filters, so use more.")
        self.require_room(y)
        across, down = np.meshgrid(*(np.arange(side) * 2 / side - 1 for side in (width, height)))
        places = np.stack([across, down, np.hypot(across, down)], axis=-1)
        coordinates = graph.constant(places, (*y.shape[:3], 3))
        return graph.concatenate([coordinates, graph.slice(y, 3, channels - 3)])


def _parameters_of(graph: Graph, layer: int) -> set[Parameter]:
    ordered, key = graph.parameters, attrgetter("layer")
    return set(
        ordered[bisect_left(ordered, layer, key=key) : bisect_right(ordered, layer, key=key)]
    )

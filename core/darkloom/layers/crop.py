from dataclasses import dataclass

from darkloom.graph.builder import Graph
from darkloom.graph.steps import Randomness
from darkloom.graph.values import Value
from darkloom.kernels.portable.crop_and_dropblock import Jitter, crop_at_random, crop_centre
from darkloom.layers.base import Layer, size_of
from darkloom.layers.net import Net
from darkloom.layers.options import option


@dataclass(frozen=True, kw_only=True)
class Crop(Layer):
    """The middle of the input, or in training a random part. It passes no delta back."""

    crop_width: int = option(1, "Of the output.", 1)
    crop_height: int = option(1, "Of the output.", 1)
    flip: bool = option(False, "Mirror half of the training pictures.")
    angle: float = option(0.0, "Turns them by up to this many degrees.")
    saturation: float = option(1.0, "Multiplies or divides their saturation by up to this.", 1e-3)
    exposure: float = option(1.0, "Multiplies or divides their brightness by up to this.", 1e-3)
    shift: float = option(0.0, "Moves each channel by up to half of this.")
    noadjust: bool = option(False, "Keep the range 0 to 1, instead of making it -1 to 1.")

    names = ("crop",)

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        if self.crop_height > x.shape[1] or self.crop_width > x.shape[2]:
            problem = f"the crop is larger than this layer's input of {size_of(x)}."
            raise self.error("crop_width", problem)
        shape, signed = x.resized(self.crop_height, self.crop_width), not self.noadjust
        if not graph.request.training:
            return graph.generate(crop_centre, shape, x, signed=signed)
        jitter = Jitter(self.flip, self.angle, self.saturation, self.exposure, self.shift)
        return graph.generate(
            crop_at_random, shape, x, signed=signed, jitter=jitter, random=Randomness()
        )

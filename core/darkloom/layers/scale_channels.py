from dataclasses import dataclass

from darkloom.graph.builder import Graph
from darkloom.graph.values import Value
from darkloom.layers.base import Layer, activation_option, size_of
from darkloom.layers.net import Net
from darkloom.layers.options import option


@dataclass(frozen=True, kw_only=True)
class ScaleChannels(Layer):
    """Multiplies another layer by the factors that the layer before gives."""

    from_: int | None = option(None, "The layer that the one before this scales.")
    scale_wh: bool = option(False, "There is a factor for each pixel, not for each channel.")
    activation: str = activation_option("linear")

    names = ("scale_channels",)

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        source = self.source(graph, "from", self.from_)
        needed = (*source.shape[:3], 1) if self.scale_wh else source.resized(1, 1)
        if x.shape != needed:
            raise self.error(
                "from",
                f"the layer before gives {size_of(x)}x{x.channels} factors, but layer "
                f"{source.origin.layer} needs {needed[2]}x{needed[1]}x{needed[3]}.",
            )
        return graph.activate(graph.multiply(source, x), self.activation)

from dataclasses import dataclass

from darkloom.graph.builder import Graph
from darkloom.graph.ops.pointwise import Drop
from darkloom.graph.steps import CLOCK, Randomness
from darkloom.graph.values import Value
from darkloom.kernels.portable.crop_and_dropblock import draw_block_mask
from darkloom.layers.base import Layer
from darkloom.layers.net import Net
from darkloom.layers.options import option

_RAMP_SHARE = 0.85
_USUAL_BLOCK = 7


@dataclass(frozen=True, kw_only=True)
class Dropout(Layer):
    """In training, zeroes values at random and scales the others up to make up for it."""

    probability: float = option(0.2, "The chance of zeroing each value in training.", 0, 0.999)
    dropblock: bool = option(False, "Zero squares, which grow over the first 85% of training.")
    dropblock_size_abs: int = option(0, "Their last side in cells; 7 if neither size is set.", 0)
    dropblock_size_rel: float = option(0.0, "Or as a share of the map.", 0, 1)

    names = ("dropout",)

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        if not graph.request.training or not self.probability:
            return x
        if self.dropblock:
            y = graph.multiply(x, self._block_mask(graph, x, net))
        else:
            y = graph.add(Drop, (x,), x.shape, probability=self.probability)
        if graph.origin.layer > 0:  # Darknet drops in place, so routes to the layer before see it.
            graph.outputs[graph.origin.layer - 1] = y
        return y

    def _block_mask(self, graph: Graph, x: Value, net: Net) -> Value:
        side = self.dropblock_size_abs or self.dropblock_size_rel * min(x.shape[1:3])
        return graph.generate(
            draw_block_mask,
            x.shape,
            clock=CLOCK,
            random=Randomness(),
            probability=self.probability,
            side=min(side or _USUAL_BLOCK, *x.shape[1:3]),
            ramp_iterations=max(_RAMP_SHARE * net.max_batches, 1),
        )

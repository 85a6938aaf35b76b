from dataclasses import dataclass

from darkloom.graph.builder import Graph
from darkloom.graph.values import Value
from darkloom.layers.base import Layer
from darkloom.layers.net import Net
from darkloom.layers.options import option
from darkloom.wording import counted


@dataclass(frozen=True, kw_only=True)
class Route(Layer):
    """The outputs of earlier layers, side by side along the channels.

    They must have one size, unless the next layer takes a vector, as [connected] does.
    """

    layers: tuple[int, ...] = option((), "The layers whose channels are put side by side.")
    groups: int = option(1, "Cut each of them into this many groups of channels.", 1)
    group_id: int = option(0, "Take this group, counted from 0.", 0)

    flat: bool = False
    """The next layer takes a vector, so the maps need not have the same size."""

    names = ("route",)

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        if not self.layers:
            raise self.error(None, "[route] needs layers=, such as layers=-1.")
        if self.group_id >= self.groups:
            raise self.error("group_id", f"group_id must be below groups={self.groups}.")
        sources = [self.source(graph, "layers", reference) for reference in self.layers]
        if self.flat and len({source.shape[1:3] for source in sources}) > 1:
            return graph.concatenate([graph.flatten(self._group(graph, it)) for it in sources])
        for source in sources[1:]:
            self.require_same_size("layers", sources[0], source)
        if len(sources) == 1:
            return self._group(graph, sources[0])
        parts = [self._group(graph, it) for it in sources] if self.groups > 1 else sources
        return graph.concatenate(parts)

    def _group(self, graph: Graph, source: Value) -> Value:
        channels, left_over = divmod(source.channels, self.groups)
        if left_over:
            has = counted(source.channels, "channel")
            problem = f"groups={self.groups} does not divide the {has}"
            raise self.error("groups", f"{problem} of layer {source.origin.layer}.")
        return graph.slice(source, self.group_id * channels, channels)

"""A whole cfg, checked: its [net] options and its layers."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from math import prod
from pathlib import Path

from darkloom.darknet_files.cfg import Cfg, Section, read_cfg
from darkloom.graph.builder import Graph
from darkloom.graph.request import INPUT, Request
from darkloom.graph.values import Origin
from darkloom.layers.avgpool import Avgpool
from darkloom.layers.base import Layer
from darkloom.layers.convolutional import Convolutional
from darkloom.layers.cost import Cost
from darkloom.layers.dropout import Dropout
from darkloom.layers.maxpool import Maxpool
from darkloom.layers.net import Net
from darkloom.layers.options import suggestion
from darkloom.layers.route import Route
from darkloom.layers.scale_channels import ScaleChannels
from darkloom.layers.shortcut import Shortcut
from darkloom.layers.upsample import Upsample
from darkloom.layers.yolo import Yolo

_KINDS = (
    Avgpool,
    Convolutional,
    Cost,
    Dropout,
    Maxpool,
    Route,
    ScaleChannels,
    Shortcut,
    Upsample,
    Yolo,
)
LAYERS: dict[str, type[Layer]] = {name: kind for kind in _KINDS for name in kind.names}

LARGEST_ARRAY = 2**30
"""In floats, for one map or for all parameters. Kernels index with 32 bits."""


class Architecture:
    def __init__(self, cfg: Cfg) -> None:
        first, *rest = cfg.sections
        if first.name not in ("net", "network"):
            raise first.error(None, f"a cfg begins with [net], not [{first.name}].")
        if not rest:
            raise first.error(None, "there are no layers after [net].")
        self.cfg = cfg
        self.net = Net.read(first)
        self.layers = tuple(map(_read_layer, rest))
        self.heads = {index: it for index, it in enumerate(self.layers) if isinstance(it, Yolo)}
        self._check_heads()
        self.graph = self.trace(Request(1, self.net.height, self.net.width))
        """For one picture of the cfg's own size."""

    @classmethod
    def read(cls, path: Path) -> "Architecture":
        return cls(read_cfg(path))

    def trace(self, request: Request) -> Graph:
        graph = Graph(request, self.net.channels, Origin(INPUT, "net", self.net.section.line))
        if prod(graph.input.shape) > LARGEST_ARRAY:
            raise self.net.error("width", "the input would take over the limit of 4 GB.")
        counted = floats = 0
        for index, layer in enumerate(self.layers):
            graph.origin = Origin(index, layer.names[0], layer.section.line)
            graph.outputs[index] = layer.lower(graph, graph.outputs[index - 1], self.net)
            floats += sum(parameter.size for parameter in graph.parameters[counted:])
            counted = len(graph.parameters)
            if max(floats, prod(graph.outputs[index].shape)) > LARGEST_ARRAY:
                what = "the weights up to here" if floats > LARGEST_ARRAY else "this layer's output"
                raise layer.error(None, f"{what} would take over the limit of 4 GB.")
        if request.training and request.training.objective:
            graph.costs = request.training.objective.add_losses(graph)
        return graph

    @property
    def final_layers(self) -> tuple[int, ...]:
        """The heads, or else the last layer."""
        return tuple(self.heads) or (len(self.layers) - 1,)

    def warnings(self) -> list[str]:
        """What is probably a slip, though Darknet accepts it too."""
        unknown = (note for it in (self.net, *self.layers) for note in it.unknown_keys())
        return [*self.cfg.notes, *unknown]

    def without_effect(self) -> Iterator[str]:
        """Real Darknet keys in this cfg that change nothing here, grouped by the reason."""
        keys: defaultdict[str, dict[str, None]] = defaultdict(dict)
        for options in (self.net, *self.layers):
            for key, reason in options.inert_keys().items():
                keys[reason][key] = None
        return (f"No effect ({reason}): {', '.join(names)}." for reason, names in keys.items())

    def _check_heads(self) -> None:
        for before, head in pairwise(self.layers):
            if not (isinstance(head, Yolo) and isinstance(before, Convolutional)):
                continue
            if before.filters != head.channels:
                raise before.error(
                    "filters",
                    f"filters={before.filters}, but the [yolo] on line {head.section.line} has "
                    f"{len(head.own_anchors)} anchors and {head.classes} classes, which need "
                    f"({head.classes} + 5) x {len(head.own_anchors)}. Set filters={head.channels}.",
                )
        for first, other in pairwise(self.heads.values()):
            if first.classes != other.classes:
                raise other.error(
                    "classes",
                    f"classes={other.classes}, but the [yolo] on line {first.section.line} has "
                    f"classes={first.classes}. Set the same number in every head.",
                )


def _read_layer(section: Section) -> Layer:
    if section.name not in LAYERS:
        known = ", ".join(kind.names[0] for kind in _KINDS)
        hint = suggestion(section.name, LAYERS) or f" It knows: {known}."
        raise section.error(None, f"Darkloom cannot run a [{section.name}] layer.{hint}")
    return LAYERS[section.name].read(section)

"""A whole cfg, checked: its [net] options and its layers."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from math import prod
from pathlib import Path

from darkloom.darknet_files.cfg import Cfg, Section, format_cfg, read_cfg
from darkloom.darknet_files.trees import Tree
from darkloom.graph.builder import Graph
from darkloom.graph.request import INPUT, PlanRequest
from darkloom.graph.values import LayerOrigin
from darkloom.grouping import grouped
from darkloom.layers import simple
from darkloom.layers.avgpool import Avgpool
from darkloom.layers.base import LARGEST_ARRAY, Layer
from darkloom.layers.connected import Connected, Dense
from darkloom.layers.contrastive import Contrastive
from darkloom.layers.convolutional import Convolutional
from darkloom.layers.cost import Cost, Logistic, Softmax
from darkloom.layers.crop import Crop
from darkloom.layers.deconvolutional import Deconvolutional
from darkloom.layers.detection import Detection
from darkloom.layers.dropout import Dropout
from darkloom.layers.gaussian_yolo import GaussianYolo
from darkloom.layers.heads import BoxHead
from darkloom.layers.local import Local
from darkloom.layers.lstm import ConvLstm, Lstm
from darkloom.layers.net import Net
from darkloom.layers.options import suggestion
from darkloom.layers.pooling import LocalAvgpool, Maxpool
from darkloom.layers.recurrent import Crnn, Gru, History, Rnn
from darkloom.layers.region import Region
from darkloom.layers.reorg import Reorg, Reorg3d
from darkloom.layers.route import Route
from darkloom.layers.scale_channels import ScaleChannels
from darkloom.layers.shape_heads import YoloAngle, YoloMask, paired
from darkloom.layers.shortcut import Shortcut
from darkloom.layers.upsample import Upsample
from darkloom.layers.yolo import Yolo
from darkloom.vision.shapes import ShapeKind
from darkloom.wording import counted

KINDS: tuple[type[Layer], ...] = (
    *(Convolutional, Deconvolutional, Connected, Local, simple.Batchnorm, simple.Implicit),
    *(Maxpool, LocalAvgpool, Avgpool, Upsample, Reorg3d, Reorg, Crop, Dropout),
    *(Route, Shortcut, ScaleChannels, simple.Sam),
    *(simple.Activation, simple.L2norm, simple.Normalization, simple.Empty),
    *(Rnn, Crnn, Gru, Lstm, ConvLstm, History),
    *(Yolo, GaussianYolo, Region, Detection, Contrastive, Softmax, Logistic, Cost),
    *(YoloMask, YoloAngle),
)
LAYERS: dict[str, type[Layer]] = {name: kind for kind in KINDS for name in kind.names}

MOST_OPS = 200_000
"""A recurrent layer is some tens of them for each time step."""


class Architecture:
    def __init__(self, cfg: Cfg) -> None:
        first, *rest = cfg.sections
        if first.name not in ("net", "network"):
            raise first.error(None, f"a cfg begins with [net], not [{first.name}].")
        if not rest:
            raise first.error(None, "there are no layers after [net].")
        self.cfg = cfg
        self.net = Net.read(first)
        self.layers = _read_layers(rest)
        self.heads = {n: it for n, it in enumerate(self.layers) if isinstance(it, BoxHead)}
        self._check_heads()
        self.graph = self._lower(PlanRequest(1, self.net.height, self.net.width))
        """For one picture of the cfg's own size."""
        self.shape_heads = paired(self.layers, self.heads, self.graph)
        """In the order of the heads that they belong to."""

    @classmethod
    def read(cls, path: Path) -> "Architecture":
        return cls(read_cfg(path))

    def trace(self, request: PlanRequest) -> Graph:
        graph = self._lower(request)
        for needed, owned in zip(graph.parameters, self.graph.parameters, strict=True):
            if needed != owned:
                raise self.layers[needed.layer].error(
                    None,
                    f"this layer's weights fit an input of {self.net.width}x{self.net.height}, "
                    f"not one of {request.width}x{request.height}.",
                )
        if request.training and request.training.add_losses:
            graph.costs = request.training.add_losses(graph)
        return graph

    def _lower(self, request: PlanRequest) -> Graph:
        graph = Graph(request, self.net.channels, LayerOrigin(INPUT, "net", self.net.section.line))
        if prod(graph.input.shape) > LARGEST_ARRAY:
            raise self.net.error("width", "the input would take over the limit of 4 GB.")
        floats = 0
        for index, layer in enumerate(self.layers):
            graph.origin = LayerOrigin(index, layer.names[0], layer.section.line)
            ops, parameters = len(graph.ops), len(graph.parameters)
            try:
                graph.outputs[index] = layer.lower(graph, graph.outputs[index - 1], self.net)
            except MemoryError as error:  # Some make a constant of the size of their map.
                raise layer.error(None, "this layer needs more memory than is free.") from error
            if layer.truth and graph.truth:
                graph.target = graph.outputs[index]
            floats += sum(parameter.size for parameter in graph.parameters[parameters:])
            if floats > LARGEST_ARRAY:
                raise layer.error(None, "the weights up to here would take over the limit of 4 GB.")
            for op in graph.ops[ops:]:
                layer.require_room(op.output)
            if len(graph.ops) > MOST_OPS:
                problem = f"the layers up to here would go over the limit of {MOST_OPS:,} ops."
                raise layer.error(None, f"{problem} Use fewer layers or time_steps.")
        return graph

    @property
    def final_layers(self) -> tuple[int, ...]:
        """The heads and all that their shapes are made from, or else the last layer."""
        return (*self.heads, *self.shape_layers) or (len(self.layers) - 1,)

    @property
    def shape_layers(self) -> tuple[int, ...]:
        """The shape heads, and then any prototypes."""
        shared = (it.shared_layers(index) for index, it in self.shape_heads.items())
        return *self.shape_heads, *next(shared, ())

    @property
    def shape_kind(self) -> ShapeKind:
        """Of what the heads predict."""
        return next((it.shape_kind for it in self.shape_heads.values()), ShapeKind.BOX)

    @property
    def resizable(self) -> bool:
        """Whether inputs of other sizes than the cfg's can be used."""
        fixed = (Dense, Local, Detection)
        return not any(isinstance(layer, fixed) for layer in self.layers)

    @property
    def tree(self) -> Tree | None:
        """The hierarchy of the network's classes, if they have one."""
        trees = (it.hierarchy for it in reversed(self.layers) if isinstance(it, Softmax | Region))
        return next(trees, None)

    @property
    def embedding_layers(self) -> tuple[int, ...]:
        """For each head, the layer with a vector for each of its slots. Empty unless all have."""
        layers = []
        for index, head in self.heads.items():
            if not isinstance(head, Yolo) or head.embedding_layer is None:
                return ()
            layers.append(head.embedding_layer + index * (head.embedding_layer < 0))
        return tuple(layers)

    def yolo_heads(self) -> dict[int, Yolo]:
        """The heads, for work that only [yolo] is fit for."""
        for head in self.heads.values():
            if not isinstance(head, Yolo):
                raise head.error(
                    None,
                    f"this needs [yolo] heads, not [{head.names[0]}]. "
                    "To train this cfg as it is, use: darkloom darknet detector train.",
                )
        return {index: it for index, it in self.heads.items() if isinstance(it, Yolo)}

    @property
    def text(self) -> str:
        """The cfg, as it is written to a file."""
        return format_cfg(self.cfg.sections)

    def warnings(self) -> list[str]:
        """What is probably a slip, though Darknet accepts it too."""
        unknown = (note for it in (self.net, *self.layers) for note in it.warnings())
        return [*self.cfg.notes, *unknown]

    def without_effect(self) -> Iterator[str]:
        """Real Darknet keys in this cfg that change nothing here, grouped by the reason."""
        inert = (it for options in (self.net, *self.layers) for it in options.inert_keys().items())
        keys = grouped((reason, key) for key, reason in dict.fromkeys(inert))
        return (f"No effect ({reason}): {', '.join(names)}." for reason, names in keys.items())

    def _check_heads(self) -> None:
        for before, head in pairwise(self.layers):
            if not (isinstance(head, BoxHead) and isinstance(before, Convolutional)):
                continue
            by_filters = not (isinstance(head, Detection) or before.depth_multiplier)
            if by_filters and before.filters != head.channels:
                raise before.error(
                    "filters",
                    f"filters={before.filters}, but the [{head.names[0]}] on line "
                    f"{head.section.line} has {counted(len(head.own_anchors), 'anchor')} and "
                    f"{counted(head.classes, 'class')}, which need "
                    f"({head.classes} + {head.box_fields}) x "
                    f"{len(head.own_anchors)}. Set filters={head.channels}.",
                )
        for first, other in pairwise(self.heads.values()):
            if first.classes != other.classes:
                raise other.error(
                    "classes",
                    f"classes={other.classes}, but the head on line {first.section.line} has "
                    f"classes={first.classes}. Set the same number in every head.",
                )


def _read_layers(sections: list[Section]) -> tuple[Layer, ...]:
    layers = list(map(_read_layer, sections))
    for index, (layer, following) in enumerate(pairwise(layers)):
        if isinstance(layer, Route) and isinstance(following, Dense | Softmax | Detection):
            layers[index] = replace(layer, flat=True)
    return tuple(layers)


def _read_layer(section: Section) -> Layer:
    if section.name == "iseg":
        raise section.error(None, "Darkloom does not run [iseg]. Its masks come from [yolo_mask].")
    if section.name not in LAYERS:
        known = ", ".join(kind.names[0] for kind in KINDS)
        hint = suggestion(section.name, LAYERS) or f" It knows: {known}."
        raise section.error(None, f"Darkloom cannot run a [{section.name}] layer.{hint}")
    return LAYERS[section.name].read(section)

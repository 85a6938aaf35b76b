from dataclasses import dataclass
from math import inf
from typing import ClassVar

from darkloom.graph.builder import Graph
from darkloom.graph.ops.losses import BoxLoss
from darkloom.graph.ops.pointwise import Relay, YoloOutput
from darkloom.graph.values import Value
from darkloom.kernels.portable.contrastive import ContrastRules, contrastive_loss
from darkloom.layers.base import Layer
from darkloom.layers.net import Net
from darkloom.layers.options import because, option
from darkloom.wording import counted


@dataclass(frozen=True, kw_only=True)
class Contrastive(Layer):
    """Trains the layer before to give each slot of a head a vector that tells objects apart."""

    yolo_layer: int | None = option(None, "That head.")
    temperature: float = option(1.0, "Divides the cosines between vectors.", 0.01)
    cls_normalizer: float = option(1.0, "The weight of this loss.")
    max_delta: float = option(inf, "Caps its deltas.", 0)
    contrastive_neg_max: int = option(3, "How many other objects repel each vector.", 1)

    names = ("contrastive",)
    inert: ClassVar = because("the head's own number is used", "classes")

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        boxes = self.source(graph, "yolo_layer", self.yolo_layer)
        yolo = graph.producer(boxes)
        if not isinstance(yolo, YoloOutput):
            raise self.error("yolo_layer", f"layer {boxes.origin.layer} is not a [yolo].")
        self.require_same_size("yolo_layer", x, boxes)
        if x.channels % len(yolo.head.mask):
            channels = counted(x.channels, "channel")
            problem = f"{channels} cannot be shared among {len(yolo.head.mask)} anchors."
            raise self.error(None, problem)
        y = graph.add(Relay, (x,), x.shape, delta_scale=net.loss_scale)
        streams = x.shape[0] // net.steps_in(x.shape[0])
        weights = self.temperature, self.cls_normalizer, self.max_delta
        how = {
            "head": yolo.head,
            "rules": ContrastRules(*weights, self.contrastive_neg_max, streams),
        }
        graph.add_loss(BoxLoss, y, kernel=contrastive_loss, arguments=how)
        return y

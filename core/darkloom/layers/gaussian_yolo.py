from dataclasses import dataclass
from typing import ClassVar

from darkloom.graph.builder import Graph
from darkloom.graph.values import Value
from darkloom.kernels.portable.gaussian_yolo import GaussianHead, gaussian_deception, gaussian_loss
from darkloom.kernels.portable.yolo_loss import YoloRules
from darkloom.layers.net import Net
from darkloom.layers.options import option
from darkloom.layers.yolo import MaskedHead

_CORNERS = {"center": 0, "left_top": -1, "right_bottom": 1}


@dataclass(frozen=True, kw_only=True)
class GaussianYolo(MaskedHead):
    """As [yolo], with an uncertainty for each number of a box, which lowers its scores."""

    uc_normalizer: float = option(1.0, "The weight of the loss of the uncertainties.")
    yolo_point: str = option("center", "The point that x and y place.", choices=_CORNERS)

    names = ("gaussian_yolo",)
    focal_loss: ClassVar = False
    show_details: ClassVar = False

    @property
    def box_fields(self) -> int:
        return 9

    def head(self, width: int, height: int) -> GaussianHead:
        anchors, corner = self.fractions(width, height), _CORNERS[self.yolo_point]
        return GaussianHead(anchors, self.own_anchors, self.classes, self.scale_x_y, corner=corner)

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        self.require_channels(x)
        head = self.head(graph.request.width, graph.request.height)
        y, weight = graph.apply(x, head), self.delta_normalizer * net.loss_scale
        if graph.request.training and graph.request.training.adversarial:
            return self.with_loss(graph, y, weight, gaussian_deception, head=head)
        how = {"head": head, "rules": self.rules(YoloRules), "doubt_weight": self.uc_normalizer}
        return self.with_loss(graph, y, weight, gaussian_loss, **how)

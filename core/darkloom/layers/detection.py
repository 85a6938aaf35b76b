from dataclasses import dataclass
from typing import ClassVar

from darkloom.graph.builder import Graph
from darkloom.graph.steps import CLOCK, Randomness
from darkloom.graph.values import Value
from darkloom.kernels.portable.detection import GridHead, GridRules, detection_loss
from darkloom.layers.heads import BoxHead
from darkloom.layers.net import Net
from darkloom.layers.options import DEAD, because, option


@dataclass(frozen=True, kw_only=True)
class Detection(BoxHead):
    """The head of the first YOLO. It learns one object in each cell."""

    classes: int = option(1, "How many kinds of object there are.", 1, 100_000)
    side: int = option(7, "Cells along each side.", 1, 1000)
    coords: int = option(4, "Numbers for each box.", 4, 4)
    softmax: bool = option(False, "The classes compete; otherwise they are left raw.")
    sqrt: bool = option(False, "The outputs are the square roots of the sizes.")
    rescore: bool = option(False, "Confidence learns the overlap instead of 1.")
    forced: bool = option(False, "The first box learns large objects, the second small ones.")
    random: float = option(0.0, "Any box may learn an object, for 64,000 pictures.", 0, 1)
    coord_scale: float = option(1.0, "The weight of the box loss.")
    object_scale: float = option(1.0, "The weight of objects.")
    noobject_scale: float = option(1.0, "The weight of the background.")
    class_scale: float = option(1.0, "The weight of the class loss.")

    names = ("detection",)
    inert: ClassVar = because(DEAD, "reorg")

    @property
    def channels(self) -> int:
        return self.side**2 * (self.num * self.box_fields + self.classes)

    def head(self, width: int, height: int) -> GridHead:
        return GridHead(
            (), self.own_anchors, self.classes, side=self.side, softmax=self.softmax, sqrt=self.sqrt
        )

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        self.require_channels(x := graph.flatten(x))
        if self.forced and self.num < 2:
            raise self.error("forced", "forced=1 needs num=2 or more.")
        head = self.head(graph.request.width, graph.request.height)
        how = {"head": head, "rules": self.rules(GridRules), "clock": CLOCK, "random": Randomness()}
        return self.with_loss(graph, graph.apply(x, head), net.loss_scale, detection_loss, **how)

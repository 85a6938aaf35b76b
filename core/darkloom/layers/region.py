from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from darkloom.darknet_files.trees import Tree, read_tree
from darkloom.graph.builder import Graph
from darkloom.graph.steps import CLOCK
from darkloom.graph.values import Value
from darkloom.kernels.arrays import Array
from darkloom.kernels.portable.region import RegionHead, RegionRules, region_loss
from darkloom.layers.heads import BoxHead
from darkloom.layers.net import Net
from darkloom.layers.options import DEAD, because, option
from darkloom.wording import counted


@dataclass(frozen=True, kw_only=True)
class Region(BoxHead):
    """The head of YOLOv2. `Network.forward` gives it as (picture, row, column, anchor, field)."""

    anchors: tuple[float, ...] = option((), "Their widths and heights, in cells.", 1e-6)
    coords: int = option(4, "Numbers for each box. Any after the fourth are a mask.", 4, 100_000)
    softmax: bool = option(False, "The classes compete; otherwise they are left raw.")
    tree: str = option("", "A file with a hierarchy of classes.")
    background: bool = option(False, "With softmax, a class for nothing replaces objectness.")
    thresh: float = option(0.5, "A prediction that fits this well is not background.")
    classfix: int = option(
        0, "1 teaches it the class, 2 by its objectness; -1 teaches all their IoU.", -1, 2
    )
    bias_match: bool = option(False, "Choose a truth's slot by the anchors, not the predictions.")
    rescore: bool = option(False, "Objectness learns the overlap instead of 1.")
    focal_loss: bool = option(False, "Easy classes count for less.")
    coord_scale: float = option(1.0, "The weight of the box loss.")
    object_scale: float = option(1.0, "The weight of objects.")
    noobject_scale: float = option(1.0, "The weight of the background.")
    class_scale: float = option(1.0, "The weight of the class loss.")

    names = ("region",)
    inert: ClassVar = {
        **because(DEAD, "log sqrt absolute"),
        **because("labels hold no masks to learn from", "mask_scale"),
    }

    @property
    def box_fields(self) -> int:
        return self.coords + 1

    @cached_property
    def hierarchy(self) -> Tree | None:
        tree = read_tree(self.file("tree")) if self.tree else None
        if tree and len(tree.parents) != self.classes:
            has = counted(len(tree.parents), "class")
            problem = f"the tree has {has}, but classes={self.classes}."
            raise self.error("tree", problem)
        return tree

    def head(self, width: int, height: int) -> RegionHead:
        if self.background and (self.tree or not self.softmax):
            raise self.error("background", "background needs softmax=1 and no tree.")
        return RegionHead(
            tuple(self.anchor_pairs(self.anchors)),
            self.own_anchors,
            self.classes,
            tree=self.hierarchy,
            coords=self.coords,
            softmax=self.softmax,
            background=self.background,
            least_objectness=0.5 * (self.classfix == -1),
        )

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        self.require_channels(x)
        head = self.head(graph.request.width, graph.request.height)
        how = {"head": head, "rules": self.rules(RegionRules), "clock": CLOCK}
        return self.with_loss(graph, graph.apply(x, head), net.loss_scale, region_loss, **how)

    def as_in_darknet(self, output: Array) -> Array:
        return output.reshape(*output.shape[:3], self.num, -1)

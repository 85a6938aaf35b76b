"""Layers that compare their input with a truth of the same shape."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from darkloom.darknet_files.trees import Tree, read_tree
from darkloom.graph.builder import Graph
from darkloom.graph.ops.losses import Compare, Total
from darkloom.graph.values import Value
from darkloom.kernels.portable import formulas
from darkloom.kernels.portable.costs import CostRules
from darkloom.layers.base import Layer
from darkloom.layers.net import Net
from darkloom.layers.options import DEAD, because, option
from darkloom.wording import counted

_TYPES = ("sse", "masked", "l1", "smooth", "seg", "wgan")


@dataclass(frozen=True, kw_only=True)
class LossLayer(Layer):
    @property
    def has_loss(self) -> bool:
        return True

    def add_loss(self, graph: Graph, x: Value, rules: CostRules, weight: float) -> Value:
        """In training, adds the loss and returns each value's error."""
        truth, training = graph.target or graph.truth, graph.request.training
        if not truth or not self.has_loss or (training and training.add_losses):
            return x
        if truth.shape != x.shape:
            problem = f"[{self.names[0]}] needs another shape of truth than the other losses do."
            raise self.error(None, problem)
        errors = graph.add(Compare, (x, truth), x.shape, rules=rules, delta_scale=weight)
        graph.add_loss(Total, errors)
        return errors


@dataclass(frozen=True, kw_only=True)
class Cost(LossLayer):
    """The error between the layer before and the truth. At inference it does nothing."""

    type: str = option("sse", "The kind of error; masked skips truths of -1234.", choices=_TYPES)
    scale: float = option(1.0, "Multiplies the delta.")
    noobj: float = option(1.0, "With type=seg, the weight of the places whose truth is 0.")
    smooth: float = option(0.0, "The share of the truth that is spread over all outputs.", 0, 1)
    thresh: float = option(0.0, "Deltas below this, divided by the outputs, become zero.", 0)

    names = ("cost",)
    inert: ClassVar = because(DEAD, "ratio")

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        background = self.noobj if self.type == "seg" else 1
        rules = CostRules(self.type, background, self.smooth, self.thresh)
        return self.add_loss(graph, x, rules, self.scale * net.loss_scale)


@dataclass(frozen=True, kw_only=True)
class Logistic(LossLayer):
    """A probability for each value by itself, trained by cross-entropy."""

    names = ("logistic",)

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        y = graph.apply(x, formulas.Probability())
        self.add_loss(graph, y, CostRules("logistic"), net.loss_scale)
        return y


@dataclass(frozen=True, kw_only=True)
class Softmax(LossLayer):
    """Probabilities that add up to 1, trained by cross-entropy."""

    groups: int = option(1, "Cut the input into this many parts, each with a sum of 1.", 1)
    temperature: float = option(1.0, "Divides the input.", 1e-6)
    tree: str = option("", "A file with a hierarchy of classes, whose groups replace groups.")
    spatial: bool = option(False, "Work on each pixel's channels, not on the whole input.")
    noloss: bool = option(False, "Leave the loss to a later layer.")

    names = ("softmax", "soft")

    @property
    def has_loss(self) -> bool:
        return not self.noloss

    @cached_property
    def hierarchy(self) -> Tree | None:
        return read_tree(self.file("tree")) if self.tree else None

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        x, tree = x if self.spatial else graph.flatten(x), self.hierarchy
        if tree and len(tree.parents) != x.channels:
            has, gets = counted(len(tree.parents), "class"), counted(x.channels, "input")
            problem = f"the tree has {has}, but the layer gets {gets}."
            raise self.error("tree", problem)
        if x.channels % self.groups:
            inputs = counted(x.channels, "input")
            raise self.error("groups", f"groups={self.groups} does not divide {inputs}.")
        y = graph.apply(
            x, formulas.SoftmaxFormula(1 if tree else self.groups, self.temperature, tree)
        )
        self.add_loss(graph, y, CostRules("softmax"), net.loss_scale)
        return y

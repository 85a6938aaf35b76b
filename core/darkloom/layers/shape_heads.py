"""Layers of our own that give a [yolo]'s boxes their outlines. Darknet does not know them."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from darkloom.graph.builder import Graph
from darkloom.graph.values import Value
from darkloom.layers.base import Layer
from darkloom.layers.heads import BoxHead
from darkloom.layers.net import Net
from darkloom.layers.options import option
from darkloom.layers.yolo import Yolo
from darkloom.vision.parallelograms import ANGLE_FIELDS
from darkloom.vision.shapes import ShapeKind


@dataclass(frozen=True, kw_only=True)
class ShapeHead(Layer):
    """Its input has some more fields for each slot of a [yolo], and is handed on as it is."""

    head: int | None = option(None, "The [yolo] whose slots it belongs to.")

    shape_kind: ClassVar[ShapeKind]

    @abstractmethod
    def fields(self, graph: Graph, index: int) -> int:
        """For each slot. `index` is this layer's own number."""

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        self.require_same_size("head", x, self.source(graph, "head", self.head))
        return x

    def shared_layers(self, index: int) -> tuple[int, ...]:
        """Those that the shapes of all heads are made from."""
        return ()

    @property
    def settings(self) -> tuple[object, ...]:
        """What all heads must agree on, besides their shared layers."""
        return self.names


@dataclass(frozen=True, kw_only=True)
class YoloAngle(ShapeHead):
    """Turns the boxes of a [yolo]. Only Darkloom has it.

    The [yolo] then predicts the bounds of the ellipse in each rotated box. The three fields here
    are the artanh of that ellipse's correlation, and the cosine and sine of four times the angle.
    """

    names = ("yolo_angle",)
    shape_kind = ShapeKind.ROTATED

    def fields(self, graph: Graph, index: int) -> int:
        return ANGLE_FIELDS


@dataclass(frozen=True, kw_only=True)
class YoloMask(ShapeHead):
    """Gives each box of a [yolo] a mask. Only Darkloom has it.

    A mask's logits are a sum of prototypes, which cover the picture, and of cosines, which cover
    the box. The fields here are the coefficients of the first, and then of the second.
    """

    prototypes: int | None = option(None, "The layer whose channels are the prototypes.")
    frequencies: int = option(6, "How many cosines there are along each side of a box.", 1, 16)

    names = ("yolo_mask",)
    shape_kind = ShapeKind.POLYGON

    def fields(self, graph: Graph, index: int) -> int:
        return graph.outputs[_absolute(self.prototypes, index)].channels + self.frequencies**2

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        self.source(graph, "prototypes", self.prototypes)
        return super().lower(graph, x, net)

    def shared_layers(self, index: int) -> tuple[int, ...]:
        return (_absolute(self.prototypes, index),)

    @property
    def settings(self) -> tuple[object, ...]:
        return *self.names, self.frequencies


def paired(
    layers: Sequence[Layer], heads: Mapping[int, BoxHead], graph: Graph
) -> dict[int, ShapeHead]:
    """By number, the shape head of each of `heads` in turn. A cfg has one for all, or for none."""
    found = {n: it for n, it in enumerate(layers) if isinstance(it, ShapeHead)}
    by_head: dict[int, int] = {}
    for index, layer in found.items():
        number = _absolute(layer.head, index)
        if not isinstance(head := heads.get(number), Yolo) or number in by_head:
            problem = f"has a [{layer.names[0]}] already" if number in by_head else "is no [yolo]"
            raise layer.error("head", f"head: layer {number} {problem}.")
        by_head[number] = index
        needed = len(head.own_anchors) * layer.fields(graph, index)
        if (given := graph.outputs[index].channels) != needed:
            raise layer.error(None, f"this head needs {needed} channels, but gets {given}.")
        first, model = next(iter(found.items()))
        if (layer.settings, layer.shared_layers(index)) != (
            model.settings,
            model.shared_layers(first),
        ):
            problem = f"it differs from the head on line {model.section.line} in more than head=."
            raise layer.error(None, problem)
    for number, head in heads.items() if found else ():
        if number not in by_head:
            raise head.error(None, f"the other heads have a [{model.names[0]}], but not this one.")
    return {by_head[it]: found[by_head[it]] for it in heads if found}


def _absolute(reference: int | None, index: int) -> int:
    assert reference is not None
    return reference + index * (reference < 0)

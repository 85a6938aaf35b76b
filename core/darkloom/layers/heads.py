"""What the layers that predict boxes have in common."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar

from darkloom.darknet_files.names import read_class_map
from darkloom.graph.builder import Graph
from darkloom.graph.ops.losses import BoxLoss
from darkloom.graph.ops.pointwise import Relay
from darkloom.graph.values import Value
from darkloom.kernels.portable.yolo import FIRST_CLASS, Head
from darkloom.layers.base import Layer
from darkloom.layers.loading import BoxLoading
from darkloom.layers.options import because, option

_SUPPRESSIONS = ("default", "greedynms", "diounms", "cornersnms")


@dataclass(frozen=True, kw_only=True)
class BoxHead(BoxLoading, Layer):
    classes: int = option(20, "How many kinds of object there are.", 1, 100_000)
    num: int = option(1, "How many anchors, or boxes a cell, all heads have together.", 1, 1000)
    map: str = option("", "A file that gives the network's class for each label's class id.")
    nms_kind: str = option("default", "The overlap that NMS measures.", choices=_SUPPRESSIONS)
    beta_nms: float = option(0.6, "The exponent of the distance in diounms.", 0)

    inert: ClassVar = because("a picture may have any number of boxes", "max")

    @abstractmethod
    def head(self, width: int, height: int) -> Head:
        """What the output means, for an input of this size."""

    @property
    def own_anchors(self) -> tuple[int, ...]:
        return tuple(range(self.num))

    @property
    def box_fields(self) -> int:
        """How many outputs of an anchor are not classes."""
        return FIRST_CLASS

    @property
    def channels(self) -> int:
        return len(self.own_anchors) * (self.box_fields + self.classes)

    @cached_property
    def class_map(self) -> tuple[int, ...]:
        classes = read_class_map(self.file("map")) if self.map else ()
        if max(classes, default=0) >= self.classes:
            problem = f"{self.map} names class {max(classes)}, but classes={self.classes}."
            raise self.error("map", problem)
        return classes

    def require_channels(self, x: Value) -> None:
        if x.channels != self.channels:
            problem = f"this head needs {self.channels} channels, but gets {x.channels}."
            raise self.error(None, problem)

    def anchor_pairs(self, sides: tuple[float, ...]) -> list[tuple[float, float]]:
        if sides and len(sides) < 2 * self.num:
            problem = f"num={self.num} needs {2 * self.num} numbers in anchors"
            raise self.error("anchors", f"{problem}, but it has {len(sides)}.")
        count = max(self.num, max(self.own_anchors) + 1)
        return [(sides[2 * i], sides[2 * i + 1]) if sides else (0.5, 0.5) for i in range(count)]

    def rules(self, kind: type[Any]) -> Any:
        """A loss's settings, which are named as the options are."""
        return kind(**{field.name: getattr(self, field.name) for field in fields(kind)})

    def with_loss(
        self, graph: Graph, y: Value, weight: float, loss: Callable[..., None], **arguments: Any
    ) -> Value:
        if graph.truth:
            y = graph.add(Relay, (y,), y.shape, delta_scale=weight)
            graph.add_loss(BoxLoss, y, kernel=loss, arguments=arguments)
        return y

from dataclasses import dataclass, fields
from functools import cached_property
from math import inf
from pathlib import Path
from typing import ClassVar

from darkloom.darknet_files.names import read_class_map
from darkloom.graph.builder import Graph
from darkloom.graph.ops.losses import YoloLoss
from darkloom.graph.ops.pointwise import YoloOutput
from darkloom.graph.values import Value
from darkloom.kernels.portable.yolo import FIRST_CLASS, Head
from darkloom.kernels.portable.yolo_loss import YoloRules
from darkloom.layers.base import Layer
from darkloom.layers.net import LOADER_KEY, Net
from darkloom.layers.options import because, option

_OVERLAPS = ("iou", "giou", "diou", "ciou")
_SUPPRESSIONS = ("default", "greedynms", "diounms", "cornersnms")


@dataclass(frozen=True, kw_only=True)
class Yolo(Layer):
    classes: int = option(20, "How many kinds of object there are.", 1, 100_000)
    num: int = option(1, "How many anchors all heads have together.", 1, 1000)
    anchors: tuple[float, ...] = option((), "Their widths and heights, in input pixels.", 1e-6)
    mask: tuple[int, ...] = option((), "Which of them are this head's; by default, all.", 0)
    scale_x_y: float = option(1.0, "Lets a centre reach past its cell.", 1e-6)
    new_coords: bool = option(False, "Sizes are squares of an input that is already logistic.")
    nms_kind: str = option("default", "The overlap that NMS measures.", choices=_SUPPRESSIONS)
    beta_nms: float = option(0.6, "The exponent of the distance in diounms.", 0)

    ignore_thresh: float = option(0.5, "A prediction that fits this well is not background.")
    truth_thresh: float = option(1.0, "One that fits this well is trained as the object.")
    iou_thresh: float = option(1.0, "Any anchor whose shape fits this well learns the object.")
    iou_thresh_kind: str = option("iou", "The measure of that fit.", choices=_OVERLAPS)
    iou_loss: str = option("mse", "The box loss.", choices=("mse", *_OVERLAPS))
    iou_normalizer: float = option(0.75, "The weight of the box loss.")
    obj_normalizer: float = option(1.0, "The weight of the objectness loss.")
    cls_normalizer: float = option(1.0, "The true class's weight, with counters_per_class only.")
    delta_normalizer: float = option(1.0, "The weight of the whole head.")
    max_delta: float = option(inf, "Caps box deltas and class weights.", 0)
    objectness_smooth: bool = option(False, "Objectness learns the overlap instead of 1.")
    focal_loss: bool = option(False, "Easy classes count for less.")
    label_smooth_eps: float = option(0.0, "Softens class targets.", 0, 1)
    counters_per_class: tuple[int, ...] = option((), "Objects of each class; rare ones weigh more.")
    map: str = option("", "A file that gives the network's class for each label's class id.")
    show_details: bool = option(True, "Report 1 - overlap as the box cost, not squared deltas.")

    names = ("yolo",)
    inert: ClassVar = {
        **because(LOADER_KEY, "jitter resize random"),
        **because("a picture may have any number of boxes", "max"),
        **because(
            "it serves Darknet's tracker",
            "embedding_layer track_history_size sim_thresh track_ciou_norm "
            "dets_for_track dets_for_show",
        ),
    }

    def __post_init__(self) -> None:
        if self.anchors and len(self.anchors) < 2 * self.num:
            problem = f"num={self.num} needs {2 * self.num} numbers in anchors"
            raise self.error("anchors", f"{problem}, but there are {len(self.anchors)}.")
        if self.mask and max(self.mask) >= self.num:
            problem = f"mask names anchor {max(self.mask)}, but num={self.num}"
            raise self.error("mask", f"{problem} and anchors are counted from 0.")
        if len(self.counters_per_class) not in (0, self.classes):
            problem = f"counters_per_class needs a number for each of {self.classes} classes."
            raise self.error("counters_per_class", problem)

    @property
    def own_anchors(self) -> tuple[int, ...]:
        return self.mask or tuple(range(self.num))

    @property
    def channels(self) -> int:
        return len(self.own_anchors) * (FIRST_CLASS + self.classes)

    @cached_property
    def class_map(self) -> tuple[int, ...]:
        if not self.map:
            return ()
        # Darknet looks in the working folder; beside the cfg, the file survives a move.
        path = Path(self.map) if Path(self.map).exists() else self.section.path.parent / self.map
        classes = read_class_map(path)
        if max(classes, default=0) >= self.classes:
            raise self.error(
                "map", f"{path} names class {max(classes)}, but classes={self.classes}."
            )
        return classes

    def head(self, width: int, height: int) -> Head:
        """For an input of this size: anchors keep their size in pixels."""
        sides = self.anchors or (0.5,) * (2 * self.num)
        anchors = tuple((sides[2 * i] / width, sides[2 * i + 1] / height) for i in range(self.num))
        return Head(anchors, self.own_anchors, self.classes, self.scale_x_y, self.new_coords)

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        if x.channels != self.channels:
            problem = f"this head needs {self.channels} channels, but gets {x.channels}."
            raise self.error(None, problem)
        head = self.head(graph.request.width, graph.request.height)
        weight = self.delta_normalizer * net.loss_scale
        y = graph.add(YoloOutput, (x,), x.shape, head=head, delta_scale=weight)
        if graph.truth:
            graph.add_loss(YoloLoss, y, head=head, rules=self._rules())
        return y

    def _rules(self) -> YoloRules:
        counts = [max(count, 1) for count in self.counters_per_class]
        commonest = max(counts, default=1)
        weights = tuple(min(commonest / count, self.max_delta) for count in counts)
        names = (field.name for field in fields(YoloRules) if field.name != "class_weights")
        return YoloRules(class_weights=weights, **{name: getattr(self, name) for name in names})

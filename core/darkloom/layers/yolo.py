from dataclasses import dataclass
from math import inf
from typing import ClassVar

from darkloom.graph.builder import Graph
from darkloom.graph.ops.losses import BoxLoss
from darkloom.graph.ops.pointwise import YoloOutput
from darkloom.graph.steps import Carried
from darkloom.graph.values import Value
from darkloom.kernels.portable.delta_filters import DeltaFilters
from darkloom.kernels.portable.yolo import Head
from darkloom.kernels.portable.yolo_loss import YoloRules, yolo_deception, yolo_loss
from darkloom.layers.heads import BoxHead
from darkloom.layers.net import Net
from darkloom.layers.options import DEAD, because, option
from darkloom.wording import counted

_OVERLAPS = ("iou", "giou", "diou", "ciou")


@dataclass(frozen=True, kw_only=True)
class MaskedHead(BoxHead):
    """One of several heads that share out a list of anchors."""

    anchors: tuple[float, ...] = option((), "Their widths and heights, in input pixels.", 1e-6)
    mask: tuple[int, ...] = option((), "Which of them are this head's; by default, all.", 0)
    scale_x_y: float = option(1.0, "Lets a centre reach past its cell.", 1e-6)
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
    label_smooth_eps: float = option(0.0, "Softens class targets.", 0, 1)
    counters_per_class: tuple[int, ...] = option((), "Objects of each class; rare ones weigh more.")
    thresh: float = option(0.2, "For OpenCV alone, which drops class scores up to this.")

    def __post_init__(self) -> None:
        if self.mask and max(self.mask) >= (count := max(self.num, len(self.anchors) // 2)):
            problem = f"mask names anchor {max(self.mask)}, but there are {count}"
            raise self.error("mask", f"{problem} and they are counted from 0.")
        if len(self.counters_per_class) not in (0, self.classes):
            problem = f"counters_per_class needs {counted(self.classes, 'number')}, one a class."
            raise self.error("counters_per_class", problem)

    @property
    def own_anchors(self) -> tuple[int, ...]:
        return self.mask or super().own_anchors

    @property
    def class_weights(self) -> tuple[float, ...]:
        counts = [max(count, 1) for count in self.counters_per_class]
        commonest = max(counts, default=1)
        return tuple(min(commonest / count, self.max_delta) for count in counts)

    def warnings(self) -> list[str]:
        notes = super().warnings()
        if max(self.own_anchors) >= self.num:
            problem = f"mask goes past num={self.num}, so the further anchors are used too."
            notes.append(str(self.error("num", problem)))
        return notes

    def fractions(self, width: int, height: int) -> tuple[tuple[float, float], ...]:
        """The anchors for an input of this size. They keep their size in pixels."""
        return tuple((x / width, y / height) for x, y in self.anchor_pairs(self.anchors))


@dataclass(frozen=True, kw_only=True)
class Yolo(MaskedHead):
    """The head of YOLOv3 and its successors."""

    new_coords: bool = option(False, "Sizes are squares of an input that is already logistic.")
    focal_loss: bool = option(False, "Easy classes count for less.")
    show_details: bool = option(True, "Report 1 - overlap as the box cost, not squared deltas.")
    embedding_layer: int | None = option(
        None, "The layer with a vector for each slot, to track by."
    )
    track_history_size: int = option(5, "The tracker remembers this many frames.", 1, 10_000)
    sim_thresh: float = option(0.8, "The similarity at which a detection joins a track.")
    track_ciou_norm: float = option(0.01, "The share of overlap in that similarity.", 0, 1)
    dets_for_track: int = option(1, "A track gets its number after this many detections.", 0)
    dets_for_show: int = option(1, "It is shown from this many on.", 0)

    names = ("yolo",)
    inert: ClassVar = because(DEAD, "uc_normalizer beta1")

    def head(self, width: int, height: int) -> Head:
        anchors = self.fractions(width, height)
        return Head(anchors, self.own_anchors, self.classes, self.scale_x_y, self.new_coords)

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        self.require_channels(x)
        if self.embedding_layer is not None:
            self._check_embeddings(x, self.source(graph, "embedding_layer", self.embedding_layer))
        head = self.head(graph.request.width, graph.request.height)
        weight = self.delta_normalizer * net.loss_scale
        y = graph.add(YoloOutput, (x,), x.shape, head=head, delta_scale=weight)
        if graph.request.training and graph.request.training.adversarial:
            graph.add_loss(BoxLoss, y, kernel=yolo_deception, arguments={"head": head})
        elif graph.request.training:
            report = report_of(graph.origin.layer)
            how = {"head": head, "rules": self.rules(YoloRules), "report": report}
            graph.add_loss(BoxLoss, y, kernel=yolo_loss, arguments=how, filters=self._filters(net))
        return y

    def _check_embeddings(self, x: Value, vectors: Value) -> None:
        self.require_same_size("embedding_layer", x, vectors)
        if vectors.channels % len(self.own_anchors):
            channels = counted(vectors.channels, "channel")
            problem = f"the {channels} of layer {vectors.origin.layer} cannot be"
            raise self.error("embedding_layer", f"{problem} shared among this head's anchors.")

    def _filters(self, net: Net) -> DeltaFilters | None:
        strengths = (
            net.num_sigmas_reject_badlabels,
            net.badlabels_rejection_percentage,
            net.equidistant_point,
        )
        fields = self.box_fields + self.classes
        return DeltaFilters(*strengths, net.max_batches, fields) if any(strengths) else None


def report_of(layer: int) -> Carried:
    """Where a head's loss leaves its figures."""
    return Carried("report", layer, (4,))

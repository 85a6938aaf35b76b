"""Darknet's YOLO loss: a rule for the head's delta, and a cost that is only for display."""

from dataclasses import dataclass
from typing import Any

from darkloom.kernels.arrays import Array, namespace
from darkloom.kernels.portable.boxes import BoxPairs, area, centred
from darkloom.kernels.portable.target_assignment import Assignment, Slot, cells_of, focus, pick
from darkloom.kernels.portable.yolo import FIRST_CLASS, OBJECTNESS, Head
from darkloom.kernels.portable.yolo_box_delta import box_error, overlap_delta

_CONFIDENT_CLASS = 0.25


@dataclass(frozen=True)
class YoloRules:
    """The fields are the [yolo] options of the same names."""

    ignore_thresh: float
    truth_thresh: float
    iou_thresh: float
    iou_thresh_kind: str
    iou_loss: str
    iou_normalizer: float
    obj_normalizer: float
    cls_normalizer: float
    max_delta: float
    objectness_smooth: bool
    focal_loss: bool
    label_smooth_eps: float
    show_details: bool
    class_weights: tuple[float, ...]
    """From `counters_per_class`; empty without it."""
    class_map: tuple[int, ...]


def yolo_loss(
    x: Array, truth: Array, delta: Array, cost: Array, report: Array, head: Head, rules: YoloRules
) -> None:
    """`report` receives the mean IoU and number of responsible slots, and two shares of cost."""
    assignment = YoloAssignment(head.slots(x), head.slots(delta), truth, head, rules)
    assignment.assign_background()
    misfit, report[0], report[1] = assignment.assign_truths()
    if rules.iou_thresh < 1:
        assignment.share_box_deltas()
    scores = rules.obj_normalizer * (assignment.delta[..., OBJECTNESS:] ** 2).sum()
    everything = (delta**2).sum()
    report[2], report[3] = scores, everything - scores
    by_overlap = rules.iou_loss != "mse" and rules.show_details
    cost[...] = scores + rules.iou_normalizer * misfit if by_overlap else everything


def yolo_deception(x: Array, truth: Array, delta: Array, cost: Array, head: Head) -> None:
    head.slots(delta)[...] = deceive(head.slots(x), head)
    cost[...] = (delta**2).sum()


def deceive(fields: Array, head: Head) -> Any:
    """The delta of self-adversarial training: away from every object that the head sees."""
    xp = namespace(fields)
    neg_grad = xp.empty_like(fields)
    row, column, anchor = xp.indices(fields.shape[1:4])
    size = xp.sqrt(area(head.boxes(fields, row, column, anchor, fields.shape[1:3])[..., 2:]))
    sure = fields[..., FIRST_CLASS:] * fields[..., OBJECTNESS, None] > _CONFIDENT_CLASS
    found = sure.any(axis=-1, keepdims=True)
    neg_grad[..., :OBJECTNESS] = found * -fields[..., :OBJECTNESS]
    neg_grad[..., OBJECTNESS] = -fields[..., OBJECTNESS]
    neg_grad[..., FIRST_CLASS:] = found * (~sure - fields[..., FIRST_CLASS:])
    return neg_grad * size[..., None]


class YoloAssignment(Assignment):
    def __init__(
        self, fields: Array, delta: Array, truth: Array, head: Head, rules: YoloRules
    ) -> None:
        super().__init__(fields, delta, truth, head, rules.class_map)
        self.rules = rules
        self.weights = self.xp.asarray(rules.class_weights or (1.0,) * head.classes)[self.classes]

    def assign_background(self) -> None:
        """Push all objectness down, except where a prediction already fits some truth."""
        xp, rules = self.xp, self.rules
        self.delta[...] = 0
        self.delta[..., OBJECTNESS] = -rules.obj_normalizer * self.fields[..., OBJECTNESS]
        confident = self.fields[..., FIRST_CLASS:].max(axis=-1) > _CONFIDENT_CLASS
        candidates = confident if rules.truth_thresh >= 1 else xp.ones_like(confident)
        for slot, truth, iou in self.best_fits(candidates):
            ignored = confident[slot] & (iou > rules.ignore_thresh)
            self._spare(pick(slot, ignored), truth[ignored], iou[ignored])
            if rules.truth_thresh < 1:
                good = iou > rules.truth_thresh
                self._promote(pick(slot, good), truth[good], iou[good])

    def assign_truths(self) -> tuple[Any, Any, int]:
        """Train the responsible slots. Returns their mean lack of overlap, mean IoU and number."""
        slots, truths = self._responsible_slots()
        misfit = iou = 0
        for turn in self.turns(slots):
            slot, truth = pick(slots, turn), truths[turn]
            pairs = self._assign_boxes(slot, truth)
            misfit += (1 - pairs.overlap("giou" if self.rules.iou_loss == "giou" else "iou")).sum()
            iou += pairs.iou.sum()
            self._assign_objectness(slot, truth)
            self._assign_classes(slot, truth)
        return misfit / max(len(truths), 1), iou / max(len(truths), 1), len(truths)

    def share_box_deltas(self) -> tuple[Slot, Array]:
        """A slot that learns several classes takes the mean of their box deltas."""
        xp = self.xp
        has_box = (self.delta[..., :OBJECTNESS] != 0).any(axis=-1)
        slot = xp.nonzero(has_box & (self.delta[..., OBJECTNESS] != 0))
        labels = xp.maximum((self.delta[*slot, FIRST_CLASS:] > 0).sum(axis=1, keepdims=True), 1)
        self.delta[*slot, :OBJECTNESS] /= labels
        return slot, labels

    def _spare(self, slot: Slot, truth: Array, iou: Array) -> None:
        """Predictions above `ignore_thresh` are not background."""
        shortfall = (iou - self.fields[*slot, OBJECTNESS]) * self.rules.objectness_smooth
        self.delta[*slot, OBJECTNESS] = self.rules.obj_normalizer * shortfall

    def _assign_objectness(self, slot: Slot, truth: Array) -> None:
        at = (*slot, OBJECTNESS)
        neg_grad = self.weights[truth] * self.rules.obj_normalizer * (1 - self.fields[at])
        self.delta[at] = self.xp.where(self._keeps_objectness(slot), self.delta[at], neg_grad)

    def _keeps_objectness(self, slot: Slot) -> Any:
        return (self.delta[*slot, OBJECTNESS] != 0) & self.rules.objectness_smooth

    def _promote(self, slot: Slot, truth: Array, iou: Array) -> None:
        """Treat predictions above `truth_thresh` as responsible for the truth that they fit."""
        smooth = self.rules.objectness_smooth
        shortfall = (iou**2 if smooth else 1) - self.fields[*slot, OBJECTNESS]
        self.delta[*slot, OBJECTNESS] = self.rules.obj_normalizer * shortfall
        self._assign_classes(slot, truth)
        if smooth:
            at = (*slot, FIRST_CLASS + self.classes[truth])
            self.delta[at] = self.weights[truth] * (iou**2 - self.fields[at])
        self._assign_boxes(slot, truth)

    def _responsible_slots(self) -> tuple[Slot, Array]:
        """In the order of the truths, with the truth that each answers for."""
        xp, rules = self.xp, self.rules
        anchors, mask = xp.asarray(self.head.anchors, self.boxes.dtype), xp.asarray(self.head.mask)
        shapes = BoxPairs(centred(anchors), centred(self.boxes[:, None, 2:]))
        chosen = shapes.iou.argmax(axis=1)[:, None] == mask
        if rules.iou_thresh < 1:
            chosen |= shapes.overlap(rules.iou_thresh_kind)[:, mask] > rules.iou_thresh
        truth, anchor = xp.nonzero(chosen)
        row, column = cells_of(self.head.anchor_points(self.boxes[truth]), self.grid)
        return (self.pictures[truth], row, column, anchor), truth

    def _assign_boxes(self, slot: Slot, truth: Array) -> BoxPairs:
        rules, pairs = self.rules, self._pairs(slot, truth)
        weight = rules.iou_normalizer * self.weights[truth, None]
        if rules.iou_loss == "mse":
            neg_grad = weight * (2 - area(pairs.b[:, 2:]))[:, None] * self._box_error(slot, truth)
        else:
            fields = self.fields[*slot, :OBJECTNESS]
            neg_grad = self._capped(
                weight * overlap_delta(fields, pairs, rules.iou_loss, self.head)
            )
        self.delta[*slot, :OBJECTNESS] += neg_grad
        return pairs

    def _pairs(self, slot: Slot, truth: Array) -> BoxPairs:
        return BoxPairs(self.predicted(slot).astype("float64"), self.boxes[truth].astype("float64"))

    def _box_error(self, slot: Slot, truth: Array) -> Any:
        fields, cell = self.fields[*slot, :OBJECTNESS], self.xp.stack([slot[2], slot[1]], 1)
        anchors = self.head.own_anchors(fields)[slot[3]]
        return box_error(fields, self.boxes[truth], cell, anchors, self.grid, self.head)

    def _capped(self, neg_grad: Array) -> Any:
        most = self.rules.max_delta
        return self.xp.where(self.xp.isfinite(neg_grad), neg_grad, 0).clip(-most, most)

    def _assign_classes(self, slot: Slot, truth: Array) -> None:
        xp, rules = self.xp, self.rules
        scores, earlier = self.fields[*slot, FIRST_CLASS:], self.delta[*slot, FIRST_CLASS:]
        is_true = xp.arange(self.head.classes) == self.classes[truth, None]
        weight = self.weights[truth, None]
        smoothed = is_true * (1 - rules.label_smooth_eps) + rules.label_smooth_eps / 2 - scores
        if rules.focal_loss:
            fresh = (is_true - scores) * focus(scores[is_true][:, None])
        elif rules.class_weights:
            fresh = smoothed * xp.where(is_true, weight * rules.cls_normalizer, 1)
        else:
            fresh = smoothed
        # A slot that has been taught already keeps its other labels.
        taught = self._is_taught(earlier, is_true)[:, None]
        amended = xp.where(is_true, weight * smoothed, earlier)
        self.delta[*slot, FIRST_CLASS:] = xp.where(taught, amended, fresh)

    def _is_taught(self, earlier: Array, is_true: Array) -> Any:
        return earlier[is_true] != 0

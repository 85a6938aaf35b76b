"""Darknet's YOLO loss: a rule for the head's delta, and a cost that is only for display."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from darkloom.kernels.arrays import Array, namespace
from darkloom.kernels.portable.boxes import BoxPairs, centred
from darkloom.kernels.portable.yolo import FIRST_CLASS, OBJECTNESS, Head, listed_truth
from darkloom.kernels.portable.yolo_box_delta import overlap_delta, squared_error_delta

_CONFIDENT_CLASS = 0.25
_PAIRS_AT_ONCE = 1 << 18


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
    x: Array, truth: Array, delta: Array, cost: Array, head: Head, rules: YoloRules
) -> None:
    lesson = _Lesson(x, truth, delta, head, rules)
    lesson.teach_background()
    misfit = lesson.teach_truths()
    if rules.iou_thresh < 1:
        lesson.share_box_deltas()
    if rules.iou_loss == "mse" or not rules.show_details:
        cost[...] = (delta**2).sum()
    else:
        scores = (lesson.delta[..., OBJECTNESS:] ** 2).sum()
        cost[...] = rules.obj_normalizer * scores + rules.iou_normalizer * misfit


class _Lesson:
    """One batch. A `slot` is a tuple of index arrays: picture, row, column and anchor."""

    def __init__(self, x: Array, truth: Array, delta: Array, head: Head, rules: YoloRules) -> None:
        self.xp = xp = namespace(x)
        self.head, self.rules, self.grid = head, rules, x.shape[1:3]
        self.fields: Any = head.slots(x)
        self.delta: Any = head.slots(delta)
        self.pictures, self.boxes, self.classes = listed_truth(truth)
        if rules.class_map:
            self.classes = xp.asarray(rules.class_map)[self.classes]
        self.weights = xp.asarray(rules.class_weights or (1.0,) * head.classes)[self.classes]

    def teach_background(self) -> None:
        """Push all objectness down, except where a prediction already fits some truth."""
        xp, rules = self.xp, self.rules
        self.delta[...] = 0
        self.delta[..., OBJECTNESS] = -rules.obj_normalizer * self.fields[..., OBJECTNESS]
        confident = self.fields[..., FIRST_CLASS:].max(axis=-1) > _CONFIDENT_CLASS
        candidates = confident if rules.truth_thresh >= 1 else xp.ones_like(confident)
        for slot, truth, iou in self._best_fits(candidates):
            ignored = confident[slot] & (iou > rules.ignore_thresh)
            shortfall = iou - self.fields[*slot, OBJECTNESS] if rules.objectness_smooth else 0 * iou
            self.delta[*_pick(slot, ignored), OBJECTNESS] = (
                rules.obj_normalizer * shortfall[ignored]
            )
            if rules.truth_thresh < 1:
                good = iou > rules.truth_thresh
                self._promote(_pick(slot, good), truth[good], iou[good])

    def teach_truths(self) -> Any:
        """Train the slots responsible for each truth. Returns their mean lack of overlap."""
        xp, rules = self.xp, self.rules
        slots, truths = self._responsible_slots()
        misfit = 0
        for turn in _turns(xp.ravel_multi_index(slots, self.fields.shape[:4])):
            slot, truth = _pick(slots, turn), truths[turn]
            pairs = self._teach_boxes(slot, truth)
            misfit += (1 - pairs.overlap("giou" if rules.iou_loss == "giou" else "iou")).sum()
            at = (*slot, OBJECTNESS)
            pull = self.weights[truth] * rules.obj_normalizer * (1 - self.fields[at])
            if rules.objectness_smooth:
                pull = xp.where(self.delta[at] == 0, pull, self.delta[at])
            self.delta[at] = pull
            self._teach_classes(slot, truth)
        return misfit / max(len(truths), 1)

    def share_box_deltas(self) -> None:
        """A slot that learns several classes takes the mean of their box deltas."""
        xp = self.xp
        has_box = (self.delta[..., :OBJECTNESS] != 0).any(axis=-1)
        slot = xp.nonzero(has_box & (self.delta[..., OBJECTNESS] != 0))
        labels = (self.delta[*slot, FIRST_CLASS:] > 0).sum(axis=1, keepdims=True)
        self.delta[*slot, :OBJECTNESS] /= xp.maximum(labels, 1)

    def _predictions(self, slot: tuple[Array, ...]) -> Any:
        _, row, column, anchor = slot
        return self.head.boxes(self.fields[*slot, :OBJECTNESS], row, column, anchor, self.grid)

    def _best_fits(self, candidates: Array) -> Iterator[tuple[tuple[Array, ...], Any, Any]]:
        """Slots of one picture at a time, with the truth that each fits best and their IoU."""
        xp = self.xp
        for picture in xp.unique(self.pictures).tolist():
            (truths,) = xp.nonzero(self.pictures == picture)
            places = xp.nonzero(candidates[picture])
            slots = (xp.full_like(places[0], picture), *places)
            step = max(_PAIRS_AT_ONCE // len(truths), 1)
            for start in range(0, len(slots[0]), step):
                slot = _pick(slots, slice(start, start + step))
                iou = BoxPairs(self._predictions(slot)[:, None], self.boxes[truths]).iou
                yield slot, truths[iou.argmax(axis=1)], iou.max(axis=1)

    def _promote(self, slot: tuple[Array, ...], truth: Array, iou: Array) -> None:
        """Treat predictions above `truth_thresh` as responsible for the truth that they fit."""
        smooth = self.rules.objectness_smooth
        shortfall = (iou**2 if smooth else 1) - self.fields[*slot, OBJECTNESS]
        self.delta[*slot, OBJECTNESS] = self.rules.obj_normalizer * shortfall
        self._teach_classes(slot, truth)
        if smooth:
            at = (*slot, FIRST_CLASS + self.classes[truth])
            self.delta[at] = self.weights[truth] * (iou**2 - self.fields[at])
        self._teach_boxes(slot, truth)

    def _responsible_slots(self) -> tuple[tuple[Array, ...], Array]:
        """In the order of the truths, with the truth that each answers for."""
        xp, rules = self.xp, self.rules
        anchors, mask = xp.asarray(self.head.anchors, self.boxes.dtype), xp.asarray(self.head.mask)
        shapes = BoxPairs(centred(anchors), centred(self.boxes[:, None, 2:]))
        chosen = shapes.iou.argmax(axis=1)[:, None] == mask
        if rules.iou_thresh < 1:
            chosen |= shapes.overlap(rules.iou_thresh_kind)[:, mask] > rules.iou_thresh
        truth, anchor = xp.nonzero(chosen)
        row, column = (
            xp.clip(self.boxes[truth, axis] * cells, 0, cells - 1).astype("int64")
            for axis, cells in zip((1, 0), self.grid, strict=True)
        )
        return (self.pictures[truth], row, column, anchor), truth

    def _teach_boxes(self, slot: tuple[Array, ...], truth: Array) -> BoxPairs:
        xp, rules, head = self.xp, self.rules, self.head
        fields, boxes = self.fields[*slot, :OBJECTNESS], self.boxes[truth]
        pairs = BoxPairs(self._predictions(slot).astype("float64"), boxes.astype("float64"))
        weight = rules.iou_normalizer * self.weights[truth, None]
        if rules.iou_loss == "mse":
            cell, anchors = xp.stack([slot[2], slot[1]], 1), head.own_anchors(fields)[slot[3]]
            pull = weight * squared_error_delta(fields, boxes, cell, anchors, self.grid, head)
        else:
            pull = weight * overlap_delta(fields, pairs, rules.iou_loss, head)
            pull = xp.clip(xp.where(xp.isfinite(pull), pull, 0), -rules.max_delta, rules.max_delta)
        self.delta[*slot, :OBJECTNESS] += pull
        return pairs

    def _teach_classes(self, slot: tuple[Array, ...], truth: Array) -> None:
        xp, rules = self.xp, self.rules
        scores, earlier = self.fields[*slot, FIRST_CLASS:], self.delta[*slot, FIRST_CLASS:]
        is_true = xp.arange(self.head.classes) == self.classes[truth, None]
        weight = self.weights[truth, None]
        smoothed = is_true * (1 - rules.label_smooth_eps) + rules.label_smooth_eps / 2 - scores
        if rules.focal_loss:
            q = scores[is_true][:, None].astype("float64") + 1e-15
            fresh = (is_true - scores) * 0.5 * (1 - q) * (1 - q - 2 * q * xp.log(q))
        elif rules.class_weights:
            fresh = smoothed * xp.where(is_true, weight * rules.cls_normalizer, 1)
        else:
            fresh = smoothed
        # A slot that has been taught already keeps its other labels.
        taught = (earlier[is_true] != 0)[:, None]
        amended = xp.where(is_true, weight * smoothed, earlier)
        self.delta[*slot, FIRST_CLASS:] = xp.where(taught, amended, fresh)


def _pick(slots: tuple[Array, ...], which: Array | slice) -> tuple[Array, ...]:
    return tuple(index[which] for index in slots)


def _turns(keys: Array) -> Iterator[Array]:
    """Positions of each key's first occurrence, then of its second, and so on.

    Darknet visits truths one by one, and order matters where they share a slot. Within one
    turn no slot repeats, so a turn can be done all at once.
    """
    xp = namespace(keys)
    waiting = xp.arange(len(keys))
    while len(waiting):
        _, first = xp.unique(keys[waiting], return_index=True)
        yield waiting[first]
        waiting = xp.delete(waiting, first)

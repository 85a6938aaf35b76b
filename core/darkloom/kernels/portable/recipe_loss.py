"""Our recipe's loss on the heads' logits: CIoU and cross-entropy, on what SimOTA assigns."""

from dataclasses import dataclass
from math import pi
from typing import Any

from darkloom.kernels.arrays import Array, namespace
from darkloom.kernels.portable.activations import logistic
from darkloom.kernels.portable.boxes import TINY, BoxPairs
from darkloom.kernels.portable.simota import assign, predicted_boxes
from darkloom.kernels.portable.yolo import FIRST_CLASS, OBJECTNESS, Head, listed_truth


@dataclass(frozen=True)
class RecipeRules:
    box_weight: float
    objectness_weight: float


def recipe_loss(
    logits: tuple[Array, ...],
    truth: Array,
    deltas: tuple[Array, ...],
    matches: tuple[Array, ...],
    cost: Array,
    heads: tuple[Head, ...],
    rules: RecipeRules,
) -> None:
    """Box, class and objectness losses of all heads, for each positive slot on average.

    For the losses of shapes, `matches` gets two numbers for each (picture, row, column, anchor):
    the row of truth that the slot learns or -1, and the share of the cost that a slot has.
    """
    pictures, boxes, classes = listed_truth(truth)
    total, positives = 0, 0
    assigned = assign(logits, heads, pictures, boxes, classes)
    xp = namespace(truth)
    _, rows = xp.nonzero(truth[..., 2] > 0)
    for x, delta, match, head, own in zip(logits, deltas, matches, heads, assigned, strict=True):
        slot, which = xp.unravel_index(own[0], match.shape[:4]), own[1]
        match[..., 0] = -1
        match[..., 0][slot] = rows[which]
        total += _learn(x, delta, head, slot, boxes[which], classes[which], rules)
        positives += len(which)
    share = 1 / max(positives, len(truth))
    for delta, match in zip(deltas, matches, strict=True):
        delta *= share
        match[..., 1] = share
    cost[...] = total * share


def positives_of(matches: Array, truth: Array) -> tuple[tuple[Array, ...], Array, Array]:
    """The place of each slot that learns an object, that object's row, and the slot's share."""
    slot = namespace(matches).nonzero(matches[..., 0] >= 0)
    return slot, truth[slot[0], matches[slot][:, 0].astype("int64")], matches[slot][:, 1]


def _learn(
    x: Array,
    delta: Array,
    head: Head,
    slot: tuple[Array, ...],
    boxes: Array,
    classes: Array,
    rules: RecipeRules,
) -> Any:
    xp, grid = namespace(x), x.shape[1:3]
    fields, neg_grads = head.slots(x), head.slots(delta)
    own = fields[slot]
    pairs = BoxPairs(predicted_boxes(own[:, :OBJECTNESS], head, slot[1:], grid), boxes)
    slopes = box_slopes(own[:, :OBJECTNESS], pairs.a, head, grid)
    is_true = xp.arange(head.classes) == classes[:, None]
    neg_grad = xp.zeros_like(own)
    neg_grad[:, :OBJECTNESS] = rules.box_weight * _ciou_gradient(pairs) * slopes
    neg_grad[:, FIRST_CLASS:] = is_true - logistic(own[:, FIRST_CLASS:])
    delta[...] = 0
    neg_grads[slot] = neg_grad
    # Objectness learns how well the box fits, so that scores rank tight boxes first.
    fit = xp.zeros(fields.shape[:4], x.dtype)
    fit[slot] = pairs.iou
    neg_grads[..., OBJECTNESS] = rules.objectness_weight * (fit - logistic(fields[..., OBJECTNESS]))
    return (
        rules.box_weight * (1 - pairs.overlap("ciou")).sum()
        + cross_entropies(own[:, FIRST_CLASS:], is_true).sum()
        + rules.objectness_weight * cross_entropies(fields[..., OBJECTNESS], fit).sum()
    )


def box_slopes(logits: Array, boxes: Array, head: Head, grid: tuple[int, ...]) -> Array:
    """The derivative of each of a box's four numbers by its own logit."""
    squashed = logistic(logits)
    slopes: Array = squashed * (1 - squashed) * head.scale_xy
    slopes[:, :2] /= namespace(logits).asarray(grid[::-1], logits.dtype)
    slopes[:, 2:] = boxes[:, 2:] * (2 * (1 - squashed[:, 2:]) if head.new_coords else 1)
    return slopes


def _ciou_gradient(pairs: BoxPairs) -> Any:
    """By the centre and size of box `a`, holding the aspect term's weight constant."""
    xp, sides = pairs.xp, pairs.a[:, 2:]
    union, iou, diagonal = pairs.union[:, None], pairs.iou[:, None], pairs.diagonal[:, None]
    overlaps = (pairs.shared > 0).all(axis=1)[:, None]
    # An edge that moves outward widens the intersection if it is inside `b`, else the hull.
    inside_gain = overlaps * pairs.shared[:, ::-1] * (1 + iou) / union
    outside_gain = 2 * pairs.hull * pairs.distance[:, None] / diagonal
    low = xp.where(pairs.low > pairs.b_low, inside_gain, outside_gain)
    high = xp.where(pairs.high < pairs.b_high, inside_gain, outside_gain)
    centre = high - low + 2 * pairs.offset / diagonal
    turn = 8 / pi**2 * pairs.aspect_weight(pairs.iou) * pairs.angle / ((sides**2).sum(1) + TINY)
    reshape = turn[:, None] * xp.asarray([1, -1], sides.dtype) - iou / union
    return xp.concatenate([centre, (high + low) / 2 + reshape * sides[:, ::-1]], axis=1)


def cross_entropies(logits: Array, targets: Array) -> Any:
    # NumPy's logaddexp warns of a NaN, which should just reach the cost: the trainer looks there.
    xp = namespace(logits)
    return xp.maximum(logits, 0) - logits * targets + xp.log1p(xp.exp(-abs(logits)))

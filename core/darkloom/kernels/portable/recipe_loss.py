"""Our recipe's loss on the heads' logits: YOLOv5's target assignment, CIoU and cross-entropy."""

from dataclasses import dataclass
from math import pi
from typing import Any

from darkloom.kernels.arrays import Array, namespace
from darkloom.kernels.portable.activations import logistic
from darkloom.kernels.portable.boxes import TINY, BoxPairs, centred
from darkloom.kernels.portable.yolo import FIRST_CLASS, OBJECTNESS, Head, listed_truth


@dataclass(frozen=True)
class RecipeRules:
    box_weight: float
    anchor_ratio: float
    """An anchor learns every truth whose sides are within this factor of its own."""


def recipe_loss(
    logits: tuple[Array, ...],
    truth: Array,
    deltas: tuple[Array, ...],
    cost: Array,
    heads: tuple[Head, ...],
    rules: RecipeRules,
) -> None:
    """Box, class and objectness losses of all heads, for each positive slot on average."""
    pictures, boxes, classes = listed_truth(truth)
    suited = suited_anchors(boxes, heads, rules.anchor_ratio)
    total, positives = 0, 0
    for x, delta, head, chosen in zip(logits, deltas, heads, suited, strict=True):
        which, row, column, anchor = positive_slots(boxes, chosen, x.shape[1:3])
        slot = (pictures[which], row, column, anchor)
        total += _assign(x, delta, head, slot, boxes[which], classes[which], rules.box_weight)
        positives += len(which)
    share = 1 / max(positives, len(truth))
    for delta in deltas:
        delta *= share
    cost[...] = total * share


def suited_anchors(boxes: Array, heads: tuple[Head, ...], ratio: float) -> list[Array]:
    """For each head, a (truth, anchor) mask. Every truth gets at least its best anchor."""
    xp = namespace(boxes)
    anchors = xp.concatenate([head.own_anchors(boxes) for head in heads])
    sides = boxes[:, None, 2:]
    chosen = (xp.maximum(sides / anchors, anchors / sides) < ratio).all(axis=-1)
    best = BoxPairs(centred(anchors), centred(sides)).iou.argmax(axis=1)
    chosen[xp.arange(len(boxes)), best] = True
    masks = []
    for head in heads:
        masks.append(chosen[:, : len(head.mask)])
        chosen = chosen[:, len(head.mask) :]
    return masks


def positive_slots(boxes: Array, chosen: Array, grid: tuple[int, ...]) -> tuple[Array, ...]:
    """Truth, row, column and anchor: in the truth's own cell and its two nearest neighbours."""
    xp = namespace(boxes)
    truth, anchor = xp.nonzero(chosen)
    cells = xp.asarray(grid[::-1])
    centre = boxes[truth, :2] * cells
    home = xp.clip(centre, 0, cells - 1).astype("int64")
    toward = xp.where(centre - home < 0.5, -1, 1)
    cell = home + toward * xp.asarray([[0, 0], [1, 0], [0, 1]])[:, None]
    option, pair = xp.nonzero(((cell >= 0) & (cell < cells)).all(axis=-1))
    return truth[pair], cell[option, pair, 1], cell[option, pair, 0], anchor[pair]


def _assign(
    x: Array,
    delta: Array,
    head: Head,
    slot: tuple[Array, ...],
    boxes: Array,
    classes: Array,
    box_weight: float,
) -> Any:
    xp = namespace(x)
    fields, neg_grads = head.slots(x), head.slots(delta)
    own = fields[slot]
    predicted, slopes = _predict(own[:, :OBJECTNESS], head, slot, x.shape[1:3])
    pairs = BoxPairs(predicted, boxes)
    is_true = xp.arange(head.classes) == classes[:, None]
    neg_grad = xp.zeros_like(own)
    neg_grad[:, :OBJECTNESS] = box_weight * _ciou_gradient(pairs) * slopes
    neg_grad[:, FIRST_CLASS:] = is_true - logistic(own[:, FIRST_CLASS:])
    delta[...] = 0
    xp.add.at(neg_grads, slot, neg_grad)
    # Objectness learns how well the box fits, so that scores rank tight boxes first.
    fit = xp.zeros(fields.shape[:4], x.dtype)
    xp.maximum.at(fit, slot, pairs.iou)
    neg_grads[..., OBJECTNESS] = fit - logistic(fields[..., OBJECTNESS])
    return (
        box_weight * (1 - pairs.overlap("ciou")).sum()
        + _cross_entropy(own[:, FIRST_CLASS:], is_true)
        + _cross_entropy(fields[..., OBJECTNESS], fit)
    )


def _predict(
    logits: Array, head: Head, slot: tuple[Array, ...], grid: tuple[int, ...]
) -> tuple[Array, Array]:
    """The boxes, and the derivative of each of their four numbers by its own logit."""
    xp = namespace(logits)
    squashed = logistic(logits)
    fields = squashed * head.scale_xy - (head.scale_xy - 1) / 2
    fields[:, 2:] = squashed[:, 2:] if head.new_coords else xp.minimum(logits[:, 2:], 8)
    _, row, column, anchor = slot
    boxes = head.boxes(fields, row, column, anchor, grid)
    slopes = squashed * (1 - squashed) * head.scale_xy
    slopes[:, :2] /= xp.asarray(grid[::-1], logits.dtype)
    slopes[:, 2:] = boxes[:, 2:] * (2 * (1 - squashed[:, 2:]) if head.new_coords else 1)
    return boxes, slopes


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


def _cross_entropy(logits: Array, targets: Array) -> Any:
    # NumPy's logaddexp warns of a NaN, which should just reach the cost: the trainer looks there.
    xp = namespace(logits)
    return (xp.maximum(logits, 0) - logits * targets + xp.log1p(xp.exp(-abs(logits)))).sum()

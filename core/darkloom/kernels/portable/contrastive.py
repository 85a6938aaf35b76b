"""Darknet's rule for embeddings: those of one object attract, others of its class repel."""

from dataclasses import dataclass
from typing import Any

from darkloom.kernels.arrays import Array, namespace
from darkloom.kernels.portable.boxes import TINY, BoxPairs, centred
from darkloom.kernels.portable.target_assignment import Slot, cells_of, pick
from darkloom.kernels.portable.yolo import Head


@dataclass(frozen=True)
class ContrastRules:
    temperature: float
    weight: float
    max_delta: float
    most_negatives: int
    streams: int
    """Pictures in each time step. Only those of the same step are compared."""


def contrastive_loss(
    x: Array, truth: Array, delta: Array, cost: Array, head: Head, rules: ContrastRules
) -> None:
    """The truth's sixth column identifies each object, or is negative."""
    xp = namespace(x)
    slots, labels, identities = _samples(truth, head, x.shape[1:3])
    groups = slots[0] // rules.streams * head.classes + labels.astype("int64")
    delta[...] = 0
    for group in xp.unique(groups).tolist():
        slot = pick(slots, groups == group)
        vectors = head.slots(x)[slot].astype("float64")
        neg_grad = rules.weight * _neg_grad(vectors, identities[groups == group], rules)
        head.slots(delta)[slot] = neg_grad.clip(-rules.max_delta, rules.max_delta)
    cost[...] = (delta**2).sum()


def _samples(truth: Array, head: Head, grid: tuple[int, ...]) -> tuple[Slot, Any, Any]:
    """The slots in which a truth has its best anchor, with the last such truth's class and id."""
    xp = namespace(truth)
    picture, line = xp.nonzero((truth[..., 2] > 0) & (truth[..., 5] >= 0))
    rows = truth[picture, line]
    shapes = BoxPairs(centred(xp.asarray(head.anchors)), centred(rows[:, None, 2:4]))
    owned, anchor = xp.nonzero(shapes.iou.argmax(axis=1)[:, None] == xp.asarray(head.mask))
    picture, rows, anchor = picture[owned][::-1], rows[owned][::-1], anchor[::-1]
    row, column = cells_of(rows, grid)
    darknet_order = ((picture * len(head.mask) + anchor) * grid[0] + row) * grid[1] + column
    _, last = xp.unique(darknet_order, return_index=True)
    return pick((picture, row, column, anchor), last), rows[last, 4], rows[last, 5]


def _neg_grad(vectors: Array, identities: Array, rules: ContrastRules) -> Any:
    xp = namespace(vectors)
    lengths = xp.sqrt((vectors**2).sum(axis=1, keepdims=True)) + TINY
    cosines = (vectors / lengths) @ (vectors / lengths).T
    others, same = ~xp.eye(len(vectors), dtype=bool), identities[:, None] == identities
    powers = xp.exp((cosines - 1) / rules.temperature) * others
    rest = powers.sum(axis=0) - powers
    shares = xp.where(powers < rest, powers / xp.maximum(rest, 1e-300), 0.9999)
    positives = (same & others).sum(axis=1, keepdims=True)
    # Negatives are visited in order, once for each positive, until there have been enough.
    left = rules.most_negatives - (xp.cumsum(~same, axis=1) - 1)
    rounds = xp.ceil(left / xp.maximum((~same).sum(axis=1, keepdims=True), 1))
    weights = xp.where(same, others * (1 - shares), -shares * xp.clip(rounds, 0, positives))
    neg_grad = weights @ vectors - (weights * cosines).sum(axis=1, keepdims=True) * vectors
    return neg_grad / (xp.maximum(positives, 1) * rules.temperature * lengths)

"""Darknet's negative gradient for a predicted box, which moves it towards its truth.

For the IoU family this is not the true gradient. The rates in existing cfgs were tuned for
these formulas, so they are kept, odd signs and missing factors included.
"""

from math import pi
from typing import Any

from darkloom.kernels.arrays import Array, namespace
from darkloom.kernels.portable.boxes import TINY, BoxPairs, area
from darkloom.kernels.portable.yolo import Head


def box_error(
    fields: Array, truth: Array, cell: Array, anchors: Array, grid: tuple[int, ...], head: Head
) -> Any:
    """What the outputs lack to give the truth. `cell` holds each slot's column and row."""
    xp = namespace(fields)
    ratio = truth[:, 2:] / anchors
    offset = head.anchor_points(truth) * xp.asarray(grid[::-1]) - cell
    target = xp.concatenate([offset, xp.sqrt(ratio / 4) if head.new_coords else xp.log(ratio)], 1)
    return target - fields[:, :4]


def overlap_delta(fields: Array, pairs: BoxPairs, kind: str, head: Head, corner: int = 0) -> Any:
    """`corner` is -1 or 1 if the outputs place the first or last corner, not the centre."""
    xp = pairs.xp
    # Darknet lets the intersection of boxes that lie apart go on through zero.
    intersection = area(pairs.shared)[:, None]
    union = pairs.areas[:, None] - intersection
    apart = (pairs.shared <= 0).any(axis=1)[:, None]
    neg_grads = [_edges_neg_grad(pairs, intersection, union, apart, kind, low) for low in (1, -1)]
    delta = xp.concatenate(neg_grads, axis=1)
    if kind in ("diou", "ciou"):
        delta = xp.where(apart, 0, delta) + _distance_neg_grad(pairs)
    if kind == "ciou":
        weight = pairs.aspect_weight((intersection / (union + TINY))[:, 0])
        turn = (8 / pi**2 * weight * pairs.angle)[:, None]
        delta[:, 2:] += turn * pairs.a[:, :1:-1] * xp.asarray([1, -1])
    delta[:, :2] += corner * delta[:, 2:] / 2
    if not head.new_coords:
        delta[:, 2:] *= xp.exp(xp.minimum(fields[:, 2:4], 30))
    return delta


def _edges_neg_grad(
    pairs: BoxPairs, intersection: Array, union: Array, apart: Array, kind: str, low: int
) -> Any:
    """The derivative as an axis's high edge moves up, and its low edge up (`low` 1) or down (-1).

    The edges are added before dividing, since each alone can be far larger than their sum.
    """
    xp = pairs.xp
    above, below = pairs.high - pairs.b_high, pairs.b_low - pairs.low
    d_intersection = ((above < 0) - low * (below < 0)) * pairs.shared[:, ::-1]
    d_union = (1 - low) * pairs.a[:, :1:-1] - d_intersection
    neg_grad = (union * d_intersection - intersection * d_union) / (union**2 + TINY) * (union > 0)
    if kind != "giou":
        return neg_grad
    hull = area(pairs.hull)[:, None]
    d_hull = ((above > 0) - low * (below > 0)) * pairs.hull[:, ::-1]
    return xp.where(apart, 0, neg_grad) + (hull * d_union - union * d_hull) / (hull**2 + TINY)


def _distance_neg_grad(pairs: BoxPairs) -> Any:
    past_high, past_low = 1 * (pairs.high > pairs.b_high), 1 * (pairs.low < pairs.b_low)
    diagonal = pairs.diagonal[:, None]
    stretch = pairs.hull * pairs.distance[:, None] / diagonal
    centre = 2 * pairs.offset / diagonal - 2 * stretch * (past_high - past_low)
    return pairs.xp.concatenate([centre, stretch * (past_high + past_low)], axis=1)

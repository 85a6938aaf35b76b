"""SimOTA (Ge and others, 2021): an object is learnt by the slots that already predict it best.

Its candidates are the slots of the 3×3 cells around its centre, in every head. The better their
boxes fit, the more of them it gets. A slot that two objects claim goes to the one that it suits.
"""

from typing import NamedTuple

from darkloom.kernels.arrays import Array, namespace
from darkloom.kernels.portable.activations import logistic
from darkloom.kernels.portable.boxes import BoxPairs
from darkloom.kernels.portable.yolo import FIRST_CLASS, OBJECTNESS, Head

SIDE = 3
SUMMED_IOUS = 10
"""An object gets as many slots as this many of its best IoUs add up to, and at least one."""
IOU_WEIGHT = 3.0
OUTSIDE_COST = 100.0
"""For a cell whose middle is outside the box. It is more than any other cost can be."""
TINY_IOU, TINY_SCORE = 1e-8, 1e-9
LARGEST_LOG_GROWTH = 8


class Candidates(NamedTuple):
    """Arrays with a row for each truth. One that is off the map has an endless cost."""

    slots: Array
    """Their numbers in the head, counted through the whole batch."""
    ious: Array
    costs: Array


def assign(
    logits: tuple[Array, ...],
    heads: tuple[Head, ...],
    pictures: Array,
    boxes: Array,
    classes: Array,
) -> list[tuple[Array, Array]]:
    """For each head, the numbers of its positive slots, and the truth that each one learns."""
    xp = namespace(boxes)
    by_head = [_candidates(*it, pictures, boxes, classes) for it in zip(logits, heads, strict=True)]
    _, ious, costs = (xp.concatenate(it, axis=1) for it in zip(*by_head, strict=True))
    wanted = xp.maximum(xp.floor(xp.sort(ious, axis=1)[:, -SUMMED_IOUS:].sum(axis=1)), 1)
    ranks = xp.argsort(xp.argsort(costs, axis=1, kind="stable"), axis=1)
    is_claimed = (ranks < wanted[:, None]) & xp.isfinite(costs)
    positives = []
    for own in by_head:
        truths, places = xp.nonzero(is_claimed[:, : own.slots.shape[1]])
        is_claimed = is_claimed[:, own.slots.shape[1] :]
        order = xp.argsort(own.costs[truths, places], kind="stable")
        slots, cheapest = xp.unique(own.slots[truths, places][order], return_index=True)
        positives.append((slots, truths[order][cheapest]))
    return positives


def predicted_boxes(
    logits: Array, head: Head, slot: tuple[Array, ...], grid: tuple[int, ...]
) -> Array:
    """From the first four fields of these slots, each a row, a column and an anchor."""
    xp, squashed = namespace(logits), logistic(logits)
    fields = squashed * head.scale_xy - (head.scale_xy - 1) / 2
    sizes = xp.minimum(logits[..., 2:], LARGEST_LOG_GROWTH)
    fields[..., 2:] = squashed[..., 2:] if head.new_coords else sizes
    boxes: Array = head.boxes(fields, slot[0], slot[1], slot[2], grid)
    return boxes


def _candidates(x: Array, head: Head, pictures: Array, boxes: Array, classes: Array) -> Candidates:
    xp, grid, anchors = namespace(x), x.shape[1:3], len(head.mask)
    cells, places = xp.asarray(grid[::-1]), xp.arange(SIDE * SIDE * anchors)
    steps = xp.stack([places // anchors % SIDE, places // anchors // SIDE], axis=1) - SIDE // 2
    cell = xp.clip(boxes[:, None, :2] * cells, 0, cells - 1).astype("int64") + steps
    is_on_map = ((cell >= 0) & (cell < cells)).all(axis=-1)
    is_inside = (abs((cell + 0.5) / cells - boxes[:, None, :2]) < boxes[:, None, 2:] / 2).all(-1)
    cell = xp.clip(cell, 0, cells - 1)
    slot = pictures[:, None], cell[..., 1], cell[..., 0], places % anchors
    fields = head.slots(x)
    predicted = predicted_boxes(fields[..., :OBJECTNESS][slot], head, slot[1:], grid)
    score = logistic(fields[..., OBJECTNESS][slot])
    score *= logistic(fields[(*slot, FIRST_CLASS + classes[:, None])])
    # A diverged network must still get positives, so that its cost shows it.
    ious, score = xp.fmax(BoxPairs(predicted, boxes[:, None]).iou, 0), xp.fmax(score, 0)
    costs = -xp.log(score + TINY_SCORE) / 2 - IOU_WEIGHT * xp.log(ious + TINY_IOU)
    costs = xp.where(is_on_map, xp.where(is_inside, costs, costs + OUTSIDE_COST), xp.inf)
    numbers = ((slot[0] * grid[0] + slot[1]) * grid[1] + slot[2]) * anchors + slot[3]
    return Candidates(numbers, ious * is_on_map, costs)

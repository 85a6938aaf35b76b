"""The recipe's loss against the same thing written out one box at a time."""

from math import atan, exp, log, pi

import numpy as np
import pytest

from darkloom.kernels.portable.recipe_loss import RecipeRules, recipe_loss
from darkloom.kernels.portable.yolo import Head

ANCHORS = ((0.05, 0.08), (0.2, 0.1), (0.4, 0.6))
GRIDS = ((5, 7), (2, 3))
TRUTH = np.zeros((2, 4, 5))
TRUTH[0, :3] = [[0.31, 0.42, 0.1, 0.12, 1], [0.33, 0.44, 0.15, 0.1, 0], [0.98, 0.03, 0.9, 0.01, 1]]
TRUTH[1, :2] = [[0.6, 0.57, 0.5, 0.55, 0], [0.62, 0.55, 0.45, 0.6, 1]]  # They claim the same slots.


def sigmoid(x):
    return 1 / (1 + exp(-x))


def entropy(logit, target):
    return -target * log(sigmoid(logit)) - (1 - target) * log(sigmoid(-logit))


def compare(a, b):
    """IoU, the distance term and the aspect term."""
    ends = [[(it[n] - it[n + 2] / 2, it[n] + it[n + 2] / 2) for it in (a, b)] for n in (0, 1)]
    shared = np.prod([max(min(p[1], q[1]) - max(p[0], q[0]), 0) for p, q in ends])
    diagonal = sum((max(p[1], q[1]) - min(p[0], q[0])) ** 2 for p, q in ends)
    distance = ((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2) / diagonal
    aspect = 4 / pi**2 * (atan(b[2] / b[3]) - atan(a[2] / a[3])) ** 2
    return shared / (a[2] * a[3] + b[2] * b[3] - shared), distance, aspect


def predicted(logits, heads, slot):
    number, picture, row, column, anchor = slot
    head, (rows, columns) = heads[number], GRIDS[number]
    t = head.slots(logits[number])[picture, row, column, anchor]
    growth = [(2 * sigmoid(it)) ** 2 if head.new_coords else exp(it) for it in t[2:4]]
    x, y = (column + 4 * sigmoid(t[0]) - 1.5) / columns, (row + 4 * sigmoid(t[1]) - 1.5) / rows
    return (x, y, *np.multiply(growth, ANCHORS[head.mask[anchor]])), t


def claims(logits, heads, picture, box):
    """The cost and the slot of each candidate that this truth would have."""
    candidates, ious = [], []
    for number, (rows, columns) in enumerate(GRIDS):
        for row, column, anchor in np.ndindex(rows, columns, len(heads[number].mask)):
            if abs(row - int(box[1] * rows)) <= 1 and abs(column - int(box[0] * columns)) <= 1:
                slot = number, picture, row, column, anchor
                found, t = predicted(logits, heads, slot)
                ious.append(compare(found, box)[0])
                offset = abs(np.subtract([(column + 0.5) / columns, (row + 0.5) / rows], box[:2]))
                score = sigmoid(t[4]) * sigmoid(t[5 + int(box[4])])
                cost = -log(score + 1e-9) / 2 - 3 * log(ious[-1] + 1e-8)
                candidates.append((cost + 100 * (offset >= box[2:4] / 2).any(), slot))
    return sorted(candidates)[: max(1, int(sum(sorted(ious)[-10:])))]


def positives(logits, heads):
    bids = [
        (cost, slot, tuple(box))
        for picture, boxes in enumerate(TRUTH)
        for box in boxes[boxes[:, 2] > 0]
        for cost, slot in claims(logits, heads, picture, box)
    ]
    return {slot: box for _, slot, box in sorted(bids, reverse=True)}


def written_out(logits, heads, held):
    """`held` remembers what the gradient treats as constant, from the first call on."""
    total, fit = 0, {}
    for slot, box in held.setdefault("positives", positives(logits, heads)).items():
        found, t = predicted(logits, heads, slot)
        iou, distance, aspect = compare(found, box)
        fit[slot], weight = held.setdefault(slot, (iou, aspect / (1 - iou + aspect + 1e-6)))
        total += 4 * (1 - iou + distance + weight * aspect)
        total += sum(entropy(t[5 + label], int(label == box[4])) for label in (0, 1))
    for number, (x, head) in enumerate(zip(logits, heads, strict=True)):
        for slot, logit in np.ndenumerate(head.slots(x)[..., 4]):
            total += 1.5 * entropy(logit, fit.get((number, *slot), 0))
    return total / len(fit)


@pytest.mark.parametrize("new_coords", [False, True])
@pytest.mark.parametrize(("seed", "spread"), [(0, 1), (1, 0.3), (2, 0.1)])
def test_cost_and_gradient(new_coords, seed, spread):
    heads = tuple(Head(ANCHORS, mask, 2, 4.0, new_coords) for mask in [(0, 1), (2,)])
    random = np.random.default_rng(seed)
    shapes = [(2, *grid, 7 * len(head.mask)) for grid, head in zip(GRIDS, heads, strict=True)]
    logits, steps = ([random.normal(0, spread, shape) for shape in shapes] for _ in range(2))
    deltas, cost, held = [np.full(shape, np.nan) for shape in shapes], np.zeros(1), {}

    rules = RecipeRules(box_weight=4, objectness_weight=1.5)
    matches = [np.empty((*x.shape[:3], x.shape[3] // 7, 2)) for x in logits]
    recipe_loss(logits, TRUTH, deltas, matches, cost, heads, rules)

    assert cost[0] == pytest.approx(written_out(logits, heads, held))
    ahead, behind = (
        written_out([x + h * step for x, step in zip(logits, steps, strict=True)], heads, held)
        for h in (1e-6, -1e-6)
    )
    downhill = sum((delta * step).sum() for delta, step in zip(deltas, steps, strict=True))
    assert -downhill == pytest.approx((ahead - behind) / 2e-6, rel=1e-5)

"""The recipe's loss against the same thing written out one box at a time."""

from itertools import product
from math import atan, exp, log, pi

import numpy as np
import pytest

from darkloom.kernels.portable.recipe_loss import RecipeRules, recipe_loss
from darkloom.kernels.portable.yolo import Head

ANCHORS = ((0.05, 0.08), (0.2, 0.1), (0.4, 0.6))
GRIDS = ((5, 7), (2, 3))
TRUTH = np.zeros((2, 4, 5))
TRUTH[0, :3] = [[0.31, 0.42, 0.1, 0.12, 1], [0.33, 0.44, 0.15, 0.1, 0], [0.98, 0.03, 0.9, 0.01, 1]]
TRUTH[1, 0] = [0.6, 0.57, 0.5, 0.35, 0]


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


def positives(head, rows, columns):
    for picture, index in zip(*np.nonzero(TRUTH[..., 2]), strict=True):
        x, y, w, h, _ = box = TRUTH[picture, index]
        best = max(ANCHORS, key=lambda anchor: compare((0, 0, *anchor), (0, 0, w, h))[0])
        row, column = int(y * rows), int(x * columns)
        beside = column + (1 if x * columns % 1 >= 0.5 else -1)
        below = row + (1 if y * rows % 1 >= 0.5 else -1)
        for slot, (aw, ah) in enumerate(ANCHORS[it] for it in head.mask):
            if (aw, ah) == best or max(w / aw, aw / w, h / ah, ah / h) < 4:
                for i, j in [(row, column), (row, beside), (below, column)]:
                    if 0 <= i < rows and 0 <= j < columns:
                        yield (picture, i, j, slot), box, (aw, ah)


def written_out(logits, heads, held):
    """`held` remembers what the gradient treats as constant, from the first call on."""
    total, count = 0, 0
    for number, (x, head, (rows, columns)) in enumerate(zip(logits, heads, GRIDS, strict=True)):
        fields, fit = head.slots(x), {}
        for slot, box, anchor in positives(head, rows, columns):
            t = fields[slot]
            growth = [(2 * sigmoid(it)) ** 2 if head.new_coords else exp(it) for it in t[2:4]]
            cx, cy = (
                (slot[2] + 2 * sigmoid(t[0]) - 0.5) / columns,
                (slot[1] + 2 * sigmoid(t[1]) - 0.5) / rows,
            )
            iou, distance, aspect = compare((cx, cy, *np.multiply(growth, anchor)), box)
            constants = iou, aspect / (1 - iou + aspect + 1e-6)
            target, weight = held.setdefault((number, count), constants)
            fit[slot], count = max(fit.get(slot, 0), target), count + 1
            total += 4 * (1 - iou + distance + weight * aspect)
            total += sum(entropy(t[5 + label], int(label == box[4])) for label in (0, 1))
        slots = product(*map(range, fields.shape[:4]))
        total += sum(entropy(fields[slot][4], fit.get(slot, 0)) for slot in slots)
    return total / count


@pytest.mark.parametrize("new_coords", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_cost_and_gradient(new_coords, seed):
    heads = tuple(Head(ANCHORS, mask, 2, 2.0, new_coords) for mask in [(0, 1), (2,)])
    random = np.random.default_rng(seed)
    shapes = [(2, *grid, 7 * len(head.mask)) for grid, head in zip(GRIDS, heads, strict=True)]
    logits, steps = ([random.normal(size=shape) for shape in shapes] for _ in range(2))
    deltas, cost, held = [np.full(shape, np.nan) for shape in shapes], np.zeros(1), {}

    recipe_loss(logits, TRUTH, deltas, cost, heads, RecipeRules(box_weight=4, anchor_ratio=4))

    assert cost[0] == pytest.approx(written_out(logits, heads, held))
    ahead, behind = (
        written_out([x + h * step for x, step in zip(logits, steps, strict=True)], heads, held)
        for h in (1e-6, -1e-6)
    )
    downhill = sum((delta * step).sum() for delta, step in zip(deltas, steps, strict=True))
    assert -downhill == pytest.approx((ahead - behind) / 2e-6, rel=1e-5)

"""The recipe's loss: each head counts its positives and assigns targets. Then costs are summed."""

from math import prod

import numpy as np

from darkloom.kernels.arrays import Array
from darkloom.kernels.cuda.heads import head_record, slot_grid, suits_losses
from darkloom.kernels.cuda.launch import GpuWorkspace, Launch, Runnable, record
from darkloom.kernels.portable.recipe_loss import RecipeRules
from darkloom.kernels.portable.yolo import Head


def recipe_loss(
    workspace: GpuWorkspace,
    logits: tuple[Array, ...],
    truth: Array,
    deltas: tuple[Array, ...],
    cost: Array,
    heads: tuple[Head, ...],
    rules: RecipeRules,
) -> list[Runnable] | None:
    if not all(suits_losses(x, truth, delta) for x, delta in zip(logits, deltas, strict=True)):
        return None
    anchors = workspace.constant([it.anchors[i] for it in heads for i in it.mask], np.float32)
    grids = [slot_grid(head, x) for head, x in zip(heads, logits, strict=True)]
    pictures, blocks = len(truth), sum(map(prod, grids))
    sums = workspace.scratch((blocks + len(heads) * pictures,), np.float32)
    costs, counts = sums[:blocks], sums[blocks:].reshape(len(heads), pictures)
    weights = float(rules.box_weight), float(rules.anchor_ratio)
    counting: list[Runnable] = []
    assigning: list[Runnable] = []
    first_anchor = first_block = 0
    for x, delta, head, grid, count in zip(logits, deltas, heads, grids, counts, strict=True):
        own_rules = record(*weights, len(anchors), first_anchor)
        given = (truth, *truth.shape[1:], anchors, head_record(head, x), own_rules)
        counting.append(Launch("recipe_loss", "count_positives", (1, pictures), (*given, count)))
        arguments = (x, *given, counts, len(heads), delta, costs[first_block:])
        assigning.append(Launch("recipe_loss", "assign_recipe", grid, arguments))
        first_anchor, first_block = first_anchor + len(head.mask), first_block + prod(grid)
    return [*counting, *assigning, Launch("recipe_loss", "add_costs", 1, (costs, blocks, cost))]


BINDERS = (recipe_loss,)

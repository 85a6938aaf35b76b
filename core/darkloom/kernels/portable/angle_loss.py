"""The loss of a head's rotated boxes, whose fields `vision/parallelograms.py` explains.

The ellipses are compared as Gaussians, by their Kullback-Leibler divergence (Yang and others,
2021), which asks the more of the angle the thinner a box is. The phases are compared as vectors.
"""

from dataclasses import dataclass
from typing import Any

from darkloom.kernels.arrays import Array, namespace
from darkloom.kernels.portable.recipe_loss import box_slopes, positives_of
from darkloom.kernels.portable.simota import predicted_boxes
from darkloom.kernels.portable.yolo import OBJECTNESS, Head

SLANT, PHASE = 0, slice(1, 3)
FIRST_ANGLE_FIELD = 5
"""In a row of truth, after the box and class."""

_SOFTNESS = 0.01
"""Under a root, so that its slope stays finite at a perfect fit."""


@dataclass(frozen=True)
class AngleRules:
    divergence_weight: float
    phase_weight: float


def angle_loss(
    x: Array,
    logits: Array,
    truth: Array,
    matches: Array,
    delta: Array,
    logit_delta: Array,
    cost: Array,
    head: Head,
    rules: AngleRules,
) -> None:
    """`logits` are the [yolo]'s. Writes `delta`, and adds to `logit_delta` and `cost`."""
    xp, grid, (slot, truths, shares) = namespace(x), x.shape[1:3], positives_of(matches, truth)
    fields, wanted = head.slots(x)[slot], truths[:, FIRST_ANGLE_FIELD:]
    own = head.slots(logits)[slot][:, :OBJECTNESS]
    boxes = predicted_boxes(own, head, slot[1:], grid)
    divergence, by_box, by_slant = _divergence(boxes, fields[:, SLANT], truths, wanted[:, SLANT])
    distance = xp.sqrt(xp.maximum(divergence, 0) + _SOFTNESS)
    pull = -rules.divergence_weight * shares / (2 * distance * (1 + distance))
    error = wanted[:, PHASE] - fields[:, PHASE]
    length = xp.sqrt((error**2).sum(axis=1) + _SOFTNESS)
    by_phase = error * (rules.phase_weight * shares / length)[:, None]
    delta[...] = 0
    head.slots(delta)[slot] = xp.concatenate([(pull * by_slant)[:, None], by_phase], axis=1)
    by_logits = pull[:, None] * by_box * box_slopes(own, boxes, head, grid)
    head.slots(logit_delta)[..., :OBJECTNESS][slot] += by_logits
    costs = rules.divergence_weight * xp.log1p(distance) + rules.phase_weight * length
    cost += (shares * costs).sum()


def _divergence(boxes: Array, slant: Array, truths: Array, true_slant: Array) -> tuple[Any, ...]:
    """With its derivatives by the box and by the slant. Lengths count in true radii."""
    xp, sides = namespace(boxes), truths[:, 2:4]
    offset = 2 * (boxes[:, :2] - truths[:, :2]) / sides
    growth = xp.maximum(boxes[:, 2:] / sides, 1e-6)
    rho, true_rho = xp.tanh(slant)[:, None], xp.tanh(true_slant)[:, None]
    precision = xp.cosh(true_slant)[:, None] ** 2
    by_offset = precision * (offset - true_rho * offset[:, ::-1])
    by_growth = precision * (growth - true_rho * rho * growth[:, ::-1])
    divergence = ((offset * by_offset + growth * by_growth) / 2 - xp.log(growth)).sum(axis=1) - 1
    divergence += _log_cosh(slant) - _log_cosh(true_slant)
    by_box = xp.concatenate([2 * by_offset / sides, (by_growth - 1 / growth) / sides], axis=1)
    by_slant = rho - precision * true_rho * (1 - rho**2) * growth[:, :1] * growth[:, 1:]
    return divergence, by_box, by_slant[:, 0]


def _log_cosh(x: Array) -> Any:
    """Plus log 2, which cancels."""
    xp = namespace(x)
    return abs(x) + xp.log1p(xp.exp(-2 * abs(x)))

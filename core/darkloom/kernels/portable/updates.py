"""Optimisers, over flat arrays that hold every parameter of a network.

`controls` is a buffer, so that one plan serves every step: see `Controls` for its entries.
"""

from dataclasses import dataclass
from typing import NamedTuple

from darkloom.kernels.arrays import Array, namespace


class Controls(NamedTuple):
    rate: float
    step: int
    """Counted from 1."""
    ema_weight: float = 0.0
    """How far the moving average goes towards the new values."""


@dataclass(frozen=True)
class Segment:
    """A stretch of the flat arrays that learns. What no segment covers is left alone."""

    start: int
    stop: int
    rate: float = 1.0
    decay: float = 0.0
    clip: float = 0.0


@dataclass(frozen=True)
class AdamSettings:
    beta1: float
    beta2: float
    epsilon: float


def sgd(
    values: Array,
    gradient: Array,
    first_moment: Array,
    controls: Array,
    segments: tuple[Segment, ...],
    momentum: float,
    gradient_scale: float,
) -> None:
    for segment in segments:
        part = slice(segment.start, segment.stop)
        first_moment[part] *= momentum
        first_moment[part] += gradient_scale * gradient[part] - segment.decay * values[part]
        _move(values[part], controls[0] * first_moment[part], segment)
        gradient[part] = 0


def adam(
    values: Array,
    gradient: Array,
    first_moment: Array,
    second_moment: Array,
    controls: Array,
    segments: tuple[Segment, ...],
    settings: AdamSettings,
    gradient_scale: float,
) -> None:
    """Darknet's Adam, in which decay is part of the gradient."""
    for segment in segments:
        part = slice(segment.start, segment.stop)
        neg_grad = gradient_scale * gradient[part] - segment.decay * values[part]
        moments = first_moment[part], second_moment[part]
        direction = _adam_direction(neg_grad, *moments, controls[1], settings)
        _move(values[part], controls[0] * direction, segment)
        gradient[part] = 0


def adamw(
    values: Array,
    gradient: Array,
    first_moment: Array,
    second_moment: Array,
    controls: Array,
    segments: tuple[Segment, ...],
    settings: AdamSettings,
    norm_limit: float,
) -> None:
    """Adam with decay kept apart, on a gradient whose length is capped at `norm_limit`."""
    xp = namespace(values)
    shrink = norm_limit / xp.maximum(xp.sqrt((gradient**2).sum()), norm_limit)
    for segment in segments:
        part = slice(segment.start, segment.stop)
        neg_grad = shrink * gradient[part]
        moments = first_moment[part], second_moment[part]
        direction = _adam_direction(neg_grad, *moments, controls[1], settings)
        _move(values[part], controls[0] * (direction - segment.decay * values[part]), segment)
        gradient[part] = 0


def update_ema(values: Array, ema: Array, controls: Array) -> None:
    ema += controls[2] * (values - ema)


def _adam_direction(
    neg_grad: Array, first_moment: Array, second_moment: Array, step: Array, settings: AdamSettings
) -> Array:
    first_moment += (1 - settings.beta1) * (neg_grad - first_moment)
    second_moment += (1 - settings.beta2) * (neg_grad**2 - second_moment)
    size = (second_moment / (1 - settings.beta2**step)) ** 0.5 + settings.epsilon
    direction: Array = first_moment / (1 - settings.beta1**step) / size
    return direction


def _move(values: Array, change: Array, segment: Segment) -> None:
    values += segment.rate * change
    if segment.clip:
        namespace(values).clip(values, -segment.clip, segment.clip, out=values)

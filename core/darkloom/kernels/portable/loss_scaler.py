"""Deciding on the device whether an update may go ahead, and scaling the loss for float16.

Small derivatives vanish in float16 unless the loss is scaled up, and large ones overflow if it is
scaled too far. So the scale halves at each overflow, and doubles after many steps without one.
`first` is the scale to begin with, or 0 for a plan that is all float32 and is never scaled.
"""

from darkloom.kernels.arrays import Array, namespace

DOUBLINGS, STREAK = range(SCALER_SIZE := 2)
"""The entries of `scaler`. The streak counts good updates upwards, and dropped ones downwards."""
GROWTH_STREAK = 500
MOST_DOUBLINGS = 20
"""Either way."""


def scale_delta(delta: Array, scaler: Array, first: float) -> None:
    delta *= first * 2 ** scaler[DOUBLINGS]


def spoil_gradient(cost: Array, gradient: Array) -> None:
    """A cost that is not finite makes the gradient so too, for every process that shares it."""
    gradient[:1] += cost - cost


def unscale_and_check(gradient: Array, controls: Array, scaler: Array, first: float) -> None:
    """Undo the scale. If the gradient is not finite, zero it and the rate, so no weight moves."""
    doublings, streak = scaler.tolist()
    if first:
        gradient *= 1 / (first * 2**doublings)
    if namespace(gradient).isfinite(gradient).all():
        grows = streak + 1 >= GROWTH_STREAK
        doublings, streak = doublings + grows, 0 if grows else max(streak, 0) + 1
    else:
        gradient[...] = controls[0] = 0
        doublings, streak = doublings - 1, min(streak, 0) - 1
    scaler[DOUBLINGS] = max(-MOST_DOUBLINGS, min(doublings, MOST_DOUBLINGS))
    scaler[STREAK] = streak

"""Batch statistics that are pooled over the subdivisions of an iteration."""

from darkloom.kernels.arrays import Array, namespace
from darkloom.kernels.portable.clock import SUBDIVISION


def measure_across_batches(
    x: Array,
    mean: Array,
    variance: Array,
    rolling_mean: Array,
    rolling_variance: Array,
    rate: float,
    moments: Array,
    clock: Array,
) -> None:
    """`moments` holds the mean and the mean square of the subdivisions so far."""
    xp, count = namespace(x), x.size // x.shape[-1]
    first = x.mean(axis=(0, 1, 2), dtype="float64")
    second = (x**2).sum(axis=(0, 1, 2), dtype="float64") / max(count - 1, 1)
    earlier = xp.where(clock[SUBDIVISION] > 0, moments, 0) * clock[SUBDIVISION]
    latest = xp.stack([first, xp.maximum(second, first**2)])
    moments[...] = (earlier + latest) / (clock[SUBDIVISION] + 1)
    mean[...], variance[...] = moments[0], xp.maximum(moments[1] - moments[0] ** 2, 0)
    rolling_mean += rate * (mean - rolling_mean)
    rolling_variance += rate * (variance - rolling_variance)

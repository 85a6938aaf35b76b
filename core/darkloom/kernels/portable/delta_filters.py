"""Late in a training, drop the deltas that are so large that their labels are probably wrong,
or so small that they teach nothing."""

from dataclasses import dataclass

from darkloom.kernels.arrays import Array, namespace
from darkloom.kernels.portable.clock import ITERATION

_RATE = 0.01
LARGEST, MEAN, DEVIATION, LIMIT = range(4)
"""The places in a filter's memory: three running averages and a threshold."""


@dataclass(frozen=True)
class DeltaFilters:
    sigmas: float
    percentage: float
    small_from: int
    last_iteration: int
    fields: int
    """Of each slot."""


def filter_deltas(delta: Array, memory: Array, clock: Array, filters: DeltaFilters) -> None:
    iteration, start = int(clock[ITERATION]), max(filters.last_iteration * 3 // 4, 1)
    drops_large = iteration > start and (filters.sigmas or filters.percentage)
    drops_small = 0 < filters.small_from < iteration
    if not (drops_large or drops_small) or not delta.any():
        return
    xp, values = namespace(delta), delta[delta != 0]
    largest = abs(values).max()
    memory[LARGEST] += xp.where(memory[LARGEST] == 0, 1, _RATE) * (largest - memory[LARGEST])
    small = 1.4 * memory[MEAN]
    memory[MEAN] += _RATE * (abs(values).mean() - memory[MEAN])
    if drops_large and filters.sigmas:
        final = memory[MEAN] + filters.sigmas * memory[DEVIATION]
        deviation = xp.sqrt(((values - memory[MEAN]) ** 2).mean())
        memory[DEVIATION] += _RATE * (deviation - memory[DEVIATION])
        sinking = memory[LARGEST] - (iteration - start) / start * abs(memory[LARGEST] - final)
        delta *= abs(delta) <= xp.maximum(final, sinking)
        small = 1 * memory[MEAN]
    if drops_large and filters.percentage:
        _drop_percentage(delta, memory, filters)
    if drops_small:
        remaining = max(filters.last_iteration - filters.small_from, 1)
        delta *= abs(delta) >= small * (iteration - filters.small_from) / remaining


def _drop_percentage(delta: Array, memory: Array, filters: DeltaFilters) -> None:
    """The threshold creeps towards the level that drops the wanted share of slots."""
    xp = namespace(delta)
    limit = xp.where(memory[LIMIT] == 0, memory[LARGEST], memory[LIMIT])
    dropped = abs(delta) > limit
    too_many = 100 * filters.fields * dropped.sum() > filters.percentage * (delta != 0).sum()
    memory[LIMIT] = limit + xp.where(too_many, 0.01, -0.01 * (limit > 0.01))
    delta *= ~dropped

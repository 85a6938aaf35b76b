"""Where a training stands. Kernels read it from a buffer, so that one plan serves every step."""

from typing import NamedTuple


class TrainingProgress(NamedTuple):
    iteration: int
    """How many are finished."""
    seen: int
    """Pictures so far, those of this pass included."""
    subdivision: int
    """Counted from 0 in each iteration."""


ITERATION, SEEN, SUBDIVISION = range(3)

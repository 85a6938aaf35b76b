"""Muon (Jordan and others, 2024): a matrix of weights moves along its orthogonalised momentum.

A few directions dominate a layer's gradient. With all its singular values brought near 1, the
others are learnt as quickly.
"""

from dataclasses import dataclass, replace
from math import sqrt

from darkloom.kernels.arrays import Array, namespace

NEWTON_SCHULZ_STEPS = 3
BLOCK_ROWS = 64
QUINTIC = (3.4445, -4.775, 2.0315)
"""Each step turns a singular value s into a·s + b·s³ + c·s⁵."""
LEAST_SQUARES = 1e-16
"""Added to the momentum's sum of squares, so that one of zeros stays so."""


@dataclass(frozen=True)
class Matrix:
    """Where it begins in the flat arrays, in which it lies row by row."""

    start: int
    rows: int
    columns: int
    rate: float = 1.0
    decay: float = 0.0

    @property
    def long(self) -> int:
        return max(self.rows, self.columns)

    @property
    def short(self) -> int:
        return min(self.rows, self.columns)

    @property
    def gain(self) -> float:
        """It brings the entries of an orthogonal matrix to about 1, like those of Adam's step."""
        return sqrt(self.long)

    def in_blocks(self) -> list["Matrix"]:
        """Orthogonalised one by one, they learn as well as the whole at a fraction of the work."""
        if self.short <= BLOCK_ROWS:
            return [self]
        return [
            replace(
                self, start=self.start + row * self.columns, rows=min(BLOCK_ROWS, self.rows - row)
            )
            for row in range(0, self.rows, BLOCK_ROWS)
        ]


def muon(values: Array, first_moment: Array, controls: Array, matrices: tuple[Matrix, ...]) -> None:
    """It only reads the momentum, which AdamW keeps for segments with a rate of 0."""
    for it in matrices:
        part = slice(it.start, it.start + it.rows * it.columns)
        weights, moment = (a[part].reshape(it.rows, it.columns) for a in (values, first_moment))
        if it.rows < it.columns:
            weights, moment = weights.T, moment.T
        direction = it.gain * _orthogonalised(moment)
        weights += controls[0] * it.rate * (direction - it.decay * weights)


def _orthogonalised(tall: Array) -> Array:
    a, b, c = QUINTIC
    x: Array = tall / namespace(tall).sqrt((tall**2).sum() + LEAST_SQUARES)
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = x.T @ x
        x = a * x + x @ (b * gram + c * (gram @ gram))
    return x

"""The numbers behind the charts of class balance, box sizes and box positions."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from darkloom.datasets.box_table import BoxTable
from darkloom.datasets.records import Split

GRID = 32
SIZE_EDGES = 2 ** np.linspace(-8, 0, 25)
"""The edges of `Statistics.sizes`, as shares of an input's side: three bins for each doubling."""

Balance: TypeAlias = dict[int, dict[Split, int]]
"""Labels by class id and split. A class that has none is absent."""


@dataclass(frozen=True)
class Statistics:
    balance: Balance
    sizes: NDArray[np.int64]
    """Boxes by their size at a network's input. The first bin also holds all that are smaller."""
    positions: NDArray[np.int64]
    """Boxes by where their centres lie, on a square grid: [row from the top, column]."""


def measure(boxes: BoxTable, sizes: NDArray[np.float64]) -> Statistics:
    """`sizes` are shares of the input's side."""
    cells = boxes.class_ids.astype(np.int64) * len(Split) + boxes.splits
    balance: Balance = {}
    for cell, count in zip(*np.unique(cells, return_counts=True), strict=True):
        class_id, split = divmod(int(cell), len(Split))
        balance.setdefault(class_id, dict.fromkeys(Split, 0))[list(Split)[split]] = int(count)
    bins = np.searchsorted(SIZE_EDGES[1:-1], sizes, side="right")
    centres = (boxes.corners[:, :2] + boxes.corners[:, 2:]) / (2 * boxes.picture_sizes)
    column, row = (centres * GRID).astype(np.int32).clip(0, GRID - 1).T
    return Statistics(
        balance,
        np.bincount(bins, minlength=len(SIZE_EDGES) - 1),
        np.bincount(row * GRID + column, minlength=GRID * GRID).reshape(GRID, GRID),
    )

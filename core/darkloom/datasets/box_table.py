"""Many boxes as columns, for checks and charts that must cope with a million."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from darkloom.datasets.records import Split


@dataclass(frozen=True)
class BoxTable:
    """Each array has a row for each box."""

    ids: NDArray[np.int32]
    picture_ids: NDArray[np.int32]
    class_ids: NDArray[np.int32]
    corners: NDArray[np.float32]
    """Left, top, right and bottom, in pixels."""
    picture_sizes: NDArray[np.float32]
    """Width and height."""
    splits: NDArray[np.int8]
    """Counting along `Split`."""
    is_done: NDArray[np.bool_]
    """Whether its picture is done."""
    must_be_found: NDArray[np.bool_]
    """Neither a crowd nor difficult."""

    def lie_in(self, split: Split) -> NDArray[np.bool_]:
        return np.asarray(self.splits == list(Split).index(split))

    @property
    def sides(self) -> NDArray[np.float32]:
        return self.corners[:, 2:] - self.corners[:, :2]

"""Gathering linked items into families, many links at a time."""

import numpy as np
from numpy.typing import NDArray


def join(
    families: NDArray[np.intp], first: NDArray[np.intp], second: NDArray[np.intp]
) -> NDArray[np.intp]:
    """Merge the families of each pair. Each item names the lowest index in its family."""
    while np.any(families[first] != families[second]):
        a, b, families = families[first], families[second], families.copy()
        np.minimum.at(families, np.maximum(a, b), np.minimum(a, b))
        while not np.array_equal(families, shorter := families[families]):
            families = shorter
    return families

"""Gathering linked items into clusters, many links at a time."""

import numpy as np
from numpy.typing import NDArray


def join(
    clusters: NDArray[np.intp], first: NDArray[np.intp], second: NDArray[np.intp]
) -> NDArray[np.intp]:
    """Merge the clusters of each pair. Each item names the lowest index in its cluster."""
    while np.any(clusters[first] != clusters[second]):
        a, b, clusters = clusters[first], clusters[second], clusters.copy()
        np.minimum.at(clusters, np.maximum(a, b), np.minimum(a, b))
        while not np.array_equal(clusters, shorter := clusters[clusters]):
            clusters = shorter
    return clusters

"""Gathering linked items into clusters, many links at a time."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from darkloom.grouping import Member, grouped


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


def components(items: Sequence[Member], links: Sequence[tuple[int, int]]) -> list[list[Member]]:
    """The groups that chains of links make. A link is two places among the items."""
    roots = join(np.arange(len(items)), *np.array(links, np.intp).reshape(-1, 2).T)
    return list(grouped(zip(roots.tolist(), items, strict=True)).values())

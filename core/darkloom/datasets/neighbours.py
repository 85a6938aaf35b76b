"""The nearest neighbours of many sketches, in n log n time, by a forest of random projections.

Each node first takes away what its sketches have in common, such as a fixed camera's background,
so that they are told apart by the little that is left.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from darkloom.progress import OnProgress
from darkloom.vision.fingerprints import SKETCH_SIDE, standardised

Indices: TypeAlias = NDArray[np.intp]

LEAF = 1024
"""So few are all compared with each other."""
TREES = 4
NEIGHBOURS = 3
_PLANES = 4
_ROWS_AT_ONCE = 2048
_ROWS_FOR_A_MEDIAN = 63


@dataclass(frozen=True)
class ProjectionForest:
    """Each array has a row for each sketch."""

    sketches: NDArray[np.uint8]
    reach: Indices
    """Its neighbours are sought among the rows before this one."""
    kinds: Indices
    """Pictures that were saved alike share their artefacts, and would crowd out their originals.
    So each gets `NEIGHBOURS` of its own kind, and as many of other kinds."""

    def pairs(self, among: int, on_progress: OnProgress) -> tuple[Indices, Indices]:
        """Rows and their neighbours among the first `among` rows, the closest pairs first."""
        queries, candidates = np.flatnonzero(self.reach), np.arange(among)
        trees, random = 1 if among <= LEAF else TREES, np.random.default_rng(0)
        found, done = [np.empty((3, 0))], 0
        for _ in range(trees):
            for some, others in self._leaves(queries, candidates, random):
                on_progress("Looking for copies", done := done + len(some), trees * len(queries))
                found.append(self._nearest(some, others))
        rows, neighbours, distances = np.concatenate(found, axis=1)
        _, unique = np.unique(rows * among + neighbours, return_index=True)
        order = unique[np.argsort(distances[unique], kind="stable")]
        return rows[order].astype(np.intp), neighbours[order].astype(np.intp)

    def _leaves(
        self, queries: Indices, candidates: Indices, random: np.random.Generator
    ) -> Iterator[tuple[Indices, Indices]]:
        if not (len(queries) and len(candidates)):
            return
        if len(candidates) <= LEAF:
            yield from ((part, candidates) for part in _parts(queries))
            return
        sample = random.choice(candidates, _ROWS_FOR_A_MEDIAN, replace=False)
        common = np.median(standardised(self.sketches[sample]), axis=0)
        planes = random.standard_normal((SKETCH_SIDE**2, _PLANES), np.float32)
        rows = np.union1d(queries, candidates)
        sides = np.concatenate([self._sides(part, common, planes) for part in _parts(rows)])
        query_sides = sides[np.searchsorted(rows, queries)]
        candidate_sides = sides[np.searchsorted(rows, candidates)]
        for side in np.unique(query_sides):
            there = candidates[candidate_sides == side]
            # Sketches that no plane parts are the same, so any of them will do.
            there = there[:LEAF] if len(there) == len(candidates) else there
            yield from self._leaves(queries[query_sides == side], there, random)

    def _sides(
        self, rows: Indices, common: NDArray[np.float32], planes: NDArray[np.float32]
    ) -> NDArray[np.uint8]:
        own = standardised(self.sketches[rows]) - common
        own *= np.abs(own)  # A defect in one cell must outweigh the noise in all the others.
        return np.packbits(own @ planes > 0, axis=1)[:, 0]

    def _nearest(self, queries: Indices, candidates: Indices) -> NDArray[np.float64]:
        a, b = (standardised(self.sketches[rows]) for rows in (queries, candidates))
        centre = b.mean(axis=0)  # Or rounding would swamp the small differences in a crowd.
        a, b = a - centre, b - centre
        squared = np.square(a).sum(axis=1)[:, None] + np.square(b).sum(axis=1) - 2 * a @ b.T
        squared[candidates >= self.reach[queries, None]] = np.inf
        is_alike, found = self.kinds[queries, None] == self.kinds[candidates], []
        for is_wanted in filter(np.any, (is_alike, ~is_alike)):
            left, every = np.where(is_wanted, squared, np.inf), np.arange(len(queries))
            for _ in range(NEIGHBOURS):
                nearest = left.argmin(axis=1)
                found.append(np.stack([queries, candidates[nearest], left[every, nearest]]))
                left[every, nearest] = np.inf
        pairs = np.concatenate(found, axis=1)
        return np.asarray(pairs[:, np.isfinite(pairs[2])])


def _parts(rows: Indices) -> list[Indices]:
    return np.array_split(rows, len(rows) // _ROWS_AT_ONCE + 1)

"""Finding the near duplicates among n pictures in n log n time.

Each round sorts the hashes by a random choice of their bits, which brings similar ones together,
and compares each with the next few. A pair that one round parts, another will almost surely join.
"""

import numpy as np
from numpy.typing import NDArray

from darkloom.datasets.families import join
from darkloom.progress import OnProgress, unwatched
from darkloom.vision.fingerprints import (
    HASH_BYTES,
    MOST_DIFFERENT_BITS,
    Fingerprints,
    sketches_match,
)

ROUNDS = 64
NEIGHBOURS = 8
_KEY_BITS = 32
_PAIRS_AT_ONCE = 4_096


def find_families(
    fingerprints: Fingerprints, on_progress: OnProgress = unwatched
) -> NDArray[np.intp]:
    """For each picture, the index of the first that a chain of near duplicates joins it to."""
    hashes = np.ascontiguousarray(fingerprints[:, :HASH_BYTES])
    bits = np.ascontiguousarray(np.unpackbits(hashes, axis=1).T)
    families, random = np.arange(len(hashes)), np.random.default_rng(0)
    for done in range(ROUNDS):
        on_progress("Looking for duplicates", done, ROUNDS)
        keys = np.zeros(len(hashes), np.uint32)
        for bit in random.choice(len(bits), _KEY_BITS, replace=False):
            keys = keys << 1 | bits[bit]
        first, second = _close_neighbours(hashes.view(np.uint64), np.argsort(keys, kind="stable"))
        for start in range(0, len(first), _PAIRS_AT_ONCE):
            a, b = first[start : start + _PAIRS_AT_ONCE], second[start : start + _PAIRS_AT_ONCE]
            is_new = families[a] != families[b]
            a, b = a[is_new], b[is_new]
            match = sketches_match(fingerprints[a], fingerprints[b])
            families = join(families, a[match], b[match])
    return families


def are_near_duplicates(first: Fingerprints, second: Fingerprints) -> NDArray[np.bool_]:
    """For each pair of rows."""
    different = np.bitwise_count(first[:, :HASH_BYTES] ^ second[:, :HASH_BYTES]).sum(axis=1)
    is_close: NDArray[np.bool_] = different <= MOST_DIFFERENT_BITS
    return is_close & sketches_match(first, second)


def _close_neighbours(
    hashes: NDArray[np.uint64], order: NDArray[np.intp]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    words, first, second = np.ascontiguousarray(hashes[order].T), [], []
    for gap in range(1, NEIGHBOURS + 1):
        different = np.bitwise_count(words[:, gap:] ^ words[:, :-gap]).sum(axis=0, dtype=np.uint16)
        close = np.flatnonzero(different <= MOST_DIFFERENT_BITS)
        first.append(order[close])
        second.append(order[close + gap])
    return np.concatenate(first), np.concatenate(second)

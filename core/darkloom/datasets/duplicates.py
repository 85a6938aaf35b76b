"""Finding the near duplicates among n pictures in n log n time, flipped and turned ones too.

Each round sorts their perceptual hashes by a random choice of bits, which brings similar ones
together, and compares each with the next few. A pair that one round parts, another will almost
surely join. Coarse sketches then tell the same view from a fixed camera's view of another object.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from darkloom.datasets.union_find import join
from darkloom.progress import OnProgress, unwatched
from darkloom.vision.fingerprints import (
    SKETCH_SIDE,
    SYMMETRIES,
    Fingerprints,
    canonical_symmetries,
    each_turned,
    turned,
)

ROUNDS = 64
NEIGHBOURS = 8
MOST_DIFFERENT_BITS = 36
"""Of 256. Unrelated pictures differ in about 128, and views of one subject in 80 or more."""
MOST_DIFFERENT_GREY = 16
"""In any one cell of the coarse sketches, once their brightness and contrast are matched."""
_MOST_DIFFERENT_BRIGHTNESS = 64
_SIDE = 16
_KEY_BITS = 32
_AT_ONCE = 4_096
_SYMMETRY_MARGIN = 0.04


def find_clusters(
    fingerprints: Fingerprints, on_progress: OnProgress = unwatched
) -> NDArray[np.intp]:
    """For each picture, the index of the first that a chain of near duplicates joins it to."""
    owners, symmetries = canonical_symmetries(fingerprints["sketch"], _SYMMETRY_MARGIN)
    parts = np.array_split(np.arange(len(owners)), len(owners) // _AT_ONCE + 1)
    views = (each_turned(fingerprints["sketch"], owners[it], symmetries[it]) for it in parts)
    hashes, coarse = map(np.concatenate, zip(*map(_summaries, views), strict=True))
    bits = np.ascontiguousarray(np.unpackbits(hashes, axis=1).T)
    clusters, random = np.arange(len(fingerprints)), np.random.default_rng(0)
    for done in range(ROUNDS):
        on_progress("Looking for duplicates", done, ROUNDS)
        keys = np.zeros(len(hashes), np.uint32)
        for bit in random.choice(len(bits), _KEY_BITS, replace=False):
            keys = keys << 1 | bits[bit]
        first, second = _close_neighbours(hashes.view(np.uint64), np.argsort(keys, kind="stable"))
        for start in range(0, len(first), _AT_ONCE):
            a, b = first[start : start + _AT_ONCE], second[start : start + _AT_ONCE]
            is_new = clusters[owners[a]] != clusters[owners[b]]
            a, b = a[is_new], b[is_new]
            match = _match(coarse[a], coarse[b])
            clusters = join(clusters, owners[a[match]], owners[b[match]])
    return clusters


def are_near_duplicates(pair: Fingerprints) -> bool:
    first, second = pair["sketch"]
    hashes, coarse = _summaries(np.stack([first, *(turned(second, it) for it in SYMMETRIES)]))
    is_close = np.bitwise_count(hashes[1:] ^ hashes[0]).sum(axis=1) <= MOST_DIFFERENT_BITS
    return bool((is_close & _match(coarse[1:], coarse[[0] * len(SYMMETRIES)])).any())


def _summaries(sketches: NDArray[np.uint8]) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """The perceptual hash of each, and its coarse sketch as a row."""
    cosines = cv2.dct(np.eye(SKETCH_SIDE, dtype=np.float32), flags=cv2.DCT_ROWS)[:, :_SIDE]
    waves = (cosines.T @ sketches @ cosines).reshape(-1, _SIDE**2)
    hashes = np.packbits(waves > np.median(waves, axis=1, keepdims=True), axis=1)
    quarters = (sketches[:, y::2, x::2].astype(np.uint16) for y in (0, 1) for x in (0, 1))
    return hashes, (np.add.reduce([*quarters]) // 4).astype(np.uint8).reshape(-1, _SIDE**2)


def _match(first: NDArray[np.uint8], second: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """For each pair of coarse sketches."""
    sketches = np.stack([first, second]).astype(np.float32)
    brightness = sketches.mean(axis=2, keepdims=True)
    contrast = sketches.std(axis=2, keepdims=True) + 1
    a, b = (sketches - brightness) * (contrast.mean(axis=0) / contrast)
    is_as_bright = np.abs(brightness[0] - brightness[1])[:, 0] <= _MOST_DIFFERENT_BRIGHTNESS
    matches: NDArray[np.bool_] = is_as_bright & (np.abs(a - b).max(axis=1) <= MOST_DIFFERENT_GREY)
    return matches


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

"""Finding copies: the same photograph, saved again, resized, flipped or turned.

A fixed camera's view of another part is no copy, and nor is the next frame. So sketches only
propose a few originals for each picture, and the pixels decide.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from darkloom.datasets.neighbours import ProjectionForest
from darkloom.datasets.records import Signature
from darkloom.datasets.signatures import in_batches, read_pixels
from darkloom.progress import OnProgress, unwatched
from darkloom.vision import copies
from darkloom.vision.fingerprints import (
    LOSSLESS,
    SKETCH_SIDE,
    SYMMETRIES,
    UNKNOWN_COMPRESSION,
    Fingerprints,
    as_fingerprints,
    canonical_symmetries,
    each_turned,
    standardised,
    turned,
)
from darkloom.vision.pictures import Pixels

MOST_TRIED = 4
"""Originals for one picture, which bounds the decoding however many look like it."""
_SYMMETRY_MARGIN = 0.02
_PAIRS_AT_ONCE = 2048

# The tolerances were found by trial. Distances are mean squared differences between sketches.
_MOST_STANDARDISED_DISTANCE = 0.1
_CLEARLY_TURNED = 0.6
"""Turning must bring the distance below this share of what it was."""
_TIED_SYMMETRIES = 1.25
"""The pixels choose among the symmetries whose distance is within this factor of the least."""
_LEAD_OVER_RIVALS = 4


def find_originals(
    known: Sequence[Signature],
    new: Sequence[Signature],
    on_progress: OnProgress = unwatched,
    *,
    among_new: bool = False,
) -> dict[Signature, Signature]:
    """For each of `new` that is a copy, its original: one of `known`, or an earlier of `new`."""
    by_content = {it.content_hash: it for it in known if it.content_hash}
    found = {it: by_content[it.content_hash] for it in new if it.content_hash in by_content}
    pictures = [it for it in by_content.values() if it.fingerprint]
    first_new = len(pictures)
    pictures += [it for it in new if it.fingerprint and it not in found]
    if first_new == len(pictures) or not (first_new or among_new):
        return found
    fingerprints = as_fingerprints(it.fingerprint for it in pictures)
    proposed: dict[int, list[int]] = defaultdict(list)
    for copy, original in _proposals(fingerprints, first_new, among_new, on_progress):
        is_next_frame = pictures[copy].video and pictures[copy].video == pictures[original].video
        if not is_next_frame and original not in proposed[copy]:
            proposed[copy].append(original)

    def verify(copy: int) -> tuple[Signature, Signature | None]:
        candidates = [_Candidate(pictures[index]) for index in proposed[copy][:MOST_TRIED]]
        own = _Candidate(pictures[copy])
        originals = (it.signature for it in candidates if _Pair(it, own).is_copy(candidates))
        return own.signature, next(originals, None)

    for batch in in_batches(verify, sorted(proposed), on_progress):
        found |= {copy: original for copy, original in batch if original}
    return found


def _proposals(
    fingerprints: Fingerprints, first_new: int, among_new: bool, on_progress: OnProgress
) -> Iterator[list[int]]:
    """Pairs of a new picture and what it may be a copy of, the likeliest first."""
    owners, symmetries = canonical_symmetries(fingerprints["sketch"], _SYMMETRY_MARGIN)
    # A row for each picture, and then more rows for the other symmetries that a new one may have.
    is_wanted = (owners >= first_new) | (np.arange(len(owners)) < first_new)
    owners, symmetries = owners[is_wanted], symmetries[is_wanted]
    sketches = each_turned(fingerprints["sketch"], owners, symmetries)
    saving = fingerprints["size"][owners], fingerprints["compression"][owners], symmetries
    kinds = np.unique(np.column_stack(saving), axis=0, return_inverse=True)[1]
    reach = np.where(owners < first_new, 0, owners if among_new else first_new)
    forest = ProjectionForest(sketches, reach, kinds)
    rows, neighbours = forest.pairs(len(fingerprints) if among_new else first_new, on_progress)
    for start in range(0, len(rows), _PAIRS_AT_ONCE):
        on_progress("Looking for copies", start, len(rows))
        a, b = rows[start : start + _PAIRS_AT_ONCE], neighbours[start : start + _PAIRS_AT_ONCE]
        is_likely = _may_be_copies(
            fingerprints[owners[a]], fingerprints[b], sketches[a], sketches[b]
        )
        yield from np.column_stack([owners[a], b])[is_likely].tolist()


def _may_be_copies(
    first: Fingerprints, second: Fingerprints, a: NDArray[np.uint8], b: NDArray[np.uint8]
) -> NDArray[np.bool_]:
    """For each pair of rows. `a` and `b` are their sketches, turned to agree."""
    squared = _squared_distances(a, b)
    cell_px = np.minimum(first["size"], second["size"]).min(axis=1) / SKETCH_SIDE
    contrast = np.sqrt(_squared_distances(a, a[:, ::-1, ::-1]) / 2)
    # In grey levels. A cell of more pixels averages away more of what resizing and saving do.
    is_likely = np.sqrt(squared) <= 2 + (8 + contrast / 2) / cell_px
    deep = np.flatnonzero(first["is_deep"] | second["is_deep"])  # Each has its own range.
    distances = np.square(standardised(a[deep]) - standardised(b[deep])).mean(axis=1)
    is_likely[deep] = distances < _MOST_STANDARDISED_DISTANCE
    # What one camera saved is a copy only if it is all but unchanged, or clearly turned.
    alike = np.flatnonzero(is_likely & _are_saved_alike(first, second))
    upright = _squared_distances(first["sketch"][alike], second["sketch"][alike])
    is_turned = squared[alike] < _CLEARLY_TURNED * upright
    is_likely[alike] = is_turned | _are_unchanged(first[alike], second[alike])
    return np.asarray(is_likely)


def _squared_distances(first: NDArray[np.uint8], second: NDArray[np.uint8]) -> NDArray[np.float32]:
    difference = np.subtract(first, second, dtype=np.float32)
    return np.asarray(np.einsum("ijk,ijk->i", difference, difference) / SKETCH_SIDE**2)


def _are_saved_alike(first: Fingerprints, second: Fingerprints) -> NDArray[np.bool_]:
    is_alike = (first["size"] == second["size"]).all(axis=1)
    is_alike &= first["is_deep"] == second["is_deep"]
    is_known = first["compression"] != UNKNOWN_COMPRESSION
    return np.asarray(is_alike & is_known & (first["compression"] == second["compression"]))


def _are_unchanged(first: Fingerprints, second: Fingerprints) -> NDArray[np.bool_]:
    a, b = first["sketch"], second["sketch"]
    difference = (np.maximum(a, b) - np.minimum(a, b)).reshape(-1, SKETCH_SIDE**2)
    cell_px = first["size"].min(axis=1) / SKETCH_SIDE
    most = np.where(first["compression"] == LOSSLESS, 0, 1 + 2.5 * copies.RESAVED_MOST / cell_px)
    is_close = difference.mean(axis=1) <= copies.RESAVED_MEAN
    return np.asarray(is_close & (difference.max(axis=1) <= most))


class _Candidate:
    """A picture that is decoded at most once."""

    def __init__(self, signature: Signature) -> None:
        self.signature = signature

    @cached_property
    def pixels(self) -> Pixels | None:
        return read_pixels(self.signature)


class _Pair:
    def __init__(self, original: _Candidate, copy: _Candidate) -> None:
        self._original, self._copy = original, copy
        pair = as_fingerprints(it.signature.fingerprint for it in (original, copy))
        self._fingerprints = pair
        a, b = standardised(pair["sketch"]).reshape(pair["sketch"].shape)
        distances = np.array([np.square(a - turned(b, it)).mean() for it in SYMMETRIES])
        self.distance, self._best_symmetry = float(distances.min()), int(distances.argmin())
        is_tied = distances <= _TIED_SYMMETRIES * self.distance
        self._symmetries: list[int] = np.flatnonzero(is_tied).tolist()
        self._is_saved_alike = _are_saved_alike(pair[:1], pair[1:])[0]
        self.is_of_one_camera = self._symmetries[0] == 0 and self._is_saved_alike

    def is_copy(self, others: Sequence[_Candidate] = ()) -> bool:
        """`others` look like them too. Without one of the files, the sketches must decide."""
        pair, original, copy = self._fingerprints, self._original.pixels, self._copy.pixels
        rivals = (_Pair(self._original, it) for it in others if it is not self._original)
        rivals = (it for it in rivals if it.is_of_one_camera)
        if original is None or copy is None:
            agree = _sketches_agree(pair, self._best_symmetry)
            return agree and all(_LEAD_OVER_RIVALS * self.distance < it.distance for it in rivals)
        if self.is_of_one_camera:
            is_same = np.array_equal if pair["compression"][0] == LOSSLESS else copies.is_resaved
            return is_same(original, copy)
        copy = copies.turned_to_fit(copy, original, self._symmetries)
        if pair["is_deep"].any():  # Each is read with its own range.
            return copies.shows_the_same(original, copy, match_levels=True)
        if (pair["compression"] == LOSSLESS).all() and copy.shape == original.shape:
            return np.array_equal(original, copy)
        may_be_plain = self._is_saved_alike and copy.shape == original.shape
        if may_be_plain and not copies.share_their_noise(original, copy):
            return False
        views = (it._copy.pixels for it in rivals)
        return copies.shows_the_same(original, copy) and not any(
            view is not None and copies.is_closer_to_rival(copy, view, original) for view in views
        )


def _sketches_agree(pair: Fingerprints, symmetry: int) -> bool:
    a, b = pair["sketch"].astype(np.float32)
    b = turned(b, symmetry)
    if pair["is_deep"].any():
        b = (b - b.mean()) * a.std() / max(b.std(), 1e-3) + a.mean()
    window = np.ones((3, 3))
    edges = np.minimum(*(cv2.morphologyEx(it, cv2.MORPH_GRADIENT, window) for it in (a, b)))
    cell_px = math.sqrt(pair["size"].prod(axis=1).min()) / SKETCH_SIDE
    return bool((np.abs(a - b) <= 2 + (16 + edges) / cell_px).all())

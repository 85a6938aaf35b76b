"""A detector that works from one example on.

Heat maps say where to look, SAM outlines what is there, a logistic model says how likely each
outline is to be right, and the examples' own features name it.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from darkloom.assist import heat_maps, scoring
from darkloom.assist.heat_maps import HeatMaps, HeatModel, Patches
from darkloom.assist.kernel_ridge import Floats, kernel, ridge, unit
from darkloom.assist.sam import Click, Encoding, Sam
from darkloom.assist.segments import Segment, segments
from darkloom.vision.boxes import Box, areas, as_corners, pairwise_intersection, pairwise_iou

MOST_PEAKS, LEAST_HEAT, LEAST_SCORE = 30, 0.15, 0.1
MOST_OBJECTS = 2000
_PATCHES_KEPT = 500
_CLASS_KERNEL = 1.0, 0.003
_SAME_IOU, _PART_SHARE = 0.4, 0.8


class Example(NamedTuple):
    """What is learnt from one picture. Lengths are in patches."""

    patches: Patches
    objects: Floats
    sizes: NDArray[np.float64]
    class_ids: NDArray[np.intp]


class Found(NamedTuple):
    segment: Segment
    class_id: int
    score: float


class Candidates(NamedTuple):
    """Every outline that was tried on a picture."""

    segments: Sequence[Segment]
    class_ids: Sequence[int]
    evidence: scoring.Numbers

    def best(self, weights: scoring.Numbers = scoring.USUAL) -> list[Found]:
        """One for each object, the likeliest first."""
        scores = scoring.scores(self.evidence, weights).tolist()
        every = map(Found, self.segments, self.class_ids, scores)
        return _suppressed([it for it in every if it.score >= LEAST_SCORE])


def example(
    grid: Floats, fractions: Sequence[Box], class_ids: Sequence[int], is_complete: bool
) -> Example:
    """The boxes are in fractions of the picture. Unless it is complete, it may have others too."""
    boxes = as_corners(fractions) * (grid.shape[1::-1] * 2)
    patches = heat_maps.labelled_patches(grid, boxes, is_complete)
    kept = patches.rows(patches.sample(_PATCHES_KEPT))
    kept = kept._replace(features=kept.features.astype(np.float16))
    sizes = boxes[:, 2:] - boxes[:, :2]
    return Example(kept, _pooled(grid, boxes), sizes, np.array(class_ids, np.intp))


class FewShotDetector:
    def __init__(
        self, sam: Sam, examples: Sequence[Example], others: Sequence[Example] = ()
    ) -> None:
        """At least one of the examples must have an object. The `others` only help to name them."""
        self._sam, self._heat = sam, HeatModel([it.patches for it in examples])
        columns = zip(*(it[1:] for it in (*examples, *others)), strict=True)
        objects, sizes, class_ids = map(np.concatenate, columns)
        kept = np.random.default_rng(0).permutation(len(objects))[:MOST_OBJECTS]
        self._objects, self._log_sizes = objects[kept], np.log(sizes[kept])
        self._count = sum(len(it.class_ids) for it in examples)
        self._classes, self._class_of = np.unique(class_ids[kept], return_inverse=True)
        one_hot = np.eye(len(self._classes))[self._class_of]
        self._class_weights = ridge(self._objects, one_hot, *_CLASS_KERNEL)

    def candidates(self, grid: Floats, encoding: Encoding) -> Candidates:
        """The encoding is of the whole picture."""
        maps, places = self._heat.predict(grid), heat_maps.centres(grid)
        scale = encoding.view[2] / grid.shape[1], encoding.view[3] / grid.shape[0]
        tried = []
        for peak, guess in _peaks(maps, grid.shape[:2]):
            click, box = Click(*places[peak] * scale), guess.scaled(*scale)
            tried += [(it, peak, guess, 0) for it in segments(self._sam, encoding, [click])]
            tried += [(it, peak, guess, 1) for it in segments(self._sam, encoding, box=box)]
        if not tried:
            return Candidates((), (), np.empty((0, len(scoring.USUAL))))
        found, peaks, guesses, by_box = zip(*tried, strict=True)
        boxes = as_corners([it.box for it in found]) / (scale * 2)
        class_ids, evidence = self._named(grid, boxes)
        evidence |= _mask_evidence(found, boxes, maps, grid.shape[:2])
        evidence |= {
            "peak": maps.heat[list(peaks)],
            "by box": np.array(by_box),
            "fits guess": np.diag(pairwise_iou(boxes, guesses)),
        }
        return Candidates(found, class_ids, scoring.table(evidence))

    def _named(
        self, grid: Floats, boxes: NDArray[np.float64]
    ) -> tuple[list[int], dict[str, NDArray[np.floating]]]:
        likeness = kernel(_pooled(grid, boxes), self._objects, _CLASS_KERNEL[0])
        votes = likeness @ self._class_weights
        classes = votes.argmax(axis=1)
        is_alike = classes[:, None] == self._class_of
        log_sizes = np.log(np.maximum(boxes[:, 2:] - boxes[:, :2], 0.1))
        gaps = np.linalg.norm(log_sizes[:, None] - self._log_sizes, axis=2)
        evidence = {
            "vote": votes.max(axis=1).clip(0, 1),
            "likeness": (likeness * is_alike).max(axis=1),
            "odd size": np.where(is_alike, gaps, 3).min(axis=1).clip(0, 1.5),
            "size": log_sizes.mean(axis=1),
            "examples": np.full(len(boxes), np.log(min(self._count, 200))),
        }
        return self._classes[classes].tolist(), evidence


def _peaks(maps: HeatMaps, shape: tuple[int, ...]) -> Iterator[tuple[int, Box]]:
    """The hottest patch of each object, and the box that it and its neighbours vote for."""
    heat = maps.heat
    is_top = heat >= cv2.dilate(heat.reshape(shape), np.ones((3, 3))).ravel()
    hot = np.argsort(-heat)[: np.count_nonzero(heat > LEAST_HEAT)]
    overlaps = pairwise_iou(maps.boxes[hot], maps.boxes[hot])
    is_free, taken = np.ones(len(hot), np.bool_), 0
    for index, patch in enumerate(hot.tolist()):
        if taken < MOST_PEAKS and (
            is_top[patch] or (is_free[index] and heat[patch] > 2 * LEAST_HEAT)
        ):
            votes = heat[hot] ** 2 * (overlaps[index] > 0.5)
            yield patch, Box(*(votes @ maps.boxes[hot] / votes.sum()).tolist())
            is_free &= overlaps[index] < 0.3
            taken += 1


def _spreads(places: NDArray[np.float64], boxes: NDArray[np.float64]) -> Floats:
    """For each box, weights of the patches that fall off from its centre, and sum to 1."""
    middles, sizes = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
    distances = 8 * np.square((places - middles[:, None]) / np.maximum(sizes, 0.1)[:, None]).sum(2)
    weights = np.exp(distances.min(axis=1, keepdims=True) - distances)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def _pooled(grid: Floats, boxes: NDArray[np.float64]) -> Floats:
    """On the suite, these name objects better than the features of their crops do."""
    return unit(_spreads(heat_maps.centres(grid), boxes) @ unit(grid).reshape(-1, grid.shape[2]))


def _mask_evidence(
    found: Sequence[Segment], boxes: NDArray[np.float64], maps: HeatMaps, shape: tuple[int, ...]
) -> dict[str, NDArray[np.floating]]:
    rows, columns = np.indices(shape).reshape(2, -1)
    cells = np.column_stack([columns, rows, columns + 1, rows + 1])
    heat, inside = maps.heat, maps.inside.clip(0, 1)
    within = pairwise_intersection(boxes, cells)
    margin = np.maximum((boxes[:, 2:] - boxes[:, :2]) * 0.2, 0.7)
    around = pairwise_intersection(boxes + np.hstack([-margin, margin]), cells) - within
    spreads = _spreads(cells[:, :2] + 0.5, boxes)
    voted = (spreads * pairwise_iou(boxes, maps.boxes)).sum(axis=1)
    overlaps = pairwise_iou(boxes, boxes)

    def mean(weights: NDArray[np.float64], values: Floats) -> NDArray[np.floating]:
        return np.asarray(weights @ values / np.maximum(weights.sum(axis=1), 1e-6))

    return {
        "expected IoU": np.array([it.score for it in found]),
        "stability": np.array([it.stability for it in found]),
        "fill": np.array([it.area / it.box.area for it in found]),
        "heat at centre": spreads @ heat,
        "heat around": mean(around, heat),
        "inside": mean(within, inside),
        "inside around": mean(around, inside),
        "fits votes": voted,
        "agreement": np.log(((overlaps - 0.6) / 0.4).clip(0).sum(axis=1)),
    }


def _suppressed(found: Sequence[Found]) -> list[Found]:
    """NMS, in which a part or a whole of a likelier object of its class also goes."""
    ranked = sorted(found, key=lambda it: -it.score)
    boxes, class_ids = as_corners([it.segment.box for it in ranked]), [it.class_id for it in ranked]
    shares = pairwise_intersection(boxes, boxes) / np.minimum.outer(areas(boxes), areas(boxes))
    is_nested = (shares > _PART_SHARE) & np.equal.outer(class_ids, class_ids)
    clashes, kept = is_nested | (pairwise_iou(boxes, boxes) > _SAME_IOU), list[int]()
    for index in range(len(ranked)):
        if not clashes[index, kept].any():
            kept.append(index)
    return [ranked[index] for index in kept]

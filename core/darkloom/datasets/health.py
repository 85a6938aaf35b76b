"""What can be wrong with boxes and classes. Each check gives a mask over a `BoxTable`, or ids."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from darkloom.datasets.box_table import BoxTable
from darkloom.datasets.records import Split
from darkloom.vision.shapes import Outline, shape_iou

SMALLEST_OBJECT_PX = 8
SMALLEST_SIDE_PX = 1
ROUNDING_PX = 0.01
DOUBLED_IOU = 0.9
ANY_CLASS_IOU = 0.6
"""Two objects, such as a rider and a horse, hardly ever overlap this much."""
FEWEST_TO_SCORE = 5
MOST_SPARED = 0.25
"""The share of train, and of a class in it, that a fix may move to val."""

OutlinesOf = Callable[[list[int]], Mapping[int, Outline]]
"""By id, for those of some boxes that have one."""


def empty(boxes: BoxTable) -> NDArray[np.bool_]:
    """Less than a pixel of width or height lies inside the picture."""
    inside = boxes.corners.clip(0, np.tile(boxes.picture_sizes, 2))
    sides = inside[:, 2:] - inside[:, :2]
    return np.asarray(~(sides >= SMALLEST_SIDE_PX - ROUNDING_PX).all(axis=1))


def out_of_range(boxes: BoxTable) -> NDArray[np.bool_]:
    is_before = boxes.corners[:, :2] < -ROUNDING_PX
    is_beyond = boxes.corners[:, 2:] > boxes.picture_sizes + ROUNDING_PX
    return np.asarray((is_before | is_beyond).any(axis=1) & ~empty(boxes))


def too_small(boxes: BoxTable, sizes_px: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Given how large each is at a network's input."""
    return (sizes_px < SMALLEST_OBJECT_PX) & boxes.must_be_found & ~empty(boxes)


def doubled(boxes: BoxTable, outlines_of: OutlinesOf) -> NDArray[np.bool_]:
    """Those that repeat an older box of their class on their picture."""
    found = np.zeros(len(boxes.ids), np.bool_)
    chosen = ~empty(boxes)
    for a, b in _overlapping(boxes, outlines_of, chosen, DOUBLED_IOU, found, within_classes=True):
        found[np.where(boxes.ids[a] > boxes.ids[b], a, b)] = True
    return found


def conflicting(
    boxes: BoxTable, outlines_of: OutlinesOf, chosen: NDArray[np.bool_]
) -> NDArray[np.intp]:
    """Rows with two of the `chosen` boxes, which give one object different classes."""
    found, pairs = np.zeros(len(boxes.ids), np.bool_), [np.empty((0, 2), np.intp)]
    for a, b in _overlapping(
        boxes, outlines_of, chosen, ANY_CLASS_IOU, found, within_classes=False
    ):
        pairs.append(np.column_stack([a, b])[boxes.class_ids[a] != boxes.class_ids[b]])
        found[pairs[-1][:, 0]] = True
    return np.concatenate(pairs)


def _overlapping(
    boxes: BoxTable,
    outlines_of: OutlinesOf,
    chosen: NDArray[np.bool_],
    iou: float,
    settled: NDArray[np.bool_],
    within_classes: bool,
) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """Pairs on one picture, in rounds. A box that the caller has `settled` seeks no more."""
    groups = boxes.class_ids if within_classes else np.zeros_like(boxes.class_ids)
    order = np.lexsort((boxes.corners[:, 0], groups, boxes.picture_ids))
    order = order[chosen[order]]
    # In that order, a box need only be compared with those that start at about the same place.
    open_ended, gap = np.arange(len(order)), 1
    while len(open_ended := open_ended[open_ended + gap < len(order)]):
        a, b = order[open_ended], order[open_ended + gap]
        left, right = boxes.corners[a, 0], boxes.corners[a, 2]
        is_near = (
            (boxes.picture_ids[a] == boxes.picture_ids[b])
            & (groups[a] == groups[b])
            & (boxes.corners[b, 0] - left <= (1 - iou) * (right - left))
        )
        a, b = a[is_near], b[is_near]
        is_same = _iou(boxes.corners[a], boxes.corners[b]) >= iou
        is_same[is_same] = _outlines_agree(
            boxes.ids[np.column_stack([a, b])[is_same]], outlines_of, iou
        )
        yield a[is_same], b[is_same]
        open_ended, gap = open_ended[is_near][~settled[a]], gap + 1


def _outlines_agree(pairs: NDArray[np.int32], outlines_of: OutlinesOf, iou: float) -> list[bool]:
    """Crossed shapes have like bounds. A plain box may well be around the other's outline."""
    outlines = outlines_of(np.unique(pairs).tolist()) if len(pairs) else {}
    return [
        a not in outlines or b not in outlines or shape_iou(outlines[a], outlines[b]) >= iou
        for a, b in pairs.tolist()
    ]


def untrained_classes(boxes: BoxTable, fixed: Collection[int]) -> list[int]:
    """Those whose boxes are all on the `fixed` pictures, which training never moves to train."""
    labelled = boxes.is_done & boxes.must_be_found
    trainable = labelled & ~np.isin(boxes.picture_ids, list(fixed))
    return list(np.setdiff1d(boxes.class_ids[labelled], boxes.class_ids[trainable]).tolist())


def rare_classes(boxes: BoxTable, class_ids: Iterable[int]) -> dict[int, int]:
    """Those with too few boxes in val for a score to mean much, and how many each has there."""
    scored = boxes.is_done & boxes.must_be_found & boxes.lie_in(Split.VAL)
    counts = dict(enumerate(np.bincount(boxes.class_ids[scored]).tolist()))
    return {id: n for id in class_ids if (n := counts.get(id, 0)) < FEWEST_TO_SCORE}


def spare_for_val(boxes: BoxTable, rare: dict[int, int], tied: set[int]) -> list[int]:
    """Train pictures that would make `rare` classes scorable, where train can do without them."""
    in_train = boxes.is_done & boxes.must_be_found & boxes.lie_in(Split.TRAIN)
    most = MOST_SPARED * len(np.unique(boxes.picture_ids[in_train]))
    chosen: set[int] = set()
    for class_id, in_val in rare.items():
        pictures = Counter(boxes.picture_ids[in_train & (boxes.class_ids == class_id)].tolist())
        free = (id for id in sorted(pictures, key=pictures.__getitem__) if id not in tied)
        taken, moved = set(), sum(pictures[id] for id in chosen)
        while in_val + moved < FEWEST_TO_SCORE and (id := next(free, None)):
            moved += 0 if id in chosen else pictures[id]
            taken.add(id)
        is_enough = in_val + moved >= FEWEST_TO_SCORE
        if is_enough and moved <= MOST_SPARED * pictures.total() and len(chosen | taken) <= most:
            chosen |= taken
    return sorted(chosen)


def _iou(first: NDArray[np.float32], second: NDArray[np.float32]) -> NDArray[np.float32]:
    """Row by row. No box of `first` may be empty."""
    overlap = np.minimum(first[:, 2:], second[:, 2:]) - np.maximum(first[:, :2], second[:, :2])
    shared = np.maximum(overlap, 0).prod(axis=1)
    both = sum(np.maximum(box[:, 2:] - box[:, :2], 0).prod(axis=1) for box in (first, second))
    return np.asarray(shared / (both - shared))

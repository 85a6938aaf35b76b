"""How much detections and labels overlap, by the kind of shape that a task finds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from darkloom.datasets.records import Annotation
from darkloom.inference.prediction import Prediction
from darkloom.vision.boxes import areas, pairwise_intersection
from darkloom.vision.shapes import Outline, RotatedBox, ShapeKind, geometries_of, intersections

_ROUNDING_PX, _EVERYWHERE = 0.01, (-1e6, -1e6, 1e6, 1e6)


class Overlaps(NamedTuple):
    """Arrays with a row for each detection, and a column for each label."""

    iou: NDArray[np.float64]
    inside: NDArray[np.float64]
    """The share of the detection that lies in the label."""


def scored_outline(label: Annotation, kind: ShapeKind) -> Outline | None:
    """None where its box counts: for a task of boxes, and for a mask that nobody has drawn."""
    outline = label.outline
    if kind == ShapeKind.ROTATED:
        return outline if label.crowd and outline else RotatedBox.around(label.shape)
    return None if kind == ShapeKind.BOX else outline


def overlaps(found: Prediction, labels: Sequence[Annotation], kind: ShapeKind) -> Overlaps:
    """A detection whose mask is empty overlaps no outline."""
    assert found.xyxy is not None
    boxes = [label.box for label in labels]
    shared, own, theirs = pairwise_intersection(found.xyxy, boxes), areas(found.xyxy), areas(boxes)
    own = np.broadcast_to(own[:, None], shared.shape)
    if kind != ShapeKind.BOX and shared.size:
        assert found.outline is not None
        ours = geometries_of(found.outline.tolist())
        others = geometries_of([scored_outline(label, kind) for label in labels])
        is_outlined = shapely.is_geometry(others)
        shared[:, is_outlined] = 0
        i, j = shapely.STRtree(others).query(ours)
        own = np.where(is_outlined, np.nan_to_num(shapely.area(ours))[:, None], own)
        for column, part in enumerate(map(_seen_part, labels)):
            if part:  # Nothing shows how far the object goes on, so that counts for neither.
                others[column], rows = intersections(others[column], part), i[j == column]
                own[rows, column] = shapely.area(intersections(ours[rows], part))
        shared[i, j] = shapely.area(intersections(ours[i], others[j]))
        theirs = np.where(is_outlined, shapely.area(others), theirs)
    union = own + theirs - shared
    return Overlaps(shared / np.where(union > 0, union, 1), shared / np.where(own > 0, own, 1))


def _seen_part(label: Annotation) -> shapely.Geometry | None:
    """If it overhangs its picture, all that is not beyond the edges which it crosses."""
    if not isinstance(label.outline, RotatedBox):
        return None
    is_cut = abs(np.subtract(label.outline.bounds, label.box)) > _ROUNDING_PX
    return shapely.box(*np.where(is_cut, label.box, _EVERYWHERE)) if is_cut.any() else None

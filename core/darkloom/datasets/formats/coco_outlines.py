"""COCO's "segmentation": a list of polygons, or runs down the columns of a mask."""

from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np

from darkloom.datasets.formats.output import Output
from darkloom.datasets.formats.rings import corners_of, follows_pixel_edges, part_rings
from darkloom.datasets.formats.run_lengths import (
    check_size,
    column_runs,
    from_runs,
    parse_coco_counts,
)
from darkloom.datasets.formats.shapes import (
    BadShape,
    Figure,
    check_vertices,
    is_just_its_box,
    paired,
    parse_ring,
    polygon,
    rectangle_or_polygon,
)
from darkloom.datasets.formats.stated_sizes import Size, have_one_shape, resized
from darkloom.datasets.records import Annotation, Picture
from darkloom.vision.shapes import Polygon, Ring, ShapeKind

OUTLINES_TO_SHOW_BOXES = 5
_LONGEST_BYTES = 20_000_000
"""No outline within the limits takes more, however it is indented."""
_ROUNDED = "holds crowds and holes only in masks, so those are rounded to whole pixels"


class _Mask(msgspec.Struct):
    size: tuple[int, int]
    """Height first."""
    counts: list[int] | str


_SEGMENTATION: Any = list[Any] | _Mask | None
_DECODER = msgspec.json.Decoder(_SEGMENTATION, strict=False)


def read_outline(segmentation: msgspec.Raw, kind: object, size: Size) -> Figure | None:
    """None if there is none. `kind` is what an export of ours calls it. Raises ValueError."""
    given = _decoded(segmentation)
    if isinstance(given, _Mask):
        return _from_mask(given, size)
    if not (rings := _rings(given or [])):
        return None
    is_rotated = kind == ShapeKind.ROTATED and len(rings) == 1
    return rectangle_or_polygon(rings[0]) if is_rotated else polygon(*rings)


def _decoded(segmentation: msgspec.Raw) -> Any:
    if len(segmentation) > _LONGEST_BYTES:
        check_vertices(len(segmentation))
    try:
        return _DECODER.decode(segmentation)
    except msgspec.DecodeError as error:
        raise ValueError(error) from error


def _rings(given: list[Any]) -> list[Ring]:
    """Some tools leave out the outer list, and some pair the numbers."""
    parts = given if all(isinstance(part, list) for part in given) else [given]
    check_vertices(sum(map(len, parts)) // 2)
    try:
        return [_ring(part) for part in parts if part]
    except TypeError as error:
        raise ValueError(error) from error


def _ring(part: list[Any]) -> Ring:
    if set(map(type, part)) <= {float}:  # Nearly all, and far faster.
        return np.reshape(part, (-1, 2))
    return parse_ring(part if isinstance(part[0], list) else paired(part))


def _from_mask(mask: _Mask, size: Size) -> Figure:
    own = mask.size[::-1]
    check_size(*own)
    if not have_one_shape(own, size):
        sizes = f"{own[0]}×{own[1]} pixels, for a picture of {size[0]}×{size[1]}"
        raise BadShape(f"has a mask of {sizes}.")
    runs = parse_coco_counts(mask.counts) if isinstance(mask.counts, str) else mask.counts
    return Figure(resized(from_runs(runs, own, is_by_column=True), own, size))


def are_just_boxes(segmentations: Iterable[msgspec.Raw]) -> bool:
    """Converters from formats of boxes give each one its four corners for an outline."""
    count = 0
    for segmentation in segmentations:
        try:
            if isinstance(given := _decoded(segmentation), _Mask):
                return False
            if rings := _rings(given or []):
                if len(rings[0]) > 5 or not is_just_its_box(polygon(*rings).shape):
                    return False
                count += 1
        except ValueError:
            continue
    return count >= OUTLINES_TO_SHOW_BOXES


def format_outline(annotation: Annotation, picture: Picture, output: Output | None) -> object:
    """COCO's tools unite a list of polygons, which would fill a hole. Without `output`, no mask."""
    shape, size = annotation.shape, (picture.width, picture.height)
    if not isinstance(shape, Polygon):
        return [corners_of(shape).round(4).ravel().tolist()]
    needs_mask = annotation.crowd or any(len(part) > 1 for part in shape.parts)
    if output and needs_mask and len(runs := column_runs(shape, size)) > 1:
        if not follows_pixel_edges(shape):
            output.tally(_ROUNDED)
        return {"size": size[::-1], "counts": runs}
    return [ring.round(4).ravel().tolist() for ring in part_rings(shape, output)]

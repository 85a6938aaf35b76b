"""Carrying objects from their pictures to the canvases of a batch, all at once.

Outlines are arrays of Shapely's geometries, with None for an object that has only a box.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
import shapely
from numpy.typing import NDArray

from darkloom.training.mosaic import Floats, Integers
from darkloom.vision.boxes import areas
from darkloom.vision.shapes import intersections

Outlines: TypeAlias = NDArray[np.object_]

MIN_VISIBLE_SHARE = 0.25
MIN_SIDE_PX = 2

_XS_AND_YS = [[0, 2, 2, 0], [1, 1, 3, 3]]  # Of a box's four corners.


class Objects(NamedTuple):
    """Arrays with a row for each object, tile after tile, in fractions of what the tile shows."""

    tiles: Integers
    corners: Floats
    """Left, top, right and bottom, of the part that is in view."""
    classes: Floats
    outlines: Outlines
    """Whole, so they may reach out of view."""


class Placed(NamedTuple):
    """Arrays with a row for each object, canvas after canvas, in the canvas's pixels."""

    canvases: Integers
    corners: Floats
    classes: Floats
    outlines: Outlines
    is_whole: NDArray[np.bool_]
    """Whether it has an outline, of which nothing was cut off."""


_Table = TypeVar("_Table", Objects, Placed)


def rows_of(table: _Table, which: NDArray[Any]) -> _Table:
    columns: list[Any] = [column[which] for column in table]
    return type(table)(*columns)


def joined(tables: Sequence[_Table]) -> _Table:
    columns: list[Any] = [np.concatenate(it) for it in zip(*tables, strict=True)]
    return type(tables[0])(*columns)


def is_visible(shown: Floats, whole: Floats) -> NDArray[np.bool_]:
    """Whether enough is left of each box to be a target."""
    return areas(shown) >= MIN_VISIBLE_SHARE * areas(whole)


def mapped(outlines: Outlines, matrices: Floats) -> Outlines:
    """Each by its own 2 by 3 matrix."""
    points, owners = shapely.get_coordinates(outlines, return_index=True)
    own = matrices[owners]
    points = own[..., 0] * points[:, :1] + own[..., 1] * points[:, 1:] + own[..., 2]
    return np.asarray(shapely.set_coordinates(outlines.copy(), points))


def place_objects(
    objects: Objects, matrices: Floats, tile_areas: Integers, canvases: Integers, are_rotated: bool
) -> Placed:
    """The other arrays have a row for each tile. Its matrix takes what it shows to the canvas.

    An outline is cut to what is seen of it, and its box is that part's. Where all `are_rotated`
    boxes, each is instead shortened along its own sides.
    """
    own, area = matrices[objects.tiles], tile_areas[objects.tiles]
    points = own[..., :2] @ objects.corners[:, _XS_AND_YS] + own[..., 2:]
    whole = np.hstack([points.min(axis=2), points.max(axis=2)])
    shown = whole.clip(np.tile(area[:, :2], 2), np.tile(area[:, 2:], 2))
    kept, outlines = is_visible(shown, whole), objects.outlines.copy()
    outlines[areas(shown) == 0] = None  # Most of a mosaic's are out of sight, and cost nothing.
    is_whole = has_outline = shapely.is_geometry(outlines)
    if has_outline.any():
        uncut = mapped(outlines, own)
        outlines, is_cut = _seen(uncut, objects, matrices, tile_areas)
        shown[has_outline] = shapely.bounds(outlines[has_outline])
        is_enough = shapely.area(outlines) >= MIN_VISIBLE_SHARE * shapely.area(uncut)
        kept, is_whole = np.where(has_outline, is_enough, kept), is_whole & ~is_cut
        if are_rotated and (short := kept & is_cut).any():
            outlines[short] = _shortened(uncut[short], outlines[short])
    kept &= (shown[:, 2:] - shown[:, :2] >= MIN_SIDE_PX).all(axis=1)
    placed = Placed(canvases[objects.tiles], shown, objects.classes, outlines, is_whole)
    return rows_of(placed, kept)


def half_sides(parallelograms: Outlines) -> tuple[Floats, Floats]:
    """Their centres, and a matrix for each whose columns are half of its sides."""
    a, b, c, d, _ = shapely.get_coordinates(parallelograms).reshape(-1, 5, 2).transpose(1, 0, 2)
    return (a + c) / 2, np.stack([b - a, d - a], axis=2) / 2


def _seen(
    outlines: Outlines, objects: Objects, matrices: Floats, tile_areas: Integers
) -> tuple[Outlines, NDArray[np.bool_]]:
    """What lies both in the view and in the tile, and whether that may be less than the whole."""
    in_view, bounds = shapely.bounds(objects.outlines), shapely.bounds(outlines)
    area = tile_areas[objects.tiles]
    is_cut = ((in_view <= 0) | (in_view >= 1)).any(axis=1)
    is_cut |= ((bounds[:, :2] < area[:, :2]) | (bounds[:, 2:] > area[:, 2:])).any(axis=1)
    views = mapped(np.full(len(matrices), shapely.box(0, 0, 1, 1)), matrices)
    windows = intersections(views, shapely.box(*tile_areas.T))
    seen, due = outlines.copy(), is_cut & shapely.is_geometry(outlines)
    # Rounding can make rings cross where they only touched.
    valid = shapely.make_valid(seen[due], method="structure", keep_collapsed=False)
    seen[due] = intersections(valid, windows[objects.tiles[due]])
    return seen, is_cut


def _shortened(parallelograms: Outlines, parts: Outlines) -> Outlines:
    """The smallest with the same directions that holds the part."""
    centres, halves = half_sides(parallelograms)
    back = np.linalg.inv(halves)
    upright = mapped(parts, np.concatenate([back, -back @ centres[..., None]], axis=2))
    boxes = shapely.box(*shapely.bounds(upright).T)
    return mapped(boxes, np.concatenate([halves, centres[..., None]], axis=2))

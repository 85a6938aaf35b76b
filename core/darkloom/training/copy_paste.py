"""Copy-paste augmentation (Ghiasi and others, 2021), within each canvas.

Only an object that is whole and touches no other is copied, so never a part of something. It lands
where no other is, so no label changes.
"""

from typing import NamedTuple

import numpy as np
import shapely

from darkloom.kernels.arrays import Array
from darkloom.training.mosaic import Floats, Integers, pick
from darkloom.training.placed_objects import Placed, joined, rows_of
from darkloom.vision.boxes import pairwise_intersection
from darkloom.vision.masks import rasterize, view_around
from darkloom.vision.shapes import Polygon

CLEARANCE_PX = 2


class _Copy(NamedTuple):
    row: int
    shift: Integers
    pixels: Integers
    """Those that it is copied from, counted through its canvas."""


def with_copies(placed: Placed, draws: Floats, size: tuple[int, int]) -> tuple[Placed, Integers]:
    """Also the pixels to copy from and to, as two rows, counted through the batch.

    `draws` has three numbers for each attempt on each canvas. A canvas with NaN is left as it is.
    """
    copies: list[_Copy] = []
    for canvas in np.flatnonzero(~np.isnan(draws[:, 0, 0])):
        copies += _copies_on(placed, np.flatnonzero(placed.canvases == canvas), draws[canvas], size)
    if not copies:
        return placed, np.empty((2, 0), np.int64)
    added = rows_of(placed, np.array([it.row for it in copies]))
    moves = []
    for n, (_, shift, pixels) in enumerate(copies):
        added.corners[n] += np.tile(shift, 2)
        added.outlines[n] = shapely.transform(added.outlines[n], shift.__add__)
        sources = pixels + added.canvases[n] * size[0] * size[1]
        moves.append(np.stack([sources, sources + shift[0] + shift[1] * size[0]]))
    both = joined([placed, added])
    return rows_of(both, np.argsort(both.canvases, kind="stable")), np.hstack(moves)


def paste(canvases: Array, pixels: Array) -> None:
    """Both are on the same device."""
    flat = canvases.reshape(-1, canvases.shape[-1])
    flat[pixels[1]] = flat[pixels[0]]


def _copies_on(placed: Placed, rows: Integers, draws: Floats, size: tuple[int, int]) -> list[_Copy]:
    sources, taken, copies = rows[placed.is_whole[rows]], placed.corners[rows], []
    for draw in draws if len(sources) else ():
        row = int(sources[pick(draw[:1], len(sources))[0]])
        corners = placed.corners[row]
        near, far = np.floor(corners[:2]), np.ceil(corners[2:])
        shift = (np.floor(draw[1:] * (size - (far - near))) - near).astype(np.int64)
        target = corners + np.tile(shift, 2)
        around = target + np.array([-1, -1, 1, 1]) * CLEARANCE_PX
        if pairwise_intersection(around, taken).any() or _touches(placed, row, rows[rows != row]):
            continue
        if polygon := Polygon.from_geometry(placed.outlines[row]):
            ys, xs = np.nonzero(rasterize(polygon, view := view_around(polygon)))
            copies.append(_Copy(row, shift, (ys + view[1]) * size[0] + xs + view[0]))
            taken = np.vstack([taken, target])
    return copies


def _touches(placed: Placed, row: int, others: Integers) -> bool:
    outlines = placed.outlines[others]
    shapes = np.where(
        shapely.is_geometry(outlines), outlines, shapely.box(*placed.corners[others].T)
    )
    return bool(shapely.dwithin(placed.outlines[row], shapes, CLEARANCE_PX).any())

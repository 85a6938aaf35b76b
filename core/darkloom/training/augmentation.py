"""Our recipe's random changes to pictures and their labels: flip, turn, zoom, colour and mosaic.

They are worked out for a whole batch at once, with no pixel touched. A renderer carries them out.
Like detection, it first stretches a picture to the network's size, so a zoom of 1 fills the canvas.
"""

import math
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
import shapely
from numpy.typing import NDArray

from darkloom.training.copy_paste import with_copies
from darkloom.training.mosaic import Floats, Integers, MosaicTiles, between, factor
from darkloom.training.placed_objects import Objects, Placed, place_objects
from darkloom.training.recipe_options import Augmentation
from darkloom.training.shape_truth import truth_rows
from darkloom.vision.shapes import ShapeKind

Truth: TypeAlias = NDArray[np.float32]
"""A row an object, as `shape_truth.truth_rows` makes them."""

MAX_ZOOM = 1.4
MAX_ASPECT_CHANGE = 1.08
MAX_SHIFT = 0.08
MAX_GAIN = 1.5
MAX_HUE_SHIFT = 0.015
GREY_SHARE = 0.1
"""Of the pictures, where colour does not matter."""
MOSAIC_CUTS = (0.3, 0.7)
ROTATED_SHARE = 0.5
"""Of the pictures that may be. The others keep their corners, and their sharpness."""
GREY = (127, 127, 127)

_TO_GREY = np.full((3, 3), 1 / 3)
_AROUND_GREY = np.eye(3) - _TO_GREY
_QUARTER_TURN = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]]) / math.sqrt(3)
_IS_FAR_CORNER = np.array([[0, 0], [1, 0], [0, 1], [1, 1]], bool)


class Transforms(NamedTuple):
    """All that a renderer needs, in arrays with a row for each tile."""

    canvases: Integers
    corners: Integers
    areas: Integers
    """Left, top, right and bottom on the canvas."""
    views: Integers
    """What to show: a source of `ImageCache`, and the left, top, width and height of a part."""
    blocks: Integers
    """The view is first averaged in blocks this wide and high, so that no pixel is skipped.

    They are powers of two. What is left over at the far edges is dropped.
    """
    warps: Floats
    """2 by 3, from a pixel of the area to its place among the blocks. Around those lies `GREY`."""
    colours: Floats
    """3 by 3, from BGR to BGR."""
    pasted: Integers = np.empty((2, 0), np.int64)
    """Not by tile, but the pixels of the whole batch that are then copied: from, and to."""


class Poses(NamedTuple):
    """Along the canvas's axes, in pixels from the corner of each tile."""

    starts: Floats
    extents: Floats
    """An axis that is reversed starts at the far edge and has a negative extent."""
    is_swapped: NDArray[np.bool_]
    """The view's rows run down the canvas."""
    is_flipped: NDArray[np.bool_]

    @property
    def axes(self) -> NDArray[np.bool_]:
        """2 by 2: which axis of the view runs along each of the canvas."""
        return np.eye(2, dtype=bool) ^ self.is_swapped[:, None, None]


@dataclass(frozen=True)
class Augmenter:
    """Plans canvases of this width and height."""

    size: tuple[int, int]
    augmentation: Augmentation
    shape_kind: ShapeKind = field(default=ShapeKind.BOX, kw_only=True)
    """Of the truth."""

    def place(
        self, tiles: MosaicTiles, views: Integers, objects: Objects
    ) -> tuple[Transforms, list[Truth]]:
        """Returns the truth of each canvas too."""
        transforms, placed = self.arrange(tiles, views, objects)
        truth = truth_rows(placed, self.shape_kind, self.size).astype(np.float32)
        bounds = placed.canvases.searchsorted(np.arange(tiles.canvases[-1] + 2))
        return transforms, [truth[start:stop] for start, stop in pairwise(bounds.tolist())]

    def arrange(
        self, tiles: MosaicTiles, views: Integers, objects: Objects
    ) -> tuple[Transforms, Placed]:
        transforms, poses = self._transforms(tiles, views)
        matrices = _matrices(poses)
        if self.augmentation.rotate:
            sides = transforms.areas[:, 2:] - transforms.areas[:, :2]
            angles = _angles(tiles, objects)
            matrices = _composed(_rotations(angles, sides / 2), matrices)
            warps = _composed(transforms.warps, _rotations(-angles, (sides - 1) / 2))
            transforms = transforms._replace(warps=warps)
        matrices[..., 2] += transforms.areas[:, :2]
        if opposites := self.augmentation.flipped_classes:
            swapped = np.take(opposites, objects.classes.astype(np.int64))
            classes = np.where(poses.is_flipped[objects.tiles], swapped, objects.classes)
            objects = objects._replace(classes=classes)
        are_rotated = self.shape_kind == ShapeKind.ROTATED
        placed = place_objects(objects, matrices, transforms.areas, tiles.canvases, are_rotated)
        own = tiles.draws[tiles.is_own]
        pastes = tiles.in_mosaic[tiles.is_own] & (own["paste"] < self.augmentation.paste_share)
        draws = np.where(pastes[:, None, None], own["pastes"], np.nan)
        placed, pasted = with_copies(placed, draws, self.size)
        return transforms._replace(pasted=pasted), placed

    def _transforms(self, tiles: MosaicTiles, views: Integers) -> tuple[Transforms, Poses]:
        near, far = self._areas(tiles)
        poses = self._poses(tiles, far - near)
        blocks, warps = _sampling(poses, views[:, 3:])
        places, colours = np.hstack([near, far]), self._colours(tiles.draws)
        layout = tiles.canvases, tiles.corners, places
        return Transforms(*layout, views, blocks, warps, colours), poses

    def _areas(self, tiles: MosaicTiles) -> tuple[Integers, Integers]:
        cuts = np.rint(between(tiles.cuts, *MOSAIC_CUTS) * self.size).astype(np.int64)
        cuts = np.where(tiles.in_mosaic[:, None], cuts, self.size)
        is_far = _IS_FAR_CORNER[tiles.corners]
        return cuts * is_far, np.where(is_far, self.size, cuts)

    def _frames(
        self, tiles: MosaicTiles, sides: Integers, rot90: NDArray[np.bool_]
    ) -> tuple[Floats, Floats]:
        """Where each picture starts in its tile, and how far it extends."""
        draws = tiles.draws
        zoom, aspect = factor(draws["zoom"], MAX_ZOOM), factor(draws["aspect"], MAX_ASPECT_CHANGE)
        mosaic_zoom = between(draws["mosaic_zoom"], self.augmentation.least_mosaic_zoom, 1)
        zoom *= np.where(tiles.in_mosaic, mosaic_zoom, 1)
        if not self.augmentation.zoom:
            zoom = aspect = np.ones(len(draws))
        extents = _swapped(np.column_stack([zoom * aspect, zoom / aspect]) * self.size, rot90)
        # In a mosaic, any position that shows as much of the picture as the tile has room for.
        anywhere = (sides - extents) * draws["position"]
        central = (sides - extents) / 2 + between(draws["position"], -MAX_SHIFT, MAX_SHIFT) * sides
        return np.where(tiles.in_mosaic[:, None], anywhere, central), extents

    def _poses(self, tiles: MosaicTiles, sides: Integers) -> Poses:
        draws, augmentation = tiles.draws, self.augmentation
        rot90, rot180 = (draws[name] < 0.5 * augmentation.rot90 for name in ("rot90", "rot180"))
        flipped = draws["flip"] < 0.5 * augmentation.flip
        starts, extents = self._frames(tiles, sides, rot90)
        # Swapping the axes flips a picture, which rot90 must not.
        reversed_ = np.column_stack([flipped ^ rot180 ^ rot90, rot180])
        starts, extents = starts + extents * reversed_, np.where(reversed_, -extents, extents)
        return Poses(starts, extents, rot90, flipped)

    def _colours(self, draws: NDArray[np.void]) -> Floats:
        """Hue rotates colours around the grey axis, so that all three changes are one matrix."""
        if not self.augmentation.recolour:
            return np.tile(np.eye(3), (len(draws), 1, 1))
        most_shift = MAX_HUE_SHIFT if self.augmentation.colour_matters else 0.5
        angle = math.tau * between(draws["hue"], -most_shift, most_shift)[:, None, None]
        saturation = factor(draws["saturation"], MAX_GAIN)
        brightness = factor(draws["brightness"], MAX_GAIN)
        if not self.augmentation.colour_matters:
            saturation *= draws["grey"] >= GREY_SHARE
        hue = np.cos(angle) * _AROUND_GREY + np.sin(angle) * _QUARTER_TURN
        colours: Floats = _TO_GREY + saturation[:, None, None] * hue
        return brightness[:, None, None] * colours


def _angles(tiles: MosaicTiles, objects: Objects) -> Floats:
    """In radians, on top of any quarter turns."""
    is_rotated = tiles.draws["any_angle"] < ROTATED_SHARE
    is_rotated[objects.tiles[shapely.is_missing(objects.outlines)]] = False
    return between(tiles.draws["angle"], -math.pi / 4, math.pi / 4) * is_rotated


def _matrices(poses: Poses) -> Floats:
    """2 by 3, from fractions of each view to pixels from the corner of its tile."""
    return np.concatenate(
        [poses.extents[:, :, None] * poses.axes, poses.starts[:, :, None]], axis=2
    )


def _rotations(angles: Floats, pivots: Floats) -> Floats:
    cos, sin = np.cos(angles), np.sin(angles)
    turns = np.array([[cos, -sin], [sin, cos]]).transpose(2, 0, 1)
    return np.concatenate([turns, pivots[..., None] - turns @ pivots[..., None]], axis=2)


def _composed(second: Floats, first: Floats) -> Floats:
    both: Floats = second[..., :2] @ first
    both[..., 2] += second[..., 2]
    return both


def _sampling(poses: Poses, sizes: Integers) -> tuple[Integers, Floats]:
    """The blocks and the warps for views of these sizes."""
    starts, extents = (_swapped(it, poses.is_swapped) for it in poses[:2])
    strides = sizes / extents
    # Bilinear sampling skips nothing at strides of up to 2.
    blocks = 1 << np.ceil(np.log2(np.abs(strides) / 2)).clip(0).astype(np.int64)
    strides /= blocks
    warps = np.zeros((len(sizes), 2, 3))
    warps[:, :, :2] = strides[:, :, None] * poses.axes
    warps[:, :, 2] = (0.5 - starts) * strides - 0.5  # Warps count from centres, boxes from edges.
    return blocks, warps


def _swapped(pairs: Floats, where: NDArray[np.bool_]) -> Floats:
    return np.where(where[:, None], pairs[:, ::-1], pairs)

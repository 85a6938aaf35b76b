"""Our recipe's random changes to pictures and their boxes: flip, rot90, zoom, colour and mosaic.

They are worked out for a whole batch at once, with no pixel touched. A renderer carries them out.
Like detection, it first stretches a picture to the network's size, so a zoom of 1 fills the canvas.
"""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from darkloom.training.mosaic import Floats, Integers, MosaicTiles, between, factor
from darkloom.training.recipe_options import Augmentation
from darkloom.vision.boxes import areas

Truth: TypeAlias = NDArray[np.float32]
"""A row an object: centre x, centre y, width and height as fractions of the canvas, and class."""

MAX_ZOOM = 1.4
MAX_ASPECT_CHANGE = 1.08
MAX_SHIFT = 0.08
MAX_GAIN = 1.5
MAX_HUE_SHIFT = 0.015
GREY_SHARE = 0.1
"""Of the pictures, where colour does not matter."""
MOSAIC_CUTS = (0.3, 0.7)
MIN_VISIBLE_SHARE = 0.25
MIN_SIDE_PX = 2
GREY = (127, 127, 127)

_TO_GREY = np.full((3, 3), 1 / 3)
_AROUND_GREY = np.eye(3) - _TO_GREY
_QUARTER_TURN = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]]) / math.sqrt(3)
_IS_FAR_CORNER = np.array([[0, 0], [1, 0], [0, 1], [1, 1]], bool)


class Objects(NamedTuple):
    """Arrays with a row for each object, tile after tile."""

    tiles: Integers
    corners: Floats
    """Left, top, right and bottom, as fractions of what the tile is given to show."""
    classes: Floats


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


class Poses(NamedTuple):
    """Along the canvas's axes, in pixels from the corner of each tile."""

    starts: Floats
    extents: Floats
    """An axis that is reversed starts at the far edge and has a negative extent."""
    is_swapped: NDArray[np.bool_]
    """The view's rows run down the canvas."""
    is_flipped: NDArray[np.bool_]


@dataclass(frozen=True)
class Augmenter:
    """Plans canvases of this width and height."""

    size: tuple[int, int]
    augmentation: Augmentation

    def place(
        self, tiles: MosaicTiles, views: Integers, objects: Objects
    ) -> tuple[Transforms, list[Truth]]:
        """Returns the truth of each canvas too."""
        transforms, poses = self._transforms(tiles, views)
        return transforms, self._truth(transforms, poses, objects)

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

    def _truth(self, transforms: Transforms, poses: Poses, objects: Objects) -> list[Truth]:
        starts, extents, is_swapped, is_flipped, area = (
            it.take(objects.tiles, axis=0) for it in (*poses, transforms.areas)
        )
        corners, classes = objects.corners, objects.classes
        if opposites := self.augmentation.flipped_classes:
            classes = np.where(is_flipped, np.take(opposites, classes.astype(np.int64)), classes)
        corners = np.where(is_swapped[:, None], corners[:, (1, 0, 3, 2)], corners)
        starts = starts + area[:, :2]
        ends = corners[:, :2] * extents + starts, corners[:, 2:] * extents + starts
        whole = np.minimum(*ends), np.maximum(*ends)
        near, far = np.maximum(whole[0], area[:, :2]), np.minimum(whole[1], area[:, 2:])
        kept = np.minimum(*(far - near).T) >= MIN_SIDE_PX
        kept &= is_visible(np.hstack([near, far]), np.hstack(whole))
        near, far = near[kept] / self.size, far[kept] / self.size
        rows = np.column_stack([(near + far) / 2, far - near, classes[kept]])
        truth, canvases = rows.astype(np.float32), transforms.canvases
        bounds = canvases[objects.tiles[kept]].searchsorted(np.arange(canvases[-1] + 2))
        return [truth[start:stop] for start, stop in pairwise(bounds.tolist())]


def is_visible(shown: Floats, whole: Floats) -> NDArray[np.bool_]:
    """Whether enough is left of each box to be a target."""
    return areas(shown) >= MIN_VISIBLE_SHARE * areas(whole)


def _sampling(poses: Poses, sizes: Integers) -> tuple[Integers, Floats]:
    """The blocks and the warps for views of these sizes."""
    starts, extents = (_swapped(it, poses.is_swapped) for it in poses[:2])
    strides = sizes / extents
    # Bilinear sampling skips nothing at strides of up to 2.
    blocks = 1 << np.ceil(np.log2(np.abs(strides) / 2)).clip(0).astype(np.int64)
    strides /= blocks
    warps = np.zeros((len(sizes), 2, 3))
    axes = np.eye(2, dtype=bool) ^ poses.is_swapped[:, None, None]
    warps[:, :, :2] = strides[:, :, None] * axes
    warps[:, :, 2] = (0.5 - starts) * strides - 0.5  # Warps count from centres, boxes from edges.
    return blocks, warps


def _swapped(pairs: Floats, where: NDArray[np.bool_]) -> Floats:
    return np.where(where[:, None], pairs[:, ::-1], pairs)

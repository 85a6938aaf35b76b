"""Tightening a loosely drawn box around the object in it."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from darkloom.vision.boxes import Box
from darkloom.vision.pictures import Pixels, resize

SIDE = 96
"""The box is looked at as a square of this many pixels, so that any size takes the same time."""
RIM = 8
"""So many pixels around that square show what the background is like."""
CORES = (0.7, 0.45)
"""The ellipse of this share of the box's sides is taken to be object. The second is tried for
sides where the first finds no edge, as when the box is very loose."""
EDGE_LEVELS = 3
"""An edge is steeper than the median pixel of the square by at least so many grey levels."""


def snap(picture: Pixels, box: Box) -> Box | None:
    """Each side moves in to the object's edge, if that is clear. None if no side moves.

    GrabCut tells the object from the background, by colour and edges.
    """
    if min(box.width, box.height) < 4:
        return None
    height, width = picture.shape[:2]
    x_scale, y_scale = SIDE / box.width, SIDE / box.height
    left, top = max(int(box.left - RIM / x_scale), 0), max(int(box.top - RIM / y_scale), 0)
    right = min(math.ceil(box.right + RIM / x_scale), width)
    bottom = min(math.ceil(box.bottom + RIM / y_scale), height)
    size = round((right - left) * x_scale), round((bottom - top) * y_scale)
    patch = resize(picture[top:bottom, left:right], *size)
    x_scale, y_scale = size[0] / (right - left), size[1] / (bottom - top)
    loose = box.moved(-left, -top).scaled(x_scale, y_scale)
    found = loose
    for core in CORES:
        if any(side == old for side, old in zip(found, loose, strict=True)):
            edges = _edges(patch, _cut_out(patch, loose, core), loose)
            found = Box(*np.where(np.equal(found, loose), edges, found).tolist())
    tight = np.array(found.scaled(1 / x_scale, 1 / y_scale).moved(left, top))
    moves = abs(tight - box) >= 0.75  # Less is within the blur of a pixel.
    return Box(*np.where(moves, tight, box).tolist()) if moves.any() else None


def _cut_out(patch: Pixels, loose: Box, core: float) -> NDArray[np.bool_]:
    """The pixels of the object: those that GrabCut joins to the core."""
    rows, columns = np.indices(patch.shape[:2]) + 0.5
    x, y = loose.centre
    across, down = 2 * abs(columns - x) / loose.width, 2 * abs(rows - y) / loose.height
    guess = np.full(patch.shape[:2], cv2.GC_PR_BGD, np.uint8)
    guess[np.hypot(across, down) < 1] = cv2.GC_PR_FGD
    guess[np.hypot(across, down) < core] = cv2.GC_FGD
    guess[np.maximum(across, down) > 1] = cv2.GC_BGD
    cv2.setRNGSeed(0)  # GrabCut starts from k-means, which draws on this thread's generator.
    models = np.zeros((1, 65)), np.zeros((1, 65))
    cv2.grabCut(patch, guess, (0, 0, 0, 0), *models, 1, cv2.GC_INIT_WITH_MASK)
    blobs = cv2.connectedComponents(guess & 1)[1]
    return np.asarray(blobs == blobs[int(y), int(x)])


def _edges(patch: Pixels, cut: NDArray[np.bool_], loose: Box) -> Box:
    """The extent of the cut, but for sides where it ends in the middle of a flat area."""
    if cut.all() or abs(patch[cut].mean(axis=0) - patch[~cut].mean(axis=0)).max() < EDGE_LEVELS:
        return loose  # GrabCut has found no line, or has drawn one through noise.
    square = np.ones((3, 3), np.uint8)
    steepness = cv2.morphologyEx(patch, cv2.MORPH_GRADIENT, square).max(axis=2)
    enough = np.median(steepness) + EDGE_LEVELS
    ys, xs = np.nonzero(cut)
    extent = xs.min(), ys.min(), xs.max() + 1, ys.max() + 1
    tips = xs == xs.min(), ys == ys.min(), xs == xs.max(), ys == ys.max()
    sides = [
        float(new) if abs(new - old) >= 1 and steepness[ys[tip], xs[tip]].mean() >= enough else old
        for new, old, tip in zip(extent, loose, tips, strict=True)
    ]
    return Box(*sides)

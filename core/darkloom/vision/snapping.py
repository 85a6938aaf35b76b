"""Tightening a loosely drawn box around the object in it."""

import math
from typing import NamedTuple, Self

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
PLAIN_SHARE = 0.15
"""Colours count as the background's if they are this much nearer to it than the object's are."""
WIDER, WIDER_CORE = 0.15, 0.55
"""For a second opinion, each side moves out by the first share, and the core is the second."""
PLAIN_SLACK, CLUTTERED_SLACK = 0.025, 0.08
"""A box is loose if its mean margin is this share of its size."""

_INWARD = np.array([1, 1, -1, -1])
_MOST_COLOURS = 200


class _View(NamedTuple):
    """A box and its rim, stretched to the size at which they are looked at."""

    patch: Pixels
    box: Box
    """In the patch."""
    area: Box
    """What the patch shows of the picture."""

    @classmethod
    def of(cls, picture: Pixels, box: Box) -> Self:
        height, width = picture.shape[:2]
        x_scale, y_scale = SIDE / box.width, SIDE / box.height
        left, top = max(int(box.left - RIM / x_scale), 0), max(int(box.top - RIM / y_scale), 0)
        right = min(math.ceil(box.right + RIM / x_scale), width)
        bottom = min(math.ceil(box.bottom + RIM / y_scale), height)
        size = round((right - left) * x_scale), round((bottom - top) * y_scale)
        inner = box.moved(-left, -top).scaled(size[0] / (right - left), size[1] / (bottom - top))
        patch = resize(picture[top:bottom, left:right], *size)
        return cls(patch, inner, Box(left, top, right, bottom))

    def in_picture(self, box: Box) -> Box:
        height, width = self.patch.shape[:2]
        return box.scaled(self.area.width / width, self.area.height / height).moved(*self.area[:2])


def snap(picture: Pixels, box: Box, *, insist: bool = False) -> Box | None:
    """Each side moves in to the object's edge, if that is clear. None if no side moves.

    GrabCut tells the object from the background, by colour and edges. In a box that is tight
    already it cuts off parts of the object. So, unless the caller insists or the background is
    plain, only wide margins are cut, and only as far as a second cut agrees.
    """
    if min(box.width, box.height) < 4:
        return None
    view = _View.of(picture, box)
    found, cuts = view.box, []
    for core in CORES:
        if any(side == old for side, old in zip(found, view.box, strict=True)):
            cuts.append(_cut_out(view.patch, view.box, core))
            edges = _edges(view.patch, cuts[-1], view.box)
            found = Box(*np.where(np.equal(found, view.box), edges, found).tolist())
    margins = _margins(box, view.in_picture(found))
    if not (insist or _is_plainly_loose(view, found, cuts[-1])) and margins.any():
        agreed = np.minimum(margins, _margins_from_afar(picture, box))
        has_room = _margins(view.area, box) > 0
        slack = ((margins + agreed) / 2)[has_room].sum() / max(has_room.sum(), 2)
        margins = agreed * (slack >= CLUTTERED_SLACK)
    steps = margins * ([box.width, box.height] * 2)
    steps[steps < 0.75] = 0  # Less is within the blur of a pixel.
    return Box(*(box + steps * _INWARD).tolist()) if steps.any() else None


def _margins(outer: Box, inner: Box) -> NDArray[np.float64]:
    shares = np.subtract(inner, outer) * _INWARD / ([outer.width, outer.height] * 2)
    return np.asarray(shares.clip(min=0))


def _margins_from_afar(picture: Pixels, box: Box) -> NDArray[np.float64]:
    """By a cut in a larger box, where the object has room even if it fills this one."""
    wider = Box(*box - _INWARD * WIDER * ([box.width, box.height] * 2))
    view = _View.of(picture, wider.clipped(picture.shape[1], picture.shape[0]))
    ys, xs = np.nonzero(_cut_out(view.patch, view.box, WIDER_CORE))
    return _margins(box, view.in_picture(Box(xs.min(), ys.min(), xs.max() + 1, ys.max() + 1)))


def _is_plainly_loose(view: _View, found: Box, cut: NDArray[np.bool_]) -> bool:
    """Whether the strip that each side passes over has the colours of the rim beyond that side."""
    if _margins(view.box, found).mean() < PLAIN_SLACK:
        return False
    smooth = np.asarray(cv2.GaussianBlur(view.patch.astype(np.float32), (0, 0), 1), np.float32)
    rows, columns = np.indices(cut.shape) + 0.5
    verdicts = []
    for side, (old, new) in enumerate(zip(view.box, found, strict=True)):
        across, along = (rows, columns) if side % 2 else (columns, rows)
        depth, first, last = (across - old) * _INWARD[side], *view.box[1 - side % 2 :: 2]
        # A pixel is left out at each edge, which blurs into it.
        is_passed = (depth > 0) & (depth < abs(new - old) - 1)
        strip, rim = smooth[is_passed & (first < along) & (along < last)], smooth[depth < -1]
        if len(strip) and len(rim):
            contrast = _distances(_sample(smooth[cut]), rim).mean()
            verdicts.append(np.percentile(_distances(strip, rim), 99) < PLAIN_SHARE * contrast)
    return bool(verdicts) and all(verdicts)


def _distances(colours: NDArray[np.float32], others: NDArray[np.float32]) -> NDArray[np.float32]:
    """From each of the colours to the nearest in a sample of the others."""
    return np.asarray(np.linalg.norm(colours[:, None] - _sample(others), axis=2).min(axis=1))


def _sample(colours: NDArray[np.float32]) -> NDArray[np.float32]:
    return colours[:: len(colours) // _MOST_COLOURS + 1]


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

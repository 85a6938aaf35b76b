"""Carrying a drawn box from frame to frame: by its looks, or in a straight line."""

from collections.abc import Sequence

import cv2
import numpy as np

from darkloom.vision.boxes import Box, as_corners
from darkloom.vision.pictures import Pixels, resize

TEMPLATE_SIDE = 40
"""The object is looked at as a square of this many pixels, whatever its size and shape."""
REACH = 1.0
"""How far it may go between two frames, in its own widths or heights."""
INNER = 0.85
"""The rim of a box is largely background, which stays behind, so it is not matched."""
SCALES = (1.0, 0.95, 1 / 0.95)
SCALE_COST = 0.02
DISTANCE_COST = 0.15
"""Among look-alikes, such as parts on a belt, the nearest wins."""
RELEARN_BELOW = 0.9
LOST_BELOW = 0.6
STRANGER_BELOW = 0.35
"""Similarity to the first look. Learning step by step can end on the background."""


class Follower:
    """Finds one object again by normalised correlation, which needs no model."""

    def __init__(self, frame: Pixels, box: Box) -> None:
        self._box = box
        self._learn(frame)
        self._first = self._template

    @property
    def box(self) -> Box:
        """Where it was last found, with any part that is beyond the frame."""
        return self._box

    def follow(self, frame: Pixels) -> Box | None:
        """Where the object is in the next frame, or None if it is not to be seen."""
        if self._template.std(axis=(0, 1)).max() < 1:
            return None  # A blank patch matches everywhere.
        _, similarity, box = max(self._search(frame, scale) for scale in SCALES)
        seen = box.clipped(frame.shape[1], frame.shape[0])
        if similarity < LOST_BELOW or seen.area < box.area / 2:
            return None
        self._box = box
        if similarity < RELEARN_BELOW:  # Learning at every frame would add up its rounding.
            self._learn(frame)
        kinship = cv2.matchTemplate(self._template, self._first, cv2.TM_CCOEFF_NORMED).item()
        return seen if kinship >= STRANGER_BELOW else None

    def _learn(self, frame: Pixels) -> None:
        self._template = _square(frame, self._box, INNER, TEMPLATE_SIDE)

    def _search(self, frame: Pixels, scale: float) -> tuple[float, float, Box]:
        """The best place at this scale: its fitness, its similarity and its box."""
        width, height = self._box.width * scale, self._box.height * scale
        margin = round(REACH * TEMPLATE_SIDE / INNER)
        side = TEMPLATE_SIDE + 2 * margin
        around = Box.around(*self._box.centre, width, height)
        region = _square(frame, around, INNER * side / TEMPLATE_SIDE, side)
        similarity = cv2.matchTemplate(region, self._template, cv2.TM_CCOEFF_NORMED)
        down, across = (np.indices(similarity.shape) - margin) * INNER / TEMPLATE_SIDE
        fitness = similarity - DISTANCE_COST * np.hypot(across, down) - SCALE_COST * (scale != 1)
        best = np.unravel_index(fitness.argmax(), fitness.shape)
        found = around.moved(float(across[best]) * width, float(down[best]) * height)
        return float(fitness[best]), float(similarity[best]), found


def _square(frame: Pixels, box: Box, times: float, side: int) -> Pixels:
    """So many `times` the box, around its centre. Beyond the frame, its edge is repeated."""
    size = max(round(box.width * times), 1), max(round(box.height * times), 1)
    x, y = box.centre
    patch = cv2.getRectSubPix(frame, size, (x - 0.5, y - 0.5))
    return resize(np.asarray(patch, np.uint8), side, side)


def between(start: Box, end: Box, share: float) -> Box:
    """`share` of the way from one box to the other."""
    return Box(*(a + (b - a) * share for a, b in zip(start, end, strict=True)))


def nearest_pairs(first: Sequence[Box], second: Sequence[Box]) -> list[tuple[int, int]]:
    """Places in each list, matched one to one, closest first."""
    distances = np.linalg.norm(as_corners(first)[:, None] - as_corners(second), axis=2)
    pairs = []
    for _ in range(min(distances.shape)):
        row, column = divmod(int(distances.argmin()), len(second))
        pairs.append((row, column))
        distances[row] = distances[:, column] = np.inf
    return pairs

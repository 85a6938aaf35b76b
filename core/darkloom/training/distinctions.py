"""What tells the classes apart in the pictures, where an augmentation would blur just that."""

import math
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from itertools import chain
from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from darkloom.training.augmentation import MAX_GAIN, MAX_HUE_SHIFT, MAX_ZOOM
from darkloom.training.crop_features import Crops, Features

Pair: TypeAlias = tuple[int, int]
Rows: TypeAlias = NDArray[np.int64]

FEWEST_FOR_FLIP, FEWEST_FOR_CUES = 5, 10
"""The pictures that a class must be on, for anything to be concluded about it."""
FEWEST_IN_A_SMALL_SET = 2
"""A stray class must not decide for a large set, but a small one has nothing else to go by."""
SHIFTS_PX = -3, -2, -1, 1, 2, 3
"""Boxes that all lie a pixel to one side would make any shape seem to face the other."""
NEIGHBOURS = 3
SIDED_SHARE, SIDED_RATIO = 0.85, 1.5
"""A class faces one way if this share of it is nearer to the rest than to their mirror images,
typically by this ratio."""
TWIN_SHARE, TWIN_RATIO = 0.35, 1.3
"""A flip makes one class into another if this share more of its neighbours are then of that
class, and no further off than this ratio."""
CLEAR, BLURRED = 0.97, 0.93
"""A cue tells two classes apart if it ranks this share of their pairs of objects rightly (the area
under the ROC curve). Below the second share, it no longer does."""
SAME_SHAPE = 0.95
"""The cosine between two classes' mean edges."""


class Cue(Enum):
    SIZE = auto()
    SHADE = auto()
    SIDE = auto()
    """Whether it lies to the left or to the right in the picture."""
    HEIGHT = auto()


def changed_by_flip(crops: Crops, partners: Sequence[int]) -> list[int]:
    """The classes whose mirror images are not like their partners, which may be themselves."""
    plain = _distances(crops, crops)
    flipped = _distances(crops.flipped(np.arange(len(plain))), crops)
    members, found = _members_for_flip(crops), set()
    for number, rows in members.items():
        if (partner := partners[number]) in members:
            theirs = members[partner]
            shifted = (_distances(crops.flipped(theirs, it), crops) for it in SHIFTS_PX)
            views = chain([flipped[theirs]], shifted)
            if all(_faces_one_way(plain[np.ix_(theirs, theirs)], it[:, rows]) for it in views):
                found.add(number)
        before, after = (_votes(crops, it[rows], len(partners)) for it in (plain, flipped))
        gains = after[list(partners)] - before
        gains[number] = 0
        twin = partners[int(gains.argmax())]
        if gains.max() >= TWIN_SHARE and twin in members:
            # Repeated views of one object are near each other, and far from any mirror image.
            own, other = plain[np.ix_(rows, rows)], flipped[np.ix_(rows, members[twin])]
            if _nearest(other) <= TWIN_RATIO * _nearest(own):
                found |= {number, twin}
    return sorted(found)


def fragile_cues(crops: Crops) -> Iterator[tuple[Cue, Pair]]:
    """Each cue that tells two classes of one shape apart, if no cue would once augmented."""
    members = _members(crops, FEWEST_FOR_CUES)
    cues, random = _cues(crops), np.random.default_rng(0)
    for pair in _look_alikes(crops, members):
        first, second = (members[it] for it in pair)
        clear, survives = [], False
        for cue, values, reach in cues:
            if _separation(values[first], values[second]) >= CLEAR:
                clear.append(cue)
                both = values[first], values[second]
                varied = (it + random.uniform(-reach, reach, (8, len(it))) for it in both)
                survives |= _separation(*varied) >= BLURRED
        if not survives:
            yield from ((cue, pair) for cue in clear)


def _cues(crops: Crops) -> list[tuple[Cue, NDArray[np.floating], float]]:
    """Each with its value for every object, and how far either way augmentation moves that."""
    x, y, width, height = crops.boxes.T
    hue, saturation, value = cv2.cvtColor(crops.colours[None], cv2.COLOR_BGR2HSV)[0].T
    angles = np.exp(1j * np.radians(hue))
    return [
        (Cue.SIZE, np.log(width * height) / 2, math.log(MAX_ZOOM)),
        (Cue.SHADE, np.log(value + 1), math.log(MAX_GAIN)),
        (Cue.SHADE, np.log(saturation + 0.05), math.log(MAX_GAIN)),
        (Cue.SHADE, np.angle(angles / (angles.mean() or 1)), math.tau * MAX_HUE_SHIFT),
        (Cue.SIDE, x, 1),
        (Cue.HEIGHT, y, 1),
    ]


def _look_alikes(crops: Crops, members: dict[int, Rows]) -> list[Pair]:
    means = [crops.edges[rows].mean(axis=0).ravel() for rows in members.values()]
    shapes = np.array([it / (np.linalg.norm(it) or 1) for it in means], ndmin=2)
    numbers, pairs = list(members), np.argwhere(np.triu(shapes @ shapes.T, 1) >= SAME_SHAPE)
    return [(numbers[a], numbers[b]) for a, b in pairs]


def _faces_one_way(own: Features, flipped: Features) -> bool:
    """By the median over all the others, which repeated views of one object do not sway."""
    near, far = (np.nanmedian(np.where(np.isinf(it), np.nan, it), axis=1) for it in (own, flipped))
    return bool((far > near).mean() >= SIDED_SHARE and np.median(far / near) >= SIDED_RATIO)


def _members_for_flip(crops: Crops) -> dict[int, Rows]:
    is_small = not _members(crops, 2 * FEWEST_FOR_FLIP)
    return _members(crops, FEWEST_IN_A_SMALL_SET if is_small else FEWEST_FOR_FLIP)


def _members(crops: Crops, fewest: int) -> dict[int, Rows]:
    rows = {int(it): np.flatnonzero(crops.classes == it) for it in np.unique(crops.classes)}
    return {n: it for n, it in rows.items() if len(set(crops.pictures[it])) >= fewest}


def _distances(first: Crops, second: Crops) -> Features:
    """Squared, and never so small that rounding could decide. Infinite within a picture."""
    rows, columns = first.looks, second.looks
    squares = (rows**2).sum(axis=1)[:, None] + (columns**2).sum(axis=1) - 2 * rows @ columns.T
    return np.where(first.pictures[:, None] == second.pictures, np.inf, squares + 0.02)


def _nearest(distances: Features) -> float:
    nearest = np.sort(distances, axis=1)[:, :NEIGHBOURS]
    return float(np.median(nearest[np.isfinite(nearest)]))


def _votes(crops: Crops, distances: Features, classes: int) -> NDArray[np.float64]:
    """The share of each class among the neighbours."""
    voters = crops.classes[np.argsort(distances, axis=1, kind="stable")[:, :NEIGHBOURS]].ravel()
    return np.bincount(voters, minlength=classes) / len(voters)


def _separation(first: NDArray[np.floating], second: NDArray[np.floating]) -> float:
    """From a half, by chance, to 1."""
    return 0.5 + abs(float(np.sign(first.reshape(-1, 1) - second.ravel()).mean())) / 2

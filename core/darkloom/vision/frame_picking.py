"""Choosing the frames of a video that are worth labelling."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from statistics import median
from typing import Literal, NamedTuple, cast

import cv2
import numpy as np

from darkloom.errors import DarkloomError
from darkloom.progress import OnProgress
from darkloom.vision.pictures import Pixels, resize
from darkloom.vision.video import Capture

CANDIDATES = 5
"""How many frames of each interval compete to be its sharpest."""
LEAST_SHARPNESS = 0.7
"""As a share of what is usual for the video just then."""
LEAST_CHANGE = 24
"""In grey levels, of the cell of a coarse grid that has changed most."""

_WORKING_SIDE = 640
_GRID = 64
_REBLUR_PX = 9
_REMEMBERED = 50


@dataclass(frozen=True)
class Picking:
    per_second: float = 1.0
    skip_blurred: bool = True
    skip_similar: bool = True

    def __post_init__(self) -> None:
        if not 0 < self.per_second < math.inf:
            raise DarkloomError("The number of frames a second must be more than 0.")


USUAL_PICKING = Picking()


class Pick(NamedTuple):
    number: int
    pixels: Pixels
    fault: Literal["blurred", "repeated"] | None
    """Why it is to be skipped."""


def pick_frames(video: Path, picking: Picking, on_progress: OnProgress) -> Iterator[Pick]:
    """One frame for each interval: its sharpest if blur is to be skipped, or else its first."""
    recent = deque[float](maxlen=_REMEMBERED)
    last_kept = None
    for _, candidates in groupby(_candidates(video, picking, on_progress), lambda c: c[0]):
        scored = [(sharpness(pixels), number, pixels) for _, number, pixels in candidates]
        recent.extend(score for score, _, _ in scored)
        score, number, pixels = max(scored, key=lambda candidate: candidate[0])
        sketch = cv2.resize(_grey(pixels), (_GRID, _GRID), interpolation=cv2.INTER_AREA)
        change = math.inf if last_kept is None else cv2.norm(sketch, last_kept, cv2.NORM_INF)
        if picking.skip_blurred and score < LEAST_SHARPNESS * median(recent):
            yield Pick(number, pixels, "blurred")
        elif picking.skip_similar and change < LEAST_CHANGE:
            yield Pick(number, pixels, "repeated")
        else:
            last_kept = sketch
            yield Pick(number, pixels, None)


def sharpness(picture: Pixels) -> float:
    """From 0 to 1: how much of its contrast between neighbours a further blur takes away.

    That depends little on how busy the scene is. Motion blurs one way, so the worse way counts.
    """
    grey, losses = _grey(picture).astype(np.float32), []
    for axis, size in enumerate([(1, _REBLUR_PX), (_REBLUR_PX, 1)]):
        before, after = (np.abs(np.diff(g, axis=axis)) for g in (grey, cv2.blur(grey, size)))
        losses.append(float(np.maximum(before - after, 0).sum() / (before.sum() + 1)))
    return min(losses)


def _grey(picture: Pixels) -> Pixels:
    height, width = picture.shape[:2]
    if (scale := _WORKING_SIDE / max(width, height)) < 1:
        picture = resize(picture, math.ceil(width * scale), math.ceil(height * scale))
    return cast(Pixels, cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY))


def _candidates(
    video: Path, picking: Picking, on_progress: OnProgress
) -> Iterator[tuple[int, int, Pixels]]:
    """Each with the number of its interval, and its own."""
    slots, last_slot = CANDIDATES if picking.skip_blurred else 1, -1
    with Capture(video) as capture:
        # Time stamps are rounded, so a frame that is due on the second may be a little early.
        lead_s = 0.25 / capture.details.fps
        for frame in capture:
            on_progress("Reading the video", frame.number, capture.details.length)
            slot = int((frame.seconds + lead_s) * min(picking.per_second, 1000) * slots)
            if slot != last_slot:
                last_slot = slot
                yield slot // slots, frame.number, frame.pixels

"""Telling by their pixels whether two pictures are one photograph.

Saving and resizing disturb a picture a little everywhere, and most at its edges. Another part
under the same camera, or the next frame, differs by more than that in some small place.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from darkloom.vision.fingerprints import turned
from darkloom.vision.pictures import Pixels

MOST_PIXELS = 4_000_000
"""Larger pictures are compared at this size."""

# In grey levels, after a few saves with the same JPEG tables. The most vivid colours drift so far,
# and grey half as far.
RESAVED_MEAN, RESAVED_MOST = 1, 12
_ROUNDING = 2
_JPEG_BLOCK_PX = 16
_RIVAL_SPREAD = 3
_PEAK_PX = 9
_EDGE_THAT_DOUBLES_ERROR = 40
_VISIBLE_NOISE, _LEAST_NOISE_CORRELATION = 1.5, 0.3
_FAINT_NOISE = 0.5
_FINE_PX = 1.5
_GREY_WEIGHTS = (0.114, 0.587, 0.299), (0.0722, 0.7152, 0.2126)
"""Of blue, green and red: BT.601 and BT.709."""


class _Tolerance(NamedTuple):
    """No blurred difference may pass `floor` plus `spread` times their RMS, nor pass `ceiling`."""

    channels: slice
    blur_px: float
    floor: float
    spread: float
    ceiling: float


_LUMA, _CHROMA = slice(0, 1), slice(1, 3)
_TOLERANCES = (
    _Tolerance(_LUMA, blur_px=_FINE_PX, floor=3.5, spread=6, ceiling=11),
    _Tolerance(_LUMA, blur_px=4, floor=2, spread=4, ceiling=4),
    _Tolerance(_CHROMA, blur_px=4, floor=3, spread=5, ceiling=9),
)


def is_resaved(first: Pixels, second: Pixels) -> bool:
    """For pictures of one size that were saved with the same JPEG tables.

    Saving again then changes only the blocks that were clipped or padded, so even the next frame
    of a compressed video differs by more.
    """
    a, b = (cv2.cvtColor(it, cv2.COLOR_BGR2GRAY) for it in (first, second))
    difference = cv2.absdiff(a, b)
    if difference.mean() > RESAVED_MEAN:
        return False
    unclipped = np.minimum(*(cv2.inRange(it, (1,) * 3, (254,) * 3) for it in (first, second)))
    unclipped[-1] = unclipped[:, -1] = 0
    is_stable = cv2.erode(unclipped, np.ones((2 * _JPEG_BLOCK_PX + 1,) * 2, np.uint8)) > 0
    if difference.max(where=is_stable, initial=0) > _ROUNDING:
        return False
    chroma = np.minimum(*(np.ptp(it, axis=2) for it in (first, second)))
    vividness = cv2.dilate(chroma, np.ones((_PEAK_PX, _PEAK_PX), np.uint8)) / 255
    drift = np.abs(_blurred(a.astype(np.float32) - b, _FINE_PX))
    is_slight = (drift <= RESAVED_MOST * (1 + vividness) / 2).all()
    return bool(is_slight and shows_the_same(first, second))


def share_their_noise(first: Pixels, second: Pixels) -> bool:
    """For pictures of one size and JPEG tables, which keep even faint noise through a turn.

    Every pixel weighs about the same, or one defect in the mirrored place would be enough.
    """
    greys = (cv2.cvtColor(it, cv2.COLOR_BGR2GRAY) for it in (first, second))
    a, b = ((it - _blurred(it, _FINE_PX)).clip(-_FAINT_NOISE, _FAINT_NOISE) for it in greys)
    return bool((a * b).mean() >= _LEAST_NOISE_CORRELATION * a.std() * b.std())


def turned_to_fit(picture: Pixels, other: Pixels, symmetries: Sequence[int]) -> Pixels:
    """The picture, in whichever of these symmetries is the most like `other`."""
    planes = np.moveaxis(picture, 2, 0)
    views = (np.ascontiguousarray(np.moveaxis(turned(planes, it), 0, 2)) for it in symmetries)
    if len(symmetries) == 1:
        return next(views)
    return min(views, key=lambda view: _distance(*_at_one_size(other, view)))


def shows_the_same(first: Pixels, second: Pixels, match_levels: bool = False) -> bool:
    """Whether they differ only as resizing and saving explain."""
    a, b = _at_one_size(first, second)
    if _is_grey(a) != _is_grey(b):
        a, b = (a, _as_grey(b, a)) if _is_grey(a) else (_as_grey(a, b), b)
    if match_levels:
        b = np.rint((b - b.mean()) * a.std() / max(b.std(), 1e-3) + a.mean()).clip(0, 255)
    a, b = (cast(Pixels, cv2.cvtColor(it.astype(np.uint8), cv2.COLOR_BGR2YCrCb)) for it in (a, b))
    # Only edges that both have count, or a defect would widen its own tolerance.
    window = np.ones((5, 5), np.uint8)
    edges = np.minimum(*(cv2.morphologyEx(it, cv2.MORPH_GRADIENT, window) for it in (a, b)))
    difference = a.astype(np.float32) - b
    for channels, blur_px, floor, spread, ceiling in _TOLERANCES:
        slack = 1 + _blurred(edges[..., channels], blur_px) / _EDGE_THAT_DOUBLES_ERROR
        errors = np.abs(_blurred(difference[..., channels], blur_px)) / slack
        if errors.max() > min(floor + spread * math.sqrt(np.square(errors).mean()), ceiling):
            return False
    return not _differ_in_noise(a[..., 0], b[..., 0])


def is_closer_to_rival(picture: Pixels, rival: Pixels, original: Pixels) -> bool:
    """Whether it is clearly more like `rival` somewhere, which a copy of `original` cannot be.

    The two are one camera's views of different parts, so this sees fainter defects than can be
    told from the errors of resizing in a single pair.
    """
    size = _common_size(picture, original)
    greys = (cv2.cvtColor(it, cv2.COLOR_BGR2GRAY) for it in (picture, rival, original))
    own, a, b = (
        _blurred(cv2.resize(grey, size, interpolation=cv2.INTER_AREA), _FINE_PX) for grey in greys
    )
    gap = np.abs(a - b)
    noise = math.sqrt(np.square(np.minimum(gap, _ROUNDING)).mean())
    # At the rim of a defect, an edge that resizing has shifted could outweigh it.
    is_peak = gap == cv2.dilate(gap, np.ones((_PEAK_PX, _PEAK_PX), np.uint8))
    lead = (np.abs(own - b) - np.abs(own - a))[is_peak]
    return bool((lead > np.maximum(_ROUNDING + _RIVAL_SPREAD * noise, gap[is_peak] / 3)).any())


def _is_grey(picture: Pixels) -> bool:
    return bool((picture == picture[..., :1]).all())


def _as_grey(picture: Pixels, grey: Pixels) -> Pixels:
    """By whichever of the usual weights brings it closest to `grey`."""
    ways = (cv2.transform(picture, np.array([weights] * 3)) for weights in _GREY_WEIGHTS)
    return min(cast(Iterator[Pixels], ways), key=lambda way: _distance(way, grey))


def _common_size(first: Pixels, second: Pixels) -> tuple[int, int]:
    height, width = np.minimum(first.shape[:2], second.shape[:2]).tolist()
    scale = min(1, math.sqrt(MOST_PIXELS / (width * height)))
    return math.ceil(width * scale), math.ceil(height * scale)


def _at_one_size(first: Pixels, second: Pixels) -> tuple[Pixels, Pixels]:
    """The larger is shrunk in whichever usual way brings it closest to the smaller."""
    large, small = (first, second) if first.size >= second.size else (second, first)
    size = _common_size(large, small)
    small = cast(Pixels, cv2.resize(small, size, interpolation=cv2.INTER_AREA))
    if large.shape == small.shape:
        return large, small
    methods = cv2.INTER_AREA, cv2.INTER_LINEAR, cv2.INTER_NEAREST, cv2.INTER_NEAREST_EXACT
    ways = [cv2.resize(large, size, interpolation=method) for method in methods]
    for axes in (0, 1, -1):  # OpenCV's nearest neighbour leans to a corner, which a flip moves.
        leaning = cv2.resize(cv2.flip(large, axes), size, interpolation=cv2.INTER_NEAREST)
        ways.append(cv2.flip(leaning, axes))
    return min(cast(list[Pixels], ways), key=lambda way: _distance(way, small)), small


def _differ_in_noise(first: Pixels, second: Pixels) -> bool:
    """Two plain surfaces look alike once blurred, but do not share their finest detail."""
    a, b = (it - _blurred(it, _FINE_PX) for it in (first, second))
    is_noisy = min(a.std(), b.std()) > _VISIBLE_NOISE
    return bool(is_noisy and (a * b).mean() < _LEAST_NOISE_CORRELATION * a.std() * b.std())


def _distance(first: Pixels, second: Pixels) -> float:
    return cv2.norm(first, second, cv2.NORM_L1) / first.size


def _blurred(values: NDArray[np.generic], sigma_px: float) -> NDArray[np.float32]:
    return cast(NDArray[np.float32], cv2.GaussianBlur(values.astype(np.float32), (0, 0), sigma_px))

"""Where a region can be held, and where its corners end up. All are fractions of the frame."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np

from darkloom.live.regions import Region, depth_in
from darkloom.vision.drawing import Point

Corners: TypeAlias = tuple[Point, ...]

DIGITS = 4
"""Finer than a pixel, and still easy to read in a station's file."""


class Placement(NamedTuple):
    """Where the frame is on the screen."""

    left: float
    top: float
    width: float
    height: float
    is_mirrored: bool = False

    def on_screen(self, point: Point) -> Point:
        x, y = point
        return self.left + (
            1 - x if self.is_mirrored else x
        ) * self.width, self.top + y * self.height

    def in_frame(self, at: Point) -> Point:
        """It may be outside."""
        x, y = (at[0] - self.left) / self.width, (at[1] - self.top) / self.height
        return 1 - x if self.is_mirrored else x, y


class Hold(NamedTuple):
    """A region by its key: whole, or by one corner."""

    key: int
    corner: int | None = None
    new_place: Point | None = None
    """On an edge, where that corner would be added."""


def hold_at(
    regions: Mapping[int, Region],
    selected: int | None,
    at: Point,
    placement: Placement,
    reach: float,
) -> Hold | None:
    """What a press at this place on the screen takes. Only the selected zone gets new corners."""

    def holds() -> Iterator[tuple[tuple[int, float], Hold]]:
        for key, region in regions.items():
            ring = np.array([placement.on_screen(it) for it in region.corners], np.float32)
            is_selected = key == selected
            # A small region has a short reach, to leave somewhere to move it by.
            narrowest, widest = sorted(np.ptp(ring, axis=0).tolist())
            corner, distance = _nearest(ring, at)
            if distance <= min(reach, widest / 4):
                yield (0 if is_selected else 2, distance), Hold(key, corner)
            if is_selected and not region.is_line:
                edge, distance = _nearest(places := _nearest_on_edges(ring, at), at)
                if distance <= min(reach, narrowest / 5):
                    place = on_frame(placement.in_frame(places[edge].tolist()))
                    yield (1, distance), Hold(key, edge + 1, place)
            depth = depth_in(ring, at)
            if abs(depth) <= reach:
                yield (3, abs(depth)), Hold(key)
            elif depth > 0:
                yield (4, cv2.contourArea(ring)), Hold(key)

    best = min(holds(), key=lambda it: it[0], default=None)
    return best[1] if best else None


def on_frame(point: Point) -> Point:
    x, y = (round(min(max(0.0, it), 1.0), DIGITS) for it in point)
    return x, y


def moved(corners: Corners, by: Point) -> Corners:
    """All stop when the first meets the frame's edge."""
    dx, dy = (
        min(max(round(step, DIGITS), -min(values)), 1 - max(values))
        for step, values in zip(by, zip(*corners, strict=True), strict=True)
    )
    if not (dx or dy):
        return corners
    # Rounding drops only the error of the sum, so that corners from a file keep their shape too.
    return tuple((round(x + dx, 12), round(y + dy, 12)) for x, y in corners)


def with_corner(corners: Corners, number: int, at: Point, *, is_new: bool = False) -> Corners:
    return (*corners[:number], on_frame(at), *corners[number + (not is_new) :])


def stretched(corners: Corners, number: int, at: Point) -> Corners:
    """Corners that are level or plumb with this one stay so, as keeps a rectangle one."""
    (old_x, old_y), (new_x, new_y) = corners[number], on_frame(at)
    return tuple((new_x if x == old_x else x, new_y if y == old_y else y) for x, y in corners)


def is_rectangle(corners: Corners) -> bool:
    return len(set(corners)) == 4 and all(len(set(it)) == 2 for it in zip(*corners, strict=True))


def _nearest(places: np.ndarray, at: Point) -> tuple[int, float]:
    distances = np.hypot(*(places - at).T)
    return int(distances.argmin()), float(distances.min())


def _nearest_on_edges(ring: np.ndarray, at: Point) -> np.ndarray:
    edges = np.roll(ring, -1, axis=0) - ring
    shares = ((at - ring) * edges).sum(axis=1) / np.maximum((edges**2).sum(axis=1), 1e-12)
    return np.asarray(ring + edges * shares.clip(0, 1)[:, None])

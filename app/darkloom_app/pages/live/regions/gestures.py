"""Drawing a region, and dragging one.

They keep fractions of the frame, so the view, the mirror and the frame's size may change midway.
"""

import math
from contextlib import suppress
from typing import Literal, TypeAlias

from darkloom.live.regions import Region
from darkloom.vision.drawing import Point
from darkloom_app.pages.live.regions.geometry import (
    Corners,
    Hold,
    Placement,
    is_rectangle,
    moved,
    on_frame,
    stretched,
    with_corner,
)
from darkloom_app.widgets.tools import CLICK_SLACK

Tool: TypeAlias = Literal["line", "zone"]

NEAR = 10
"""In screen pixels: a shorter drag is a click, and a click this near a corner is on it."""


class Sketch:
    """A drag makes a line or a rectangle. Clicks place corners, until one is clicked again."""

    def __init__(self, tool: Tool) -> None:
        self.tool = tool
        self.corners: list[Point] = []
        self._pointer, self._is_dragging = (0.0, 0.0), False

    @property
    def preview(self) -> list[Point]:
        if not self.corners:
            return []
        if self.tool == "zone" and self._is_dragging:
            (x1, y1), (x2, y2) = self.corners[0], self._pointer
            return [(x1, y1), (x2, y1), (x2, y2), (x1, y2)]
        return [*self.corners, self._pointer]

    def follow(self, at: Point, placement: Placement) -> None:
        self._pointer = on_frame(placement.in_frame(at))

    def press(self) -> None:
        if not self.corners:
            self.corners, self._is_dragging = [self._pointer], True

    def release(self, placement: Placement) -> list[Point] | None:
        """The corners, if that completes it."""
        if not self.corners:
            return None
        first, last, here = map(
            placement.on_screen, (self.corners[0], self.corners[-1], self._pointer)
        )
        if min(math.dist(first, here), math.dist(last, here)) <= NEAR:
            self._is_dragging = False
            return self.corners if len(self.corners) > 2 else None
        if self.tool == "line":
            return self.preview
        if not self._is_dragging:
            self.corners.append(self._pointer)
        elif min(abs(here[0] - first[0]), abs(here[1] - first[1])) > NEAR:
            return self.preview
        else:
            self.corners = []
        return None


class Drag:
    def __init__(self, hold: Hold, region: Region, start: Point) -> None:
        self.hold, self._region, self._start = hold, region, start
        self.has_moved = False
        self.corners: Corners = region.corners
        self.preview = region
        """As it last was a region that can exist."""

    def follow(self, at: Point, placement: Placement, *, is_shifted: bool) -> None:
        self.has_moved |= math.dist(at, placement.on_screen(self._start)) >= CLICK_SLACK
        if self.has_moved:
            x, y = placement.in_frame(at)
            self.corners = self._pulled((x - self._start[0], y - self._start[1]), is_shifted)
            with suppress(ValueError):
                self.preview = Region(self._region.name, self.corners, self._region.colour)

    def _pulled(self, by: Point, is_shifted: bool) -> Corners:
        corners, (_, number, new_place) = self._region.corners, self.hold
        if number is None:
            return moved(corners, by)
        x, y = new_place or corners[number]
        at = x + by[0], y + by[1]
        if is_shifted and not new_place and is_rectangle(corners):
            return stretched(corners, number, at)
        return with_corner(corners, number, at, is_new=new_place is not None)

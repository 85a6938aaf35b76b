"""The lines and zones at which objects are counted and judged."""

import math
import re
from collections.abc import Sequence
from itertools import count
from typing import Annotated, TypeAlias

import cv2
import numpy as np
from msgspec import Meta, Struct

from darkloom.vision.drawing import Point, Rgb
from darkloom.vision.video import Size

MOST_REGIONS, MOST_CORNERS, LONGEST_NAME = 100, 1000, 100
COLOURS = ("#ffffff", "#4dd0e1", "#f48fb1", "#aed581", "#b39ddb", "#ffd54f", "#ffab91")
"""Paler than the classes', so that a zone is not taken for a box."""

Fraction: TypeAlias = Annotated[float, Meta(ge=0, le=1)]


class Record(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A part of a station's file. One that makes no sense raises `ValueError` when it is made."""


def check_name(name: str) -> None:
    if not name.strip() or len(name) > LONGEST_NAME or re.search(r"[\x00-\x1f\x7f]", name):
        raise ValueError(f"A name is one line of 1 to {LONGEST_NAME} characters")


class Region(Record, frozen=True):
    """Two corners make a line, and more a zone. They are fractions of the frame's size.

    Across a line, "in" is to the right of someone who walks from its first corner to its second.
    """

    name: str
    corners: tuple[tuple[Fraction, Fraction], ...]
    colour: str = COLOURS[0]

    def __post_init__(self) -> None:
        check_name(self.name)
        if not re.fullmatch("#[0-9a-fA-F]{6}", self.colour):
            raise ValueError('A colour is written as in "#ffd54f"')
        if not 2 <= len(self.corners) <= MOST_CORNERS:
            raise ValueError(f"A region has 2 to {MOST_CORNERS:,} corners")
        if self.is_line and self.corners[0] == self.corners[1]:
            raise ValueError("A line needs two different ends")
        if not self.is_line and cv2.contourArea(cv2.convexHull(self.polygon((1, 1)))) < 1e-7:
            raise ValueError("A zone needs corners that are not all in a row")

    @property
    def is_line(self) -> bool:
        return len(self.corners) == 2

    @property
    def rgb(self) -> Rgb:
        red, green, blue = bytes.fromhex(self.colour[1:])
        return red, green, blue

    def in_pixels(self, size: Size) -> list[Point]:
        return [(x * size[0], y * size[1]) for x, y in self.corners]

    def polygon(self, size: Size) -> np.ndarray:
        return np.array(self.in_pixels(size), np.float32)

    def arrow(self, size: Size) -> list[Point]:
        """A small triangle on the middle of a line, which points the way in."""
        (x1, y1), (x2, y2) = self.in_pixels(size)
        scale = 0.015 * max(size) / (math.dist((x1, y1), (x2, y2)) or 1)
        x, y, dx, dy = (x1 + x2) / 2, (y1 + y2) / 2, (x2 - x1) * scale, (y2 - y1) * scale
        return [(x - dx, y - dy), (x + dx, y + dy), (x - 1.5 * dy, y + 1.5 * dx)]


def new_region(corners: Sequence[Point], others: Sequence[Region]) -> Region:
    """With a name, and if possible a colour, that the others do not have."""
    kind, names = "Line" if len(corners) == 2 else "Zone", {it.name.casefold() for it in others}
    name = next(name for n in count(1) if (name := f"{kind} {n}").casefold() not in names)
    colours = [it.colour.lower() for it in others]
    return Region(name, tuple((x, y) for x, y in corners), min(COLOURS, key=colours.count))


def depth_in(zone: np.ndarray, point: Point) -> float:
    """In pixels from the zone's edge: positive inside, and negative outside."""
    return cv2.pointPolygonTest(zone, point, True)

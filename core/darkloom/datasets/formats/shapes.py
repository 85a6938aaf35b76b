"""The upright box around a polygon or a rotated box."""

import math
from collections.abc import Iterable, Sequence
from typing import TypeVar

from darkloom.datasets.formats.parsing import parse_number
from darkloom.vision.boxes import Box

Value = TypeVar("Value")


def paired(values: Sequence[Value]) -> list[tuple[Value, Value]]:
    """x, y, x, y as points. Raises ValueError if one is left over."""
    if len(values) % 2:
        raise ValueError("last corner is incomplete")
    return list(zip(values[::2], values[1::2], strict=True))


def around_points(points: Iterable[Sequence[object]]) -> Box:
    """Raises ValueError unless there are points, each of two numbers."""
    numbers = [(parse_number(x), parse_number(y)) for x, y in points]
    if not numbers:
        raise ValueError("outline has no corners")
    xs, ys = zip(*numbers, strict=True)
    return Box(min(xs), min(ys), max(xs), max(ys))


def around_rotated(box: Box, degrees: float, pivot: tuple[float, float]) -> Box:
    """The rotation is clockwise, as seen on the picture."""
    if box.is_empty:
        return box
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    left, top, right, bottom = box.moved(-pivot[0], -pivot[1])
    corners = ((x, y) for x in (left, right) for y in (top, bottom))
    return around_points((x * cos - y * sin, x * sin + y * cos) for x, y in corners).moved(*pivot)

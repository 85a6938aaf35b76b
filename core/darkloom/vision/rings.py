"""A shape's parts and holes as one ring of vertices. An exported script carries this source."""

from collections.abc import Iterable
from typing import Any

import numpy as np


def single_ring(parts: Iterable[Iterable[Any]]) -> Any:
    """Each part is an outer ring and then its holes. Bridges of no width join them all.

    It runs clockwise on screen, and round the holes the other way. So every rule for filling
    leaves the holes open, and the shoelace formula gives the area.
    """
    pieces = [
        _bridged([_turned(ring, clockwise=index == 0) for index, ring in enumerate(part)])
        for part in parts
    ]
    return _bridged(pieces) if pieces else np.empty((0, 2))


def ring_area(ring: Any) -> float:
    """By the shoelace formula. It is negative if the ring runs anticlockwise on screen."""
    x, y = (ring - ring[:1]).T
    return float(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2


def _turned(vertices: Any, clockwise: bool) -> Any:
    ring = np.asarray(vertices, np.float64)
    return ring if (ring_area(ring) > 0) == clockwise else np.concatenate([ring[:1], ring[:0:-1]])


def _bridged(rings: list[Any]) -> Any:
    """It leaves for each further ring at a near vertex, goes round, and returns the same way."""
    path = rings[0]
    for ring in rings[1:]:
        entry = _nearest_vertex(ring, path[_nearest_vertex(path, ring[0])])
        turn = _nearest_vertex(path, ring[entry])
        path = np.concatenate([path[: turn + 1], ring[entry:], ring[: entry + 1], path[turn:]])
    return path


def _nearest_vertex(ring: Any, point: Any) -> int:
    return int(np.square(ring - point).sum(axis=1).argmin())

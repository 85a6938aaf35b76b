"""Rotated boxes as a network sees and predicts them. An exported script carries this source.

A picture is stretched to the network's input, which makes a parallelogram of a rectangle. That is
given by its centre and its **half sides**, the columns of a 2 by 2 matrix. Their order and signs
are arbitrary, so a network cannot learn them, nor an angle. It predicts numbers that never jump:

- the bounds of the inscribed ellipse, and the artanh of that ellipse's correlation;
- where on the ellipse the sides touch, as the cosine and sine of four times a phase. For a
  rectangle that is its angle, which the ellipse of a square would not tell.
"""

from typing import Any

import numpy as np

ANGLE_FIELDS = 3
MOST_SLANT = 5.0
"""The artanh of the correlation for a diagonal box 150 times as long as it is wide."""
ELLIPSE_WEIGHT = 1.0
"""Against the phase, in deciding the angle. The thinner the ellipse, the more it counts."""


def encode_sides(half_sides: Any) -> tuple[Any, Any]:
    """The width and height of each ellipse's bounds, and its `ANGLE_FIELDS`."""
    (ux, vx), (uy, vy) = half_sides.transpose(1, 2, 0)
    handed = np.where(ux * vy < uy * vx, -1, 1)
    vx, vy = vx * handed, vy * handed
    slant = np.arcsinh((ux * uy + vx * vy) / np.maximum(ux * vy - uy * vx, 1e-12))
    phase = np.arctan2(uy - vx, ux + vy)  # The rotation in the polar decomposition.
    fields = slant.clip(-MOST_SLANT, MOST_SLANT), np.cos(4 * phase), np.sin(4 * phase)
    return 2 * np.linalg.norm(half_sides, axis=2), np.stack(fields, axis=1)


def decode_sides(sizes: Any, fields: Any) -> Any:
    """The inverse of `encode_sides`, up to the order and signs of the half sides."""
    (x, y), slant = sizes.T / 2, fields[:, 0].clip(-MOST_SLANT, MOST_SLANT)
    shared, area = x * y * np.tanh(slant), x * y / np.cosh(slant)
    scale = np.sqrt(np.maximum(x * x + y * y + 2 * area, 1e-30))
    root = np.array([[x * x + area, shared], [shared, y * y + area]]) / scale
    phase = np.arctan2(fields[:, 2], fields[:, 1]) / 4
    turn = np.array([[np.cos(phase), -np.sin(phase)], [np.sin(phase), np.cos(phase)]])
    return root.transpose(2, 0, 1) @ turn.transpose(2, 0, 1)


def nearest_rectangles(half_sides: Any) -> Any:
    """Rows of width, height and radians clockwise. The width is the longer side."""
    u, v = (half_sides[:, 0] + 1j * half_sides[:, 1]).T
    area = np.maximum(abs((u.conj() * v).imag), 1e-30)
    by_sides, by_ellipse = np.sign(u * u - v * v), (u * u + v * v) / (2 * area)
    radians = np.angle(by_sides**2 + ELLIPSE_WEIGHT * by_ellipse**2) / 4
    u, v = u * np.exp(-1j * radians), v * np.exp(-1j * radians)
    along, across = 2 * np.hypot(u.real, v.real), 2 * np.hypot(u.imag, v.imag)
    radians = (radians + np.pi / 2 * (along < across) + np.pi / 2) % np.pi - np.pi / 2
    return np.stack([np.maximum(along, across), np.minimum(along, across), radians], axis=1)


def upright_bounds(boxes: Any) -> Any:
    """Left, top, right and bottom, for rows of centre, size and radians."""
    sizes, turns = boxes[:, 2:4], boxes[:, 4:5]
    halves = (sizes * abs(np.cos(turns)) + sizes[:, ::-1] * abs(np.sin(turns))) / 2
    return np.hstack([boxes[:, :2] - halves, boxes[:, :2] + halves])


def areas_within(boxes: Any, corners: Any) -> Any:
    """How much of each polygon lies in its rotated box.

    Moving each point of an edge to the nearest in the box leaves a ring around just what they
    share. The edge then bends only where it meets the line of one of the box's sides.
    Shapely is too slow for Live, and OpenCV goes wrong where two edges nearly coincide.
    """
    x, y, width, height, radians = boxes.astype(np.float64).T
    turned = (corners[..., 0].T - x + 1j * (corners[..., 1].T - y)) * np.exp(-1j * radians)
    starts, halves = np.stack([turned.real, turned.imag]), np.stack([width, height])[:, None] / 2
    steps = np.roll(starts, -1, axis=1) - starts
    shares = np.stack([-halves - starts, halves - starts]) / np.where(steps == 0, 1, steps)
    bends = np.sort(shares.reshape(4, *turned.shape).clip(0, 1), axis=0)
    points = (starts[:, None] + bends * steps[:, None]).clip(-halves[:, None], halves[:, None])
    xs, ys = np.hstack(points.transpose(2, 0, 1, 3))
    return (xs * np.roll(ys, -1, axis=0) - ys * np.roll(xs, -1, axis=0)).sum(axis=0) / 2


def four_corners(boxes: Any) -> Any:
    """(box, corner, axis), clockwise from the one that was at the top left before the turn."""
    x, y, width, height, radians = boxes.astype(np.float64).T[..., None]
    across, down = width * (-0.5, 0.5, 0.5, -0.5), height * (-0.5, -0.5, 0.5, 0.5)
    cos, sin = np.cos(radians), np.sin(radians)
    return np.stack([x + across * cos - down * sin, y + across * sin + down * cos], axis=-1)

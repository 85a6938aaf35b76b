"""What some layers do to their gradients before an update, and to their weights after it."""

from dataclasses import dataclass
from functools import cache
from math import cos, radians, sin
from typing import Any

import numpy as np
from numpy.typing import NDArray

from darkloom.kernels.arrays import Array, namespace

_QUARTERS = 4


@dataclass(frozen=True)
class Pose:
    """How a copy of a filter is turned, zoomed or mirrored."""

    degrees: float = 0.0
    zoom: float = 1.0
    mirrored: bool = False
    boosts: bool = True
    """Whether a copy that has shrunk is made stronger, as one that has grown is made weaker."""

    def inverse(self) -> "Pose":
        return Pose(-self.degrees, 1 / self.zoom, self.mirrored, self.boosts)


def poses_of(kind: str, angle: float) -> tuple[Pose, ...]:
    """One for each equal share of a layer's filters."""
    sways = (Pose(angle), Pose(-angle), Pose(mirrored=True))
    return {
        "rotate": tuple(Pose(degrees) for degrees in (0, 90, 180, 270)),
        "sway": (Pose(), *sways),
        "stretch": tuple(Pose(zoom=zoom) for zoom in (1, 0.65, 0.8, 1.3)),
        "stretch_sway": (*(Pose(zoom=z, boosts=False) for z in (1, 0.65, 0.8, 1.2, 1.4)), *sways),
    }[kind]


def centre_filters(array: Array) -> None:
    array -= array.mean(axis=(0, 1, 2))


def merge_poses(array: Array, poses: tuple[Pose, ...]) -> None:
    """Give each quarter of the filters the mean of all four, once their poses are undone."""
    upright = _posed(array, tuple(pose.inverse() for pose in poses))
    _quarters(array)[...] = _quarters(upright).mean(axis=3, keepdims=True)


def copy_poses(array: Array, poses: tuple[Pose, ...], clip: float) -> None:
    """Rebuild the other filters from the first quarter."""
    _quarters(array)[...] = _quarters(array)[..., :1, :].copy()
    posed = _posed(array, poses)
    array[...] = posed.clip(-clip, clip) if clip else posed


def cap_momentum(gradient: Array, first_moment: Array, carry: float, most: float) -> None:
    """Change the gradient so that, with what momentum carries on, it is within `most` of zero."""
    gradient[...] = (gradient + carry * first_moment).clip(-most, most) - carry * first_moment


def _quarters(array: Array) -> Array:
    return array.reshape(*array.shape[:3], _QUARTERS, -1)


def _posed(array: Array, poses: tuple[Pose, ...]) -> Any:
    xp, (size, _, channels, _) = namespace(array), array.shape
    matrices = xp.asarray(np.stack([_matrix(pose, size) for pose in poses]))
    shares = array.reshape(size * size, channels, len(poses), -1)
    return xp.einsum("pot,tcpf->ocpf", matrices, shares).reshape(array.shape)


@cache
def _matrix(pose: Pose, size: int) -> NDArray[np.float64]:
    """How much each tap of the copy (row) takes from each tap of the original, bilinearly."""
    taps = np.indices((size, size)).reshape(2, -1).T
    exact = pose.zoom == 1 and pose.degrees % 90 == 0
    centre = (size - 1) / 2 if exact else size // 2
    c, s = cos(radians(pose.degrees)), sin(radians(pose.degrees))
    source = (taps - centre) @ [[c, s], [-s, c]] * [1, -1 if pose.mirrored else 1] / pose.zoom
    matrix: NDArray[np.float64] = (1 - abs(source[:, None] + centre - taps)).clip(0).prod(axis=-1)
    if pose.zoom == 1:  # What is turned past the edge is made up for.
        return matrix * size**2 / float(matrix.sum())
    return matrix / pose.zoom if pose.boosts or pose.zoom > 1 else matrix

"""The parts. Each is modelled as a height map, and lit as metal."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Map: TypeAlias = NDArray[np.floating[Any]]
Shape: TypeAlias = Callable[[Map, Map, float], tuple[Map, Map]]
"""From coordinates in which the part has radius 1, and a number from 0 to 1 that varies its
proportions, to the distance inside its outline (negative outside) and its height."""

METALS = (  # Blue, green, red.
    (196, 192, 188),  # steel
    (222, 210, 198),  # zinc
    (88, 178, 218),  # brass
    (112, 190, 200),  # yellow zinc
    (96, 132, 208),  # copper
    (92, 86, 82),  # black oxide
)


def _washer(x: Map, y: Map, variety: float) -> tuple[Map, Map]:
    radius = np.hypot(x, y)
    inside = np.minimum(1 - radius, radius - (0.36 + 0.2 * variety))
    return inside, _rounded(inside, 0.09) - 0.06 * radius**2


def _nut(x: Map, y: Map, variety: float) -> tuple[Map, Map]:
    radius, bore = np.hypot(x, y), 0.4 + 0.1 * variety
    to_flat = 0.866 - np.maximum(np.abs(y), 0.866 * np.abs(x) + 0.5 * np.abs(y))
    inside = np.minimum(np.minimum(to_flat, 0.98 - radius), radius - bore)
    chamfers = 0.6 * np.maximum(radius - 0.78, 0) + 0.8 * np.maximum(bore + 0.13 - radius, 0)
    thread = 0.012 * np.sin(70 * radius) * (radius < bore + 0.13)
    return inside, _rounded(to_flat, 0.07) - chamfers + thread - 0.08 * radius**2


def _bolt(x: Map, y: Map, variety: float) -> tuple[Map, Map]:
    """Lying on its side, with its head to the left."""
    shank = 0.13 + 0.07 * variety
    neck, head = -0.92 + 1.4 * shank, 1.8 * shank
    is_threaded = x > neck + 0.5 * variety
    groove = (0.5 + 0.5 * np.sin((x + 0.15 * y) * 13 / shank)) * is_threaded
    radius = shank * (1 - 0.14 * groove) - np.maximum(x - 0.92, 0)
    in_shank = np.minimum(radius - np.abs(y), np.minimum(0.97 - x, x - neck + 0.05))
    in_head = np.minimum(head - np.abs(y), np.minimum(x + 0.92, neck - x))
    round_shank = np.sqrt(np.maximum(radius**2 - y**2, 0))
    faceted_head = shank + _rounded(in_head, 0.03) - 1.1 * np.maximum(np.abs(y) - head / 2, 0)
    return np.maximum(in_shank, in_head), np.where(x < neck, faceted_head, round_shank)


def _rounded(inside: Map, width: float) -> Map:
    rise: Map = np.clip(inside / width, -1, 1)
    return width * rise * (1 - rise / 2)


@dataclass(frozen=True)
class PartKind:
    name: str
    shape: Shape
    radii_px: tuple[int, int]
    thickness: float
    """As a share of its radius. It sets the length of the shadow."""


KINDS = (
    PartKind("nut", _nut, (22, 44), 0.2),
    PartKind("bolt", _bolt, (48, 92), 0.09),
    PartKind("washer", _washer, (22, 48), 0.07),
)


@dataclass(frozen=True)
class Sprite:
    """A square drawing of one part, with room around it for its shadow."""

    class_index: int
    colour: Map
    cover: Map
    thickness_px: float


def draw_part(random: np.random.Generator, class_index: int, light: Map, zoom: float) -> Sprite:
    kind = KINDS[class_index]
    radius = random.uniform(*kind.radii_px) * zoom
    reach = round((1.02 + 2 * kind.thickness) * radius) + 5
    down, across = (np.mgrid[-reach:reach, -reach:reach] / radius).astype(np.float32)
    angle = random.uniform(0, 2 * math.pi)
    x = across * math.cos(angle) + down * math.sin(angle)
    y = down * math.cos(angle) - across * math.sin(angle)
    inside, height = kind.shape(x, y, random.uniform())
    metal = random.choice(METALS).astype(np.float32) * random.uniform(0.85, 1.1)
    diffuse, glint = _light(height * radius, light)
    # Turned faces catch the light in two opposite sectors.
    sheen = 1 + 0.13 * np.cos(2 * (np.arctan2(down, across) - math.atan2(light[1], light[0])))
    wear = 1 + 0.035 * random.standard_normal(x.shape, np.float32)
    colour = metal * (diffuse * sheen * wear)[..., None] + 130 * glint[..., None]
    cover = np.clip(inside * radius + 0.5, 0, 1)
    return Sprite(class_index, colour.astype(np.float32), cover, kind.thickness * radius)


def _light(height: Map, light: Map) -> tuple[Map, Map]:
    slope_down, slope_across = np.gradient(height)
    upness = 1 / np.sqrt(1 + slope_across**2 + slope_down**2)

    def facing(direction: Map) -> Map:
        x, y, z = (direction / np.linalg.norm(direction)).tolist()
        cosine: Map = (z - x * slope_across - y * slope_down) * upness
        return cosine.clip(min=0)

    halfway_to_eye = light + np.array([0, 0, 1])
    return 0.16 + 0.42 * upness**2 + 0.5 * facing(light), facing(halfway_to_eye).clip(min=0.5) ** 60

"""Parts laid on a bench, with their boxes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from darkloom.datasets.records import Annotation
from darkloom.datasets.sample.benches import belt, draw_bench
from darkloom.datasets.sample.parts import KINDS, Map, Sprite, draw_part
from darkloom.vision.boxes import Box
from darkloom.vision.pictures import Pixels

CLASSES = tuple(kind.name for kind in KINDS)
WIDTH, HEIGHT = 640, 480
BELT_STEP_PX = 4


@dataclass(frozen=True)
class Scene:
    pixels: Pixels
    annotations: tuple[Annotation, ...]


def draw_scene(seed: int) -> Scene:
    random = np.random.default_rng(seed)
    is_belt = random.uniform() < 0.12
    canvas = (belt if is_belt else draw_bench)(random, WIDTH, HEIGHT)
    annotations = _scatter(random, canvas, int(random.integers(4, 11)), random.uniform(0.85, 1.25))
    return Scene(_photograph(canvas, _lamp(random)), annotations)


def draw_video(seed: int, frames: int) -> Iterator[Pixels]:
    """A conveyor belt that carries parts past the camera, and loops without a jump."""
    random = np.random.default_rng(seed)
    length = frames * BELT_STEP_PX
    canvas, lamp = belt(random, length, HEIGHT), _lamp(random)
    _scatter(random, canvas, length // 80, zoom=1.1)
    looped = np.concatenate([canvas] * (WIDTH // length + 1) + [canvas[:, :WIDTH]], axis=1)
    for left in range(length, 0, -BELT_STEP_PX):
        yield _photograph(looped[:, left : left + WIDTH], lamp)


def _scatter(random: Generator, canvas: Map, count: int, zoom: float) -> tuple[Annotation, ...]:
    """Parts may lie close, so that their boxes overlap, but never on one another."""
    bearing = random.uniform(0, 2 * math.pi)
    light = np.array([0.66 * math.cos(bearing), 0.66 * math.sin(bearing), 0.75], np.float32)
    taken = np.zeros(canvas.shape[:2], bool)
    annotations = []
    for _ in range(count):
        sprite = draw_part(random, int(random.integers(len(KINDS))), light, zoom)
        solid = sprite.cover >= 0.5
        if corner := _find_room(random, taken, solid):
            _paint(canvas, sprite, light, *corner)
            left, top, width, height = cv2.boundingRect(solid.astype(np.uint8))
            box = Box(left, top, left + width, top + height).moved(*map(float, corner))
            annotations.append(Annotation(box, sprite.class_index))
    return tuple(annotations)


def _find_room(
    random: Generator, taken: NDArray[np.bool], solid: NDArray[np.bool]
) -> tuple[int, int] | None:
    """Where the sprite's top left corner can go, which may be off the picture."""
    rows, columns = np.nonzero(solid)
    for _ in range(20):
        left = int(random.integers(-columns.min(), taken.shape[1] - columns.max()))
        top = int(random.integers(-rows.min(), taken.shape[0] - rows.max()))
        if not taken[rows + top, columns + left].any():
            taken[rows + top, columns + left] = True
            return left, top
    return None


def _paint(canvas: Map, sprite: Sprite, light: Map, left: int, top: int) -> None:
    side = len(sprite.cover)
    shift = np.column_stack([np.eye(2), -1.6 * sprite.thickness_px * light[:2]])
    thrown = cv2.warpAffine(sprite.cover, shift, (side, side))
    shadow = 0.45 * cv2.GaussianBlur(thrown, (0, 0), 1 + 0.4 * sprite.thickness_px)
    shadow += 0.35 * cv2.GaussianBlur(sprite.cover, (0, 0), 2)
    area = canvas[max(top, 0) : top + side, max(left, 0) : left + side]
    y, x = max(-top, 0), max(-left, 0)
    shown = np.s_[y : y + area.shape[0], x : x + area.shape[1]]
    area *= 1 - shadow[shown][..., None]
    area += (sprite.colour[shown] - area) * sprite.cover[shown][..., None]


def _lamp(random: Generator) -> Map:
    """Uneven light with a colour of its own."""
    down, across = np.mgrid[0:1:12j, 0:1:16j]
    distance = np.hypot(across - random.uniform(0.2, 0.8), down - random.uniform(0.2, 0.8))
    brightness = random.uniform(0.95, 1.15) - random.uniform(0.15, 0.5) * distance**2
    warmth = 1 + random.uniform(-0.05, 0.05) * np.array([-1, 0, 1])
    lamp = (brightness[..., None] * warmth).astype(np.float32)
    return cast(Map, cv2.resize(lamp, (WIDTH, HEIGHT)))


def _photograph(canvas: Map, lamp: Map) -> Pixels:
    lit = cv2.multiply(canvas, lamp, dtype=cv2.CV_8U)
    return cast(Pixels, cv2.GaussianBlur(lit, (3, 3), 0.55))

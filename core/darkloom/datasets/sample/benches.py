"""The surfaces that the parts lie on."""

from typing import cast

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from darkloom.datasets.sample.parts import Map


def draw_bench(random: Generator, width: int, height: int) -> Map:
    surface = (_wood, _wood, _cutting_mat, _brushed_steel, _concrete, _paper)[random.integers(6)]
    bench = surface(random, width, height)
    for _ in range(random.integers(2, 9)):
        _scratch(random, bench)
    return bench


def belt(random: Generator, width: int, height: int) -> Map:
    ribs = 0.04 * np.sin(np.arange(width, dtype=np.float32) / 2.5)
    return _tint((96, 118, 44), 1 + ribs + 0.04 * _noise(random, width, height, 90, 5))


def _wood(random: Generator, width: int, height: int) -> Map:
    rows = np.arange(height, dtype=np.float32)[:, None]
    rings = np.sin(rows / random.uniform(2, 5) + 3 * _noise(random, width, height, 260, 50))
    shade = 1 + 0.06 * rings + 0.04 * _noise(random, width, height, 70, 2)
    plank = int(random.integers(110, 220))
    for top in range(int(random.integers(plank)), height, plank):
        shade[top:] *= random.uniform(0.9, 1.1)
        shade[top : top + 2] *= 0.5
    return _tint(random.choice([(118, 168, 208), (66, 108, 158), (46, 68, 104)]), shade)


def _cutting_mat(random: Generator, width: int, height: int) -> Map:
    colour = random.choice([(84, 112, 30), (138, 88, 36), (54, 52, 50)])
    return _ruled(random, _tint(colour, 1 + 0.03 * _noise(random, width, height, 3, 3)), 215)


def _paper(random: Generator, width: int, height: int) -> Map:
    colour = random.choice([(226, 232, 234), (196, 222, 232)])
    return _ruled(random, _tint(colour, 1 + 0.012 * _noise(random, width, height, 4, 4)), 150)


def _brushed_steel(random: Generator, width: int, height: int) -> Map:
    shade = 0.035 * _noise(random, width, height, 120, 1)
    return _tint((132, 126, 120), 1 + shade + 0.09 * _noise(random, width, height, 200, 900))


def _concrete(random: Generator, width: int, height: int) -> Map:
    shade = sum(0.035 * _noise(random, width, height, grain, grain) for grain in (2, 14, 90))
    return _tint(random.choice([(150, 156, 160), (112, 150, 182), (70, 66, 150)]), 1 + shade)


def _ruled(random: Generator, bench: Map, grey: int) -> Map:
    step = int(random.integers(26, 48))
    start = int(random.integers(step))
    for lines in (bench[start::step], bench[:, start::step]):
        lines += 0.4 * (grey - lines)
    return bench


def _scratch(random: Generator, bench: Map) -> None:
    start = random.uniform(0, bench.shape[1::-1])
    path = start + np.cumsum(random.normal(random.normal(0, 9, 2), 2, (8, 2)), axis=0)
    colour = bench[int(start[1]), int(start[0])] * random.uniform(0.75, 1.25)
    cv2.polylines(bench, [path.astype(np.int32)], False, colour.tolist())


def _noise(random: Generator, width: int, height: int, across_px: int, down_px: int) -> Map:
    """Smooth blotches of about this size."""
    coarse = random.standard_normal((height // down_px + 2, width // across_px + 2), np.float32)
    return cast(Map, cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC))


def _tint(colour: ArrayLike, shade: ArrayLike) -> Map:
    grey = np.asarray(shade, np.float32)
    return cast(Map, cv2.merge([grey * level for level in np.asarray(colour, np.float32)]))

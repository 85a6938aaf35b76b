"""Pictures of one drawn shape each, for classes that an augmentation could confuse."""

from typing import NamedTuple

import cv2
import numpy as np

from darkloom.datasets.records import Annotation, Dataset, Picture, Split
from darkloom.vision.boxes import Box

SIDE = 96
_OUTLINES = {
    "left": [(50, 100), (150, 50), (150, 150)],
    "right": [(150, 100), (50, 50), (50, 150)],
    "up": [(100, 50), (50, 150), (150, 150)],
    "square": [(50, 50), (150, 50), (150, 150), (50, 150)],
    "ell": [(70, 50), (95, 50), (95, 125), (135, 125), (135, 150), (70, 150)],
    "jay": [(130, 50), (105, 50), (105, 125), (65, 125), (65, 150), (130, 150)],
}


class Kind(NamedTuple):
    """A shape is one of the outlines, or else text."""

    shape: str
    sides: tuple[int, int] = (22, 40)
    colour: tuple[int, int, int] | None = None
    across: tuple[float, float] = (0, 1)
    degrees: float = 5


def shapes_dataset(folder, kinds, each=15):
    """`kinds` has a `Kind` for each class name. Every picture is in train."""
    folder.mkdir(parents=True, exist_ok=True)
    random, pictures = np.random.default_rng(0), []
    for number in range(each * len(kinds)):
        class_index = number % len(kinds)
        pixels, box = _draw(list(kinds.values())[class_index], random)
        cv2.imwrite(file := str(folder / f"{number}.png"), pixels)
        labels = (Annotation(box, class_index),)
        pictures.append(Picture(file, SIDE, SIDE, Split.TRAIN, annotations=labels))
    return Dataset(tuple(kinds), tuple(pictures))


def _draw(kind, random):
    mask = np.zeros((200, 200), np.uint8)
    if kind.shape in _OUTLINES:
        cv2.fillPoly(mask, [np.array(_OUTLINES[kind.shape])], 255)
    else:
        cv2.putText(mask, kind.shape, (60, 140), 0, 3, 255, int(random.integers(5, 10)))
    turn = cv2.getRotationMatrix2D((100, 100), random.uniform(-kind.degrees, kind.degrees), 1)
    mask = cv2.warpAffine(mask, turn, (200, 200))
    x, y, *sides = cv2.boundingRect(mask)
    width, height = (
        np.rint(np.multiply(sides, random.uniform(*kind.sides) / max(sides))).astype(int).tolist()
    )
    mask = cv2.resize(
        mask[y : y + sides[1], x : x + sides[0]], (width, height), interpolation=cv2.INTER_AREA
    )
    left, top = (
        round(random.uniform(*kind.across) * (SIDE - width)),
        int(random.integers(SIDE - height)),
    )
    pixels = random.normal(40, 5, (SIDE, SIDE, 3))
    area = pixels[top : top + height, left : left + width]
    area += mask[..., None] / 255 * ((kind.colour or random.integers(140, 256, 3)) - area)
    return pixels.clip(0, 255).astype(np.uint8), Box(left, top, left + width, top + height)

"""Pictures of coloured blocks, whose true boxes can be told from their pixels."""

import cv2
import numpy as np

from darkloom.datasets.records import Annotation, Dataset, Picture, Split
from darkloom.vision.boxes import Box

CLASSES = ("green", "blue")
COLOURS = ((0, 200, 0), (200, 0, 0))


def draw_blocks(seed, width=120, height=90):
    """One block of each class, in opposite halves of a dark picture."""
    random = np.random.default_rng(seed)
    pixels = random.integers(0, 20, (height, width, 1), np.uint8).repeat(3, axis=2)
    labels = []
    for class_index, half in enumerate(random.permutation(2)):
        across = int(random.integers(width // 5, width // 3))
        down = int(random.integers(height // 4, height // 2))
        left = int(half * width // 2 + random.integers(1, width // 2 - across))
        top = int(random.integers(height - down))
        pixels[top : top + down, left : left + across] = COLOURS[class_index]
        labels.append(Annotation(Box(left, top, left + across, top + down), class_index))
    return pixels, tuple(labels)


def blocks_dataset(folder, train=12, val=4, test=0):
    folder.mkdir(parents=True, exist_ok=True)
    pictures = []
    for seed, split in enumerate([Split.TRAIN] * train + [Split.VAL] * val + [Split.TEST] * test):
        pixels, labels = draw_blocks(seed)
        path = folder / f"{split}-{seed}.png"
        path.write_bytes(cv2.imencode(".png", pixels)[1].tobytes())
        pictures.append(Picture(str(path), *pixels.shape[1::-1], split, annotations=labels))
    return Dataset(CLASSES, tuple(pictures))

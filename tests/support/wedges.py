"""Pictures of one triangle each, which fills half of its box."""

import cv2
import numpy as np

from darkloom.datasets.formats import export_dataset
from darkloom.datasets.records import Annotation, Dataset, Picture, Split
from darkloom.vision.shapes import Polygon


def draw_wedge(seed):
    """The picture and the corners. The right angle takes each corner of the box in turn."""
    random = np.random.default_rng(seed)
    left, top, width, height = random.integers((4, 4, 44, 40), (56, 32, 60, 54)).tolist()
    box = [(left, top), (left + width, top), (left + width, top + height), (left, top + height)]
    corners = [box[(seed + n) % 4] for n in range(3)]
    pixels = random.integers(0, 20, (90, 120, 1), np.uint8).repeat(3, axis=2)
    return cv2.fillPoly(pixels, [np.array(corners)], (0, 200, 0)), corners


def wedge_of(seed):
    return Polygon.from_parts([[draw_wedge(seed)[1]]])


def wedge_pictures(folder, count):
    folder.mkdir(parents=True)
    for seed in range(count):
        cv2.imwrite(str(folder / f"{seed}.png"), draw_wedge(seed)[0])
    return folder


def labelled_wedges(folder, train=4, val=2):
    """A folder in COCO's format."""
    drawn, pictures = wedge_pictures(folder / "drawn", train + val), []
    for seed, split in enumerate([Split.TRAIN] * train + [Split.VAL] * val):
        labels = (Annotation(wedge_of(seed).bounds, 0, outline=wedge_of(seed)),)
        pictures.append(Picture(str(drawn / f"{seed}.png"), 120, 90, split, annotations=labels))
    export_dataset(Dataset(("wedge",), tuple(pictures)), folder / "wedges", "coco")
    return folder / "wedges"

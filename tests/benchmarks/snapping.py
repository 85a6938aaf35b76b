"""How much closer snapping brings loosened boxes to people's, and how far it moves tight ones.

python tests/benchmarks/snapping.py DATASET...

It takes one box from every second train or val picture: the settings were chosen on the others.
"""

import sys
from pathlib import Path

import numpy as np

from darkloom.datasets.formats import read_dataset
from darkloom.datasets.records import Split
from darkloom.vision.boxes import Box, pairwise_iou
from darkloom.vision.pictures import read_picture
from darkloom.vision.snapping import snap

MOST_PICTURES = 60


def overlaps(folder):
    """For each box, tight and then loosened: its IoU as it is, after one snap, and after two."""
    random, dataset = np.random.default_rng(0), read_dataset(folder).dataset
    pictures = [it for it in dataset.pictures if it.annotations and it.split != Split.TEST]
    for picture in pictures[1::2][:MOST_PICTURES]:
        true = picture.annotations[random.integers(len(picture.annotations))].box
        slack = random.uniform(0.03, 0.25, 4) * [-true.width, -true.height, true.width, true.height]
        loose = Box(*true + slack).clipped(picture.width, picture.height)
        pixels, boxes = read_picture(picture.path), []
        for box in (true, loose):
            once = snap(pixels, box)
            boxes += box, once or box, once or snap(pixels, box, insist=True) or box
        yield pairwise_iou(true, boxes)[0]


if __name__ == "__main__":
    for folder in map(Path, sys.argv[1:] or sys.exit(__doc__)):
        _, tight, tight_twice, loose, once, twice = np.transpose(list(overlaps(folder)))
        print(
            f"{folder.name}: {len(loose)} boxes. Tight: {(tight < 0.999).sum()} moved, mean IoU "
            f"{tight.mean():.3f} ({tight_twice.mean():.3f} when insisting). Loosened: "
            f"{loose.mean():.3f}, snapped {once.mean():.3f} (target: higher; {twice.mean():.3f} "
            f"when insisting), {(once > loose).sum()} better, {(once < loose - 0.01).sum()} worse"
        )

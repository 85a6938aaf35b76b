"""How much closer snapping brings loosened boxes to those that people drew.

python tests/benchmarks/snapping.py DATASET...

It takes one box from every second picture: the settings were chosen on the others.
"""

import sys
from pathlib import Path

import numpy as np

from darkloom.datasets.formats import read_dataset
from darkloom.vision.boxes import Box, pairwise_iou
from darkloom.vision.pictures import read_picture
from darkloom.vision.snapping import snap

MOST_PICTURES = 60


def overlaps(folder):
    """For each box, the IoU when loosened, then snapped, and when snapped without loosening."""
    random = np.random.default_rng(0)
    pictures = [picture for picture in read_dataset(folder).dataset.pictures if picture.annotations]
    for picture in pictures[1::2][:MOST_PICTURES]:
        true = picture.annotations[random.integers(len(picture.annotations))].box
        slack = random.uniform(0.03, 0.25, 4) * [-true.width, -true.height, true.width, true.height]
        loose = Box(*true + slack).clipped(picture.width, picture.height)
        pixels = read_picture(picture.path)
        boxes = [loose, snap(pixels, loose) or loose, snap(pixels, true) or true]
        yield pairwise_iou(true, boxes)[0]


if __name__ == "__main__":
    for folder in map(Path, sys.argv[1:] or sys.exit(__doc__)):
        loose, snapped, tight = np.transpose(list(overlaps(folder)))
        print(
            f"{folder.name}: {len(loose)} boxes, mean IoU {loose.mean():.2f} loosened and "
            f"{snapped.mean():.2f} snapped (target: higher), "
            f"{(snapped < loose - 0.01).sum()} worse; {tight.mean():.2f} for tight boxes snapped"
        )

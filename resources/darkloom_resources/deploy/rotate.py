"""Find rotated boxes with the model.onnx beside this file. Copy it into your program, or import it.

pip install onnxruntime "opencv-python>=4.12"
python detect.py photo.jpg [more.jpg ...]

TIFF also needs tifffile and imagecodecs, HEIC needs pillow-heif, and AVIF and TGA need Pillow.
"""

import json
import math
import sys
from types import SimpleNamespace
from typing import Any

import numpy as np

from darkloom.vision.parallelograms import (
    areas_within,
    four_corners,
    nearest_rectangles,
    upright_bounds,
)
from darkloom_resources.deploy.common import read
from darkloom_resources.deploy.finding import Finder


class Detector(Finder):
    """A shape is a row of centre, width, height and radians clockwise."""

    def prepare(self, seen: SimpleNamespace) -> None:
        """Once the stretch is undone, the model's parallelograms are nearly rectangles."""
        first, second, third, _ = (seen.corners * seen.zoom + seen.origin).transpose(1, 0, 2)
        half_sides = np.stack([second - first, third - second], axis=2) / 2
        seen.rotated = np.hstack([(first + third) / 2, nearest_rectangles(half_sides)])
        seen.boxes = upright_bounds(seen.rotated)
        inside = seen.boxes.clip(0, np.tile(seen.size, 2))
        seen.scores[~(inside[:, :2] < inside[:, 2:]).all(axis=1)] = -1

    def shapes(self, seen: SimpleNamespace, rows: Any) -> Any:
        return seen.rotated[rows]

    def overlap(self, box: Any, others: Any) -> Any:
        """Intersection over union, by their own areas."""
        reach = (np.hypot(*box[2:4]) + np.hypot(others[:, 2], others[:, 3])) / 2
        near = np.hypot(*(others[:, :2] - box[:2]).T) < reach
        shared = np.zeros(len(others))
        shared[near] = areas_within(box[None], four_corners(others[near]))
        return shared / np.maximum(box[2] * box[3] + others[:, 2] * others[:, 3] - shared, 1e-30)

    def describe(self, box: Any) -> dict[str, Any]:
        """The angle is that of the longer side, in degrees clockwise."""
        outline, area = four_corners(box[None])[0].tolist(), float(box[2] * box[3])
        return {"outline": outline, "area": area, "angle": math.degrees(box[4])}


if __name__ == "__main__":
    sources, detector = sys.argv[1:] or sys.exit(__doc__), Detector()
    print(json.dumps([{"source": s, "detections": detector.detect(read(s))} for s in sources]))

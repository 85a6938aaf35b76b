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

from darkloom.vision.parallelograms import nearest_rectangles, upright_bounds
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
        # Moved and turned with the others, so that the first lies upright around the origin.
        corners = (corners_of(others[near]) - box[:2]) @ turns_of(box[None])[0].T
        shared = np.zeros(len(others))
        shared[near] = areas_within(corners, box[2:4] / 2)
        return shared / np.maximum(box[2] * box[3] + others[:, 2] * others[:, 3] - shared, 1e-30)

    def describe(self, box: Any) -> dict[str, Any]:
        """The angle is that of the longer side, in degrees clockwise."""
        outline, area = corners_of(box[None])[0].tolist(), float(box[2] * box[3])
        return {"outline": outline, "area": area, "angle": math.degrees(box[4])}


def turns_of(boxes: Any) -> Any:
    cos, sin = np.cos(boxes[:, 4]), np.sin(boxes[:, 4])
    return np.array([(cos, sin), (-sin, cos)]).transpose(2, 0, 1)


def corners_of(boxes: Any) -> Any:
    """Clockwise, from the one that was at the top left before the box was turned."""
    offsets = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * boxes[:, None, 2:4] / 2
    return offsets @ turns_of(boxes) + boxes[:, None, :2]


def areas_within(corners: Any, half: Any) -> Any:
    """How much of each quadrilateral lies between `-half` and `half`.

    Its edges are cut where they cross those limits, and what is outside is pressed onto them.
    cv2.intersectConvexConvex goes wrong where two edges nearly coincide, as duplicates' do.
    """
    edges = np.roll(corners, -1, axis=1) - corners
    steps = np.where(edges == 0, 1, edges)
    cuts = np.dstack([0 * steps[..., :1], (-half - corners) / steps, (half - corners) / steps])
    points = corners[:, :, None] + np.sort(cuts.clip(0, 1))[..., None] * edges[:, :, None]
    x, y = points.clip(-half, half).reshape(-1, 4 * 5, 2).T
    return (x * np.roll(y, -1, axis=0) - y * np.roll(x, -1, axis=0)).sum(axis=0) / 2


if __name__ == "__main__":
    sources, detector = sys.argv[1:] or sys.exit(__doc__), Detector()
    print(json.dumps([{"source": s, "detections": detector.detect(read(s))} for s in sources]))

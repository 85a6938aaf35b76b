"""Find objects with the model.onnx beside this file. Copy it into your program, or import it.

pip install onnxruntime "opencv-python>=4.12"
python detect.py photo.jpg [more.jpg ...]

TIFF also needs tifffile and imagecodecs, HEIC needs pillow-heif, and AVIF and TGA need Pillow.
"""

import json
import sys
from types import SimpleNamespace
from typing import Any

import numpy as np

from darkloom_resources.deploy.common import read
from darkloom_resources.deploy.finding import Finder


class Detector(Finder):
    def shapes(self, seen: SimpleNamespace, rows: Any) -> Any:
        """Boxes as fractions of the picture, in which Darknet measures their distance."""
        return seen.boxes[rows] / np.tile(seen.size, 2)

    def overlap(self, box: Any, others: Any) -> Any:
        """Intersection over union, less a share for the distance if the model asks for that."""
        low, high = np.minimum(box, others), np.maximum(box, others)
        shared = (low[:, 2:] - high[:, :2]).clip(0).prod(axis=1)
        areas = (box[2:] - box[:2]).prod() + (others[:, 2:] - others[:, :2]).prod(axis=1)
        iou = shared / np.maximum(areas - shared, 1e-30)
        if self.settings["nms_beta"] is None:
            return iou
        apart = ((box[:2] + box[2:] - others[:, :2] - others[:, 2:]) ** 2).sum(axis=1) / 4
        diagonal = ((high[:, 2:] - low[:, :2]) ** 2).sum(axis=1)
        return iou - (apart / np.maximum(diagonal, 1e-30)) ** self.settings["nms_beta"]


if __name__ == "__main__":
    sources, detector = sys.argv[1:] or sys.exit(__doc__), Detector()
    print(json.dumps([{"source": s, "detections": detector.detect(read(s))} for s in sources]))

"""Outline objects with the model.onnx beside this file. Copy it into your program, or import it.

pip install onnxruntime "opencv-python>=4.12" contourpy
python detect.py photo.jpg [more.jpg ...]

TIFF also needs tifffile and imagecodecs, HEIC needs pillow-heif, and AVIF and TGA need Pillow.
"""

import json
import sys
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from darkloom.inference.instance_masks import instance_masks, unsuppressed
from darkloom.vision.rings import ring_area, single_ring
from darkloom_resources.deploy.common import read
from darkloom_resources.deploy.finding import Finder


class Detector(Finder):
    def prepare(self, seen: SimpleNamespace) -> None:
        """A mask fills only as much of its box as the model saw."""
        seen.boxes = seen.boxes.clip(np.tile(seen.near, 2), np.tile(seen.far, 2))
        seen.scores[~(seen.boxes[:, :2] < seen.boxes[:, 2:]).all(axis=1)] = -1

    def shapes(self, seen: SimpleNamespace, rows: Any) -> Any:
        extent = np.hstack([seen.origin, seen.origin + seen.zoom * (self.width, self.height)])
        prototypes = np.ascontiguousarray(seen.prototypes.transpose(1, 2, 0))
        masks = instance_masks(seen.boxes[rows], seen.coefficients[rows], prototypes, extent)
        return np.fromiter(masks, object, len(masks))

    def suppress(self, masks: Any, classes: Any) -> Iterator[int]:
        return unsuppressed(masks.tolist(), classes, self.settings["nms"])

    def describe(self, mask: Any) -> dict[str, Any]:
        """One ring of [x, y], in which bridges of no width join any parts and holes."""
        ring = single_ring(mask.parts())
        return {"outline": ring.tolist(), "area": ring_area(ring)}


if __name__ == "__main__":
    sources, detector = sys.argv[1:] or sys.exit(__doc__), Detector()
    print(json.dumps([{"source": s, "detections": detector.detect(read(s))} for s in sources]))

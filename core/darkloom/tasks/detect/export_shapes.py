"""What the exports of detectors that give outlines share."""

from typing import Any

from darkloom.inference.prediction import Prediction
from darkloom.inference.shape_detector import ShapeDetector
from darkloom.tasks.detect.export import DetectorExporter
from darkloom.tasks.detect.export_check import BoxCheck
from darkloom.vision.shapes import Polygon, shape_iou

LEAST_IOU = 0.95
"""Rounding can decide whether a speck is kept, or which vertices a smoothed outline keeps."""


class ShapeCheck(BoxCheck):
    def has_same_shape(self, ours: Prediction, theirs: dict[str, Any], side: int) -> bool:
        assert ours.outline is not None
        outline, other = ours.outline[0], Polygon.from_parts([[theirs.get("outline") or ()]])
        if outline is None or other is None:
            return outline is other and super().has_same_shape(ours, theirs, side)
        return shape_iou(outline, other) >= LEAST_IOU

    def details(self) -> str:
        return f"{super().details()} Shapes count as the same from an IoU of {LEAST_IOU}."


class ShapeExporter(DetectorExporter):
    def settings(self) -> dict[str, object]:
        assert isinstance(self.predictor, ShapeDetector)
        return super().settings() | {"nms": self.predictor.nms_limit, "nms_beta": None}

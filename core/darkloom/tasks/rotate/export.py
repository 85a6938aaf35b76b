"""The part of an export for a detector of rotated boxes."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto

from darkloom.inference.candidates import ViewCandidates
from darkloom.models.onnx_export import rotated_detector_to_onnx
from darkloom.tasks.detect.export_check import CORNER_TOLERANCE
from darkloom.tasks.detect.export_shapes import ShapeCheck, ShapeExporter
from darkloom.vision.parallelograms import decode_sides

ROUNDING = 1e-4
"""Of the cosine and sine that a network predicts."""

_SIGNS = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])


class RotatedBoxCheck(ShapeCheck):
    noun = "rotated box"

    def corner_gaps(self, ours: ViewCandidates, theirs: SimpleNamespace) -> NDArray[Any]:
        letterbox, boxes = ours.letterbox, ours.candidates.boxes
        halves = decode_sides(boxes[:, 2:] * np.array(letterbox.network), ours.vectors)
        offsets = _SIGNS @ halves.transpose(0, 2, 1) * letterbox.zoom
        corners = letterbox.to_pixels(boxes)[:, None, :2] + offsets
        bounds = np.hstack([corners.min(axis=1), corners.max(axis=1)])
        other = theirs.corners * theirs.zoom + theirs.origin
        # Any corner may come first.
        by_start = [abs(np.roll(other, n, axis=1) - corners).max(axis=(1, 2)) for n in range(4)]
        gaps = np.maximum(np.min(by_start, axis=0), abs(theirs.boxes - bounds).max(axis=1))
        # Where no object is, the cosine and sine may both be so small that rounding turns the box.
        sizes = (bounds[:, 2:] - bounds[:, :2]).max(axis=1)
        slack = sizes * ROUNDING / np.hypot(*ours.vectors[:, 1:].T).clip(ROUNDING)
        excused = np.where(slack > CORNER_TOLERANCE * sizes, slack, 0)
        return np.asarray((gaps - excused).clip(0) / np.maximum(sizes, max(letterbox.picture)))


class RotatedBoxExporter(ShapeExporter):
    template = "rotate.py"
    check_type = RotatedBoxCheck

    def onnx_model(self) -> ModelProto:
        return rotated_detector_to_onnx(self.predictor.network)

    def more_outputs(self) -> Iterator[str]:
        holds = "x and y of each corner, clockwise from any, in pixels of `image`"
        yield f"| `corners` | 1 × N × 4 × 2 | {holds}; `boxes` are their bounds |"
        yield (
            "\nA rectangle in a stretched picture is a parallelogram, and so are `corners`. Scaled "
            "back to your picture, they are nearly a rectangle, and can be used as they are."
        )
        yield (
            "\n`detect.py` makes an exact rectangle of them. It gives its four corners as "
            "`outline`, its `area` in square pixels, and the `angle` of its longer side in degrees "
            "clockwise, from -90 to 90."
        )

"""A classifier's part of an export."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from onnx import ModelProto

from darkloom.models.onnx_export import classifier_to_onnx
from darkloom.progress import OnProgress, reported
from darkloom.runs.deployment.exporter import (
    SCORE_TOLERANCE,
    Agreement,
    Exporter,
    agreed_on,
    damaged_weights,
    mismatch,
)
from darkloom.vision.pictures import Pixels


class ClassifierExporter(Exporter):
    template = "classify.py"

    def onnx_model(self) -> ModelProto:
        return classifier_to_onnx(self.predictor.network)

    def check(
        self, script: Mapping[str, Any], pictures: Sequence[Pixels], on_progress: OnProgress
    ) -> Agreement:
        exported, largest_gap = script["Classifier"](), 0.0
        for picture in reported(pictures, "Checking the export", on_progress):
            ours = self.predictor.predict(picture)
            if not np.isfinite(ours.score).all():
                raise damaged_weights()
            gap = float(abs(exported.scores(picture)[ours.class_id] - ours.score).max())
            if not gap <= SCORE_TOLERANCE:  # Also for NaN.
                raise mismatch(f"its scores differ by up to {gap:.2g}")
            largest_gap = max(largest_gap, gap)
        details = f"No class's score differed by more than {largest_gap:.1g}."
        return Agreement(f"{agreed_on(len(pictures))}.", details)

    def interface(self) -> Iterator[str]:
        manifest = self.predictor.manifest
        cropped = "the middle, once the shorter side is as long as the input is wide"
        yield self.input_row(cropped if manifest.centre_crop else "the whole picture, stretched")
        yield f"| `scores` | 1 × {len(manifest.names)} | for each class in `model.names` |"
        yield "\nBoth are to be used as they are: subtract no mean, and add no softmax."
        if not manifest.centre_crop:
            yield "Darknet's `classifier predict` crops a picture, so give it a stretched one."

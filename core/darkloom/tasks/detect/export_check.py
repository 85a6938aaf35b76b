"""Running an exported detector, through its own example script, beside the one it came from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from darkloom.inference.decoding import Letterbox, decode
from darkloom.inference.prediction import Prediction
from darkloom.inference.predictor import EnginePredictor
from darkloom.progress import OnProgress, reported
from darkloom.runs.deployment.exporter import (
    SCORE_TOLERANCE,
    Agreement,
    agreed_on,
    damaged_weights,
    mismatch,
)
from darkloom.vision.boxes import corners_around
from darkloom.vision.pictures import Pixels
from darkloom.wording import counted

CORNER_TOLERANCE = 0.001
"""As a share of the picture's longer side, or of the box's if that is longer still."""
BOXES_TO_TRACE = 100


@dataclass
class _Comparison:
    pictures: int = 0
    score_gap: float = 0.0
    corner_gap: float = 0.0
    """These two are the largest among all predictions, whatever they score."""
    boxes: int = 0
    same_boxes: int = 0
    """Of two overlapping boxes that score alike, rounding decides which is kept."""

    def in_words(self) -> Agreement:
        outcome = f"with {self.same_boxes:,} of {counted(self.boxes, 'box')} the same."
        if not self.boxes:
            outcome = "though no box was above the threshold."
        elif self.same_boxes != self.boxes:
            outcome += " The rest differ after suppression."
        details = (
            f"Before any threshold, no score differed by more than {self.score_gap:.1g}, and no "
            f"corner by more than {self.corner_gap:.1g} of the picture's or the box's size."
        )
        return Agreement(f"{agreed_on(self.pictures)}, {outcome}", details)


def check_export(
    exported: Any, detector: EnginePredictor, pictures: Sequence[Pixels], on_progress: OnProgress
) -> Agreement:
    comparison, threshold = _Comparison(len(pictures)), detector.manifest.threshold
    for picture in reported(pictures, "Checking the export", on_progress):
        _compare_predictions(_predictions(detector, picture), exported, picture, comparison)
        ours, side = detector.predict(picture)[:BOXES_TO_TRACE], max(picture.shape)
        corners, classes, scores = exported.propose(picture, threshold - SCORE_TOLERANCE)
        proposed = np.column_stack([classes, scores, corners.clip(0, picture.shape[1::-1] * 2)])
        if _count_among(ours, proposed, side) < len(ours):
            raise mismatch("it misses a box that Darkloom finds")
        kept = [[d["class_id"], d["score"], *d["xyxy"]] for d in exported.detect(picture)]
        comparison.boxes += len(ours)
        comparison.same_boxes += _count_among(ours, np.reshape(kept, (-1, 6)), side)
    return comparison.in_words()


def _predictions(detector: EnginePredictor, picture: Pixels) -> tuple[NDArray[Any], NDArray[Any]]:
    """The corners and scores of every box that our own engine predicts."""
    architecture = detector.network.architecture
    net, size = architecture.net, (picture.shape[1], picture.shape[0])
    letterbox = Letterbox(size, (net.width, net.height), net.letter_box)
    heads = [head.head(net.width, net.height) for head in architecture.heads.values()]
    maps = detector.network.infer(letterbox.to_input(picture, net.channels), (*architecture.heads,))
    if not all(np.isfinite(output).all() for output in maps):
        raise damaged_weights()
    candidates = decode(heads, [output[0] for output in maps], threshold=-np.inf)
    return corners_around(letterbox.to_pixels(candidates.boxes)), candidates.scores


def _compare_predictions(
    ours: tuple[NDArray[Any], NDArray[Any]], exported: Any, picture: Pixels, comparison: _Comparison
) -> None:
    (corners, scores), (their_corners, their_scores) = ours, exported.look(picture)
    sides = np.maximum(corners[:, 2:] - corners[:, :2], max(picture.shape)).max(axis=1)
    corner_gap = float((abs(their_corners - corners) / sides[:, None]).max())
    score_gap = float(abs(their_scores - scores).max())
    if not (score_gap <= SCORE_TOLERANCE and corner_gap <= CORNER_TOLERANCE):  # Also for NaN.
        gaps = f"{score_gap:.2g}, and its corners by {corner_gap:.2%} of the picture"
        raise mismatch(f"its scores differ by up to {gaps}")
    comparison.score_gap = max(comparison.score_gap, score_gap)
    comparison.corner_gap = max(comparison.corner_gap, corner_gap)


def _count_among(found: Prediction, rows: NDArray[Any], side: int) -> int:
    """Each row is a class, a score and four corners."""
    assert found.xyxy is not None
    limits = [0, SCORE_TOLERANCE, *[CORNER_TOLERANCE * side] * 4]
    ours = np.column_stack([found.class_id, found.score, found.xyxy])
    return sum(bool((abs(rows - row) <= limits).all(1).any()) for row in ours)

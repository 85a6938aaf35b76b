"""Running an exported detector, through its own example script, beside the one it came from."""

import runpy
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from darkloom.errors import DarkloomError
from darkloom.inference.decoding import Letterbox, decode
from darkloom.inference.detection import Detection
from darkloom.inference.detector import BoxPredictor
from darkloom.progress import OnProgress
from darkloom.vision.pictures import Pixels

SCORE_TOLERANCE = 0.002
CORNER_TOLERANCE = 0.001
"""As a share of the picture's longer side, or of the box's if that is longer still."""
BOXES_TO_TRACE = 100


@dataclass
class Agreement:
    pictures: int = 0
    score_gap: float = 0.0
    corner_gap: float = 0.0
    """These two are the largest among all predictions, whatever they score."""
    boxes: int = 0
    same_boxes: int = 0
    """Of two overlapping boxes that score alike, rounding decides which is kept."""


def check_export(
    script: Path,
    detector: BoxPredictor,
    pictures: Sequence[Pixels],
    on_progress: OnProgress,
) -> Agreement:
    """Raises unless the two differ by no more than rounding."""
    exported, agreement = runpy.run_path(str(script))["Detector"](), Agreement(len(pictures))
    threshold = detector.manifest.threshold
    for done, picture in enumerate(pictures):
        on_progress("Checking the export", done, len(pictures))
        _compare_predictions(_predictions(detector, picture), exported, picture, agreement)
        ours, side = detector.detect(picture)[:BOXES_TO_TRACE], max(picture.shape)
        corners, classes, scores = exported.propose(picture, threshold - SCORE_TOLERANCE)
        proposed = np.column_stack([classes, scores, corners.clip(0, picture.shape[1::-1] * 2)])
        if not all(_is_among(found, proposed, side) for found in ours):
            raise _mismatch("it misses a box that Darkloom finds")
        kept = [[d["class_id"], d["score"], *d["xyxy"]] for d in exported.detect(picture)]
        agreement.boxes += len(ours)
        agreement.same_boxes += sum(_is_among(d, np.reshape(kept, (-1, 6)), side) for d in ours)
    return agreement


def _predictions(detector: BoxPredictor, picture: Pixels) -> tuple[NDArray[Any], NDArray[Any]]:
    """The corners and scores of every box that our own engine predicts."""
    architecture = detector.network.architecture
    net, size = architecture.net, (picture.shape[1], picture.shape[0])
    letterbox = Letterbox(size, (net.width, net.height), net.letter_box)
    heads = [head.head(net.width, net.height) for head in architecture.heads.values()]
    maps = detector.network.infer(letterbox.to_input(picture, net.channels), (*architecture.heads,))
    if not all(np.isfinite(output).all() for output in maps):
        raise DarkloomError("The model's outputs are not numbers, so its weights are damaged.")
    candidates = decode(heads, [output[0] for output in maps], threshold=-np.inf)
    centres, sizes = np.hsplit(letterbox.to_pixels(candidates.boxes), 2)
    return np.hstack([centres - sizes / 2, centres + sizes / 2]), candidates.scores


def _compare_predictions(
    ours: tuple[NDArray[Any], NDArray[Any]], exported: Any, picture: Pixels, agreement: Agreement
) -> None:
    (corners, scores), (their_corners, their_scores) = ours, exported.look(picture)
    sides = np.maximum(corners[:, 2:] - corners[:, :2], max(picture.shape)).max(axis=1)
    corner_gap = float((abs(their_corners - corners) / sides[:, None]).max())
    score_gap = float(abs(their_scores - scores).max())
    if not (score_gap <= SCORE_TOLERANCE and corner_gap <= CORNER_TOLERANCE):  # Also for NaN.
        gaps = f"{score_gap:.2g}, and its corners by {corner_gap:.2%} of the picture"
        raise _mismatch(f"its scores differ by up to {gaps}")
    agreement.score_gap = max(agreement.score_gap, score_gap)
    agreement.corner_gap = max(agreement.corner_gap, corner_gap)


def _is_among(found: Detection, rows: NDArray[Any], side: int) -> bool:
    """Each row is a class, a score and four corners."""
    limits = [0, SCORE_TOLERANCE, *[CORNER_TOLERANCE * side] * 4]
    return bool((abs(rows - [found.class_id, found.score, *found.xyxy]) <= limits).all(1).any())


def _mismatch(how: str) -> DarkloomError:
    return DarkloomError(f"The ONNX model failed its check: {how}. Nothing was exported.")

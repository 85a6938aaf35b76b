"""Running an exported detector, through its own example script, beside the one it came from."""

from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from darkloom.inference.candidates import ViewCandidates, decode_view
from darkloom.inference.decoding import Letterbox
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


class BoxCheck:
    """First every output, whatever it scores, and then the objects that the script finds."""

    noun = "box"

    def __init__(self, exported: Any, detector: EnginePredictor) -> None:
        self._exported, self._detector = exported, detector
        self._score_gap = self._corner_gap = 0.0

    def run(self, pictures: Sequence[Pixels], on_progress: OnProgress) -> Agreement:
        objects = same = 0
        for picture in reported(pictures, "Checking the export", on_progress):
            size = np.array(picture.shape[1::-1])
            self.compare(self._outputs(picture), self._exported.look(picture, 0 * size, size))
            ours = self._detector.predict_shapes(picture, most=BOXES_TO_TRACE)
            if self._count_proposed(ours, picture) < len(ours):
                raise mismatch(f"it misses a {self.noun} that Darkloom finds")
            objects += len(ours)
            # Of two overlapping objects that score alike, rounding decides which is kept.
            same += self._count_kept(ours, picture)
        outcome = f"with {same:,} of {counted(objects, self.noun)} the same."
        if not objects:
            outcome = f"though no {self.noun} was above the threshold."
        elif same != objects:
            outcome += " The rest differ after suppression."
        return Agreement(f"{agreed_on(len(pictures))}, {outcome}", self.details())

    def compare(self, ours: ViewCandidates, theirs: SimpleNamespace) -> None:
        """`theirs` is what the script's `look` gives."""
        corner_gap = float(self.corner_gaps(ours, theirs).max())
        score_gap = float(abs(theirs.scores - ours.candidates.scores).max())
        if not (score_gap <= SCORE_TOLERANCE and corner_gap <= CORNER_TOLERANCE):  # Also for NaN.
            gaps = f"{score_gap:.2g}, and its corners by {corner_gap:.2%} of the picture"
            raise mismatch(f"its scores differ by up to {gaps}")
        self._score_gap = max(self._score_gap, score_gap)
        self._corner_gap = max(self._corner_gap, corner_gap)

    def corner_gaps(self, ours: ViewCandidates, theirs: SimpleNamespace) -> NDArray[Any]:
        """For each box, in the unit of `CORNER_TOLERANCE`."""
        boxes = ours.letterbox.to_pixels(ours.candidates.boxes)
        sides = np.maximum(boxes[:, 2:].max(axis=1), max(ours.letterbox.picture))
        return np.asarray(abs(theirs.boxes - corners_around(boxes)).max(axis=1) / sides)

    def has_same_shape(self, ours: Prediction, theirs: dict[str, Any], side: int) -> bool:
        """Of one object, in a picture whose longer side is `side`."""
        gap = abs(np.subtract(theirs["xyxy"], ours.boxes[0])).max()
        return bool(gap <= CORNER_TOLERANCE * side)

    def details(self) -> str:
        return (
            f"Before any threshold, no score differed by more than {self._score_gap:.1g}, and no "
            f"corner by more than {self._corner_gap:.1g} of the picture's or the box's size."
        )

    def _outputs(self, picture: Pixels) -> ViewCandidates:
        """For every box that our own engine predicts."""
        network, architecture = self._detector.network, self._detector.network.architecture
        net, size = architecture.net, (picture.shape[1], picture.shape[0])
        letterbox = Letterbox(size, (net.width, net.height), net.letter_box)
        heads = [head.head(net.width, net.height) for head in architecture.heads.values()]
        maps = network.infer(letterbox.to_input(picture, net.channels), architecture.final_layers)
        if not all(np.isfinite(output).all() for output in maps):
            raise damaged_weights()
        return decode_view(heads, letterbox, maps, -np.inf)

    def _count_proposed(self, ours: Prediction, picture: Pixels) -> int:
        threshold = self._detector.manifest.threshold - SCORE_TOLERANCE
        boxes, classes, scores, shapes = self._exported.propose(picture, threshold)
        table, describe = np.column_stack([classes, scores, boxes]), self._exported.describe
        return self._count_among(ours, table, lambda row: describe(shapes[row]), picture)

    def _count_kept(self, ours: Prediction, picture: Pixels) -> int:
        kept = self._exported.detect(picture)
        table = np.reshape([[it["class_id"], it["score"], *it["xyxy"]] for it in kept], (-1, 6))
        return self._count_among(ours, table, kept.__getitem__, picture)

    def _count_among(
        self,
        ours: Prediction,
        table: NDArray[Any],
        describe: Callable[[int], dict[str, Any]],
        picture: Pixels,
    ) -> int:
        """Each row of `table` is a class, a score and four corners."""
        count = 0
        for one in (ours[row : row + 1] for row in range(len(ours))):
            gaps = abs(table - (*one.class_id, *one.score, *one.boxes[0]))
            rows = np.flatnonzero((gaps[:, 0] == 0) & (gaps[:, 1] <= SCORE_TOLERANCE))
            nearest_first = rows[np.argsort(gaps[rows, 2:].max(axis=1))].tolist()
            alike = ({"xyxy": table[row, 2:]} | describe(row) for row in nearest_first)
            count += any(self.has_same_shape(one, it, max(picture.shape)) for it in alike)
        return count

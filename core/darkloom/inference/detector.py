"""Finding objects in a picture."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from darkloom.errors import DarkloomError, FileError
from darkloom.inference.candidates import ViewCandidates, candidate_finder
from darkloom.inference.detection import Detection
from darkloom.inference.manifest import Manifest
from darkloom.inference.predictor import PictureLike, Predictor
from darkloom.inference.suppression import Suppression
from darkloom.inference.tiling import is_cut_off
from darkloom.layers.architecture import Architecture
from darkloom.models.network import Network
from darkloom.vision.boxes import View

NMS_LIMIT = 0.45
MOST_CANDIDATES = 10_000
"""Only the best go into suppression. An untrained network proposes every class everywhere."""


class _Proposals(NamedTuple):
    """A row for each class of each predicted box. Boxes are centre and size, in pixels."""

    boxes: NDArray[np.float64]
    classes: NDArray[np.intp]
    scores: NDArray[np.float32]
    vectors: NDArray[np.float32]

    def only(self, rows: NDArray[Any]) -> "_Proposals":
        return _Proposals(*(column[rows] for column in self))

    def best(self) -> "_Proposals":
        return self.only(np.argsort(-self.scores, kind="stable")[:MOST_CANDIDATES])

    @property
    def corners(self) -> NDArray[np.float64]:
        centres, sizes = self.boxes[:, :2], self.boxes[:, 2:]
        return np.hstack([centres - sizes / 2, centres + sizes / 2])


class BoxPredictor(Predictor):
    def __init__(self, network: Network, manifest: Manifest) -> None:
        super().__init__(network, manifest)
        *_, last = network.architecture.heads.values()
        self._finder = candidate_finder(network)
        self.suppression = Suppression.of_kind(last.nms_kind, last.beta_nms, NMS_LIMIT)

    def detect(
        self, path_or_bgr_array: PictureLike, threshold: float | None = None
    ) -> list[Detection]:
        """The objects that score above `threshold`, by default the model's own, best first."""
        return self.detect_with_embeddings(path_or_bgr_array, threshold)[0]

    def detect_with_embeddings(
        self, source: PictureLike, threshold: float | None
    ) -> tuple[list[Detection], NDArray[np.float32]]:
        """Also a vector for each detection, which is empty unless the model has embeddings."""
        threshold = self.manifest.threshold if threshold is None else threshold
        if not 0 <= threshold <= 1:
            raise DarkloomError(f"The threshold must be from 0 to 1, not {threshold}.")
        picture, tiling = self.read(source), self.manifest.tiling
        size = width, height = picture.shape[1], picture.shape[0]
        views = tiling.views(*size) if tiling else [(0, 0, width, height)]
        by_view = self._finder.find(picture, views, threshold)
        seen = [
            self._propose(found_in_view, view, size)
            for found_in_view, view in zip(by_view, views, strict=True)
        ]
        return self._select(_Proposals(*map(np.concatenate, zip(*seen, strict=True))).best(), size)

    def _propose(
        self, found_in_view: ViewCandidates, view: View, size: tuple[int, int]
    ) -> _Proposals:
        letterbox, candidates, vectors = found_in_view
        rows, classes = np.nonzero(candidates.scores)
        boxes = letterbox.to_pixels(candidates.boxes) + np.array([*view[:2], 0, 0])
        found = _Proposals(boxes[rows], classes, candidates.scores[rows, classes], vectors[rows])
        if self.manifest.tiling:
            return found.only(~is_cut_off(found.corners, view, size)).best()
        return found

    def _select(
        self, proposals: _Proposals, size: tuple[int, int]
    ) -> tuple[list[Detection], NDArray[np.float32]]:
        # As fractions of the picture, in which Darknet measures the distance between boxes.
        boxes = (proposals.boxes / (size * 2)).astype(np.float32)
        kept = proposals.only(self.suppression.nms(boxes, proposals.classes, proposals.scores))
        corners = kept.corners.clip(0, size * 2)
        is_inside = (corners[:, 0] < corners[:, 2]) & (corners[:, 1] < corners[:, 3])
        kept, corners = kept.only(is_inside), corners[is_inside]
        found = zip(kept.classes.tolist(), kept.scores.tolist(), corners.tolist(), strict=True)
        detections = [
            Detection(self.manifest.names[class_id], class_id, score, tuple(xyxy))
            for class_id, score, xyxy in found
        ]
        return detections, kept.vectors


def require_detector(architecture: Architecture) -> int:
    """Returns its number of classes."""
    if not architecture.heads:
        kinds = "[yolo], [Gaussian_yolo], [region] or [detection]"
        raise FileError(architecture.cfg.path, f"is not a detector: it has no {kinds} layer.")
    if architecture.net.channels not in (1, 3):
        raise architecture.net.error("channels", "pictures have 3 channels, or 1 if grey.")
    return next(iter(architecture.heads.values())).classes

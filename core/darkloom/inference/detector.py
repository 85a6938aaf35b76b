"""Finding objects in a picture."""

from dataclasses import replace

import numpy as np

from darkloom.errors import FileError
from darkloom.inference.candidates import CandidateFinder, GpuCandidateFinder, ViewCandidates
from darkloom.inference.manifest import Manifest
from darkloom.inference.prediction import Prediction
from darkloom.inference.predictor import PictureLike, Predictor
from darkloom.inference.suppression import Suppression
from darkloom.inference.tiling import is_cut_off
from darkloom.layers.architecture import Architecture
from darkloom.models.network import Network
from darkloom.vision.boxes import View, corners_around

NMS_LIMIT = 0.45
MOST_CANDIDATES = 10_000
"""Only the best go into suppression. An untrained network proposes every class everywhere."""


class BoxPredictor(Predictor):
    gives_boxes = True

    def __init__(self, network: Network, manifest: Manifest) -> None:
        super().__init__(network, manifest)
        finder = CandidateFinder if network.store.device.is_host else GpuCandidateFinder
        self._finder = finder(network)
        self._suppression = suppression_of(network.architecture)

    def predict(self, image: PictureLike, threshold: float | None = None) -> Prediction:
        threshold = self._threshold(threshold)
        picture, tiling = self.read(image), self.manifest.tiling
        size = width, height = picture.shape[1], picture.shape[0]
        views = tiling.views(*size) if tiling else [(0, 0, width, height)]
        by_view = zip(self._finder.find(picture, views, threshold), views, strict=True)
        found = Prediction.joined([self._in_picture(it, view, size) for it, view in by_view])
        return self._suppressed(found.best_first()[:MOST_CANDIDATES], size)

    def _in_picture(self, in_view: ViewCandidates, view: View, size: tuple[int, int]) -> Prediction:
        """A row for each class of each candidate."""
        letterbox, candidates, vectors = in_view
        rows, classes = np.nonzero(candidates.scores)
        xyxy = corners_around(letterbox.to_pixels(candidates.boxes)[rows] + (*view[:2], 0, 0))
        scores = candidates.scores[rows, classes].astype(np.float64)
        embedding = vectors[rows] if self.network.architecture.embedding_layers else None
        found = Prediction(self.manifest.names, classes, scores, xyxy, embedding)
        if self.manifest.tiling:
            return found[~is_cut_off(xyxy, view, size)].best_first()[:MOST_CANDIDATES]
        return found

    def _suppressed(self, found: Prediction, size: tuple[int, int]) -> Prediction:
        assert found.xyxy is not None
        # As fractions of the picture, in which Darknet measures the distance between boxes.
        near, far = np.hsplit(found.xyxy / (size * 2), 2)
        with np.errstate(invalid="ignore"):  # A box of an untrained network may be infinite.
            boxes = np.hstack([(near + far) / 2, far - near]).astype(np.float32)
        kept = self._suppression.nms(boxes, found.class_id, found.score)
        xyxy = found.xyxy[kept].clip(0, size * 2)
        is_inside = (xyxy[:, 0] < xyxy[:, 2]) & (xyxy[:, 1] < xyxy[:, 3])
        return replace(found[kept], xyxy=xyxy)[is_inside]


def suppression_of(architecture: Architecture) -> Suppression:
    *_, last = architecture.heads.values()
    return Suppression.of_kind(last.nms_kind, last.beta_nms, NMS_LIMIT)


def require_detector(architecture: Architecture) -> int:
    """Returns its number of classes."""
    if not architecture.heads:
        kinds = "[yolo], [Gaussian_yolo], [region] or [detection]"
        raise FileError(architecture.cfg.path, f"is not a detector: it has no {kinds} layer.")
    if architecture.net.channels not in (1, 3):
        raise architecture.net.error("channels", "pictures have 3 channels, or 1 if grey.")
    return next(iter(architecture.heads.values())).classes

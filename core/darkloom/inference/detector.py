"""Finding objects in a picture."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from darkloom.errors import DarkloomError, FileError
from darkloom.inference.classifier import names_for
from darkloom.inference.detection import Detection
from darkloom.inference.scanning import Scan, scanner_for
from darkloom.inference.suppression import Suppression
from darkloom.inference.tiling import Tiling, is_cut_off, tiling_of
from darkloom.kernels.devices import open_device
from darkloom.layers.architecture import Architecture
from darkloom.models.files import PathLike, find_model
from darkloom.models.network import Network
from darkloom.vision.boxes import View
from darkloom.vision.pictures import Pixels, read_picture

NMS_LIMIT = 0.45
MOST_CANDIDATES = 10_000
"""Only the best go into suppression. An untrained network proposes every class everywhere."""

_TO_BGR = {(): cv2.COLOR_GRAY2BGR, (1,): cv2.COLOR_GRAY2BGR, (4,): cv2.COLOR_BGRA2BGR}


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


class Detector:
    """`load` and `detect` are public. `detect` may be called from several threads."""

    def __init__(
        self, network: Network, names: Sequence[str], tiling: Tiling | None = None
    ) -> None:
        *_, last = network.architecture.heads.values()
        self.network, self.names, self.tiling = network, list(names), tiling
        self._scanner = scanner_for(network)
        self._suppression = Suppression.of_kind(last.nms_kind, last.beta_nms, NMS_LIMIT)

    @classmethod
    def load(
        cls,
        model: PathLike,
        weights: PathLike | None = None,
        names: PathLike | None = None,
        device: str = "auto",
    ) -> "Detector":
        """`model` is a run folder, the name of a model in the zoo, or a cfg.

        `weights` and `names` are files that replace those which the model comes with.
        """
        files = find_model(model, weights, names)
        architecture = Architecture.read(files.cfg)
        classes = require_detector(architecture)
        network = Network(architecture, open_device(device))
        network.load_weights(files.weights, whole=True)
        labels = names_for(architecture, files.names, classes)
        network.log_notes()
        return cls(network, labels, tiling_of(files.cfg))

    def detect(
        self, path_or_bgr_array: PathLike | NDArray[np.uint8], threshold: float = 0.25
    ) -> list[Detection]:
        """The objects that score above `threshold`, best first."""
        return self.detect_with_embeddings(path_or_bgr_array, threshold)[0]

    def detect_with_embeddings(
        self, path_or_bgr_array: PathLike | NDArray[np.uint8], threshold: float
    ) -> tuple[list[Detection], NDArray[np.float32]]:
        """Also a vector for each detection, which is empty unless the model has embeddings."""
        if not 0 <= threshold <= 1:
            raise DarkloomError(f"The threshold must be from 0 to 1, not {threshold}.")
        picture = _as_picture(path_or_bgr_array)
        size = width, height = picture.shape[1], picture.shape[0]
        views = self.tiling.views(*size) if self.tiling else [(0, 0, width, height)]
        scans = self._scanner.scan(picture, views, threshold)
        seen = [self._propose(scan, view, size) for scan, view in zip(scans, views, strict=True)]
        return self._select(_Proposals(*map(np.concatenate, zip(*seen, strict=True))).best(), size)

    def _propose(self, scan: Scan, view: View, size: tuple[int, int]) -> _Proposals:
        framing, candidates, vectors = scan
        rows, classes = np.nonzero(candidates.scores)
        boxes = framing.to_pixels(candidates.boxes) + np.array([*view[:2], 0, 0])
        found = _Proposals(boxes[rows], classes, candidates.scores[rows, classes], vectors[rows])
        if self.tiling:
            return found.only(~is_cut_off(found.corners, view, size)).best()
        return found

    def _select(
        self, proposals: _Proposals, size: tuple[int, int]
    ) -> tuple[list[Detection], NDArray[np.float32]]:
        # As fractions of the picture, in which Darknet measures the distance between boxes.
        boxes = (proposals.boxes / (size * 2)).astype(np.float32)
        kept = proposals.only(
            self._suppression.survivors(boxes, proposals.classes, proposals.scores)
        )
        corners = kept.corners.clip(0, size * 2)
        is_inside = (corners[:, 0] < corners[:, 2]) & (corners[:, 1] < corners[:, 3])
        kept, corners = kept.only(is_inside), corners[is_inside]
        found = zip(kept.classes.tolist(), kept.scores.tolist(), corners.tolist(), strict=True)
        detections = [
            Detection(self.names[class_id], class_id, score, tuple(xyxy))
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


def _as_picture(source: Any) -> Pixels:
    if isinstance(source, str | os.PathLike):
        return read_picture(Path(source))
    is_array = isinstance(source, np.ndarray)
    if is_array and source.dtype == np.uint8 and source.ndim >= 2 and source.size:
        if source.shape[2:] == (3,):
            return np.ascontiguousarray(source)
        if conversion := _TO_BGR.get(source.shape[2:]):
            return np.asarray(cv2.cvtColor(source, conversion), np.uint8)
    given = f"{source.dtype} of shape {source.shape}" if is_array else type(source).__name__
    raise DarkloomError(
        f"A picture is a path, or a uint8 array of (height, width, 3); not {given}."
    )

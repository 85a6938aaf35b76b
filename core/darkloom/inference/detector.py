"""Finding objects in a picture."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from darkloom.darknet_files.names import read_names
from darkloom.errors import DarkloomError, FileError
from darkloom.inference.decoding import Candidates, Framing, decode
from darkloom.inference.detection import Detection
from darkloom.inference.suppression import Suppression
from darkloom.kernels.devices import open_device
from darkloom.layers.architecture import Architecture
from darkloom.models.files import PathLike, find_model
from darkloom.models.network import Network
from darkloom.vision.pictures import Pixels, read_picture

NMS_LIMIT = 0.45
MOST_CANDIDATES = 10_000
"""Only the best go into suppression. An untrained network proposes every class everywhere."""

_TO_BGR = {(): cv2.COLOR_GRAY2BGR, (1,): cv2.COLOR_GRAY2BGR, (4,): cv2.COLOR_BGRA2BGR}


class Detector:
    """`load` and `detect` are public. `detect` may be called from several threads."""

    def __init__(self, network: Network, names: Sequence[str]) -> None:
        net, heads = network.architecture.net, list(network.architecture.heads.values())
        self.network, self.names = network, list(names)
        self._heads = [head.head(net.width, net.height) for head in heads]
        self._suppression = Suppression.of_kind(heads[-1].nms_kind, heads[-1].beta_nms, NMS_LIMIT)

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
        labels = read_names(files.names) if files.names else [str(n) for n in range(classes)]
        network = Network(architecture, open_device(device))
        network.load_weights(files.weights, whole=True)
        if files.names and len(labels) != classes:
            problem = f"has {len(labels)} names, but {files.cfg.name} has {classes} classes."
            raise FileError(files.names, f"{problem} Give the names that it was trained with.")
        network.log_notes()
        return cls(network, labels)

    def detect(
        self, path_or_bgr_array: PathLike | NDArray[np.uint8], threshold: float = 0.25
    ) -> list[Detection]:
        """The objects that score above `threshold`, best first."""
        if not 0 <= threshold <= 1:
            raise DarkloomError(f"The threshold must be from 0 to 1, not {threshold}.")
        picture, architecture = _as_picture(path_or_bgr_array), self.network.architecture
        net, size = architecture.net, (picture.shape[1], picture.shape[0])
        framing = Framing(size, (net.width, net.height), net.letter_box)
        outputs = self.network.infer(
            framing.to_input(picture, net.channels), (*architecture.heads,)
        )
        candidates = decode(self._heads, [output[0] for output in outputs], threshold)
        return self._select(candidates, framing)

    def _select(self, candidates: Candidates, framing: Framing) -> list[Detection]:
        rows, classes = np.nonzero(candidates.scores)
        scores = candidates.scores[rows, classes]
        best = np.argsort(-scores, kind="stable")[:MOST_CANDIDATES]
        boxes, classes, scores = candidates.boxes[rows[best]], classes[best], scores[best]
        kept = self._suppression.survivors(boxes, classes, scores)
        centres, sizes = np.hsplit(framing.to_pixels(boxes[kept]), 2)
        corners = np.hstack([centres - sizes / 2, centres + sizes / 2]).clip(0, framing.picture * 2)
        found = zip(classes[kept].tolist(), scores[kept].tolist(), corners.tolist(), strict=True)
        return [
            Detection(self.names[class_id], class_id, score, (left, top, right, bottom))
            for class_id, score, (left, top, right, bottom) in found
            if left < right and top < bottom
        ]


def require_detector(architecture: Architecture) -> int:
    """Returns its number of classes."""
    if not architecture.heads:
        raise FileError(architecture.cfg.path, "is not a detector: it has no [yolo] layer.")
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

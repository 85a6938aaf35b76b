"""Detection with Darknet's own resizing, and with its unclipped boxes that score every class."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from darkloom.inference.classifier import names_for
from darkloom.inference.decoding import Candidates, Framing, decode
from darkloom.inference.detector import MOST_CANDIDATES, NMS_LIMIT, require_detector
from darkloom.inference.suppression import Indexes, Suppression
from darkloom.kernels.devices import open_device
from darkloom.layers.architecture import Architecture
from darkloom.models.network import Network
from darkloom.upstream.host import Host
from darkloom.vision.bilinear import Floats, letterbox, network_colours
from darkloom.vision.pictures import Pixels

HIERARCHY_THRESHOLD = 0.5


class Finder:
    def __init__(self, network: Network, names: Sequence[str] = ()) -> None:
        architecture = network.architecture
        self.network, self.names, self.net = network, list(names), architecture.net
        heads = list(architecture.heads.values())
        self._heads = [head.head(self.net.width, self.net.height) for head in heads]
        self._suppression = Suppression.of_kind(heads[-1].nms_kind, heads[-1].beta_nms, NMS_LIMIT)

    @classmethod
    def load(cls, host: Host, names_file: Path | None, cfg: Path, weights: Path) -> Self:
        architecture = Architecture.read(cfg)
        names = names_for(architecture, names_file, require_detector(architecture))
        return cls(load_trained(architecture, weights, host.device), names)

    def find(
        self,
        picture: Pixels,
        threshold: float,
        nms: float = NMS_LIMIT,
        letter_box: bool = False,
        hier: float = HIERARCHY_THRESHOLD,
        class_map: Sequence[int] = (),
    ) -> Candidates:
        """Boxes are fractions of the picture. With `nms`, a beaten box's class scores 0."""
        framing = self.framing(
            picture.shape[1], picture.shape[0], letter_box or self.net.letter_box
        )
        x = to_input(network_colours(picture, self.net.channels), framing)
        outputs = self.network.infer(x[None], self.network.architecture.final_layers)
        found = self.decode([output[0] for output in outputs], framing, threshold, hier, class_map)
        return suppress(found, replace(self._suppression, limit=nms)) if nms else found

    def framing(self, width: int, height: int, letter_box: bool) -> Framing:
        return Framing((width, height), (self.net.width, self.net.height), letter_box)

    def decode(
        self,
        outputs: list[Floats],
        framing: Framing,
        threshold: float,
        hier: float,
        class_map: Sequence[int] = (),
    ) -> Candidates:
        found = decode(self._heads, outputs, threshold, hier, class_map)
        boxes = framing.to_pixels(found.boxes) / (framing.picture * 2)
        return found._replace(boxes=boxes.astype(np.float32))


def load_trained(architecture: Architecture, weights: Path, device: str) -> Network:
    network = Network(architecture, open_device(device))
    network.load_weights(weights, whole=True)
    network.log_notes()
    return network


def to_input(picture: NDArray[Any], framing: Framing) -> Floats:
    return letterbox(picture, framing.fitted, framing.network)


def ranked(found: Candidates) -> tuple[Indexes, Indexes, Floats]:
    """The row, class and score of each detection, best first."""
    rows, classes = np.nonzero(found.scores)
    scores = found.scores[rows, classes]
    order = np.argsort(-scores, kind="stable")
    return rows[order], classes[order], scores[order]


def suppress(found: Candidates, suppression: Suppression) -> Candidates:
    rows, classes, scores = ranked(found)
    best = np.s_[:MOST_CANDIDATES]
    kept = suppression.survivors(found.boxes[rows[best]], classes[best], scores[best])
    remaining = np.zeros_like(found.scores)
    remaining[rows[kept], classes[kept]] = scores[kept]
    return found._replace(scores=remaining)


def distinct_objects(found: Candidates, limit: float) -> Indexes:
    """The boxes that survive a suppression by objectness alone, whatever their class."""
    best = np.argsort(-found.objectness, kind="stable")[:MOST_CANDIDATES]
    best = best[found.objectness[best] > 0]
    alike = np.zeros(len(best), np.intp)
    return best[Suppression(limit).survivors(found.boxes[best], alike, found.objectness[best])]

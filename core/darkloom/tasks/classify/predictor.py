"""Saying what a whole picture shows."""

import numpy as np
from msgspec.structs import replace

from darkloom.errors import FileError
from darkloom.inference.activation_maps import class_activation_map
from darkloom.inference.decoding import stretched_input
from darkloom.inference.manifest import Manifest
from darkloom.inference.prediction import Prediction
from darkloom.inference.predictor import PictureLike, Predictor
from darkloom.layers.architecture import Architecture
from darkloom.models.network import Network
from darkloom.vision.bilinear import Floats, centre_crop, network_colours


class ClassPredictor(Predictor):
    """It has no threshold of its own, so by default it gives a row for every class."""

    def __init__(self, network: Network, manifest: Manifest) -> None:
        super().__init__(network, replace(manifest, threshold=0.0, tiling=None))

    def predict(self, image: PictureLike, threshold: float | None = None) -> Prediction:
        least, scores = self._threshold(threshold), self.scores(image).astype(np.float64)
        found = Prediction(self.manifest.names, np.arange(len(scores)), scores).best_first()
        return found[found.score >= least] if least else found

    def scores(self, image: PictureLike) -> Floats:
        """In a tree of classes, each includes the probability of its ancestors."""
        architecture = self.network.architecture
        (output,) = self.network.infer(self._input(image)[None], architecture.final_layers)
        tree = architecture.tree
        return tree.absolute(output.ravel()) if tree else output.ravel()

    def heat_map(self, image: PictureLike, class_id: int) -> Floats | None:
        if self.manifest.centre_crop:  # The map would not cover the picture.
            return None
        return class_activation_map(self.network, self._input(image), class_id)

    def _input(self, image: PictureLike) -> Floats:
        picture, net = self.read(image), self.network.architecture.net
        if self.manifest.centre_crop:
            return centre_crop(network_colours(picture, net.channels), net.width, net.height)
        return np.asarray(stretched_input(picture, (net.width, net.height), net.channels)[0])


def is_classifier(architecture: Architecture) -> bool:
    """Whether it turns a picture into one score for each class."""
    output = architecture.graph.outputs[architecture.final_layers[-1]]
    takes_pictures = architecture.net.channels in (1, 3)
    return takes_pictures and not architecture.heads and output.shape[1:3] == (1, 1)


def require_classifier(architecture: Architecture) -> int:
    """Returns its number of classes."""
    if not is_classifier(architecture):
        problem = "is not a classifier, which turns a picture into one score for each class."
        raise FileError(architecture.cfg.path, problem)
    return architecture.graph.outputs[architecture.final_layers[-1]].channels

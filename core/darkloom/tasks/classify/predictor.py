"""Saying what a whole picture shows."""

from darkloom.errors import FileError
from darkloom.inference.activation_maps import class_activation_map
from darkloom.inference.classifier import ScorePredictor, classifier_input
from darkloom.inference.predictor import EnginePredictor, PictureLike
from darkloom.layers.architecture import Architecture
from darkloom.vision.bilinear import Floats


class ClassPredictor(EnginePredictor, ScorePredictor):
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
        net = self.network.architecture.net
        size = net.width, net.height
        return classifier_input(self.read(image), size, net.channels, self.manifest)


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

"""Saying what a whole picture shows."""

from dataclasses import dataclass

import numpy as np

from darkloom.errors import DarkloomError, FileError
from darkloom.inference.prediction import Prediction
from darkloom.inference.predictor import PictureLike, Predictor
from darkloom.layers.architecture import Architecture
from darkloom.vision.bilinear import Floats, centre_crop, network_colours


@dataclass(frozen=True)
class Guess:
    label: str
    class_id: int
    score: float


class Classifier(Predictor):
    def predict(self, image: PictureLike, threshold: float | None = None) -> Prediction:
        """A row for each class, unless there is a threshold."""
        scores = self.scores(image).astype(np.float64)
        found = Prediction(self.manifest.names, np.arange(len(scores)), scores).best_first()
        return found[found.score >= self._threshold(threshold)] if threshold else found

    def classify(self, picture: PictureLike, top: int = 5) -> list[Guess]:
        """The likeliest classes, best first. As in Darknet, only the middle is looked at."""
        if top < 1:
            raise DarkloomError(f"The number of classes to give must be at least 1, not {top}.")
        scores = self.scores(picture)
        best = np.argsort(-scores, kind="stable")[:top].tolist()
        return [Guess(self.manifest.names[index], index, float(scores[index])) for index in best]

    def scores(self, picture: PictureLike) -> Floats:
        """In a tree of classes, each includes the probability of its ancestors."""
        architecture = self.network.architecture
        net = architecture.net
        x = centre_crop(network_colours(self.read(picture), net.channels), net.width, net.height)
        (output,) = self.network.infer(x[None], architecture.final_layers)
        tree = architecture.tree
        return tree.absolute(output.ravel()) if tree else output.ravel()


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

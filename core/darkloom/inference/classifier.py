"""What all classifiers share, whatever runs them."""

from abc import abstractmethod

import numpy as np
from msgspec.structs import replace

from darkloom.inference.decoding import stretched_input
from darkloom.inference.manifest import Manifest
from darkloom.inference.prediction import Prediction
from darkloom.inference.predictor import PictureLike, Predictor
from darkloom.vision.bilinear import Floats, centre_crop, network_colours
from darkloom.vision.pictures import Pixels


class ScorePredictor(Predictor):
    """It has no threshold of its own, so by default it gives a row for every class."""

    def __init__(self, manifest: Manifest) -> None:
        super().__init__(replace(manifest, threshold=0.0, tiling=None))

    @abstractmethod
    def scores(self, image: PictureLike) -> Floats:
        """One for each class."""

    def predict(self, image: PictureLike, threshold: float | None = None) -> Prediction:
        least, scores = self._threshold(threshold), self.scores(image).astype(np.float64)
        found = Prediction(self.manifest.names, np.arange(len(scores)), scores).best_first()
        return found[found.score >= least] if least else found


def classifier_input(
    picture: Pixels, size: tuple[int, int], channels: int, manifest: Manifest
) -> Floats:
    """As our own classifiers and Darknet's take it, with channels last."""
    if manifest.centre_crop:
        return centre_crop(network_colours(picture, channels), *size)
    return np.asarray(stretched_input(picture, size, channels)[0])

"""A detector or a classifier, as something that looks at one frame after another."""

from collections.abc import Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from darkloom.inference.detection import Detection
from darkloom.inference.tracking import Embeddings, TrackOptions
from darkloom.progress import OnProgress, unwatched
from darkloom.vision.pictures import Pixels

if TYPE_CHECKING:
    from darkloom.inference.classifier import Classifier, Guess
    from darkloom.inference.detector import BoxPredictor

LOWEST_THRESHOLD = 0.05
MOST_DETECTIONS = 500
"""The best of a frame. An early checkpoint may propose thousands, which nobody could read."""


class Findings(NamedTuple):
    detections: Sequence[Detection] = ()
    embeddings: Embeddings | None = None
    """A row for each detection, if the model has them."""
    guesses: "Sequence[Guess]" = ()


class Observer:
    """This one finds nothing, as befits no model. `classes` are those that it draws boxes for."""

    classes: Sequence[str] = ()
    threshold: float | None = None
    """The model's own, if it has one."""
    track_options = TrackOptions()

    def look(self, pixels: Pixels) -> Findings:
        return Findings()

    def forget(self) -> None:
        """The next frame does not follow on from the last."""


class DetectorObserver(Observer):
    def __init__(self, detector: "BoxPredictor") -> None:
        self._detector, self.classes = detector, detector.names
        self._floor = min(LOWEST_THRESHOLD, detector.manifest.threshold)
        self.threshold = detector.manifest.threshold
        architecture = detector.network.architecture
        if architecture.embedding_layers:
            *_, head = architecture.heads.values()
            keys = (key.name for key in fields(TrackOptions))
            self.track_options = TrackOptions(*(getattr(head, key) for key in keys))

    def look(self, pixels: Pixels) -> Findings:
        found = self._detector.predict(pixels, self._floor)[:MOST_DETECTIONS]
        return Findings(found.detections(), found.embedding)

    def forget(self) -> None:
        self._detector.network.reset_state()


class ClassifierObserver(Observer):
    def __init__(self, classifier: "Classifier") -> None:
        self._classifier = classifier

    def look(self, pixels: Pixels) -> Findings:
        return Findings(guesses=self._classifier.classify(pixels))

    def forget(self) -> None:
        self._classifier.network.reset_state()


def observer_for(
    predictor: "BoxPredictor | Classifier", on_progress: OnProgress = unwatched
) -> Observer:
    """Ready for use: it has done all its compiling."""
    # Here, because the engine takes seconds to import.
    from darkloom.inference.classifier import Classifier

    observer = (
        ClassifierObserver(predictor)
        if isinstance(predictor, Classifier)
        else DetectorObserver(predictor)
    )
    predictor.prepare(on_progress)
    observer.look(np.zeros((64, 64, 3), np.uint8))
    return observer

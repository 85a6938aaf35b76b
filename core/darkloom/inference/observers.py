"""A detector or a classifier, as something that looks at one frame after another."""

from collections.abc import Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from darkloom.inference.detection import Detection
from darkloom.inference.tracking import Embeddings, TrackOptions
from darkloom.models.files import PathLike, find_model
from darkloom.progress import OnProgress, unwatched
from darkloom.vision.pictures import Pixels

if TYPE_CHECKING:
    from darkloom.inference.classifier import Classifier, Guess
    from darkloom.inference.detector import Detector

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
    track_options = TrackOptions()

    def look(self, pixels: Pixels) -> Findings:
        return Findings()

    def forget(self) -> None:
        """The next frame does not follow on from the last."""


class DetectorObserver(Observer):
    def __init__(self, detector: "Detector") -> None:
        self._detector, self.classes = detector, detector.names
        architecture = detector.network.architecture
        if architecture.embedding_layers:
            *_, head = architecture.heads.values()
            keys = (key.name for key in fields(TrackOptions))
            self.track_options = TrackOptions(*(getattr(head, key) for key in keys))

    def look(self, pixels: Pixels) -> Findings:
        found, vectors = self._detector.detect_with_embeddings(pixels, LOWEST_THRESHOLD)
        embeddings = vectors[:MOST_DETECTIONS] if vectors.shape[1] else None
        return Findings(found[:MOST_DETECTIONS], embeddings)

    def forget(self) -> None:
        self._detector.network.reset_state()


class ClassifierObserver(Observer):
    def __init__(self, classifier: "Classifier") -> None:
        self._classifier = classifier

    def look(self, pixels: Pixels) -> Findings:
        return Findings(guesses=self._classifier.classify(pixels))

    def forget(self) -> None:
        self._classifier.network.reset_state()


def load_observer(
    model: PathLike,
    weights: PathLike | None = None,
    names: PathLike | None = None,
    on_progress: OnProgress = unwatched,
    renamed: Sequence[str] = (),
) -> Observer:
    """Ready for use: it has done all its compiling. `renamed` replaces a detector's names."""
    on_progress("Loading the model", 0, 0)
    # Here, because the engine takes seconds to import.
    from darkloom.inference.classifier import Classifier, is_classifier
    from darkloom.inference.detector import Detector
    from darkloom.kernels.devices import prepare
    from darkloom.layers.architecture import Architecture

    files = find_model(model, weights, names, on_progress)
    observer: Observer
    if is_classifier(Architecture.read(files.cfg)):
        observer = ClassifierObserver(Classifier.load(*files))
    else:
        detector = Detector.load(*files)
        detector.names = list(renamed) or detector.names
        observer = DetectorObserver(detector)
    prepare("auto", on_progress)
    observer.look(np.zeros((64, 64, 3), np.uint8))
    return observer

"""The model.onnx of our own exports, of any version. Its metadata has all that it depends on."""

from collections.abc import Iterator, Sequence
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta

from darkloom.inference.candidates import ViewCandidates
from darkloom.inference.classifier import ScorePredictor, classifier_input
from darkloom.inference.decoding import Candidates, Letterbox
from darkloom.inference.detector import NMS_LIMIT, detect_in_views
from darkloom.inference.manifest import Manifest
from darkloom.inference.onnx_files.graph import OnnxGraph
from darkloom.inference.prediction import Prediction
from darkloom.inference.predictor import PictureLike, Predictor
from darkloom.inference.suppression import Suppression
from darkloom.vision.bilinear import Floats
from darkloom.vision.boxes import View
from darkloom.vision.pictures import Pixels


class _Settings(Manifest, frozen=True, kw_only=True):
    letterbox: bool = False
    nms: Annotated[float, Meta(ge=0, le=1)] = NMS_LIMIT
    nms_beta: float | None = None

    @property
    def manifest(self) -> Manifest:
        return msgspec.convert(self, Manifest, from_attributes=True)


def recognises(graph: OnnxGraph) -> bool:
    """Not by its producer, which a tool that quantises or simplifies it replaces."""
    has_outputs = graph.output_names in (["boxes", "scores"], ["scores"])
    return has_outputs and {"names", "threshold"} <= graph.metadata.keys()


def predictor_of(graph: OnnxGraph) -> Predictor:
    settings = _settings(graph)
    *boxes, scores = graph.try_out(graph.input_size())
    rows = boxes[0].shape[:1] if boxes else ()
    fits = scores.shape == (*rows, len(settings.names)) and settings.names
    if not fits or any(it.shape != (*rows, 4) for it in boxes):
        raise graph.unknown_layout("That does not fit the class names in its metadata.")
    return (ExportedDetector if boxes else ExportedClassifier)(graph, settings)


def _settings(graph: OnnxGraph) -> _Settings:
    values = {}
    for key in graph.metadata.keys() & _Settings.__struct_fields__:
        try:
            values[key] = msgspec.json.decode(graph.metadata[key])
        except (msgspec.DecodeError, RecursionError) as error:
            raise graph.bad_metadata(f"{key} is not JSON") from error
    try:
        return msgspec.convert(values, _Settings)
    except msgspec.ValidationError as error:
        raise graph.bad_metadata(str(error)) from error


class ExportedDetector(Predictor):
    gives_boxes = True

    def __init__(self, graph: OnnxGraph, settings: _Settings) -> None:
        super().__init__(settings.manifest)
        self._graph, self._size, self._has_bars = graph, graph.input_size(), settings.letterbox
        self._suppression = Suppression(settings.nms, settings.nms_beta)

    def predict(self, image: PictureLike, threshold: float | None = None) -> Prediction:
        threshold, picture = self._threshold(threshold), self.read(image)
        return detect_in_views(picture, self._find, threshold, self.manifest, self._suppression)

    def _find(
        self, picture: Pixels, views: Sequence[View], threshold: float
    ) -> Iterator[ViewCandidates]:
        for left, top, right, bottom in views:
            letterbox = Letterbox((right - left, bottom - top), self._size, self._has_bars)
            (x,) = letterbox.to_input(picture[top:bottom, left:right], self._graph.channels)
            corners, scores = self._graph.run(x)
            rows = scores.max(axis=1) > threshold
            near, far = np.hsplit(corners[rows] / np.array(self._size * 2, np.float32), 2)
            boxes, scores = np.hstack([(near + far) / 2, far - near]), scores[rows]
            found = Candidates(boxes, scores.max(axis=1), scores * (scores > threshold))
            yield ViewCandidates(letterbox, found, boxes[:, :0])


class ExportedClassifier(ScorePredictor):
    def __init__(self, graph: OnnxGraph, settings: _Settings) -> None:
        super().__init__(settings.manifest)
        self._graph, self._size = graph, graph.input_size()

    def scores(self, image: PictureLike) -> Floats:
        x = classifier_input(self.read(image), self._size, self._graph.channels, self.manifest)
        return self._graph.numbers(x)

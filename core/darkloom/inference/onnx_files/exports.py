"""The model.onnx of our own exports, of any version. Its metadata has all that it depends on."""

from collections.abc import Iterator, Sequence
from math import isqrt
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
from darkloom.inference.shape_detector import ShapeDetector
from darkloom.inference.suppression import Suppression
from darkloom.vision.bilinear import Floats
from darkloom.vision.boxes import View
from darkloom.vision.parallelograms import encode_sides
from darkloom.vision.pictures import Pixels
from darkloom.vision.shapes import ShapeKind

_SHAPE_KINDS = {
    ("boxes", "scores"): ShapeKind.BOX,
    ("boxes", "scores", "corners"): ShapeKind.ROTATED,
    ("boxes", "scores", "coefficients", "prototypes"): ShapeKind.POLYGON,
}
"""By the names of a detector's outputs."""


class _Settings(Manifest, frozen=True, kw_only=True):
    letterbox: bool = False
    nms: Annotated[float, Meta(ge=0, le=1)] = NMS_LIMIT
    nms_beta: float | None = None

    @property
    def manifest(self) -> Manifest:
        return msgspec.convert(self, Manifest, from_attributes=True)


def recognises(graph: OnnxGraph) -> bool:
    """Not by its producer, which a tool that quantises or simplifies it replaces."""
    has_outputs = tuple(graph.output_names) in (*_SHAPE_KINDS, ("scores",))
    return has_outputs and {"names", "threshold"} <= graph.metadata.keys()


def predictor_of(graph: OnnxGraph) -> Predictor:
    settings, kind = _settings(graph), _SHAPE_KINDS.get(tuple(graph.output_names))
    outputs = dict(zip(graph.output_names, graph.try_out(graph.input_size()), strict=True))
    shapes = {name: output.shape for name, output in outputs.items()}
    rows = shapes["boxes"][:1] if kind else ()
    if shapes["scores"] != (*rows, len(settings.names)) or not settings.names:
        raise graph.unknown_layout("That does not fit the class names in its metadata.")
    if kind is None:
        return ExportedClassifier(graph, settings)
    if not _agree(kind, shapes):
        raise graph.unknown_layout("Those do not fit each other.")
    if kind == ShapeKind.BOX:
        return ExportedDetector(graph, settings)
    return ExportedShapeDetector(graph, settings, kind)


def _agree(kind: ShapeKind, shapes: dict[str, tuple[int, ...]]) -> bool:
    rows = shapes["boxes"][:1]
    expected = {"boxes": (*rows, 4), "corners": (*rows, 4, 2)}
    if kind == ShapeKind.POLYGON:
        if len(shapes["prototypes"]) != 3 or 0 in shapes["prototypes"]:
            return False
        count = shapes["prototypes"][0]
        frequencies = isqrt(max(sum(shapes["coefficients"][1:]) - count, 1))
        expected["coefficients"] = (*rows, count + frequencies**2)
    return all(shapes[name] == expected[name] for name in expected.keys() & shapes.keys())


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


class _Finder:
    """Turns the outputs back into what the engine's heads give."""

    def __init__(self, graph: OnnxGraph, has_bars: bool) -> None:
        self._graph, self._size, self._has_bars = graph, graph.input_size(), has_bars

    def find(
        self, picture: Pixels, views: Sequence[View], threshold: float
    ) -> Iterator[ViewCandidates]:
        for left, top, right, bottom in views:
            letterbox = Letterbox((right - left, bottom - top), self._size, self._has_bars)
            (x,) = letterbox.to_input(picture[top:bottom, left:right], self._graph.channels)
            outputs = dict(zip(self._graph.output_names, self._graph.run(x), strict=True))
            if (prototypes := outputs.pop("prototypes", None)) is not None:
                prototypes = np.ascontiguousarray(prototypes.transpose(1, 2, 0))
            rows = outputs["scores"].max(axis=1) > threshold
            chosen = {name: output[rows] for name, output in outputs.items()}
            (boxes, vectors), scores = self._boxes_and_vectors(chosen), chosen["scores"]
            found = Candidates(boxes, scores.max(axis=1), scores * (scores > threshold))
            yield ViewCandidates(letterbox, found, vectors, prototypes)

    def _boxes_and_vectors(self, outputs: dict[str, Floats]) -> tuple[Floats, Floats]:
        size = np.array(self._size * 2, np.float32)
        if "corners" not in outputs:
            near, far = np.hsplit(outputs["boxes"] / size, 2)
            boxes = np.hstack([(near + far) / 2, far - near])
            return boxes, outputs.get("coefficients", boxes[:, :0])
        first, second, third, _ = outputs["corners"].astype(np.float64).transpose(1, 0, 2)
        sides, fields = encode_sides(np.stack([second - first, third - second], axis=2) / 2)
        boxes = np.hstack([(first + third) / 2, sides]) / size
        return boxes.astype(np.float32), fields.astype(np.float32)


class ExportedDetector(Predictor):
    gives_boxes = True

    def __init__(self, graph: OnnxGraph, settings: _Settings) -> None:
        super().__init__(settings.manifest)
        self._find = _Finder(graph, settings.letterbox).find
        self._suppression = Suppression(settings.nms, settings.nms_beta)

    def predict(self, image: PictureLike, threshold: float | None = None) -> Prediction:
        threshold, picture = self._threshold(threshold), self.read(image)
        return detect_in_views(picture, self._find, threshold, self.manifest, self._suppression)


class ExportedShapeDetector(ShapeDetector):
    def __init__(self, graph: OnnxGraph, settings: _Settings, shape_kind: ShapeKind) -> None:
        super().__init__(settings.manifest)
        self._find = _Finder(graph, settings.letterbox).find
        self.shape_kind, self.nms_limit = shape_kind, settings.nms


class ExportedClassifier(ScorePredictor):
    def __init__(self, graph: OnnxGraph, settings: _Settings) -> None:
        super().__init__(settings.manifest)
        self._graph, self._size = graph, graph.input_size()

    def scores(self, image: PictureLike) -> Floats:
        x = classifier_input(self.read(image), self._size, self._graph.channels, self.manifest)
        return self._graph.numbers(x)

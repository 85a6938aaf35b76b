"""Telling from its metadata which of Ultralytics' exports a file is."""

import ast
import re
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from darkloom.errors import FileError
from darkloom.inference.classifier import ScorePredictor
from darkloom.inference.manifest import Manifest
from darkloom.inference.onnx_files import layouts
from darkloom.inference.onnx_files.fitting import middle_of
from darkloom.inference.onnx_files.graph import OnnxGraph
from darkloom.inference.onnx_files.shape_predictor import ShapePredictor
from darkloom.inference.predictor import PictureLike, Predictor
from darkloom.vision.bilinear import Floats
from darkloom.vision.shapes import ShapeKind

_SHAPE_KINDS = {
    "detect": ShapeKind.BOX,
    "segment": ShapeKind.POLYGON,
    "obb": ShapeKind.ROTATED,
    "classify": None,
}
"""By its task. A classifier gives no shapes."""
_LONGEST_LITERAL = 2_000_000
"""Python's parser takes some hundred bytes of memory for each character."""
_YOLOV5_SIDE = 640
_SUPPORTED = "Darkloom runs its detection, segmentation, oriented and classification models."


class _Literals(Struct, frozen=True):
    """The values that it writes as Python does, which is not JSON."""

    names: dict[int, str | int] | list[str | int]
    imgsz: Annotated[list[int], Meta(min_length=2, max_length=2)] | None = None
    args: dict[str, Any] = {}
    end2end: bool | None = None


def recognises(graph: OnnxGraph) -> bool:
    return {"names", "stride"} <= graph.metadata.keys()


def predictor_of(graph: OnnxGraph) -> Predictor:
    literals = _literals(graph)
    manifest = Manifest(names=_names(graph, literals))
    if (task := graph.metadata.get("task")) is None:
        return _yolov5(graph, manifest)
    if task not in _SHAPE_KINDS:
        raise FileError(graph.path, f"is an Ultralytics {task[:40]!r} model. {_SUPPORTED}")
    size = graph.input_size(literals.imgsz or ())
    if (kind := _SHAPE_KINDS[task]) is None:
        return UltralyticsClassifier(graph, manifest, size)
    predictor = ShapePredictor(graph, manifest, size, _layout(graph, literals, kind), kind)
    predictor.drops_low_scores = bool(literals.args.get("nms"))
    return predictor


def _layout(graph: OnnxGraph, literals: _Literals, kind: ShapeKind) -> layouts.Layout:
    """Older versions wrote no `head` and no `end2end`, but their description names the design."""
    head, description = graph.metadata.get("head"), graph.metadata.get("description", "")
    design = description.partition(" trained on ")[0]
    if head == "RTDETRDecoder":
        return layouts.RT_DETR
    if head is None and re.search("rt-?detr", design, re.IGNORECASE):
        problem = "is an RT-DETR from an older Ultralytics, whose columns have since changed."
        raise FileError(graph.path, f"{problem} Export it again with a newer one.")
    is_end_to_end = "yolov10" in design.lower() if literals.end2end is None else literals.end2end
    if is_end_to_end or literals.args.get("nms"):
        return layouts.FINAL_ORIENTED if kind == ShapeKind.ROTATED else layouts.FINAL
    return layouts.RAW_ORIENTED if kind == ShapeKind.ROTATED else layouts.RAW


def _yolov5(graph: OnnxGraph, manifest: Manifest) -> Predictor:
    """From YOLOv5's own repository, which writes only `stride` and `names`."""
    if len(graph.output_names) != 1:
        raise graph.unknown_layout("Of YOLOv5's own models, Darkloom runs only the detectors.")
    size = graph.input_size((_YOLOV5_SIDE, _YOLOV5_SIDE))
    return ShapePredictor(graph, manifest, size, layouts.YOLOV5, ShapeKind.BOX)


def _literals(graph: OnnxGraph) -> _Literals:
    values = {}
    for key in graph.metadata.keys() & _Literals.__struct_fields__:
        if len(text := graph.metadata[key]) > _LONGEST_LITERAL:
            raise graph.bad_metadata(f"{key} is {len(text):,} characters long")
        try:
            values[key] = ast.literal_eval(text)
        except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError) as error:
            raise graph.bad_metadata(f"{key} is not a plain Python value") from error
    try:
        return msgspec.convert(values, _Literals, str_keys=True)
    except msgspec.ValidationError as error:
        raise graph.bad_metadata(str(error)) from error


def _names(graph: OnnxGraph, literals: _Literals) -> tuple[str, ...]:
    names = literals.names if isinstance(literals.names, dict) else dict(enumerate(literals.names))
    if not names or sorted(names) != list(range(len(names))):
        raise graph.bad_metadata("its names are not numbered 0, 1, 2 and so on")
    return tuple(str(names[number]) for number in range(len(names)))


class UltralyticsClassifier(ScorePredictor):
    """The file applies the softmax itself."""

    def __init__(self, graph: OnnxGraph, manifest: Manifest, size: tuple[int, int]) -> None:
        super().__init__(manifest)
        self._graph, self._size = graph, size
        outputs = graph.try_out(size)
        if [it.shape for it in outputs] != [(len(manifest.names),)]:
            raise graph.unknown_layout("A classifier has one score for each of its class names.")
        if not (outputs[0].min() >= 0 and abs(outputs[0].sum() - 1) < 0.05):
            raise graph.unknown_layout("Its scores are not probabilities that add up to 1.")

    def scores(self, image: PictureLike) -> Floats:
        return self._graph.numbers(middle_of(self.read(image), self._size, self._graph.channels))

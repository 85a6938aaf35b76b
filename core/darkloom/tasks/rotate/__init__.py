"""Oriented object detection: a rotated box (OBB) around each object."""

from darkloom.datasets.records import LabelKind
from darkloom.inference.manifest import Manifest
from darkloom.runs.task import Task, lazy
from darkloom.tasks.rotate.scores import RotatedBoxScores
from darkloom.vision.shapes import ShapeKind

_require_shapes = lazy("darkloom.inference.shape_detector:require_shapes")

TASK = Task(
    name="rotate",
    noun="detector of rotated boxes",
    learns="rotated boxes",
    label_kind=LabelKind.SHAPES,
    shape_kind=ShapeKind.ROTATED,
    is_default=True,
    scores_type=RotatedBoxScores,
    plain_manifest=Manifest(task="rotate"),
    fits=lambda architecture: architecture.shape_kind == ShapeKind.ROTATED,
    class_count=lambda architecture: _require_shapes(architecture, ShapeKind.ROTATED),
    planner=lazy("darkloom.tasks.rotate.planning:RotatedBoxPlanner"),
    objective=lazy("darkloom.tasks.rotate.objective:RotatedBoxObjective"),
    predictor=lazy("darkloom.inference.shape_detector:EngineShapeDetector"),
    scorer=lazy("darkloom.tasks.rotate.scoring:RotatedBoxScorer"),
    exporter=lazy("darkloom.tasks.rotate.export:RotatedBoxExporter"),
)

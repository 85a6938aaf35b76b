"""Instance segmentation: a mask for each object, given as its outline."""

from darkloom.datasets.records import LabelKind
from darkloom.inference.manifest import Manifest
from darkloom.runs.task import Task, lazy
from darkloom.tasks.segment.scores import MaskScores
from darkloom.vision.shapes import ShapeKind

_require_shapes = lazy("darkloom.inference.shape_detector:require_shapes")

TASK = Task(
    name="segment",
    noun="segmenter",
    learns="outlines",
    label_kind=LabelKind.SHAPES,
    shape_kind=ShapeKind.POLYGON,
    is_default=True,
    scores_type=MaskScores,
    plain_manifest=Manifest(task="segment"),
    fits=lambda architecture: architecture.shape_kind == ShapeKind.POLYGON,
    class_count=lambda architecture: _require_shapes(architecture, ShapeKind.POLYGON),
    planner=lazy("darkloom.tasks.segment.planning:MaskPlanner"),
    objective=lazy("darkloom.tasks.segment.objective:MaskObjective"),
    predictor=lazy("darkloom.inference.shape_detector:EngineShapeDetector"),
    scorer=lazy("darkloom.tasks.segment.scoring:MaskScorer"),
    exporter=lazy("darkloom.tasks.segment.export:MaskExporter"),
)

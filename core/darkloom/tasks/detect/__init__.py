"""Object detection: an upright box around each object."""

from darkloom.datasets.records import LabelKind
from darkloom.inference.manifest import Manifest
from darkloom.runs.task import Task, lazy
from darkloom.tasks.detect.scores import DetectionScores

TASK = Task(
    name="detect",
    noun="detector",
    learns="boxes",
    label_kind=LabelKind.SHAPES,
    is_default=True,
    scores_type=DetectionScores,
    plain_manifest=Manifest(task="detect"),
    fits=lambda architecture: bool(architecture.heads) and not architecture.shape_heads,
    class_count=lazy("darkloom.inference.detector:require_detector"),
    planner=lazy("darkloom.tasks.detect.planning:DetectorPlanner"),
    objective=lazy("darkloom.training.box_objective:BoxObjective"),
    predictor=lazy("darkloom.inference.detector:BoxPredictor"),
    scorer=lazy("darkloom.tasks.detect.scoring:DetectionScorer"),
    exporter=lazy("darkloom.tasks.detect.export:DetectorExporter"),
)

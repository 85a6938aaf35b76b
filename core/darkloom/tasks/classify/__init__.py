"""Classification: one class for a whole picture."""

from darkloom.datasets.records import LabelKind
from darkloom.inference.manifest import Manifest
from darkloom.runs.task import Task, lazy
from darkloom.tasks.classify.scores import ClassificationScores

TASK = Task(
    name="classify",
    noun="classifier",
    learns="classes",
    label_kind=LabelKind.CLASSES,
    is_default=True,
    scores_type=ClassificationScores,
    plain_manifest=Manifest(task="classify", centre_crop=True),
    fits=lazy("darkloom.tasks.classify.predictor:is_classifier"),
    class_count=lazy("darkloom.tasks.classify.predictor:require_classifier"),
    planner=lazy("darkloom.tasks.classify.planning:ClassifierPlanner"),
    objective=lazy("darkloom.tasks.classify.objective:ClassObjective"),
    predictor=lazy("darkloom.tasks.classify.predictor:ClassPredictor"),
    scorer=lazy("darkloom.tasks.classify.scoring:ClassificationScorer"),
    exporter=lazy("darkloom.tasks.classify.export:ClassifierExporter"),
)

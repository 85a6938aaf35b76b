"""Object detection: an upright box around each object."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from darkloom.datasets.records import Dataset, LabelKind
from darkloom.runs.task import Task
from darkloom.tasks.detect.scores import DetectionScores

if TYPE_CHECKING:
    from darkloom.evaluation.scorer import Scorer
    from darkloom.inference.manifest import Manifest
    from darkloom.inference.predictor import Predictor
    from darkloom.layers.architecture import Architecture
    from darkloom.models.network import Network
    from darkloom.runs.deployment.exporter import Exporter
    from darkloom.runs.planning import Planner
    from darkloom.training.objective import Objective


class DetectionTask(Task):
    name, noun, label_kind, is_default = "detect", "detector", LabelKind.SHAPES, True
    scores_type = DetectionScores

    def fits(self, architecture: "Architecture") -> bool:
        return bool(architecture.heads)

    def class_count(self, architecture: "Architecture") -> int:
        from darkloom.inference.detector import require_detector

        return require_detector(architecture)

    def predictor(self, network: "Network", manifest: "Manifest") -> "Predictor":
        from darkloom.inference.detector import BoxPredictor

        return BoxPredictor(network, manifest)

    def exporter(self, predictor: "Predictor") -> "Exporter":
        from darkloom.tasks.detect.export import DetectorExporter

        return DetectorExporter(predictor)

    def planner(self, dataset: Dataset) -> "Planner[Any]":
        from darkloom.tasks.detect.planning import DetectorPlanner

        return DetectorPlanner(dataset)

    def objective(self, architecture: "Architecture", class_counts: Sequence[int]) -> "Objective":
        from darkloom.training.box_objective import BoxObjective

        return BoxObjective(architecture, class_counts)

    def scorer(self, classes: Sequence[str]) -> "Scorer":
        from darkloom.tasks.detect.scoring import DetectionScorer

        return DetectionScorer(classes)


TASK = DetectionTask()

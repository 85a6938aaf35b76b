"""Classification: one class for a whole picture."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from darkloom.datasets.records import Dataset, LabelKind
from darkloom.inference.manifest import Manifest
from darkloom.runs.task import Task
from darkloom.tasks.classify.scores import ClassificationScores

if TYPE_CHECKING:
    from darkloom.evaluation.scorer import Scorer
    from darkloom.inference.predictor import Predictor
    from darkloom.layers.architecture import Architecture
    from darkloom.models.network import Network
    from darkloom.runs.deployment.exporter import Exporter
    from darkloom.runs.planning import Planner
    from darkloom.training.objective import Objective


class ClassificationTask(Task):
    name, noun, label_kind, is_default = "classify", "classifier", LabelKind.CLASSES, True
    scores_type = ClassificationScores

    def fits(self, architecture: "Architecture") -> bool:
        from darkloom.tasks.classify.predictor import is_classifier

        return is_classifier(architecture)

    def class_count(self, architecture: "Architecture") -> int:
        from darkloom.tasks.classify.predictor import require_classifier

        return require_classifier(architecture)

    def predictor(self, network: "Network", manifest: Manifest) -> "Predictor":
        from darkloom.tasks.classify.predictor import ClassPredictor

        return ClassPredictor(network, manifest)

    def plain_manifest(self) -> Manifest:
        return Manifest(task=self.name, centre_crop=True)

    def exporter(self, predictor: "Predictor") -> "Exporter":
        from darkloom.tasks.classify.export import ClassifierExporter

        return ClassifierExporter(predictor)

    def planner(self, dataset: Dataset) -> "Planner[Any]":
        from darkloom.tasks.classify.planning import ClassifierPlanner

        return ClassifierPlanner(dataset)

    def objective(self, architecture: "Architecture", class_counts: Sequence[int]) -> "Objective":
        from darkloom.tasks.classify.objective import ClassObjective

        return ClassObjective(architecture, class_counts)

    def scorer(self, classes: Sequence[str]) -> "Scorer":
        from darkloom.tasks.classify.scoring import ClassificationScorer

        return ClassificationScorer(classes)


TASK = ClassificationTask()

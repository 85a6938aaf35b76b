"""Classification: one class for a whole picture."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from darkloom.datasets.records import Dataset, LabelKind
from darkloom.runs.task import Task
from darkloom.tasks.classify.scores import ClassificationScores

if TYPE_CHECKING:
    from darkloom.evaluation.scorer import Scorer
    from darkloom.inference.manifest import Manifest
    from darkloom.inference.predictor import Predictor
    from darkloom.layers.architecture import Architecture
    from darkloom.models.network import Network
    from darkloom.runs.planning import Planner
    from darkloom.training.objective import Objective


class ClassificationTask(Task):
    name, noun, label_kind, is_default = "classify", "classifier", LabelKind.CLASSES, True
    scores_type = ClassificationScores

    def fits(self, architecture: "Architecture") -> bool:
        from darkloom.inference.classifier import is_classifier

        return is_classifier(architecture)

    def class_count(self, architecture: "Architecture") -> int:
        from darkloom.inference.classifier import require_classifier

        return require_classifier(architecture)

    def predictor(self, network: "Network", manifest: "Manifest") -> "Predictor":
        from darkloom.inference.classifier import Classifier

        return Classifier(network, manifest)

    def planner(self, dataset: Dataset) -> "Planner[Any]":
        raise NotImplementedError

    def objective(self, architecture: "Architecture", class_counts: Sequence[int]) -> "Objective":
        raise NotImplementedError

    def scorer(self, classes: Sequence[str]) -> "Scorer":
        from darkloom.tasks.classify.scoring import ClassificationScorer

        return ClassificationScorer(classes)


TASK = ClassificationTask()

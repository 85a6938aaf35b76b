"""Classification: one class for a whole picture."""

from typing import TYPE_CHECKING

from darkloom.datasets.records import LabelKind
from darkloom.runs.task import Task

if TYPE_CHECKING:
    from darkloom.inference.manifest import Manifest
    from darkloom.inference.predictor import Predictor
    from darkloom.layers.architecture import Architecture
    from darkloom.models.network import Network


class ClassificationTask(Task):
    name, noun, label_kind, is_default = "classify", "classifier", LabelKind.CLASSES, True

    def fits(self, architecture: "Architecture") -> bool:
        from darkloom.inference.classifier import is_classifier

        return is_classifier(architecture)

    def class_count(self, architecture: "Architecture") -> int:
        from darkloom.inference.classifier import require_classifier

        return require_classifier(architecture)

    def predictor(self, network: "Network", manifest: "Manifest") -> "Predictor":
        from darkloom.inference.classifier import Classifier

        return Classifier(network, manifest)


TASK = ClassificationTask()

"""Object detection: an upright box around each object."""

from typing import TYPE_CHECKING

from darkloom.datasets.records import LabelKind
from darkloom.runs.task import Task

if TYPE_CHECKING:
    from darkloom.inference.manifest import Manifest
    from darkloom.inference.predictor import Predictor
    from darkloom.layers.architecture import Architecture
    from darkloom.models.network import Network


class DetectionTask(Task):
    name, noun, label_kind, is_default = "detect", "detector", LabelKind.SHAPES, True

    def fits(self, architecture: "Architecture") -> bool:
        return bool(architecture.heads)

    def class_count(self, architecture: "Architecture") -> int:
        from darkloom.inference.detector import require_detector

        return require_detector(architecture)

    def predictor(self, network: "Network", manifest: "Manifest") -> "Predictor":
        from darkloom.inference.detector import BoxPredictor

        return BoxPredictor(network, manifest)


TASK = DetectionTask()

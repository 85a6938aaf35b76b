"""`darkloom.Detector` and `darkloom.Classifier`, for people's own programs."""

import uuid
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from darkloom.darknet_files.cfg import Cfg
from darkloom.errors import DarkloomError
from darkloom.graph.ops.sources import Remember
from darkloom.inference.detector import BoxPredictor
from darkloom.inference.manifest import Manifest
from darkloom.inference.predictor import PictureLike, Predictor
from darkloom.kernels.arrays import Array
from darkloom.kernels.devices import open_device
from darkloom.layers.architecture import Architecture
from darkloom.models.files import PathLike
from darkloom.models.network import Network
from darkloom.runs.loading import load_model
from darkloom.tasks.classify.predictor import ClassPredictor

_UNPICKLED_KEPT = 2
_unpickled: dict[uuid.UUID, Network] = {}
"""A process pool sends the model again with every picture."""


class _PublicModel(Predictor):
    """Threads may share one, and it can go to a process pool."""

    _task: ClassVar[str]

    def __init__(self, network: Network, manifest: Manifest, device: str = "auto") -> None:
        super().__init__(network, manifest)
        self._device, self._id = device, uuid.uuid4()

    @classmethod
    def load(
        cls,
        model: PathLike,
        weights: PathLike | None = None,
        names: PathLike | None = None,
        device: str = "auto",
    ) -> Self:
        """`model` is the folder of a run or an export, the name of a model in the zoo, or a cfg.

        `weights` and `names` are files that replace those which the model comes with.
        """
        loaded = load_model(model, weights, names, device, task=cls._task)
        return cls(loaded.network, loaded.manifest, device)

    def __reduce__(self) -> tuple[Any, ...]:
        """With the weights themselves, since a run that is still training replaces its file."""
        store = self.network.store
        with self.network.lock:
            values = store.device.to_host(store.flat("values"))
        cfg = self.network.architecture.cfg
        return _unpickle, (type(self), self._id, cfg, values, self.manifest, self._device)


@dataclass(frozen=True)
class Detection:
    """One object. `xyxy` is left, top, right and bottom, in pixels of the upright picture."""

    label: str
    class_id: int
    score: float
    xyxy: tuple[float, float, float, float]


class Detector(_PublicModel, BoxPredictor):
    """`load` and `detect` are public."""

    _task = "detect"

    def detect(
        self, path_or_bgr_array: PictureLike, threshold: float | None = None
    ) -> list[Detection]:
        """The objects that score above `threshold`, by default the model's own, best first."""
        return [Detection(**row) for row in self.predict(path_or_bgr_array, threshold).rows()]


@dataclass(frozen=True)
class Classification:
    """One class that a whole picture may have."""

    label: str
    class_id: int
    score: float


class Classifier(_PublicModel, ClassPredictor):
    """`load` and `classify` are public."""

    _task = "classify"

    def classify(self, path_or_bgr_array: PictureLike, top: int = 5) -> list[Classification]:
        """The likeliest classes, best first."""
        if top < 1:
            raise DarkloomError(f"The number of classes to give must be at least 1, not {top}.")
        return [Classification(**row) for row in self.predict(path_or_bgr_array)[:top].rows()]


def _unpickle(
    kind: type[_PublicModel],
    id: uuid.UUID,
    cfg: Cfg,
    values: Array,
    manifest: Manifest,
    device: str,
) -> _PublicModel:
    if (network := _unpickled.get(id)) is None:
        network = Network(Architecture(cfg), open_device(device))
        with network.lock:
            network.store.write_flat("values", values)
        # Copies of a recurrent network must not share its state.
        if not any(isinstance(op, Remember) for op in network.architecture.graph.ops):
            for old in list(_unpickled)[: 1 - _UNPICKLED_KEPT]:
                _unpickled.pop(old, None)
            _unpickled[id] = network
    return kind(network, manifest, device)

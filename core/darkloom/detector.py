"""`darkloom.Detector`, for people's own programs."""

import uuid
from typing import Any, Self

from darkloom.darknet_files.cfg import Cfg
from darkloom.graph.ops.sources import Remember
from darkloom.inference.detector import BoxPredictor
from darkloom.inference.manifest import Manifest
from darkloom.kernels.arrays import Array
from darkloom.kernels.devices import open_device
from darkloom.layers.architecture import Architecture
from darkloom.models.files import PathLike
from darkloom.models.network import Network
from darkloom.runs.loading import load_detector

_UNPICKLED_KEPT = 2
_unpickled: dict[uuid.UUID, Network] = {}
"""A process pool sends the detector again with every picture."""


class Detector(BoxPredictor):
    """`load` and `detect` are public. Threads may share one, and it can go to a process pool."""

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
        loaded = load_detector(model, weights, names, device)
        return cls(loaded.network, loaded.manifest, device)

    def __reduce__(self) -> tuple[Any, ...]:
        """With the weights themselves, since a run that is still training replaces its file."""
        store = self.network.store
        with self.network.lock:
            values = store.device.to_host(store.flat("values"))
        cfg = self.network.architecture.cfg
        return _unpickle, (self._id, cfg, values, self.manifest, self._device)


def _unpickle(id: uuid.UUID, cfg: Cfg, values: Array, manifest: Manifest, device: str) -> Detector:
    if (network := _unpickled.get(id)) is None:
        network = Network(Architecture(cfg), open_device(device))
        with network.lock:
            network.store.write_flat("values", values)
        # Copies of a recurrent network must not share its state.
        if not any(isinstance(op, Remember) for op in network.architecture.graph.ops):
            for old in list(_unpickled)[: 1 - _UNPICKLED_KEPT]:
                _unpickled.pop(old, None)
            _unpickled[id] = network
    return Detector(network, manifest, device)

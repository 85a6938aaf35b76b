"""Darkloom's engine. The names in `__all__` are public; everything else is internal.

They are imported on first use, so that `import darkloom` costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from darkloom import darknet
    from darkloom.api import Classification, Classifier, Detection, Detector
    from darkloom.errors import DarkloomError
    from darkloom.models.network import Network
    from darkloom.training.trainer import Trainer

__all__ = [
    "Classification",
    "Classifier",
    "DarkloomError",
    "Detection",
    "Detector",
    "Network",
    "Trainer",
    "darknet",
]

_MODULES = {"DarkloomError": "errors", "Network": "models.network", "Trainer": "training.trainer"}
"""Those of the names that are not in `api`."""


def __getattr__(name: str) -> Any:
    if name == "darknet":
        return import_module("darkloom.darknet")
    if name not in __all__:
        raise AttributeError(f"module 'darkloom' has no attribute {name!r}")
    return getattr(import_module(f"darkloom.{_MODULES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return __all__

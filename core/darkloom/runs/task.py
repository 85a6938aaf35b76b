"""All that differs between one kind of model and another, behind one interface.

Each package in `darkloom.tasks` has a `TASK`. Importing one must not load the engine.
"""

import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

from darkloom.datasets.records import Dataset, LabelKind
from darkloom.errors import DarkloomError
from darkloom.evaluation.scores import Scores
from darkloom.inference.manifest import Manifest
from darkloom.vision.shapes import ShapeKind

if TYPE_CHECKING:
    from darkloom.evaluation.scorer import Scorer
    from darkloom.inference.predictor import EnginePredictor
    from darkloom.layers.architecture import Architecture
    from darkloom.models.network import Network
    from darkloom.runs.deployment.exporter import Exporter
    from darkloom.runs.planning import Planner
    from darkloom.training.objective import Objective

_PACKAGE = "darkloom.tasks"


@dataclass(frozen=True, kw_only=True)
class Task:
    name: str
    """That of its package. Runs and exports store it."""
    noun: str
    """What a person calls its models."""
    learns: str
    """What a person calls its answers, in the plural."""
    label_kind: LabelKind
    shape_kind: ShapeKind = ShapeKind.BOX
    """What it finds, if its labels are shapes."""
    is_default: bool = False
    """Whether it is the usual one for its kinds of label and of shape."""
    scores_type: type[Scores]
    plain_manifest: Manifest
    """For a cfg that comes without one."""
    fits: "Callable[[Architecture], bool]"
    """Whether such a cfg is a model of this task."""
    class_count: "Callable[[Architecture], int]"
    """Raises `FileError` for a cfg that cannot do this task."""
    planner: "Callable[[Dataset], Planner[Any]]"
    """Raises `TooFewLabels` if the train split has nothing to learn."""
    objective: "Callable[[Architecture, Sequence[int]], Objective]"
    predictor: "Callable[[Network, Manifest], EnginePredictor]"
    scorer: "Callable[[Sequence[str]], Scorer]"
    exporter: "Callable[[EnginePredictor], Exporter]"


def lazy(entry_point: str) -> Callable[..., Any]:
    """Stands for "module:name", which is imported only when it is called."""
    return lambda *arguments: pkgutil.resolve_name(entry_point)(*arguments)


@cache
def tasks() -> dict[str, Task]:
    packages = pkgutil.iter_modules(import_module(_PACKAGE).__path__)
    return {it.name: import_module(f"{_PACKAGE}.{it.name}").TASK for it in packages}


def task_named(name: str) -> Task:
    if name not in tasks():
        raise DarkloomError(f"There is no task {name[:40]!r}. There are: {', '.join(tasks())}.")
    return tasks()[name]


def task_for(kind: LabelKind, shape_kind: ShapeKind = ShapeKind.BOX) -> Task:
    wanted = True, kind, shape_kind
    return next(
        it for it in tasks().values() if (it.is_default, it.label_kind, it.shape_kind) == wanted
    )
